"""The most water that a plant, and the whole bed, may get in a day."""

import math

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.irrigation.zones import get_max_ground_areas_m2

# A default cap lets one dose refill this fraction of the soil's available water, and gives at least
# this depth over the plant's ground.
REFILL_FRACTION = 0.6
MIN_CAP_MM = 25.0
CAP_RANGE_ML = (250.0, 10_000.0)


def has_default_caps(bed: Bed) -> bool:
    """Whether each plant's cap scales with its ground area, in place of `max_dose_ml`."""
    is_real = bed.soil.is_real or bed.describes_hardware
    return is_real and "max_dose_ml" not in bed.model_fields_set


def get_dose_caps_ml(bed: Bed) -> FloatArray:
    """Return the most that each plant may get in a day."""
    if not has_default_caps(bed):
        return np.full(len(bed.plants), float(bed.max_dose_ml))
    soil = bed.soil.to_real_soil()
    available_mm = 1000 * soil.depth_m * (soil.capacity - soil.wilting_point)
    depth_mm = max(REFILL_FRACTION * available_mm, MIN_CAP_MM)
    caps_ml = (1000 * depth_mm * get_max_ground_areas_m2(bed)).clip(*CAP_RANGE_ML)
    # A default must not overrule a dose that the user chose.
    fixed_ml = [group.fixed_dose_ml or bed.gantry.fixed_dose_ml or 0 for group in bed.plant_groups]
    return np.maximum(caps_ml.round(), fixed_ml)


def get_daily_limit_ml(bed: Bed) -> float:
    return 1000 * (bed.gantry.daily_limit_l or math.inf)


def fit_to_limit(
    dose_ml: FloatArray, limit_ml: FloatArray | float, priority_ml: FloatArray | float = 0.0
) -> FloatArray:
    """Reduce each row of doses to a sum of at most `limit_ml`.

    The `priority_ml` part of each dose is served first. Within each priority, all doses are scaled
    by the same factor.
    """
    first_ml = _scale_to_limit(np.minimum(priority_ml, dose_ml), limit_ml)
    remaining_ml = np.maximum(limit_ml - first_ml.sum(axis=-1, keepdims=True), 0)
    fitted_ml = first_ml + _scale_to_limit(dose_ml - first_ml, remaining_ml)
    return np.where(dose_ml.sum(axis=-1, keepdims=True) <= limit_ml, dose_ml, fitted_ml)


def _scale_to_limit(dose_ml: FloatArray, limit_ml: FloatArray | float) -> FloatArray:
    total_ml = dose_ml.sum(axis=-1, keepdims=True)
    return dose_ml * np.minimum(limit_ml / np.maximum(total_ml, 1e-9), 1)
