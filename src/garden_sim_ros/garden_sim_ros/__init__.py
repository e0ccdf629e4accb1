"""The garden model, and what is built on it: Gymnasium, forecasts, calibration and rendering."""

import sys

# Importing this package registers Polyculture-v0. The `garden` command skips the registration,
# because importing Gymnasium would slow its start-up.
if "gymnasium" in sys.modules or "garden_bringup.cli" not in sys.modules:
    import garden_sim_ros.env.registration  # noqa: F401
