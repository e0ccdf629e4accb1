"""The paper's informative strategies: four static plots by greedy entropy, then a path to them."""

from collections.abc import Callable

import numpy as np

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.field.lane_graph import NO_INDEX
from phenotyping_planner.field.route import Route
from phenotyping_planner.model.posterior import Posterior
from phenotyping_planner.planning.path_search import CorridorPathSearch
from phenotyping_planner.planning.problem import PlanningProblem, RoutePlan

BATCH_SIZE = 4
# Exact joint entropy is computed for this many paths, ranked by summed per-corridor entropy.
CANDIDATE_PATH_COUNT = 24
# Differential entropy depends on the unit. This is the paper's centimetre, in trait SDs.
ENTROPY_UNIT = 0.08


def plan_max_entropy_route(problem: PlanningProblem) -> RoutePlan:
    return _plan_in_batches(
        problem, GreedyEntropySelector.select_max_entropy_path, problem.mission.slack
    )


def plan_shortest_route(problem: PlanningProblem) -> RoutePlan:
    return _plan_in_batches(problem, GreedyEntropySelector.select_random_path, 0)


def plan_equi_sample_route(problem: PlanningProblem) -> RoutePlan:
    return _plan_in_batches(
        problem, GreedyEntropySelector.select_equal_count_path, problem.mission.slack
    )


class GreedyEntropySelector:
    """Selects the next static plots after `route`, and a path through them."""

    def __init__(self, problem: PlanningProblem, route: Route, slack: int) -> None:
        self._problem = problem
        self._lanes = problem.lanes
        self._precision = problem.predict_precision(route)
        self._posterior = self._build_posterior(self._precision)
        state = int(self._lanes.get_route_states(route)[-1])
        self.targets = self._select_greedy_targets(state)
        while self.targets:
            corridors = np.unique(self._lanes.corridor_of_plot[self.targets]).tolist()
            self._paths = CorridorPathSearch(self._lanes, state, corridors, slack)
            if self._paths.shortest_length is not None:
                break
            # Dead ends can make plots reachable one by one, but not together.
            self.targets.pop()

    def select_max_entropy_path(self) -> list[int]:
        return max(
            self._paths.find_best_paths(self._compute_corridor_entropies(), CANDIDATE_PATH_COUNT),
            key=self.compute_path_entropy,
        )

    def select_random_path(self) -> list[int]:
        return self._paths.find_best_paths(self._sample_random_scores(), 1)[0]

    def select_equal_count_path(self) -> list[int]:
        target_count = len(self._get_path_plots(self.select_max_entropy_path()))
        plots = self._lanes.corridor_plots
        readings = ((plots != NO_INDEX) & self._problem.measurable[plots]).sum(axis=1)
        paths = [
            path
            for weight in (0, 1, 4, 100)
            for path in self._paths.find_best_paths(
                weight * readings + self._sample_random_scores(), CANDIDATE_PATH_COUNT
            )
        ]
        return min(paths, key=lambda path: abs(len(self._get_path_plots(path)) - target_count))

    def compute_path_entropy(self, path: list[int]) -> float:
        """Return the joint entropy of the readings on `path`, given all earlier readings."""
        plots = self._get_path_plots(path)
        return _compute_gaussian_entropy(
            self._posterior.compute_covariance(plots) + np.diag(self._compute_noise_variance(plots))
        )

    def _select_greedy_targets(self, state: int) -> list[int]:
        lanes = self._lanes
        static = self._problem.model.compute_precision(True)
        distances = lanes.compute_distances(state)
        reachable = lanes.incoming_corridor[np.isfinite(distances) & (distances > 0)]
        is_candidate = np.isin(lanes.corridor_of_plot, reachable) & self._problem.measurable
        candidates = np.flatnonzero(is_candidate & (self._precision < static))
        precision = self._precision.copy()
        targets: list[int] = []
        for _ in range(min(BATCH_SIZE, len(candidates))):
            targets.append(
                int(
                    candidates[
                        self._build_posterior(precision).compute_variance(candidates).argmax()
                    ]
                )
            )
            precision[targets[-1]] += static
            candidates = candidates[candidates != targets[-1]]
        return targets

    def _compute_corridor_entropies(self) -> FloatArray:
        entropies = np.zeros(self._lanes.is_open.size)
        corridors = np.array(self._paths.list_corridors())
        for group in np.array_split(corridors, len(corridors) // 50 + 1):
            plots = self._get_measurable_plots(group)
            covariance = self._posterior.compute_covariance(plots) + np.diag(
                self._compute_noise_variance(plots)
            )
            for corridor in group:
                in_corridor = self._lanes.corridor_of_plot[plots] == corridor
                entropies[corridor] = _compute_gaussian_entropy(
                    covariance[np.ix_(in_corridor, in_corridor)]
                )
        return entropies

    def _build_posterior(self, precision: FloatArray) -> Posterior:
        measured_plots = np.flatnonzero(precision)
        return Posterior(self._problem.model, measured_plots, precision[measured_plots])

    def _sample_random_scores(self) -> FloatArray:
        return self._problem.rng.standard_normal(self._lanes.is_open.size)

    def _compute_noise_variance(self, plots: IntArray) -> FloatArray:
        return 1 / self._problem.model.compute_precision(np.isin(plots, self.targets))

    def _get_path_plots(self, path: list[int]) -> IntArray:
        return self._get_measurable_plots(
            np.setdiff1d(self._lanes.incoming_corridor[path[1:]], [NO_INDEX])
        )

    def _get_measurable_plots(self, corridors: IntArray) -> IntArray:
        plots = self._lanes.corridor_plots[corridors]
        return plots[(plots != NO_INDEX) & self._problem.measurable[plots]]


def _plan_in_batches(
    problem: PlanningProblem, select_path: Callable[[GreedyEntropySelector], list[int]], slack: int
) -> RoutePlan:
    route = problem.driven
    batch_ends = []
    while (
        problem.get_remaining_budget(route) > 0
        and (selector := GreedyEntropySelector(problem, route, slack)).targets
    ):
        leg = problem.lanes.build_route(select_path(selector))
        plots = problem.lanes.get_route_plots(leg).tolist()
        route = route.append_route(
            leg.with_stops([plots.index(target) for target in selector.targets])
        )
        batch_ends.append(route.length)
    feasible_route = problem.truncate_to_budget(route)
    complete_batch_ends = [
        end
        for end in batch_ends
        if np.array_equal(feasible_route.cells[: end + 1], route.cells[: end + 1])
    ]
    return RoutePlan(
        feasible_route, complete_batch_ends[0] if complete_batch_ends else feasible_route.length
    )


def _compute_gaussian_entropy(covariance: FloatArray) -> float:
    return float(np.linalg.slogdet(2 * np.pi * np.e * covariance / ENTROPY_UNIT**2)[1] / 2)
