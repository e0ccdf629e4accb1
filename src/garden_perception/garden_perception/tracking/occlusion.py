"""Corrects plant heights from the order in which plants overlap."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from garden_core.arrays import FloatArray, IntArray


def find_overlapping_pairs(centres: FloatArray, spans: FloatArray) -> IntArray:
    """Return the index pairs of the discs with radii `spans` that overlap."""
    pairs = KDTree(centres).query_pairs(2 * spans.max(), output_type="ndarray")
    pairs = pairs[np.lexsort(pairs.T[::-1])]
    gaps = np.linalg.norm(centres[pairs[:, 0]] - centres[pairs[:, 1]], axis=1)
    return pairs[(gaps < spans[pairs].sum(axis=1)) & (spans[pairs].min(axis=1) > 0)]


def reorder_heights(
    height: FloatArray,
    pairs: IntArray,
    order_scores: Sequence[float] | FloatArray,
    height_sd_fraction: float,
) -> FloatArray:
    """Return heights that fit `order_scores`: the log odds that a pair's first plant is on top."""
    heights = height.tolist()
    scored_pairs = list(zip(pairs.tolist(), map(float, order_scores), strict=True))
    for _ in range(3):
        for (first, second), order_score in scored_pairs:
            upper, lower = (first, second) if order_score > 0 else (second, first)
            deficit = heights[lower] - heights[upper]
            height_sd = height_sd_fraction * heights[lower] + 1e-9
            if deficit >= 0 and abs(order_score) > 1 + (deficit / height_sd) ** 2 / 2:
                shift = deficit / 2 + 0.005 * heights[lower]
                heights[upper] += shift
                heights[lower] -= shift
    return np.array(heights)
