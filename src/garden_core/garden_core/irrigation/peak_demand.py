"""Checks that a bed's limits can meet its plants' peak need for water."""

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.irrigation.balance import SoilWaterBalance
from garden_core.irrigation.caps import get_daily_limit_ml, get_dose_caps_ml
from garden_core.irrigation.scheduling import compute_advice, get_weather_window
from garden_core.records import Weather

# The soil buffers single hot days, so the peak is that of the mean over this many days.
PEAK_WINDOW_DAYS = 7
MAX_CHECKED_DAYS = 365


def list_limit_warnings(bed: Bed, weather: Weather) -> list[str]:
    """Describe each limit that is below the peak need of the bed's `days` in a dry week."""
    if not (bed.soil.is_real or bed.describes_hardware):
        return []
    demand_ml = _compute_weekly_demand_ml(bed, weather)
    warnings = []
    peak_ml = demand_ml.max(axis=0)
    fixed_ml = bed.gantry.fixed_dose_ml if not len(bed.probe_positions_m) else None
    key = "fixed_dose_ml" if fixed_ml else "max_dose_ml"
    allowed_ml = np.minimum(get_dose_caps_ml(bed), fixed_ml or np.inf)
    if (is_short := peak_ml > allowed_ml).any():
        plant = int((peak_ml / allowed_ml).argmax())
        warnings.append(
            f"{key} is below the peak need of {is_short.sum()} plants: "
            f"{bed.get_plant_label(plant)} needs about {peak_ml[plant]:.0f} mL a day "
            f"and may have {allowed_ml[plant]:.0f}"
        )
    total_ml = np.maximum(demand_ml, (fixed_ml or 0) * (demand_ml > 0)).sum(axis=1)
    if total_ml.max() > get_daily_limit_ml(bed):
        warnings.append(
            f"daily_limit_l ({bed.gantry.daily_limit_l:g} L) is below the peak need of about "
            f"{total_ml.max() / 1000:.1f} L a day, around day {total_ml.argmax()}"
        )
    return warnings


def _compute_weekly_demand_ml(bed: Bed, weather: Weather) -> FloatArray:
    """Return [first day, plant]: the running mean of a well-watered bed's evapotranspiration."""
    balance = SoilWaterBalance([bed])
    daily_ml = []
    for day in range(min(bed.days, MAX_CHECKED_DAYS)):
        window = get_weather_window(weather, day)[None]
        advice = compute_advice(balance, window)
        balance.advance_day(np.maximum(advice.dose_ml, advice.required_ml), window[:, 1])
        daily_ml.append(advice.demand_ml[0])
    window_days = min(PEAK_WINDOW_DAYS, len(daily_ml))
    return np.lib.stride_tricks.sliding_window_view(daily_ml, window_days, axis=0).mean(axis=-1)
