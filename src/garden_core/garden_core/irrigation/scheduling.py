"""Decides each plant's dose from the water balance and the forecast."""

from typing import NamedTuple

import numpy as np

from garden_core.arrays import BoolArray, FloatArray
from garden_core.bed import Bed
from garden_core.irrigation import fao56
from garden_core.irrigation.balance import ML_PER_MM_M2, SoilWaterBalance
from garden_core.records.weather import ET0, RAIN, TMAX, TMIN, Weather

# Today and the following days that the schedule looks at.
FORECAST_DAYS = 3
# The fraction of each day's forecast rain for which a refill leaves room. Forecasts miss, so only
# today's also postpones a refill.
RAIN_CREDIT = np.array([0.6, 0.3, 0.1])
# With a probe, a refill leaves this fraction of the allowed depletion: a probe cannot detect excess
# water that has drained.
MEASURED_HEADROOM = 0.3
# The factor on today's evapotranspiration when deciding whether stress would start.
FORECAST_MARGIN = 1.1
# Once part of a bed is due, plants this close to their own limit are watered with it.
SYNCHRONIZATION_FRACTION = 0.8
# A seedbed is watered at the first fraction of its evaporable water, and refilled to the second.
SEEDBED_TRIGGER_FRACTION = 0.65
SEEDBED_TARGET_FRACTION = 0.55
# A policy's dose may be this fraction below, or above, the recommended one.
LOWER_BOUND_FRACTION = 0.8
UPPER_BOUND_FRACTION = 1.1
# The soil is taken to be frozen at or below this daily mean, or this minimum.
FROZEN_MEAN_C = 1.0
FROZEN_MIN_C = -4.0
# A reading this far above field capacity, in m³/m³, is saturated soil and not a probe's bias.
SATURATION_MARGIN = 0.04


class IrrigationAdvice(NamedTuple):
    """Today's advice, as [bed, plant]. All volumes are 0 for a plant that must not be watered."""

    dose_ml: FloatArray
    # The range within which another policy may choose.
    min_dose_ml: FloatArray
    max_dose_ml: FloatArray
    # The dose that leaves the root zone at field capacity tonight, less the expected rain.
    refill_ml: FloatArray
    # The least that avoids further stress, or a dry seedbed, until tomorrow. It ignores the cap.
    required_ml: FloatArray
    # Today's crop evapotranspiration.
    demand_ml: FloatArray
    # Tonight's depletion without a dose, over the depletion at which stress starts.
    urgency: FloatArray
    depletion_fraction: FloatArray
    surface_depletion_fraction: FloatArray
    needs_moist_surface: BoolArray
    area_m2: FloatArray
    expected_rain_mm: FloatArray
    et0_mm: FloatArray
    is_frozen: BoolArray
    is_saturated: BoolArray


def compute_advice(balance: SoilWaterBalance, weather: FloatArray) -> IrrigationAdvice:
    """Refill a root zone on the last day before stress, and keep seedbeds moist.

    Few, large doses lose the least water to evaporation.

    Args:
        balance: The state this morning.
        weather: [bed, day, field] for yesterday and the `FORECAST_DAYS` from today; NaN if unknown.
    """
    parameters = balance.parameters
    forecast_rain_mm = np.nan_to_num(weather[:, 1:, RAIN]) * RAIN_CREDIT
    rain_today_mm = forecast_rain_mm[:, :1]
    expected_rain_mm = forecast_rain_mm.sum(axis=1, keepdims=True)
    et0_mm = balance.fill_et0_mm(weather[:, 1, ET0, None])
    fluxes = balance.compute_fluxes(et0_mm)
    et_mm = fluxes.transpiration_mm + fluxes.evaporation_mm

    depletion_fraction = fao56.adjust_depletion_fraction(parameters.depletion_fraction, et_mm)
    allowed_mm = depletion_fraction * balance.available_mm
    tonight_mm = balance.depletion_mm + FORECAST_MARGIN * et_mm - rain_today_mm
    urgency = tonight_mm / allowed_mm * balance.in_ground
    is_any_due = (urgency > 1).any(axis=1, keepdims=True)
    is_due = urgency > np.where(is_any_due, SYNCHRONIZATION_FRACTION, 1)
    deficit_mm = balance.depletion_mm + et_mm
    is_measured = ~np.isnan(balance.probe_moisture)
    refill_mm = deficit_mm - MEASURED_HEADROOM * allowed_mm * is_measured
    refill_mm = np.maximum(refill_mm - expected_rain_mm, 0)
    # Rain on later days must not leave the plant stressed tonight.
    refill_mm = np.maximum(refill_mm, tonight_mm - allowed_mm)

    surface_fraction = (balance.surface_depletion_mm - rain_today_mm) / parameters.evaporable_mm
    is_seedbed_dry = balance.canopy.needs_moist_surface & (
        surface_fraction > SEEDBED_TRIGGER_FRACTION
    )
    seedbed_mm = (surface_fraction - SEEDBED_TARGET_FRACTION) * parameters.evaporable_mm
    seedbed_mm = seedbed_mm * balance.nozzle_fraction * is_seedbed_dry
    dose_mm = np.maximum(refill_mm * is_due, seedbed_mm)
    may_refill = urgency > SYNCHRONIZATION_FRACTION
    min_dose_mm = np.maximum(LOWER_BOUND_FRACTION * refill_mm * (urgency > 1), seedbed_mm)
    # Without a probe the refill leaves no headroom, so any more would drain.
    upper_fraction = np.where(is_measured, UPPER_BOUND_FRACTION, 1)
    max_dose_mm = upper_fraction * np.maximum(refill_mm * may_refill, seedbed_mm)

    is_frozen = _is_frozen(weather) & balance.in_ground
    is_saturated = balance.in_ground & (
        balance.probe_moisture > parameters.capacity + SATURATION_MARGIN
    )
    ml_per_mm = ML_PER_MM_M2 * balance.area_m2 * balance.in_ground
    allowed_ml_per_mm = ml_per_mm * ~(is_frozen | is_saturated)
    required_ml = (
        np.maximum(np.minimum(tonight_mm - allowed_mm, et_mm), seedbed_mm) * allowed_ml_per_mm
    )

    def to_capped_ml(depth_mm: FloatArray) -> FloatArray:
        return np.minimum(depth_mm * allowed_ml_per_mm, parameters.dose_cap_ml)

    return IrrigationAdvice(
        dose_ml=to_capped_ml(dose_mm),
        min_dose_ml=to_capped_ml(min_dose_mm),
        max_dose_ml=to_capped_ml(max_dose_mm),
        refill_ml=to_capped_ml(np.maximum(refill_mm, seedbed_mm)),
        required_ml=required_ml,
        demand_ml=et_mm * ml_per_mm,
        urgency=urgency,
        depletion_fraction=balance.depletion_mm / balance.available_mm,
        surface_depletion_fraction=balance.surface_depletion_mm / parameters.evaporable_mm,
        needs_moist_surface=balance.canopy.needs_moist_surface,
        area_m2=balance.area_m2.copy(),
        expected_rain_mm=np.broadcast_to(expected_rain_mm, urgency.shape),
        et0_mm=np.broadcast_to(et0_mm, urgency.shape),
        is_frozen=is_frozen,
        is_saturated=is_saturated,
    )


def get_saturation_moisture(bed: Bed) -> float:
    """Return the reading, in m³/m³, above which a bed's soil is taken to be saturated."""
    return bed.soil.to_real_soil().capacity + SATURATION_MARGIN


def _is_frozen(weather: FloatArray) -> BoolArray:
    """Return [bed, 1], from today's temperatures or, without a forecast, yesterday's."""
    yesterday, today = weather[:, 0], weather[:, 1]
    temperatures = np.where(np.isnan(today), yesterday, today)
    tmin_c = temperatures[:, TMIN, None]
    mean_c = (tmin_c + temperatures[:, TMAX, None]) / 2
    return (mean_c <= FROZEN_MEAN_C) | (tmin_c <= FROZEN_MIN_C)


def get_weather_window(weather: Weather, day: int) -> FloatArray:
    """Return the [day, field] that `compute_advice` needs on `day`."""
    return weather.get_values(range(day - 1, day + FORECAST_DAYS))
