"""Plant positions and sowing days, and the spacing constraints on them."""

from typing import NamedTuple

import numba
import numpy as np

from garden_core.arrays import BoolArray, FloatArray, IntArray
from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_design.spacing import (
    REMOVED_STEM_GAP_M,
    TOLERANCE_M,
    BedRegion,
    get_spacings_m,
    is_fixed,
)
from garden_design.timing import get_days_in_ground, get_sow_days

REPAIR_ITERATIONS = 60
SAMPLING_ITERATIONS = 25
# Packing density at which discs of mixed sizes jam.
PACKING_DENSITY = 0.75
# Added to each displacement so that rounding to whole centimetres cannot cancel it.
OVERSHOOT_M = 0.0072


class PlantingLayout(NamedTuple):
    """Per-plant arrays, and the number of plants that violate a spacing constraint."""

    positions_m: FloatArray
    sow_days: IntArray
    sown: BoolArray
    violation_count: int = 0


class LayoutConstraints:
    """The constraints of one bed. Plants after the first `required_count` are optional."""

    def __init__(self, bed: Bed, required_count: int | None = None) -> None:
        self.bed = bed
        self.movable = np.array([not is_fixed(plant) for plant in bed.plants])
        self.optional = np.arange(len(bed.plants)) >= (required_count or len(bed.plants))
        self.initial_layout = PlantingLayout(bed.positions_m, get_sow_days(bed), ~self.optional)
        self._spacings_m = get_spacings_m(bed)
        self._area = BedRegion.from_sowing_limits(bed, self._spacings_m[:, None])
        if (self._area.low_m > self._area.high_m).any():
            raise InputError(
                f"{bed.name}: gantry > home_m and travel_m reach too little of the bed"
            )
        self._radii_m = bed.get_trait_array("max_radius_m")
        self._days = get_days_in_ground(bed)

    def sample_layout(
        self, rng: np.random.Generator, days: IntArray, sown: BoolArray
    ) -> PlantingLayout:
        """Return a random layout in which the mature plants cover the bed evenly."""
        low, high = self._area
        positions = rng.uniform(low, high, (len(days), 2))
        positions[~self.movable] = self.initial_layout.positions_m[~self.movable]
        # A plant needs its full area only in the second half of its lifetime.
        start, stop = days + self._days / 2, days + self._days
        concurrent = (start <= start[:, None]) & (start[:, None] < stop) & sown
        required_m2 = (concurrent @ (np.pi * self._radii_m**2)).max()
        scale = np.sqrt(PACKING_DENSITY * np.prod(self.bed.size_m) / max(required_m2, 1e-3))
        widths = 2 * scale * self._radii_m
        inset = np.minimum(widths[:, None] / 3, (high - low) / 2).round(2)
        bounds = low + inset, high - inset
        _separate_plants(
            positions, start, stop, sown, self.movable, widths, *bounds, SAMPLING_ITERATIONS
        )
        return self.repair_layout(PlantingLayout(positions, days, sown))

    def repair_layout(self, layout: PlantingLayout) -> PlantingLayout:
        """Return a nearby feasible layout or, failing that, one with `violation_count` set."""
        positions, sown = layout.positions_m.copy(), layout.sown.copy()
        start = layout.sow_days.astype(float)
        while True:
            constraint_arrays = (
                start,
                start + self._days,
                sown,
                self.movable,
                self._spacings_m,
                *self._area,
            )
            violating = _separate_plants(positions, *constraint_arrays, REPAIR_ITERATIONS)
            if not (removable := np.flatnonzero(violating & self.optional)).size:
                return PlantingLayout(positions, layout.sow_days, sown, int(violating.sum()))
            sown[removable[len(removable) // 2 :]] = False

    def build_bed(self, layout: PlantingLayout) -> Bed:
        plants = []
        for index in np.flatnonzero(layout.sown):
            plant, (x_m, y_m) = self.bed.plants[index], layout.positions_m[index].tolist()
            keys = {"x_m": x_m, "y_m": y_m}
            if (day := int(layout.sow_days[index])) != plant.sow_day:
                keys["sow_day"] = day
            plants.append(plant.model_copy(update=keys))
        return self.bed.changed(plants=plants)


def make_overcrowded_error(bed: Bed) -> InputError:
    return InputError(
        f"{bed.name}: its {len(bed.plants)} plants do not fit at their spacing; "
        "sow fewer, or lower a species' spacing_m"
    )


@numba.njit(cache=True, nogil=True)
def _separate_plants(
    xy: FloatArray,
    start: FloatArray,
    stop: FloatArray,
    sown: BoolArray,
    movable: BoolArray,
    widths: FloatArray,
    low: FloatArray,
    high: FloatArray,
    iteration_count: int,
) -> BoolArray:
    """Separate the plants in `xy` in place. Return the mask of those still too close."""

    def move_plant(plant: int, dx: float, dy: float) -> None:
        if movable[plant]:
            for axis, step in enumerate((dx, dy)):
                clamped = min(max(xy[plant, axis] + step, low[plant, axis]), high[plant, axis])
                xy[plant, axis] = np.rint(clamped * 100) / 100

    violating = np.zeros(len(xy), np.bool_)
    for plant in range(len(xy)):
        move_plant(plant, 0.0, 0.0)
    for iteration in range(iteration_count):
        violating[:] = False
        for a in range(len(xy)):
            for b in range(a if sown[a] else 0):
                dx, dy = xy[a, 0] - xy[b, 0], xy[a, 1] - xy[b, 1]
                required_m = (widths[a] + widths[b]) / 2
                if dx * dx + dy * dy >= required_m * required_m or not (
                    sown[b] and (movable[a] or movable[b])
                ):
                    continue
                if start[a] >= stop[b] or start[b] >= stop[a]:
                    required_m = min(required_m, REMOVED_STEM_GAP_M)
                distance = np.hypot(dx, dy)
                if distance >= required_m - TOLERANCE_M / 2:
                    continue
                violating[a] = violating[b] = True
                # The angular jitter separates coincident plants and those collinear along a wall.
                angle = np.arctan2(dy, dx) + 0.3 * np.sin(iteration + a)
                displacement_m = (required_m - distance) / 2 + OVERSHOOT_M
                move_plant(a, displacement_m * np.cos(angle), displacement_m * np.sin(angle))
                move_plant(b, -displacement_m * np.cos(angle), -displacement_m * np.sin(angle))
        if not violating.any():
            break
    return violating
