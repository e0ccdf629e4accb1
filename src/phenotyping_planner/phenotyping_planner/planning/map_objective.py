"""The `map` objective: the posterior variance summed over all plots."""

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.field.route import Route
from phenotyping_planner.planning.beam_search import BeamSearch
from phenotyping_planner.planning.low_rank_model import LowRankErrorModel
from phenotyping_planner.planning.problem import PlanningProblem

# A leg's length as a fraction of the distance driven. Early readings change the model most.
LEG_FRACTION = 0.5
MIN_LEG_STEPS = 40
# One beam search runs per value. A larger discount favours routes that cross the field.
EXPLORATION_DISCOUNTS = (0.0, 0.4, 0.8)


class MapObjective:
    """A `RouteObjective` on the low-rank approximation of the posterior."""

    def __init__(self, problem: PlanningProblem) -> None:
        self.leg_steps = max(MIN_LEG_STEPS, LEG_FRACTION * problem.driven.length)
        self._error_model = LowRankErrorModel(problem.model)
        self._search = BeamSearch(problem, self._error_model)

    def compute_loss(self, precision: FloatArray) -> float:
        return self._error_model.compute_total_variance(precision)

    def compute_plot_gains(
        self, precision: FloatArray, added_precision: float, plots: IntArray
    ) -> FloatArray:
        return self._error_model.compute_variance_reduction(precision, added_precision, plots)

    def search_routes(self, budget: int) -> list[Route]:
        return [self._search.search_route(budget, discount) for discount in EXPLORATION_DISCOUNTS]
