"""Suggests species and positions to sow in a running season."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from garden_core import metrics
from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.records import GardenState, Stage
from garden_design.spacing import REMOVED_STEM_GAP_M, BedRegion, get_spacings_m
from garden_design.timing import MIN_GROWING_DAYS, get_days_in_ground, get_sow_days

# Free area is evaluated this many days after sowing.
HORIZON_DAYS = 30
MATURE_RADIUS_FRACTION = 0.8
MIN_FREE_FRACTION = 0.6
# No seed is placed within this fraction of an existing plant's radius.
EXCLUSION_RADIUS_FRACTION = 0.6
MAX_CELLS = 10_000


@dataclass(frozen=True)
class SowingSuggestion:
    """A suggested sowing at (`x_m`, `y_m`) in the bed frame. `reason` is shown to the user."""

    species: str
    x_m: float
    y_m: float
    reason: str


def suggest_sowing(
    bed: Bed, state: GardenState, count: int = 3, days_left: int | None = None
) -> list[SowingSuggestion]:
    """Return up to `count` sowings of the bed's species that raise its objective, best first.

    The sowings do not conflict with each other. `days_left` defaults to the rest of `bed.days`,
    and is unlimited once the season has passed `bed.days`.
    """
    if days_left is None and state.day <= bed.days:
        days_left = bed.days - state.day
    eligible_species = [
        species_index
        for species_index, name in enumerate(bed.species_names)
        if days_left is None
        or bed.get_species(name).germination_days + MIN_GROWING_DAYS <= days_left
    ]
    grid = _OccupancyGrid(bed, state)
    sowings: list[SowingSuggestion] = []
    while len(sowings) < count:
        gain, species, cell = max(map(grid.find_best_cell, eligible_species), default=(0.0, 0, 0))
        if gain <= 0:
            break
        sowings.append(grid.add_sowing(species, cell))
    return sowings


class _OccupancyGrid:
    """A coarse grid of the species expected to cover each cell after `HORIZON_DAYS`."""

    def __init__(self, bed: Bed, state: GardenState) -> None:
        self._bed = bed
        self._soil_index = len(bed.species_names)
        self._cell_m = max(np.ceil(100 * np.sqrt(np.prod(bed.size_m) / MAX_CELLS)), 2) / 100
        axes = [np.arange(0, side, self._cell_m).round(2) for side in bed.size_m]
        self._points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        self._occupant = np.full(self._points.shape[:2], self._soil_index)
        self._sowable = BedRegion.from_sowing_limits(bed).contains_points(self._points)
        # Distance to the nearest living stem, minus half of that plant's spacing.
        self._clearance_m = np.full(self._occupant.shape, np.inf)

        # Plants added since the estimate are treated as not emerged.
        added_count = len(bed.plants) - len(state.radius_m)
        radius_m, stage = (
            np.pad(state.radius_m, (0, added_count)),
            np.pad(state.stage, (0, added_count)),
        )
        days_left = get_sow_days(bed) + get_days_in_ground(bed) - state.day
        mature_radius_m = np.maximum(
            MATURE_RADIUS_FRACTION * bed.get_trait_array("max_radius_m"), radius_m
        )
        # A plant that outlives its nominal senescence is assumed to keep its radius.
        overdue = days_left < -bed.get_trait_array("senescence_days")
        future_radius_m = np.where(days_left > HORIZON_DAYS, mature_radius_m, overdue * radius_m)
        spacings = get_spacings_m(bed)
        species = bed.species_index
        for index, plant in enumerate(bed.plants):
            if plant.harvest_day is not None and plant.harvest_day <= state.day + 1:
                continue
            distance_m = self._compute_distances_m(np.array([plant.x_m, plant.y_m]))
            self._sowable &= distance_m >= REMOVED_STEM_GAP_M
            if stage[index] < Stage.WILTING:
                self._clearance_m = np.minimum(self._clearance_m, distance_m - spacings[index] / 2)
                self._occupant[distance_m < future_radius_m[index]] = species[index]
                if future_radius_m[index]:
                    self._sowable &= distance_m >= EXCLUSION_RADIUS_FRACTION * radius_m[index]

    def find_best_cell(self, species: int) -> tuple[float, int, int]:
        """Return (objective gain, species, cell index) for the cell with the most free area."""
        traits = self._bed.get_species(self._bed.species_names[species])
        side = max(
            round(np.sqrt(np.pi) * MATURE_RADIUS_FRACTION * traits.max_radius_m / self._cell_m), 1
        )
        # A box filter. SciPy's would add 25 MB to the dashboard's process.
        free = np.pad(self._occupant == self._soil_index, (side // 2, (side - 1) // 2))
        for axis in 0, 1:
            free = sliding_window_view(free, side, axis).mean(axis=-1)
        free *= self._sowable & (self._clearance_m >= traits.min_spacing_m / 2)
        cell = int((free.round(2) + 1e-3 * np.minimum(self._clearance_m, 1)).argmax())
        if free.flat[cell] < MIN_FREE_FRACTION:
            return 0.0, species, cell
        objective = (
            metrics.compute_mme if self._bed.objective == "mme" else metrics.compute_canopy_score
        )
        covers = np.stack(
            [
                self._compute_cover(self._occupant),
                self._compute_cover(self._get_occupants_after_sowing(species, cell)),
            ]
        )
        before, after = objective(covers, self._soil_index)
        return float(after - before), species, cell

    def add_sowing(self, species: int, cell: int) -> SowingSuggestion:
        name = self._bed.species_names[species]
        point = self._points.reshape(-1, 2)[cell]
        before = self._compute_cover(self._occupant)[species]
        self._occupant = self._get_occupants_after_sowing(species, cell)
        half_spacing_m = self._bed.get_species(name).min_spacing_m / 2
        self._clearance_m = np.minimum(
            self._clearance_m, self._compute_distances_m(point) - half_spacing_m
        )
        reason = (
            f"This ground will be free in {HORIZON_DAYS} days. It would take "
            f"{name.replace('_', ' ')} from {before:.0%} to about "
            f"{self._compute_cover(self._occupant)[species]:.0%} of the bed. It matures in "
            f"{self._bed.get_species(name).maturation_days:.0f} days."
        )
        return SowingSuggestion(name, float(point[0]), float(point[1]), reason)

    def _get_occupants_after_sowing(self, species: int, cell: int) -> np.ndarray:
        radius_m = (
            MATURE_RADIUS_FRACTION
            * self._bed.get_species(self._bed.species_names[species]).max_radius_m
        )
        covered = self._compute_distances_m(self._points.reshape(-1, 2)[cell]) < radius_m
        return np.where(covered & (self._occupant == self._soil_index), species, self._occupant)

    def _compute_cover(self, occupant: np.ndarray) -> FloatArray:
        return np.bincount(occupant.ravel(), minlength=self._soil_index + 1) / occupant.size

    def _compute_distances_m(self, point: FloatArray) -> FloatArray:
        return np.hypot(self._points[:, :1, 0] - point[0], self._points[:1, :, 1] - point[1])
