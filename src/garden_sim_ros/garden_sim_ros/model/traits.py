"""Samples plant traits and the season's evaporation rate from a seed.

Plants up to the last one sown on day 0 consume random numbers in the order of the NumPy reference
model, so a seed gives the same plants in both. Later plants are sampled one at a time, so adding
a sowing to a bed changes no other plant.
"""

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_sim_ros.model.kernels.jit import jit_inline, jit_kernel
from garden_sim_ros.model.state import CELLS_PER_M

# The thesis's evaporation rate is 0.04 ± 0.0054.
EVAPORATION_SD_FRACTION = 0.0054 / 0.04
# The limit on a maximum radius's deviation from its nominal value, in cells.
MAX_RADIUS_DEVIATION = 4.0
# Each trait's SD and maximum excess over its nominal value, in sampling order.
TRAIT_SPREADS = {
    "germination_days": (1, 5),
    "maturation_days": (2, 3),
    "reproductive_days": (2, 100),
    "senescence_days": (2, 2),
    "max_radius_m": (2, MAX_RADIUS_DEVIATION),
}


def get_trait_distributions(bed: Bed) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """The means, SDs, and lower and upper limits of truncated normals, as [trait, plant]."""
    means = np.array([bed.get_trait_array(key) for key in TRAIT_SPREADS])
    means[-1] *= CELLS_PER_M
    sds, max_excess = np.array(list(TRAIT_SPREADS.values())).T[..., None]
    lows = np.ones_like(means)
    lows[-1] = np.maximum(means[-1] - MAX_RADIUS_DEVIATION, 1)
    return means, sds, lows, means + max_excess


def sample_traits(bed: Bed, members: np.ndarray, plants: np.ndarray) -> None:
    """Sample each member's plant traits and evaporation rate in place, from its seed."""
    means, sds, lows, highs = get_trait_distributions(bed)
    joint_count = int(np.flatnonzero(plants["sow_day"][0] == 0).max(initial=-1)) + 1
    traits = np.empty((len(members), *means.shape))
    for member_index, seed in enumerate(members["seed"].tolist()):
        count = 3 * means.size
        consumed_count = np.inf
        # Rejection sampling consumes an unknown number of normals, so retry with twice as many.
        while consumed_count > count:
            count *= 2
            normals = np.random.default_rng(seed).standard_normal(count)
            consumed_count, evaporation_noise = _sample_member_traits(
                normals, joint_count, means, sds[:, 0], lows, highs, traits[member_index]
            )
        members["evaporation"][member_index] *= max(
            1 + EVAPORATION_SD_FRACTION * evaporation_noise, 0
        )
    set_traits(plants, traits)


def sample_unseeded_traits(bed: Bed, member_count: int, rng: np.random.Generator) -> FloatArray:
    """Return [member, trait, plant], distributed as in `sample_traits`, but many times faster."""
    means, sds, lows, highs = get_trait_distributions(bed)
    traits = np.full((member_count, *means.shape), np.inf)
    while (is_outside := (traits < lows) | (traits > highs)).any():
        _, rows, columns = np.nonzero(is_outside)
        traits[is_outside] = rng.normal(means[rows, columns], sds[rows, 0])
    return traits


def set_traits(plants: np.ndarray, traits: FloatArray) -> None:
    """Assign `traits[member, trait, plant]` to plants that are in their state at sowing."""
    germination, maturation, reproduction, senescence = traits.swapaxes(0, 1)[:-1].astype(int)
    stage_days = germination, np.maximum(maturation - germination, 1), reproduction, senescence
    plants["stage_days"][..., :-1] = np.stack(stage_days, axis=-1)
    plants["days_left"] = germination
    plants["max_radius"] = traits[:, -1]


@jit_kernel
def _sample_member_traits(
    normals: FloatArray,
    joint_count: int,
    means: FloatArray,
    sds: FloatArray,
    lows: FloatArray,
    highs: FloatArray,
    traits: FloatArray,
) -> tuple[int, float]:
    """Fill `traits`. Return the number of normals consumed, and the one for evaporation."""
    traits[:] = 0
    consumed_count = 0
    evaporation_noise = 0.0
    for stop in range(joint_count, means.shape[1] + 1):
        plant_slice = slice(0 if stop == joint_count else stop - 1, stop)
        for row in range(len(means)):
            limits = lows[row, plant_slice], highs[row, plant_slice]
            consumed_count = _sample_truncated_normals(
                normals,
                consumed_count,
                means[row, plant_slice],
                sds[row],
                limits,
                traits[row, plant_slice],
            )
        if stop == joint_count:
            evaporation_noise = normals[min(consumed_count, len(normals) - 1)]
            consumed_count += 1
    return consumed_count, evaporation_noise


@jit_inline
def _sample_truncated_normals(
    normals: FloatArray,
    consumed_count: int,
    means: FloatArray,
    sd: float,
    limits: tuple[FloatArray, FloatArray],
    out: FloatArray,
) -> int:
    """Rejection-sample `out`. Each round consumes one normal per plant, accepted or not."""
    lows, highs = limits
    outside = len(means) > 0
    while outside and consumed_count + len(means) <= len(normals):
        outside = False
        for index in range(len(means)):
            if not lows[index] <= out[index] <= highs[index]:
                out[index] = means[index] + sd * normals[consumed_count + index]
                outside |= not lows[index] <= out[index] <= highs[index]
        consumed_count += len(means)
    return len(normals) + 1 if outside else consumed_count
