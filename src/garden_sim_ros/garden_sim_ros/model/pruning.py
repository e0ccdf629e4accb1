"""The effect of a cutter path on the plants that it crosses."""

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.records.treatment import PRUNE_FACTOR

_ANGLES = (np.arange(180) + 0.5) * np.pi / 90
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


def compute_cut_radius_factors(
    segments_m: FloatArray,
    stems_m: FloatArray,
    radius_m: FloatArray,
    height_m: FloatArray,
    bed_size_m: tuple[float, float],
) -> FloatArray:
    """Return each plant's radius factor. `segments_m` has rows of x0, y0, x1, y1 and height.

    A plant at least as tall as the cutter loses the area beyond the path, as seen from its stem,
    and becomes a disc of the remaining area. Uncut directions outside the bed are ignored.
    """
    radius_factors = np.ones(len(stems_m))
    starts, ends, heights = segments_m[:, :2], segments_m[:, 2:4], segments_m[:, 4]
    lengths = np.linalg.norm(ends - starts, axis=1)
    for plant in np.flatnonzero(radius_m > 0) if len(segments_m) else ():
        stem = stems_m[plant]
        radius = radius_m[plant]
        near = np.linalg.norm(starts - stem, axis=1) < radius + lengths
        near &= heights <= height_m[plant]
        if near.any():
            remaining_fraction = np.minimum(
                _cast_rays(starts[near] - stem, ends[near] - stem) / radius, 1
            )
            ring = stem + PRUNE_FACTOR * radius * DIRECTIONS
            included = (remaining_fraction < 1) | ((ring >= 0) & (ring <= bed_size_m)).all(axis=1)
            radius_factors[plant] = (
                np.sqrt(np.mean(remaining_fraction[included] ** 2)) if included.any() else 1
            )
    return radius_factors


def _cast_rays(starts: FloatArray, ends: FloatArray) -> FloatArray:
    """Return the distance from the origin to the first segment along each of `DIRECTIONS`."""
    segment_vectors = ends - starts
    rays = DIRECTIONS[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = _cross_product(starts, segment_vectors) / _cross_product(rays, segment_vectors)
        segment_fraction = _cross_product(starts, rays) / _cross_product(rays, segment_vectors)
    intersects = (distance >= 0) & (segment_fraction >= 0) & (segment_fraction <= 1)
    return np.where(intersects, distance, np.inf).min(axis=1)


def _cross_product(a: FloatArray, b: FloatArray) -> FloatArray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
