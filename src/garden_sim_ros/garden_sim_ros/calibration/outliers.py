"""Removes tracking failures from measured radii."""

import numpy as np
from scipy.ndimage import median_filter

from garden_core.arrays import FloatArray, IntArray

# After a plant reaches SEEDLING_M, a reading below half of its peak (capped at ESTABLISHED_M) is
# a dropout.
ESTABLISHED_M = 0.03
SEEDLING_M = 0.015
# A small plant has failed if its species' median peak radius is this many times its own.
FAILED_RATIO = 3


def remove_dropouts(radius_m: FloatArray, species: IntArray) -> FloatArray:
    """Return `radius_m[day, plant]` with NaN for dropouts, lost plants and failed plants.

    Zeros before emergence are retained, because they constrain the germination time.
    """
    cleaned = radius_m.copy()
    peaks = np.zeros(radius_m.shape[1])
    for plant, radii in enumerate(cleaned.T):
        days = np.flatnonzero(~np.isnan(radii))
        # The median filter rejects a single false detection.
        running_peak = np.maximum.accumulate(median_filter(radii[days], 3, mode="nearest"))
        is_dropout = (running_peak >= SEEDLING_M) & (
            radii[days] < np.minimum(running_peak, ESTABLISHED_M) / 2
        )
        radii[days[is_dropout]] = np.nan
        peaks[plant] = running_peak[-1]
    for species_index in np.unique(species):
        median_peak = np.median(peaks[species == species_index])
        cleaned[
            :, (species == species_index) & (peaks < min(median_peak / FAILED_RATIO, ESTABLISHED_M))
        ] = np.nan
        if peaks[species == species_index].max() == 0:
            cleaned[:, species == species_index] = np.nan
    return cleaned
