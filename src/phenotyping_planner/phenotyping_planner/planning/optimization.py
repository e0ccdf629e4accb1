"""The `best` strategy: the route and stops that minimize the mission's objective."""

import numpy as np

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.field.lane_graph import NO_INDEX
from phenotyping_planner.field.route import Route
from phenotyping_planner.planning.map_objective import MapObjective
from phenotyping_planner.planning.objective import RouteObjective
from phenotyping_planner.planning.problem import PlanningProblem, RoutePlan
from phenotyping_planner.planning.sweeps import plan_spaced_route

# The plan is final when fewer steps than this, and than a leg, would remain after the next leg.
MIN_FINAL_STEPS = 20


def plan_best_route(problem: PlanningProblem) -> RoutePlan:
    objective = _create_objective(problem)
    driven = problem.driven
    stop_cost = problem.mission.stop_cost
    remaining_steps = problem.get_remaining_budget(driven)

    def compute_route_loss(route: Route) -> float:
        return objective.compute_loss(problem.predict_precision(route))

    def search_with_reserve(reserve: float) -> Route:
        """Return the best route without stops that leaves `reserve` steps of the budget."""
        candidates = map(
            driven.append_route, objective.search_routes(int(remaining_steps - reserve))
        )
        return min(
            (problem.truncate_to_budget(route, reserve) for route in candidates),
            key=compute_route_loss,
        )

    route = search_with_reserve(0)
    stops, gains = _rank_candidate_stops(problem, objective, route)
    if stop_cost and len(stops):
        later_half = (route.length - driven.length + 1) // 2
        gain_per_step = (
            compute_route_loss(route.truncate_at(route.length - later_half))
            - compute_route_loss(route)
        ) / later_half
        return_distance = problem.lanes.distance_to_base[problem.state]
        spare_steps = (
            remaining_steps - return_distance if problem.mission.return_to_base else remaining_steps
        )
        count = min(
            int((gains > gain_per_step * stop_cost).sum()), int(spare_steps / 2 / stop_cost)
        )
        route = search_with_reserve(count * stop_cost) if count else route
        stops = _rank_candidate_stops(problem, objective, route)[0][:count]
    baseline_route = problem.previous_route or plan_spaced_route(problem).route
    if not (stop_cost or problem.previous_route):
        baseline_route = baseline_route.with_stops(
            _rank_candidate_stops(problem, objective, baseline_route)[0]
        )
    route = min(route.with_stops(stops), baseline_route, key=compute_route_loss)
    return RoutePlan(route, _find_replan_step(problem, route, objective.leg_steps))


def _create_objective(problem: PlanningProblem) -> RouteObjective:
    if problem.mission.objective == "map":
        return MapObjective(problem)
    # Imported lazily: Numba takes longer to import than a map's route takes to plan.
    from phenotyping_planner.planning.selection_objective import SelectionObjective

    return SelectionObjective(problem)


def _rank_candidate_stops(
    problem: PlanningProblem, objective: RouteObjective, route: Route
) -> tuple[IntArray, FloatArray]:
    """Return the best step and gain of each `stop_every` interval without a stop, best first."""
    stop_interval = problem.mission.stop_every
    plots = problem.lanes.get_route_plots(route)
    steps = np.flatnonzero((plots != NO_INDEX) & problem.measurable[plots])
    used_intervals = np.flatnonzero(problem.driven.stops) // stop_interval
    steps = steps[
        (steps > problem.driven.length) & ~np.isin(steps // stop_interval, used_intervals)
    ]
    steps = steps[steps // stop_interval < problem.mission.budget // stop_interval]
    steps = steps[np.unique(plots[steps], return_index=True)[1]]
    static, mobile = problem.model.compute_precision([True, False])
    gains = objective.compute_plot_gains(
        problem.predict_precision(route), max(static - mobile, 0), plots[steps]
    )
    order = np.argsort(-gains, kind="stable")[: (gains > 0).sum()]
    selected = order[np.sort(np.unique(steps[order] // stop_interval, return_index=True)[1])]
    return steps[selected], gains[selected]


def _find_replan_step(problem: PlanningProblem, route: Route, leg_steps: float) -> int:
    """Return the step at which to replan: the first corridor end after a leg, or the last step."""
    driven_steps = problem.driven.length
    states = problem.lanes.get_route_states(route)
    ends = np.flatnonzero(
        (states != NO_INDEX) & (problem.lanes.incoming_corridor[states] != NO_INDEX)
    )
    ends = ends[ends >= driven_steps + leg_steps]
    return int(
        next(iter(ends[ends < route.length - min(MIN_FINAL_STEPS, leg_steps)]), route.length)
    )
