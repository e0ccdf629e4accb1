"""Applies the bounds and caps to one day's doses, with an alert for each that takes effect."""

from collections.abc import Callable, Iterator

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.bed.soil import PRESETS, Soil
from garden_core.errors import InputError
from garden_core.irrigation.bounds import (
    BoundedDoses,
    DoseRules,
    apply_bounds,
    apply_trial_groups,
    find_overruled_doses,
)
from garden_core.irrigation.caps import fit_to_limit, get_daily_limit_ml, get_dose_caps_ml
from garden_core.irrigation.scheduling import IrrigationAdvice
from garden_core.records import GardenState, Level

# The plant index of an alert, or of water, that belongs to no single plant.
NO_PLANT = -1
# Called with an alert's level, code, message and plant index.
AlertCallback = Callable[[Level, str, str, int], None]
TOLERANCE_ML = 1e-6


def validate_moisture_floor(bed: Bed) -> None:
    """Raise `InputError` if a bed with real probes sets neither `soil` nor `moisture_floor`.

    The default soil would put the floor below the wilting point of most real soils.
    """
    if bed.has_real_probes and bed.soil == Soil() and bed.gantry.moisture_floor is None:
        raise InputError(
            "soil: is missing, and a probe's reading is wet in one soil and dry in another; "
            f"name one of {', '.join(PRESETS)}"
        )


def bound_daily_doses(
    bed: Bed,
    day: int,
    requested_ml: FloatArray,
    advice: IrrigationAdvice | None,
    state: GardenState | None,
    publish_alert: AlertCallback,
) -> tuple[FloatArray, FloatArray]:
    """Apply the water balance's bounds, the fixed dose and the trial groups to a day's plan.

    Args:
        bed: The bed configuration.
        day: The day index. Plants that are not in the ground on it get no water.
        requested_ml: The policy's dose for each plant.
        advice: The day's advice, or None in a simulation that has no bounds.
        state: The day's estimate, if there is one.
        publish_alert: Called for each rule that takes effect.

    Returns:
        The adjusted doses, and the part of each that `clamp_doses` serves first, both in mL.
    """
    if advice is None and not bed.groups:
        return requested_ml, np.zeros_like(requested_ml)
    rules = DoseRules.from_beds([bed])
    in_ground = bed.is_in_ground(day)
    if advice is None:
        return apply_trial_groups(rules, requested_ml, in_ground)[0], np.zeros_like(requested_ml)
    moisture = np.full(len(bed.plants), np.nan)
    if state is not None:
        count = min(len(state.moisture), len(moisture))
        moisture[:count] = np.where(state.moisture_trusted, state.moisture, np.nan)[:count]
    bounded = apply_bounds(rules, requested_ml[None], advice, moisture[None], in_ground)
    for level, code, message, plant in _generate_alerts(bed, requested_ml, advice, bounded):
        publish_alert(level, code, message, plant)
    dose_ml, priority_ml = bounded.dose_ml[0], bounded.priority_ml[0]
    # A refill beyond today's need can wait, so the daily limit reduces it without an alert.
    limit_ml = max(get_daily_limit_ml(bed), priority_ml.sum())
    return fit_to_limit(dose_ml, limit_ml, priority_ml), priority_ml


def _generate_alerts(
    bed: Bed, requested_ml: FloatArray, advice: IrrigationAdvice, bounded: BoundedDoses
) -> Iterator[tuple[Level, str, str, int]]:
    dose_ml = bounded.dose_ml[0]
    if advice.is_frozen.any():
        yield Level.WARNING, "frozen_soil", "Nothing is watered: the soil may be frozen", NO_PLANT
    if count := advice.is_saturated.sum():
        message = (
            f"{count} plants are not watered: a probe reads well above the soil's field capacity. "
            "Check for a leak, blocked drainage or a wrong `soil`"
        )
        yield Level.ERROR, "soil_saturated", message, NO_PLANT
    for plant in np.flatnonzero(bounded.is_below_floor[0] & (dose_ml > requested_ml)).tolist():
        label = bed.get_plant_label(plant)
        message = f"{label} is below the moisture floor and gets {dose_ml[plant]:.0f} mL"
        yield Level.WARNING, "moisture_floor", message, plant
    if count := bounded.has_fixed_dose.sum():
        message = (
            f"{count} plants have no trustworthy reading and get "
            f"{bed.gantry.fixed_dose_ml:g} mL each"
        )
        yield Level.WARNING if bed.has_real_probes else Level.INFO, "fixed_dose", message, NO_PLANT
    is_balanced = ~bounded.has_fixed_dose[0]
    if count := (find_overruled_doses(requested_ml, advice)[0] & is_balanced).sum():
        message = f"the water balance changed the policy's dose for {count} plants"
        yield Level.INFO, "dose_bounds", message, NO_PLANT
    caps_ml = get_dose_caps_ml(bed)
    if count := ((advice.required_ml[0] > caps_ml) & is_balanced).sum():
        message = f"{count} plants need more water today than max_dose_ml allows"
        yield Level.WARNING, "dose_limit", message, NO_PLANT


def get_remaining_quota_ml(
    bed: Bed, committed_ml: FloatArray, daily_limit_ml: float
) -> tuple[FloatArray, float]:
    """Return the day's remaining quota in mL for each plant and for the whole bed.

    Args:
        bed: Provides each plant's cap.
        committed_ml: Water dispensed or queued per plant, plus a last entry for unattributed water.
        daily_limit_ml: The bed's daily cap; may be infinite.
    """
    per_plant_ml = np.maximum(get_dose_caps_ml(bed) - committed_ml[:NO_PLANT], 0)
    return per_plant_ml, max(daily_limit_ml - committed_ml.sum(), 0)


def clamp_doses(
    bed: Bed,
    dose_ml: FloatArray,
    minimum_dose_ml: FloatArray,
    quota_ml: tuple[FloatArray, float],
    publish_alert: AlertCallback,
) -> FloatArray:
    """Return `dose_ml` reduced to fit `quota_ml`, the result of `get_remaining_quota_ml`."""
    per_plant_ml, total_ml = quota_ml
    capped_plants = np.flatnonzero(dose_ml > per_plant_ml + TOLERANCE_ML).tolist()
    caps_ml = get_dose_caps_ml(bed) if capped_plants else per_plant_ml
    for plant in capped_plants:
        message = (
            f"{bed.get_plant_label(plant)} gets {per_plant_ml[plant]:.0f} mL, "
            f"not {dose_ml[plant]:.0f}: max_dose_ml allows {caps_ml[plant]:g} a day"
        )
        publish_alert(Level.WARNING, "dose_limit", message, plant)
    dose_ml = np.minimum(dose_ml, per_plant_ml)
    if dose_ml.sum() <= total_ml + TOLERANCE_ML:
        return dose_ml
    requested_l = dose_ml.sum() / 1000
    message = f"daily_limit_l leaves {total_ml / 1000:.2f} L of the {requested_l:.2f} L requested"
    publish_alert(Level.WARNING, "daily_limit", message, NO_PLANT)
    return fit_to_limit(dose_ml, total_ml, minimum_dose_ml)
