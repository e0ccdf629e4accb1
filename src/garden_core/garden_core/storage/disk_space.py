"""Free-space thresholds. The journal has priority, because nothing is watered without it."""

import shutil
from pathlib import Path

# Below this, an alert is raised.
LOW_BYTES = 2 * 10**9
# Below this, no photo or bag is written.
JOURNAL_ONLY_BYTES = 5 * 10**8


def get_free_bytes(directory: Path) -> int:
    return shutil.disk_usage(directory).free


def has_free_space(directory: Path) -> bool:
    """Whether there is space for optional files: photos and bags."""
    return get_free_bytes(directory) > JOURNAL_ONLY_BYTES
