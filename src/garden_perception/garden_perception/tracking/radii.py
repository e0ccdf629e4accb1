"""The radii, in centimetres, at which beliefs and likelihoods are tabulated."""

import numpy as np

from garden_core.arrays import FloatArray, IntArray

# The grid is uniform in log(radius + OFFSET), because outline error grows with the radius.
OFFSET = 3.0
STEP = 0.012
# Smaller plants are undetectable. The grid's first entry, radius 0, represents them.
MIN_RADIUS = 0.5
# The search extends to this multiple of the species' maximum radius.
SEARCH_RADIUS_FACTOR = 1.6


def radius_to_step(radius: FloatArray) -> FloatArray:
    return np.log1p(radius / OFFSET) / STEP


def step_to_radius(step: FloatArray) -> FloatArray:
    return OFFSET * np.expm1(STEP * step)


def make_radius_grid(max_radius: float) -> FloatArray:
    return step_to_radius(np.arange(float(radius_to_step(np.array(max_radius))) + 2))


def find_quantile_index(weights: FloatArray, quantiles: FloatArray) -> IntArray:
    """Return the index of each quantile in its row of unnormalised `weights`."""
    cumulative = weights.cumsum(axis=-1)
    return (cumulative < quantiles[..., None] * cumulative[..., -1:]).sum(axis=-1)
