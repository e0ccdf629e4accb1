"""The `select` objective: the expected sum of the selected genotypes' true values.

A reading is worth its knowledge gradient: the expected gain from moving its genotype across the
selection threshold. Unread genotypes and those near the threshold are worth the most.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.analysis.selection import count_selected
from phenotyping_planner.field.route import Route
from phenotyping_planner.model.maps import TraitMapper
from phenotyping_planner.planning.low_rank_model import LowRankErrorModel
from phenotyping_planner.planning.problem import PlanningProblem
from phenotyping_planner.planning.selection_search import (
    READ_EARLIER,
    UNREAD,
    SearchGraph,
    SearchValues,
    compute_knowledge_gradient,
    compute_update_sd,
    search_best_states,
)

# The beam width is limited so that a search copies about this many array entries.
SEARCH_ENTRY_BUDGET = 500_000_000
BEAM_WIDTH_RANGE = (4, 60)
# The threshold and the means move as readings arrive, so distances between them are discounted.
DISTANCE_DISCOUNT = 0.6
# The number of plans in a survey, and the shortest leg.
LEG_COUNT = 12
MIN_LEG_STEPS = 10


class SelectionObjective:
    """A `RouteObjective` over the candidates.

    Arrays by genotype end in an entry with no value, for NO_INDEX, checks and unknown genotypes.
    """

    def __init__(self, problem: PlanningProblem) -> None:
        field, mission, model = problem.lanes.field, problem.mission, problem.model
        remaining_steps = max(problem.get_remaining_budget(problem.driven), 1)
        self._problem = problem
        self.leg_steps = max(MIN_LEG_STEPS, mission.budget / LEG_COUNT)

        error_model = LowRankErrorModel(model)
        mobile_precision = float(model.compute_precision(False))
        self._plot_noise = error_model.compute_environmental_variance(mobile_precision)
        self._read_precision = np.bincount(
            problem.readings.plots, model.compute_precision(problem.readings.stationary), len(field)
        )
        mean, variance = _estimate_candidates(problem, error_model.genotype_variance)
        is_candidate = field.expand_to_plots(field.is_candidate) > 0
        candidate_index = field.expand_to_plots(np.cumsum(field.is_candidate) - 1).astype(np.int64)
        self._genotype_index = np.r_[np.where(is_candidate, candidate_index, len(mean)), len(mean)]
        self._variance = np.r_[variance, 0]
        added = self._compute_plot_information(problem.precision + mobile_precision)
        added -= self._compute_plot_information(problem.precision)
        self._added_information = np.r_[added * problem.measurable, 0]

        readings_per_candidate = min(remaining_steps * mission.rovers, len(field)) / len(field)
        expected_information = self._sum_information(problem.precision + mobile_precision)
        update_sd = compute_update_sd(self._variance, readings_per_candidate * expected_information)
        threshold = _find_threshold(
            mean, update_sd[:-1], count_selected(len(mean), mission.top_fraction)
        )
        self._distance = np.r_[DISTANCE_DISCOUNT * abs(mean - threshold), 0]

    def compute_loss(self, precision: FloatArray) -> float:
        information = self._sum_information(precision)
        return -compute_knowledge_gradient(self._variance, self._distance, information).sum()

    def compute_plot_gains(
        self, precision: FloatArray, added_precision: float, plots: IntArray
    ) -> FloatArray:
        added = self._compute_plot_information(precision + added_precision)
        added -= self._compute_plot_information(precision)
        genotypes = self._genotype_index[plots]
        information = self._sum_information(precision)[genotypes]
        before, after = compute_knowledge_gradient(
            self._variance[genotypes],
            self._distance[genotypes],
            np.array([information, information + added[plots]]),
        )
        return after - before

    def search_routes(self, budget: int) -> list[Route]:
        problem, lanes = self._problem, self._problem.lanes
        # No route gains anything once it could have driven every move.
        budget = min(budget, int(lanes.graph.sum()))
        if budget < 1:
            return [lanes.build_route([problem.state])]
        move_lengths = lanes.graph.data.astype(np.int64)
        graph = SearchGraph(
            lanes.graph.indptr.astype(np.int64),
            lanes.graph.indices.astype(np.int64),
            move_lengths,
            lanes.incoming_corridor,
            lanes.corridor_plots,
            lanes.lane_count,
            lanes.distance_to_base if problem.mission.return_to_base else np.zeros(0),
        )
        values = SearchValues(
            self._genotype_index,
            self._added_information,
            self._variance,
            self._distance,
            self._sum_information(problem.precision),
        )
        is_read = (np.r_[problem.precision, 0][lanes.corridor_plots] > 0).any(axis=1)
        status = np.where(is_read, READ_EARLIER, UNREAD).astype(np.uint8)
        entry_count = budget * (len(self._variance) + len(status))
        width = int(np.clip(SEARCH_ENTRY_BUDGET // entry_count, *BEAM_WIDTH_RANGE))
        # Each route has at most three moves, and each move length feeds one group of routes.
        capacity = 3 * width * len(np.unique(move_lengths))
        states = search_best_states(graph, values, status, problem.state, budget, width, capacity)
        return [lanes.build_route(states[::-1])]

    def _compute_plot_information(self, precision: FloatArray) -> FloatArray:
        return precision / (1 + self._plot_noise * precision)

    def _sum_information(self, precision: FloatArray) -> FloatArray:
        """Return the information that `precision` adds to the readings taken, by genotype."""
        added = self._compute_plot_information(precision)
        added -= self._compute_plot_information(self._read_precision)
        return np.bincount(self._genotype_index[:-1], added.clip(0), len(self._variance))


def _estimate_candidates(
    problem: PlanningProblem, prior_variance: float
) -> tuple[FloatArray, FloatArray]:
    """Return the candidates' mean and variance in units of the trait's SD; higher is better."""
    is_candidate = problem.lanes.field.is_candidate
    trait_sd = problem.model.trait_sd
    if not (trait_sd and len(problem.readings)):
        return np.zeros(is_candidate.sum()), np.full(is_candidate.sum(), prior_variance)
    effects = TraitMapper(problem.model, problem.readings).estimate_genotype_effects()
    sign = -1 if problem.mission.selects_low else 1
    return (
        sign * effects.mean[is_candidate] / trait_sd,
        effects.error_variance[is_candidate] / trait_sd**2,
    )


def _find_threshold(mean: FloatArray, update_sd: FloatArray, count: int) -> float:
    """Return the value that `count` of the updated means are expected to exceed."""
    margin = 10 * update_sd.max()
    expected_count = min(count, len(mean) - 0.5)
    return brentq(
        lambda threshold: ndtr((mean - threshold) / update_sd).sum() - expected_count,
        mean.min() - margin,
        mean.max() + margin,
    )
