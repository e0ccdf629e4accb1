"""Optimizes a layout: random sampling, then refinement with separable CMA-ES."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
from cmaes import SepCMA

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_design.constraints import LayoutConstraints, PlantingLayout, make_overcrowded_error
from garden_design.evaluation import evaluate_layouts
from garden_design.succession import (
    DAYS_PER_WEEK,
    SOWING_COST,
    add_succession_plants,
    get_first_resowing_days,
)
from garden_design.timing import get_last_sowing_days

POPULATION_SIZE = 48
SAMPLING_FRACTION = 0.1
CANDIDATE_COUNT = 4
# Initial step size, as a fraction of the square root of the area per plant.
RELATIVE_STEP_SIZE = 0.3
MIN_SIGMA = 0.2
# The total area of the layouts that one thread simulates at once, which bounds its memory.
MAX_CHUNK_AREA_M2 = 800


class LayoutOptimizer:
    """Searches a bed's layouts. The result depends on `seed`, and not on `workers`.

    Args:
        bed: The initial bed.
        succession: Also optimize sowing days and add optional later sowings.
        seed: Random seed.
        workers: Number of threads.

    Raises:
        InputError: Every plant is fixed.
    """

    def __init__(self, bed: Bed, succession: bool, seed: int, workers: int) -> None:
        self._constraints = LayoutConstraints(
            add_succession_plants(bed) if succession else bed, len(bed.plants)
        )
        if not self._constraints.movable.any():
            raise InputError(f"{bed.name}: there is nothing to design; every plant is fixed")
        self.bed = self._constraints.bed
        self._initial_bed = bed
        self._workers = workers
        self._rng = np.random.default_rng(seed)
        undated = [not p.transplant_radius_m and p.harvest_day is None for p in self.bed.plants]
        self._has_variable_day = self._constraints.movable & undated & succession
        initial_days, optional = (
            self._constraints.initial_layout.sow_days,
            self._constraints.optional,
        )
        self._first_days = np.where(
            optional, get_first_resowing_days(bed)[self.bed.species_index], initial_days
        )
        self._last_days = get_last_sowing_days(self.bed)
        self._step_m = RELATIVE_STEP_SIZE * np.sqrt(np.prod(bed.size_m) / len(bed.plants))

    def run(
        self, generations: int, on_generation: Callable[[], object], deadline: float = math.inf
    ) -> list[Bed]:
        """Return the best feasible beds that were found before `deadline`, in `time.monotonic`.

        Raises:
            InputError: No layout is feasible.
        """
        self._deadline = deadline
        sampling_generations = max(round(SAMPLING_FRACTION * generations), 1)
        start = self._constraints.repair_layout(self._constraints.initial_layout)
        refined: list[PlantingLayout] = []
        with ThreadPoolExecutor(self._workers) as self._pool, suppress(TimeoutError):
            for _ in range(sampling_generations):
                start = self._sample_best_layout(start)
                on_generation()
            for best_layouts in self._refine_layout(start, generations - sampling_generations):
                refined = best_layouts
                on_generation()
        if feasible := [
            self._constraints.build_bed(layout)
            for layout in [*refined, start]
            if not layout.violation_count
        ]:
            return feasible
        raise make_overcrowded_error(self._initial_bed)

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise TimeoutError

    def _sample_best_layout(self, best: PlantingLayout) -> PlantingLayout:
        initial_layout = self._constraints.initial_layout

        def sample_layout(rng: np.random.Generator) -> PlantingLayout:
            self._check_deadline()
            return self._constraints.sample_layout(
                rng, initial_layout.sow_days, np.ones_like(initial_layout.sown)
            )

        layouts = [best, *self._pool.map(sample_layout, self._rng.spawn(POPULATION_SIZE - 1))]
        return layouts[self._score_layouts(layouts).argmax()]

    def _refine_layout(
        self, start: PlantingLayout, generations: int
    ) -> Iterator[list[PlantingLayout]]:
        """Yield each generation's best layouts."""
        dimension_count = 2 * self._constraints.movable.sum() + self._has_variable_day.sum()
        # With few generations per dimension, the search cannot recover from large steps.
        sigma = np.clip(np.sqrt(generations / dimension_count), MIN_SIGMA, 1)
        strategy = SepCMA(
            np.zeros(dimension_count),
            sigma,
            seed=self._draw_seed(),
            population_size=POPULATION_SIZE,
        )
        for _ in range(generations):
            steps = [strategy.ask() for _ in range(POPULATION_SIZE)]
            layouts = list(self._pool.map(lambda step: self._apply_step(start, step), steps))
            scores = self._score_layouts(layouts)
            strategy.tell(list(zip(steps, -scores, strict=True)))
            order = np.argsort(-scores, kind="stable")
            centre = np.mean([steps[index] for index in order[: POPULATION_SIZE // 4]], axis=0)
            yield [
                self._apply_step(start, centre),
                *(layouts[i] for i in order[: CANDIDATE_COUNT - 1]),
            ]

    def _apply_step(self, start: PlantingLayout, step: FloatArray) -> PlantingLayout:
        self._check_deadline()
        constraints = self._constraints
        has_variable_day = self._has_variable_day
        moves, delays = np.split(step, [2 * constraints.movable.sum()])
        positions, days = start.positions_m.copy(), start.sow_days.copy()
        positions[constraints.movable] += self._step_m * moves.reshape(-1, 2)
        days[has_variable_day] += DAYS_PER_WEEK * np.rint(delays).astype(int)
        days = np.maximum(days, self._first_days)
        too_late = days > self._last_days
        days = np.where(too_late, start.sow_days, days)
        return constraints.repair_layout(
            PlantingLayout(positions, days, ~(too_late & constraints.optional))
        )

    def _score_layouts(self, layouts: Sequence[PlantingLayout]) -> FloatArray:
        """Score on a new seed at each call, so that layouts do not overfit one seed."""
        seed = self._draw_seed()
        max_chunk_size = int(MAX_CHUNK_AREA_M2 / math.prod(self.bed.size_m))
        chunk_size = min(-(-len(layouts) // self._workers), max_chunk_size)
        chunks = [
            layouts[first : first + chunk_size] for first in range(0, len(layouts), chunk_size)
        ]
        score_chunk = partial(evaluate_layouts, self.bed, seed=seed, on_day=self._check_deadline)
        scores = np.concatenate(list(self._pool.map(score_chunk, chunks)))
        optional_counts = np.array(
            [layout.sown[self._constraints.optional].sum() for layout in layouts]
        )
        violation_counts = np.array([layout.violation_count for layout in layouts])
        cost = SOWING_COST * optional_counts / len(self._initial_bed.plants)
        return scores / (1 + cost) - self.bed.days * violation_counts

    def _draw_seed(self) -> int:
        return int(self._rng.integers(2**30, 2**31))
