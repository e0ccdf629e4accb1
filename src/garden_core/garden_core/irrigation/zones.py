"""Divides a bed's ground among its plants, so that no ground is watered for two of them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from garden_core.arrays import BoolArray, FloatArray
from garden_core.bed import Bed

# A point's weight for a plant is (mature radius / distance) to this power.
SHARPNESS = 6
POINTS_PER_PLANT = 64
MAX_POINT_SPACING_M = 0.05
# A plant claims ground up to this multiple of its mature radius, or of the wetted radius.
REACH_FACTOR = 1.1


class ZoneGeometry(NamedTuple):
    """All that the partition depends on. A plant is its x, y and mature radius in metres."""

    size_m: tuple[float, float]
    wetted_radius_m: float
    plants: tuple[tuple[float, ...], ...]


class GroundZones:
    """A soft Voronoi partition of the bed, weighted by the plants' mature radii."""

    def __init__(self, geometry: ZoneGeometry) -> None:
        size_m = geometry.size_m
        positions_m = np.array(geometry.plants)[:, :2]
        radius_m = np.array(geometry.plants)[:, 2]
        reach_m = REACH_FACTOR * np.maximum(radius_m, geometry.wetted_radius_m)
        area_m2 = size_m[0] * size_m[1]
        spacing_m = min(np.sqrt(area_m2 / len(radius_m) / POINTS_PER_PLANT), MAX_POINT_SPACING_M)
        counts = np.ceil(np.divide(size_m, spacing_m)).astype(int)
        x_m, y_m = ((np.arange(n) + 0.5) * side / n for n, side in zip(counts, size_m, strict=True))
        self._point_area_m2 = area_m2 / counts.prod()
        points, weights = [], []
        for (x, y), radius, reach in zip(positions_m, radius_m, reach_m, strict=True):
            columns = np.flatnonzero(np.abs(x_m - x) <= reach)
            rows = np.flatnonzero(np.abs(y_m - y) <= reach)[:, None]
            distance_m = np.hypot(x_m[columns] - x, y_m[rows] - y)
            is_within_reach = distance_m <= reach
            points.append((rows * counts[0] + columns)[is_within_reach])
            weights.append((radius / (distance_m[is_within_reach] + spacing_m / 2)) ** SHARPNESS)
        self._plants = np.repeat(np.arange(len(points)), list(map(len, points)))
        self._points = np.concatenate(points)
        self._weights = np.concatenate(weights)

    def compute_areas_m2(self, in_ground: BoolArray) -> FloatArray:
        """Return each plant's ground area when the plants in `in_ground` share the bed."""
        weights = self._weights * in_ground[self._plants]
        totals = np.maximum(np.bincount(self._points, weights), np.finfo(float).tiny)
        point_counts = np.bincount(self._plants, weights / totals[self._points], len(in_ground))
        return point_counts * self._point_area_m2


_build_zones = lru_cache(maxsize=64)(GroundZones)


def get_ground_zones(bed: Bed) -> GroundZones:
    plants = np.column_stack([bed.positions_m, bed.get_trait_array("max_radius_m")]).tolist()
    wetted_radius_m = bed.soil.to_real_soil().wetted_radius_m
    return _build_zones(ZoneGeometry(bed.size_m, wetted_radius_m, tuple(map(tuple, plants))))


def get_max_ground_areas_m2(bed: Bed) -> FloatArray:
    """Return each plant's largest ground area over all sowings and harvests."""
    zones = get_ground_zones(bed)
    days = {day for plant in bed.plants for day in (max(plant.sow_day, 0), plant.harvest_day or 0)}
    return np.stack([zones.compute_areas_m2(bed.is_in_ground(day)) for day in days]).max(axis=0)
