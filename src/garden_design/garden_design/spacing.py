"""Spacing constraints: the gantry's reach, wall margins and distances between plants."""

from typing import NamedTuple, Self

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed, Plant
from garden_design.timing import get_days_in_ground, get_sow_days
from garden_gantry.config import GantryConfig

WALL_MARGIN_M = 0.05
WALL_MARGIN_PER_SPACING = 0.25
# A removed plant leaves roots, and a mark that perception could assign to its successor.
REMOVED_STEM_GAP_M = 0.04
TOLERANCE_M = 1e-6


class BedRegion(NamedTuple):
    """An axis-aligned rectangle in the bed frame, by its (x, y) corners in metres."""

    low_m: FloatArray
    high_m: FloatArray

    @classmethod
    def from_gantry_reach(cls, bed: Bed) -> Self:
        gantry_config = GantryConfig.from_bed(bed, on_hardware=False)
        return cls(
            np.maximum(gantry_config.low_m[:2], 0), np.minimum(gantry_config.high_m[:2], bed.size_m)
        )

    @classmethod
    def from_sowing_limits(cls, bed: Bed, spacing_m: FloatArray | float = 0) -> Self:
        """Return the sowable area for `spacing_m` (a scalar or a column), in whole centimetres."""
        reachable = cls.from_gantry_reach(bed)
        margin_m = np.maximum(WALL_MARGIN_PER_SPACING * spacing_m, WALL_MARGIN_M)
        margin_m = np.minimum(margin_m, np.floor(np.multiply(bed.size_m, 50)) / 100 - 0.01)
        low = np.maximum(reachable.low_m, margin_m)
        high = np.minimum(reachable.high_m, bed.size_m - margin_m)
        return cls(np.ceil(low * 100 - 1e-6) / 100, np.floor(high * 100 + 1e-6) / 100)

    def contains_points(self, points_m: FloatArray) -> np.ndarray:
        inside = (points_m >= self.low_m - TOLERANCE_M) & (points_m <= self.high_m + TOLERANCE_M)
        return np.asarray(inside.all(axis=-1))


def is_fixed(plant: Plant) -> bool:
    """Return whether the plant is marked `fixed` or was sown before day 0."""
    return plant.fixed or plant.sow_day < 0


def get_spacings_m(bed: Bed) -> FloatArray:
    by_species = [bed.get_species(name).min_spacing_m for name in bed.species_names]
    return np.array(by_species)[bed.species_index]


def find_spacing_violations(bed: Bed) -> list[tuple[int, int, float, float]]:
    """Return (index, index, distance_m, required_m) of concurrent plants that are too close."""
    start = get_sow_days(bed)
    spacing = get_spacings_m(bed)
    x, y = bed.positions_m.T
    stop = start + get_days_in_ground(bed)
    concurrent = (start[:, None] < stop) & (start < stop[:, None])
    distance = np.hypot(x[:, None] - x, y[:, None] - y)
    required_m = (spacing[:, None] + spacing) / 2
    pairs = np.argwhere(np.triu(concurrent & (distance < required_m - TOLERANCE_M), 1)).tolist()
    return [(i, j, distance[i, j], required_m[i, j]) for i, j in pairs]
