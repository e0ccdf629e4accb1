"""Today's weather, and the reason for each plant's dose."""

from typing import NamedTuple

import numpy as np

from garden_core.irrigation.advisor import get_journal_advice
from garden_core.irrigation.bounds import is_bounded_in_simulation
from garden_core.irrigation.scheduling import (
    SYNCHRONIZATION_FRACTION,
    IrrigationAdvice,
)
from garden_core.records import Plan, Weather
from garden_core.storage.season_store import SeasonStore
from garden_dashboard.history import pad_to_plant_count
from garden_dashboard.snapshot import SeasonSnapshot

DAY_LABELS = ("Today", "Tomorrow")
# Less expected rain than this is not mentioned.
MIN_RAIN_MM = 0.5


class DoseRow(NamedTuple):
    plant: int
    label: str
    dispensed_ml: float
    reason: str


def describe_weather(weather: Weather, day: int) -> dict[str, str]:
    """Return a description for each of `DAY_LABELS` that has a known value."""
    descriptions = {}
    values = weather.get_values(range(day, day + len(DAY_LABELS)))
    for label, (rain_mm, et0_mm, tmin_c, tmax_c) in zip(DAY_LABELS, values.tolist(), strict=True):
        parts = [
            text
            for value, text in (
                (tmin_c + tmax_c, f"{tmin_c:z.0f} to {tmax_c:z.0f} °C"),
                (rain_mm, f"{rain_mm:.1f} mm of rain" if rain_mm else "no rain"),
                (et0_mm, f"ET₀ {et0_mm:.1f} mm"),
            )
            if not np.isnan(value)
        ]
        if parts:
            descriptions[label] = ", ".join(parts)
    return descriptions


def build_dose_rows(store: SeasonStore, snapshot: SeasonSnapshot) -> list[DoseRow]:
    """Return a row for each plant in the ground, once the gantry has today's order.

    An earlier call to `get_journal_advice` would cache advice that lacks today's measurements.
    """
    day, log, config = snapshot.day, snapshot.log, snapshot.config
    if snapshot.today is None or log.order_state is None:
        return []
    bed = store.get_bed(snapshot.today.bed_revision)
    if bed.start_date is None and (bed.weather or bed.location):
        bed = bed.changed(start_date=config.start_date)
    has_balance = config.on_hardware or is_bounded_in_simulation(bed)
    advice = (
        get_journal_advice(store, bed, day)
        if has_balance or config.policy == "water_balance"
        else None
    )
    dispensed_ml = pad_to_plant_count(
        (snapshot.treatment or Plan.create_zeros(day, 0)).dose_ml, len(bed.plants), 0
    )
    floor_plants = {
        row.alert.plant
        for row in snapshot.list_active_alerts()
        if row.alert.code == "moisture_floor"
    }
    state = snapshot.state
    trusted_plants = set(np.flatnonzero(state.moisture_trusted).tolist() if state else ())

    def explain_daily_dose(plant: int, has_dose: bool) -> str:
        if advice is not None and advice.is_frozen[0, plant]:
            return "The soil may be frozen."
        if advice is not None and advice.is_saturated[0, plant]:
            return "A probe reads saturated soil."
        if (fixed_ml := bed.plant_groups[plant].fixed_dose_ml) is not None:
            return f"Its trial group gets a fixed {fixed_ml:g} mL."
        if bed.gantry.fixed_dose_ml and plant not in trusted_plants:
            return "It has no trustworthy reading, so it gets the fixed dose."
        if plant in floor_plants:
            return "Its soil is below the moisture floor."
        if advice is not None:
            return _explain_advice(advice, plant, has_dose)
        moisture = state.moisture[plant] if state and plant in trusted_plants else None
        return f"Chosen by the {config.policy} policy" + (
            "." if moisture is None else f" at {moisture:.0%} soil moisture."
        )

    rows = []
    for plant in np.flatnonzero(bed.is_in_ground(day)).tolist():
        manual_ml, missing_ml = log.manual_ml.get(plant, 0), log.missing_ml.get(plant, 0)
        reasons = [explain_daily_dose(plant, dispensed_ml[plant] - manual_ml + missing_ml >= 1)]
        if (factor := bed.plant_groups[plant].dose_factor) != 1:
            reasons.append(f"Its trial group gets {factor:.0%} of that dose.")
        if manual_ml:
            reasons.append(f"You added {manual_ml:,.0f} mL.")
        if missing_ml:
            reasons.append(f"{missing_ml:,.0f} mL are missing.")
        label = bed.get_plant_label(plant)
        rows.append(DoseRow(plant, label, dispensed_ml[plant], " ".join(reasons)))
    return sorted(rows, key=lambda row: (row.plant not in log.missing_ml, not row.dispensed_ml))


def _explain_advice(advice: IrrigationAdvice, plant: int, has_dose: bool) -> str:
    index = 0, plant
    urgency = advice.urgency[index]
    if not has_dose:
        is_due = advice.min_dose_ml[index] > 0
        reason = "It is due, but no water was ordered" if is_due else "It has enough until tomorrow"
    elif urgency > 1:
        reason = "It would be short of water by tonight"
    elif urgency > SYNCHRONIZATION_FRACTION:
        reason = "It is nearly due"
    elif advice.needs_moist_surface[index]:
        return "The seedbed has to stay moist."
    else:
        reason = "Chosen by the policy"
    used_fraction = np.clip(advice.depletion_fraction[index], 0, 1)
    text = f"{reason}: {used_fraction:.0%} of its root zone's water is used."
    if (rain_mm := advice.expected_rain_mm[index]) >= MIN_RAIN_MM:
        text += f" Rain should add {rain_mm:.1f} mm."
    return text
