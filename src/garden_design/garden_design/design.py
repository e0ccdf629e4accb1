"""Designs a bed: the optimizer proposes layouts, and the real policy's score selects one."""

import math
import time
from dataclasses import dataclass

import numpy as np

from garden_core.bed import Bed
from garden_core.cli import create_progress_bar
from garden_design.constraints import LayoutConstraints
from garden_design.optimizer import CANDIDATE_COUNT, POPULATION_SIZE, LayoutOptimizer
from garden_policy.evaluation import score_beds

# Simulation cost is measured in m² × days. Each plant adds its wetted area plus this overhead.
PLANT_M2 = 0.05
SEARCH_BUDGET_M2_DAYS = 5e6
GENERATION_RANGE = (3, 200)
EVALUATION_BUDGET_M2_DAYS = 1.5e4
EVALUATION_EPISODE_RANGE = (1, 24)
# Disjoint from typical evaluation seeds and from the optimizer's seeds.
FIRST_EVALUATION_SEED = 2**29
# The search's candidates, its start, the given bed, and the winner once more.
FINAL_SCORING_COUNT = CANDIDATE_COUNT + 3


@dataclass(frozen=True)
class DesignResult:
    """The designed bed, and mean scores over `episodes` seeds held out from the search."""

    bed: Bed
    before: dict[str, float]
    after: dict[str, float]
    episodes: int
    # False if the time limit ended the search.
    is_complete: bool


def design_bed(
    bed: Bed,
    *,
    succession: bool = False,
    policy: str = "ppo",
    seed: int = 0,
    effort: float = 1,
    workers: int = 1,
    time_limit_s: float = math.inf,
) -> DesignResult:
    """Search for a layout that maximizes the bed's objective.

    Args:
        bed: The initial bed. Fixed and already sown plants keep their positions.
        succession: Also optimize sowing days and add later sowings.
        policy: Name or .onnx path of the policy that scores the final candidates.
        seed: Random seed of the search.
        effort: Factor on the number of generations.
        workers: Number of threads. It does not affect the result.
        time_limit_s: The search ends early enough to return within this time. Only then does the
            result depend on the machine.

    Raises:
        InputError: The plants do not fit, all are fixed, or `policy` does not fit the bed.
    """
    started = time.monotonic()
    optimizer = LayoutOptimizer(bed, succession, seed, workers)
    plant_m2 = PLANT_M2 + np.pi * bed.soil.wetted_radius_m**2
    season_cost = optimizer.bed.days * (np.prod(bed.size_m) + plant_m2 * len(optimizer.bed.plants))
    generations = round(
        effort * np.clip(SEARCH_BUDGET_M2_DAYS / (POPULATION_SIZE * season_cost), *GENERATION_RANGE)
    )
    episodes = round(np.clip(EVALUATION_BUDGET_M2_DAYS / season_cost, *EVALUATION_EPISODE_RANGE))
    validation_seeds, test_seeds = np.arange(2 * episodes).reshape(2, -1) + FIRST_EVALUATION_SEED

    def compute_mean_scores(beds: list[Bed], seeds: np.ndarray) -> dict[str, np.ndarray]:
        scores = score_beds(beds, seeds.tolist(), policy, workers)
        return {name: values.mean(axis=1) for name, values in scores.items()}

    # One day rejects an incompatible policy, and keeps compilation out of the timed scoring.
    compute_mean_scores([bed.changed(days=1)], test_seeds[:1])
    scoring_started = time.monotonic()
    before = compute_mean_scores([bed], test_seeds)
    reserved_s = FINAL_SCORING_COUNT * (time.monotonic() - scoring_started)
    deadline = started + time_limit_s - reserved_s
    with create_progress_bar(max(generations, 1), "generation", "Designing") as bar:
        candidates = optimizer.run(max(generations, 1), bar.update, deadline)
    is_complete = time.monotonic() <= deadline
    if _is_feasible(bed):
        candidates = [bed, *(other for other in candidates if other.plants != bed.plants)]
    best = candidates[0]
    if len(candidates) > 1:
        scores = compute_mean_scores(candidates, validation_seeds)[f"{bed.objective}_sum"]
        best = candidates[scores.argmax()]
    after = before if best is bed else compute_mean_scores([best], test_seeds)
    return DesignResult(best, _to_scalars(before), _to_scalars(after), episodes, is_complete)


def _is_feasible(bed: Bed) -> bool:
    constraints = LayoutConstraints(bed)
    repaired = constraints.repair_layout(constraints.initial_layout)
    return not repaired.violation_count and np.allclose(
        repaired.positions_m, bed.positions_m, atol=0.006
    )


def _to_scalars(scores: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: values.item() for name, values in scores.items()}
