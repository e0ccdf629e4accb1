"""Estimates the memory that a season on hardware needs, and compares it with the computer's."""

import psutil

from garden_core.bed import Bed
from garden_core.checks import CheckResult
from garden_core.records import Level
from garden_sim_ros.forecasting.forecast import get_member_count
from garden_sim_ros.model.initialization import get_grid_size

# Measured: the processes of a small bed, and the peak while a real photo is analysed.
BASE_MB = 470
CAMERA_MB = 500
# Three float32 grids for each member of the forecast, and for the estimator's working copies.
BYTES_PER_CELL = 12
ESTIMATOR_GRID_COUNT = 6
# The distance matrices of the policy and of the gantry's route.
BYTES_PER_PLANT_PAIR = 50
# What a headless operating system needs for itself.
SYSTEM_MB = 200


def estimate_memory_mb(bed: Bed) -> float:
    grid_count = get_member_count(bed) + ESTIMATOR_GRID_COUNT
    grid_bytes = BYTES_PER_CELL * grid_count * int(get_grid_size(bed).prod())
    pair_bytes = BYTES_PER_PLANT_PAIR * len(bed.plants) ** 2
    return BASE_MB + CAMERA_MB * bed.has_real_camera + (grid_bytes + pair_bytes) / 1e6


def check_memory(bed: Bed) -> CheckResult:
    required_mb = round(estimate_memory_mb(bed), -1)
    memory = psutil.virtual_memory()
    message = (
        f"A season of {bed.name} needs about {required_mb:,.0f} MB of memory; "
        f"{memory.available / 1e6:,.0f} of {memory.total / 1e6:,.0f} MB are available."
    )
    if memory.total / 1e6 < required_mb + SYSTEM_MB:
        alternative = ", or remove the bed's camera" if bed.has_real_camera else ""
        return CheckResult(Level.ERROR, message, f"Use a computer with more memory{alternative}.")
    if memory.available / 1e6 < required_mb:
        advice = "Unless this season is already running, close other programs."
        return CheckResult(Level.WARNING, message, advice)
    return CheckResult(Level.INFO, message)
