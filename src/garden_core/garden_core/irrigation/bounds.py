"""The rules that a day's plan passes before the caps: bounds, fixed doses and trial groups."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, stack_rows
from garden_core.bed import Bed
from garden_core.irrigation.caps import get_daily_limit_ml, get_dose_caps_ml
from garden_core.irrigation.scheduling import IrrigationAdvice

# The default moisture floor, as a fraction of the soil's plant-available water.
MOISTURE_FLOOR_FRACTION = 1 / 3
NEGLIGIBLE_ML = 0.5


def get_moisture_floor(bed: Bed) -> float:
    return bed.gantry.moisture_floor or bed.soil.wetness_to_moisture(MOISTURE_FLOOR_FRACTION)


def is_bounded_in_simulation(bed: Bed) -> bool:
    """Whether a simulation bounds the policy as hardware always does."""
    has_floor = bool(bed.gantry.moisture_floor or bed.gantry.fixed_dose_ml)
    return has_floor or (bed.describes_hardware and bed.soil.is_real)


class DoseRules(NamedTuple):
    """Arrays of [bed, plant], or [bed, 1] for the whole bed. NaN is a dose that is not set."""

    cap_ml: FloatArray
    group_dose_factor: FloatArray
    group_fixed_dose_ml: FloatArray
    daily_limit_ml: FloatArray
    fixed_dose_ml: FloatArray
    moisture_floor: FloatArray

    @classmethod
    def from_beds(cls, beds: Sequence[Bed], repeats: int = 1) -> Self:
        return cls(**stack_rows([_build_arrays(bed) for bed in beds], repeats))


class BoundedDoses(NamedTuple):
    """Arrays of [bed, plant]."""

    dose_ml: FloatArray
    # The part of each dose that is served first when the daily limit is too low.
    priority_ml: FloatArray
    is_below_floor: BoolArray
    has_fixed_dose: BoolArray


def apply_bounds(
    rules: DoseRules,
    requested_ml: FloatArray,
    advice: IrrigationAdvice,
    moisture: FloatArray,
    in_ground: BoolArray,
) -> BoundedDoses:
    """Keep a policy's doses within the water balance's range.

    Args:
        rules: The beds' rules.
        requested_ml: The policy's doses.
        advice: Today's advice.
        moisture: Each plant's estimated moisture in m³/m³; NaN unless a probe supports it.
        in_ground: The plants that may get water.
    """
    may_water = in_ground & ~(advice.is_frozen | advice.is_saturated)
    dose_ml = requested_ml.clip(advice.min_dose_ml, advice.max_dose_ml)
    priority_ml = np.minimum(advice.required_ml, dose_ml)
    is_fixed_dose_set = ~np.isnan(rules.fixed_dose_ml)
    # The floor must not undo a trial's deficit.
    is_below_floor = may_water & (moisture < rules.moisture_floor) & (rules.group_dose_factor >= 1)
    floor_dose_ml = np.where(is_fixed_dose_set, rules.fixed_dose_ml, advice.refill_ml)
    dose_ml = np.where(is_below_floor, np.maximum(dose_ml, floor_dose_ml), dose_ml)
    has_fixed_dose = may_water & is_fixed_dose_set & np.isnan(moisture)
    dose_ml = np.where(has_fixed_dose, rules.fixed_dose_ml, dose_ml)
    priority_ml = np.where(is_below_floor | has_fixed_dose, floor_dose_ml, priority_ml)
    dose_ml = apply_trial_groups(rules, dose_ml, may_water)
    return BoundedDoses(dose_ml, np.minimum(priority_ml, dose_ml), is_below_floor, has_fixed_dose)


def find_overruled_doses(requested_ml: FloatArray, advice: IrrigationAdvice) -> BoolArray:
    """Return a mask of the doses that are outside the water balance's range."""
    bounded_ml = requested_ml.clip(advice.min_dose_ml, advice.max_dose_ml)
    return np.abs(bounded_ml - requested_ml) > NEGLIGIBLE_ML


def apply_trial_groups(rules: DoseRules, dose_ml: FloatArray, may_water: BoolArray) -> FloatArray:
    scaled_ml = rules.group_dose_factor * dose_ml
    return (
        np.where(np.isnan(rules.group_fixed_dose_ml), scaled_ml, rules.group_fixed_dose_ml)
        * may_water
    )


def _build_arrays(bed: Bed) -> dict[str, Any]:
    groups = bed.plant_groups
    return {
        "cap_ml": get_dose_caps_ml(bed),
        "group_dose_factor": [group.dose_factor for group in groups],
        "group_fixed_dose_ml": np.array([group.fixed_dose_ml for group in groups], float),
        "daily_limit_ml": get_daily_limit_ml(bed),
        "fixed_dose_ml": bed.gantry.fixed_dose_ml or np.nan,
        "moisture_floor": get_moisture_floor(bed),
    }
