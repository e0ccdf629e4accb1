"""Reference evapotranspiration where it is not measured, by the Hargreaves equation."""

import datetime
from functools import lru_cache

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.bed.soil import STANDARD_ET0_MM

# A warm day, so that a bed in an unknown climate is more often overwatered than underwatered.
TYPICAL_TMIN_C = 15.0
TYPICAL_TMAX_C = 28.0
# Beyond the polar circles the equation for daylight has no solution on some days.
MAX_LATITUDE_DEG = 66.0
DAYS_PER_YEAR = 365


def estimate_et0_mm(
    first_date: datetime.date, tmin_c: FloatArray, tmax_c: FloatArray, latitude_deg: float
) -> FloatArray:
    """Return the ET0 of consecutive days from `first_date`; NaN where a temperature is NaN."""
    from eto import ETo

    et0_mm = np.full(len(tmin_c), np.nan)
    if (is_known := tmin_c <= tmax_c).any():
        et0_mm[is_known] = ETo(
            {"T_min": tmin_c[is_known], "T_max": tmax_c[is_known]},
            z_msl=0,
            lat=np.clip(latitude_deg, -MAX_LATITUDE_DEG, MAX_LATITUDE_DEG),
            dates=np.datetime64(first_date) + np.flatnonzero(is_known),
            validate=False,
        ).eto_hargreaves()
    return et0_mm


def get_typical_et0_mm(bed: Bed) -> FloatArray:
    """Return the ET0 assumed without weather for a year from day 0, by season and latitude."""
    if bed.location is None or bed.start_date is None:
        return np.full(DAYS_PER_YEAR, STANDARD_ET0_MM)
    return _compute_typical_et0_mm(bed.start_date, bed.location.latitude_deg)


@lru_cache(maxsize=8)
def _compute_typical_et0_mm(start_date: datetime.date, latitude_deg: float) -> FloatArray:
    tmin_c = np.full(DAYS_PER_YEAR, TYPICAL_TMIN_C)
    tmax_c = np.full(DAYS_PER_YEAR, TYPICAL_TMAX_C)
    return estimate_et0_mm(start_date, tmin_c, tmax_c, latitude_deg)
