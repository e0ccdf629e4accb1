"""The features of observation version 2: weather, and the water balance's state and advice.

They are all 0 in the thesis's soil.
"""

from typing import NamedTuple

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.irrigation.balance import ML_PER_MM_M2
from garden_core.irrigation.scheduling import IrrigationAdvice
from garden_core.records.weather import ET0, RAIN, TMAX, TMIN

IRRIGATION_FEATURE_NAMES = (
    "real_soil",
    "urgency",
    "is_due",
    "may_water",
    "advised_depth",
    "refill_depth",
    "demand_depth",
    "last_depth",
    "depletion",
    "surface_depletion",
    "seedbed",
    "ground_area",
    "et0_today",
    "et0_ahead",
    "rain_yesterday",
    "rain_today",
    "rain_ahead",
    "has_forecast",
    "coldness",
    "frost_ahead",
    "is_blocked",
)


class IrrigationState(NamedTuple):
    advice: IrrigationAdvice
    # [bed, day, field]: yesterday, then the forecast from today. An unknown value is NaN.
    weather: FloatArray


def compute_irrigation_features(state: IrrigationState, last_dose_ml: FloatArray) -> FloatArray:
    """Return [feature, bed, plant] in the order of `IRRIGATION_FEATURE_NAMES`."""
    advice = state.advice
    ml_per_mm = ML_PER_MM_M2 * advice.area_m2
    yesterday, today = state.weather[:, 0, :, None], state.weather[:, 1, :, None]
    ahead = state.weather[:, 2:]
    mean_c = (today[:, TMIN] + today[:, TMAX]) / 2
    features = {
        "real_soil": 1.0,
        "urgency": 2 * advice.urgency.clip(0, 2) - 2,
        "is_due": advice.dose_ml > 0,
        "may_water": advice.max_dose_ml > 0,
        "advised_depth": advice.dose_ml / ml_per_mm / 10,
        "refill_depth": advice.refill_ml / ml_per_mm / 10,
        "demand_depth": advice.demand_ml / ml_per_mm / 4 - 1,
        "last_depth": last_dose_ml / ml_per_mm / 10,
        "depletion": 4 * advice.depletion_fraction - 1,
        "surface_depletion": 2 * advice.surface_depletion_fraction - 1,
        "seedbed": advice.needs_moist_surface,
        "ground_area": np.log(advice.area_m2 / 0.1) / 2,
        "et0_today": advice.et0_mm / 2.5 - 2,
        "et0_ahead": (ahead[..., ET0].mean(axis=1, keepdims=True) - advice.et0_mm) / 2,
        "rain_yesterday": np.log1p(yesterday[:, RAIN]) / 2,
        "rain_today": np.log1p(today[:, RAIN]) / 2,
        "rain_ahead": np.log1p(ahead[..., RAIN].sum(axis=1, keepdims=True)) / 2,
        "has_forecast": ~np.isnan(today[:, RAIN]),
        "coldness": np.maximum(20 - mean_c, 0) / 8,
        "frost_ahead": np.maximum(3 - state.weather[:, 1:, TMIN].min(axis=1, keepdims=True), 0) / 3,
        "is_blocked": advice.is_frozen | advice.is_saturated,
    }
    columns = [features[name] for name in IRRIGATION_FEATURE_NAMES]
    return np.nan_to_num(np.array(np.broadcast_arrays(*columns), np.float32))
