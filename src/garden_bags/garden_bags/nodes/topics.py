"""The bag format version and the topics that exist only in bags."""

from garden_runtime import topics

# Increment whenever a recorded message changes its fields.
FORMAT_VERSION = 1
RUN_INFO = "run_info"
PHOTO = f"{topics.IMAGE}/compressed"
