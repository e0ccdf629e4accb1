"""Simulated weeds. Their parameters are plausible values, not fitted to measurements."""

import numpy as np
import shapely

from garden_core.arrays import FloatArray
from garden_core.bed import Bed

WEED_STREAM = 7919
MAX_WEED_COUNT = 5000
SEEDLING_RADIUS_M = 0.005
MAX_RADIUS_M = 0.08
RELATIVE_GROWTH_PER_DAY = 0.18
# The growth rate under a crop's leaves, relative to that in the open.
SHADED_GROWTH_FRACTION = 0.3
# A crop competes for the ground up to this distance beyond its leaves.
ROOT_MARGIN_M = 0.05
MAX_GROWTH_LOSS = 0.7


class WeedPopulation:
    """All weeds of a season. It is empty unless the bed has `weeds`.

    Attributes:
        positions_m: Rows of x and y, which depend only on the seed, the area and the days.
        emergence_day: The first day on which each weed is visible.
        radius_m: Each weed's radius and height; 0 before emergence and after mowing.
    """

    def __init__(self, bed: Bed, seed: int) -> None:
        rng = np.random.default_rng([seed, WEED_STREAM])
        rate = bed.weeds.seedlings_per_m2_day if bed.weeds else 0
        count = min(rng.poisson(rate * np.prod(bed.size_m) * bed.days), MAX_WEED_COUNT)
        self.positions_m = rng.uniform(0, bed.size_m, (count, 2))
        self.emergence_day = rng.integers(1, bed.days + 1, count)
        self.radius_m = np.zeros(count)

    def mow_weeds(self, blade_segments_m: FloatArray) -> None:
        """Remove each weed whose stem the blade crossed below its top."""
        stems = shapely.points(self.positions_m)
        for x0, y0, x1, y1, height_m, blade_radius_m in blade_segments_m:
            distance_m = shapely.distance(shapely.LineString([(x0, y0), (x1, y1)]), stems)
            self.radius_m[(distance_m <= blade_radius_m) & (height_m <= self.radius_m)] = 0

    def compute_growth_loss(self, stems_m: FloatArray, crop_radius_m: FloatArray) -> FloatArray:
        """Return each crop's lost fraction of growth: the weed area in its zone over the zone's."""
        zone_radius_m = crop_radius_m + ROOT_MARGIN_M
        is_in_zone = self._compute_distances_m(stems_m) < zone_radius_m[:, None] + self.radius_m
        return np.asarray(
            np.minimum(is_in_zone @ self.radius_m**2 / zone_radius_m**2, MAX_GROWTH_LOSS)
        )

    def grow_weeds(self, next_day: int, stems_m: FloatArray, crop_radius_m: FloatArray) -> None:
        is_shaded = (self._compute_distances_m(stems_m) < crop_radius_m[:, None]).any(axis=0)
        rate = RELATIVE_GROWTH_PER_DAY * np.where(is_shaded, SHADED_GROWTH_FRACTION, 1)
        self.radius_m += rate * self.radius_m * (1 - self.radius_m / MAX_RADIUS_M)
        self.radius_m[self.emergence_day == next_day] = SEEDLING_RADIUS_M

    def _compute_distances_m(self, stems_m: FloatArray) -> FloatArray:
        return np.asarray(np.linalg.norm(stems_m[:, None] - self.positions_m, axis=2))
