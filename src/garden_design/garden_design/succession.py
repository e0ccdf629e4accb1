"""Proposes later sowings for a bed: which species, and in which weeks.

It ignores positions and sums the growth curves of isolated plants. The layout optimizer then
positions the sowings, shifts their days and drops those that do not raise the score.
"""

import math

import numpy as np

from garden_core.arrays import FloatArray, IntArray
from garden_core.bed import Bed
from garden_core.bed.schema import MAX_PLANTS
from garden_design.evaluation import (
    compute_objective,
    compute_surrogate_doses,
    get_max_cover_fraction,
)
from garden_design.timing import get_last_sowing_days, get_lifetimes, get_sow_days
from garden_sim_ros.model import Batch

# Sowings are whole weeks apart, which minimizes the number of days with manual work.
DAYS_PER_WEEK = 7
# An additional sowing must gain this fraction of the score per original plant.
SOWING_COST = 0.02
# Maximum additional sowings per original plant and lifetime in the season.
MAX_SOWINGS_PER_LIFETIME = 2.5
# Minimum delay, as a fraction of a lifetime; an earlier sowing only makes the first one denser.
MIN_DELAY_FRACTION = 0.3
# Fraction of an isolated plant's area that is visible among neighbours.
VISIBLE_FRACTION = 0.4
MAX_COVER = 0.92
REFINEMENT_PASSES = 3
MAX_SAMPLED_DAYS = 50


def add_succession_plants(bed: Bed) -> Bed:
    """Return the bed with additional later sowings of its species, all at position (0, 0)."""
    schedule = _SuccessionSchedule(bed)
    for _ in range(REFINEMENT_PASSES):
        schedule.add_sowings()
        schedule.refine_sowings()
    names = bed.species_names
    succession_plants = [
        {"species": names[species], "x_m": 0, "y_m": 0, "sow_day": day}
        for day, species in sorted(schedule.sowings)
    ]
    return bed.changed(plants=[*bed.plants, *succession_plants])


def get_first_resowing_days(bed: Bed) -> IntArray:
    """Return the first day on which each species may be sown again."""
    first = np.full(len(bed.species_names), np.inf)
    np.minimum.at(
        first, bed.species_index, get_sow_days(bed) + MIN_DELAY_FRACTION * get_lifetimes(bed)
    )
    return DAYS_PER_WEEK * np.ceil(first / DAYS_PER_WEEK).clip(min=0).astype(int)


class _SuccessionSchedule:
    def __init__(self, bed: Bed) -> None:
        self.sowings: list[tuple[int, int]] = []
        self._bed = bed
        self._curves = _simulate_growth_curves(bed)
        self._days = np.arange(0, bed.days, math.ceil(bed.days / MAX_SAMPLED_DAYS))
        self._cover_fractions = np.zeros((len(self._days), len(bed.species_names)))
        species = bed.species_index
        for plant, species_index in zip(bed.plants, species, strict=True):
            present = self._days < (bed.days if plant.harvest_day is None else plant.harvest_day)
            self._cover_fractions[:, species_index] += present * self._interpolate_cover(
                species_index, plant.sow_day
            )
        max_sowings = np.ceil(MAX_SOWINGS_PER_LIFETIME * bed.days / get_lifetimes(bed))
        self._remaining_sowings = np.bincount(species, max_sowings)
        last_days = get_last_sowing_days(bed)[np.unique(species, return_index=True)[1]]
        self._candidate_days = [
            np.arange(first, int(last) + 1, DAYS_PER_WEEK)
            for first, last in zip(get_first_resowing_days(bed), last_days, strict=True)
        ]

    def add_sowings(self) -> None:
        """Add sowings, round-robin over species, until none raises the score."""
        active_species = list(range(len(self._candidate_days)))
        while active_species:
            active_species = [
                species for species in active_species if self._add_best_sowing(species)
            ]

    def refine_sowings(self) -> None:
        """Choose each sowing's day again, with the other sowings fixed."""
        for day, species in list(self.sowings):
            self.sowings.remove((day, species))
            self._cover_fractions[:, species] -= self._interpolate_cover(species, day)
            self._remaining_sowings[species] += 1
            self._add_best_sowing(species)

    def _add_best_sowing(self, species: int) -> bool:
        candidate_days = self._candidate_days[species]
        plant_count = len(self._bed.plants)
        if not (
            len(candidate_days)
            and self._remaining_sowings[species]
            and plant_count + len(self.sowings) < MAX_PLANTS
        ):
            return False
        options = np.repeat(self._cover_fractions[None], len(candidate_days) + 1, axis=0)
        options[1:, :, species] += self._interpolate_cover(species, candidate_days[:, None])
        current_score, *scores = self._score_cover(options)
        if max(scores) <= current_score * (1 + SOWING_COST / plant_count):
            return False
        best = int(np.argmax(scores))
        self.sowings.append((int(candidate_days[best]), species))
        self._cover_fractions = options[best + 1]
        self._remaining_sowings[species] -= 1
        return True

    def _interpolate_cover(self, species: int, sow_day: int | IntArray) -> FloatArray:
        curve = self._curves[:, species]
        return np.interp(self._days - sow_day, np.arange(len(curve)), curve, right=0)

    def _score_cover(self, fractions: FloatArray) -> FloatArray:
        fractions = fractions.clip(0, get_max_cover_fraction(self._bed))
        fractions /= np.maximum(fractions.sum(axis=-1, keepdims=True) / MAX_COVER, 1)
        cover = np.concatenate([fractions, 1 - fractions.sum(axis=-1, keepdims=True)], axis=-1)
        return compute_objective(self._bed, cover).sum(axis=-1)


def _simulate_growth_curves(bed: Bed) -> FloatArray:
    """Return the fraction of the bed that one plant covers, as [age in days, species]."""
    side_m = min(2.2 * bed.get_trait_array("max_radius_m").max() + 0.1, max(bed.size_m))
    plots = [
        bed.changed(
            size_m=(side_m, side_m),
            plants=[{"species": name, "x_m": side_m / 2, "y_m": side_m / 2}],
            probes=None,
        )
        for name in bed.species_names
    ]
    batch = Batch.join([Batch.draw(plot, [0]) for plot in plots])
    radii_m = []
    for _ in range(bed.days - min(int(get_sow_days(bed).min()), 0)):
        batch.step(compute_surrogate_doses(bed, batch))
        radii_m.append(batch.radius_m[:, 0])
    return VISIBLE_FRACTION * np.pi * np.square(radii_m) / np.prod(bed.size_m)
