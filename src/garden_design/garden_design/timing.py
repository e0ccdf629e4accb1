"""Sowing days and lifetimes, from the plants' nominal traits."""

import math

import numpy as np

from garden_core.arrays import FloatArray, IntArray
from garden_core.bed import Bed

MIN_GROWING_DAYS = 21
SEASON_LENGTH_RANGE_DAYS = (120, 730)


def get_sow_days(bed: Bed) -> IntArray:
    return np.array([plant.sow_day for plant in bed.plants])


def get_lifetimes(bed: Bed) -> FloatArray:
    """Return each plant's days from sowing to the start of senescence."""
    return bed.get_trait_array("maturation_days") + bed.get_trait_array("reproductive_days")


def get_days_in_ground(bed: Bed) -> FloatArray:
    """Return each plant's lifetime in days, shortened by its `harvest_day`."""
    planned = [np.inf if p.harvest_day is None else p.harvest_day - p.sow_day for p in bed.plants]
    return np.minimum(get_lifetimes(bed), planned)


def get_last_sowing_days(bed: Bed) -> FloatArray:
    """Return each plant's last sowing day: in time to mature or, for `mme`, to add cover."""
    if bed.objective != "mme":
        return bed.days - bed.get_trait_array("maturation_days")
    return bed.days - bed.get_trait_array("germination_days") - MIN_GROWING_DAYS


def apply_default_season_length(bed: Bed) -> Bed:
    """Set `days`, if unset, so that the season ends when the last plant starts senescence."""
    if "days" in bed.model_fields_set:
        return bed
    last_day = (get_sow_days(bed) + get_days_in_ground(bed)).max()
    return bed.changed(days=int(np.clip(10 * math.ceil(last_day / 10), *SEASON_LENGTH_RANGE_DAYS)))
