"""Plans routes for one or more rovers, and replans as readings arrive."""

from collections.abc import Callable, Sequence

import numpy as np

from garden_core.arrays import BoolArray
from garden_core.blas import limit_blas_threads
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.readings import PlotReadings, ReadingNoise
from phenotyping_planner.model.gaussian_process import GaussianProcess
from phenotyping_planner.model.trial_kernel import TrialKernel
from phenotyping_planner.planning import entropy, sweeps
from phenotyping_planner.planning.optimization import plan_best_route
from phenotyping_planner.planning.problem import (
    PlannerConfig,
    PlanningProblem,
    RoutePlan,
    check_objective,
)
from phenotyping_planner.strategies import Strategy

STRATEGY_FUNCTIONS: dict[Strategy, Callable[[PlanningProblem], RoutePlan]] = {
    "best": plan_best_route,
    "maxent": entropy.plan_max_entropy_route,
    "shortest": entropy.plan_shortest_route,
    "equi-sample": entropy.plan_equi_sample_route,
    "naive-static": sweeps.plan_naive_static_route,
    "naive-mobile": sweeps.plan_naive_mobile_route,
    "spaced": sweeps.plan_spaced_route,
}


def create_prior_model(
    field: TrialField, strategy: Strategy, noise: ReadingNoise
) -> GaussianProcess:
    if strategy == "best":
        return GaussianProcess.from_prior(TrialKernel(field), noise, robust=True)
    # Imported lazily: scikit-learn takes longer to import than `best` takes to plan.
    from phenotyping_planner.model.paper_kernel import PaperKernel

    return GaussianProcess.from_prior(PaperKernel(field), noise)


class RoutePlanner:
    """Plans one route per rover.

    Args:
        lanes: The field's lane graph.
        mission: The strategy and budget.
        prior: The model before this survey's readings: unfitted, or fitted to a pilot survey.
        seed: Seeds the randomized strategies.
        measurable: A mask of the plots that can be measured; all plots by default.
    """

    def __init__(
        self,
        lanes: LaneGraph,
        mission: PlannerConfig,
        prior: GaussianProcess,
        seed: int = 0,
        measurable: BoolArray | None = None,
    ) -> None:
        check_objective(lanes.field, mission)
        self.strips = lanes.split_into_strips(mission.rovers)
        self._mission = mission
        self._prior = prior
        self._seed = seed
        self._measurable = np.ones(len(lanes.field), bool) if measurable is None else measurable
        # The paper fixes a pilot's hyperparameters, so its routes do not depend on the readings.
        self._refits_model = mission.strategy == "best" or prior.trait_sd is None

    def fit_model(self, readings: PlotReadings) -> GaussianProcess:
        return self._prior.fit_hyperparameters(readings) if self._refits_model else self._prior

    @limit_blas_threads
    def plan_routes(
        self, readings: PlotReadings, previous_plans: Sequence[RoutePlan] = ()
    ) -> list[RoutePlan]:
        """Return one plan per rover. Each rover has driven its previous plan's committed part."""
        fitted_model = self.fit_model(readings)
        weights = fitted_model.compute_precision(readings.stationary)
        precision = np.bincount(readings.plots, weights, len(self._measurable)).astype(float)
        plans = []
        for rover, lanes in enumerate(self.strips):
            previous_plan = previous_plans[rover] if previous_plans else None
            if previous_plan and previous_plan.is_final:
                plans.append(previous_plan)
                continue
            driven = previous_plan.committed if previous_plan else lanes.build_route([lanes.start])
            rng = np.random.default_rng([self._seed, rover, driven.length])
            problem = PlanningProblem(
                lanes,
                self._mission,
                fitted_model,
                readings,
                precision,
                self._measurable,
                driven,
                previous_plan.route if previous_plan else None,
                rng,
            )
            route_plan = STRATEGY_FUNCTIONS[self._mission.strategy](problem)
            plans.append(
                route_plan
                if self._refits_model
                else RoutePlan(route_plan.route, route_plan.route.length)
            )
            precision = problem.predict_precision(route_plan.route)
        return plans
