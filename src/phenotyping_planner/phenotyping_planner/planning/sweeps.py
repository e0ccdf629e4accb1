"""Whole-lane sweep strategies, which do not depend on the readings."""

from collections.abc import Iterable

import numpy as np

from phenotyping_planner.field.lane_graph import DOWN, LANE_CHANGE_STEPS, NO_INDEX, UP
from phenotyping_planner.field.route import Route
from phenotyping_planner.planning.problem import PlanningProblem, RoutePlan

# The largest fraction of the budget spent in alleys. On a wide field it limits the lane spacing.
MAX_ALLEY_FRACTION = 2 / 3


def plan_naive_mobile_route(problem: PlanningProblem) -> RoutePlan:
    return _finalize_plan(problem, _sweep_lanes(problem, _order_lanes_from_start(problem)))


def plan_naive_static_route(problem: PlanningProblem) -> RoutePlan:
    route = _sweep_lanes(problem, _order_lanes_from_start(problem))
    plots = problem.lanes.get_route_plots(route)
    steps = np.flatnonzero((plots != NO_INDEX) & problem.measurable[plots])
    return _finalize_plan(problem, route.with_stops(steps))


def plan_spaced_route(problem: PlanningProblem) -> RoutePlan:
    """Sweep the fewest evenly spaced lanes that exhaust the budget."""
    budget = problem.mission.budget
    lane_length = problem.lanes.alley_along[-1]
    crossings = 2 if problem.mission.return_to_base else 1
    per_lane_crossed = crossings * LANE_CHANGE_STEPS
    lanes = _order_lanes_from_start(problem)[
        : int(MAX_ALLEY_FRACTION * budget / per_lane_crossed) + 1
    ]
    selected_lanes = lanes
    for count in range(crossings, len(lanes), crossings):
        lane_indices = ((np.arange(count) + 0.5) * len(lanes) / count).astype(int)
        if count * lane_length + per_lane_crossed * lane_indices[-1] >= budget:
            selected_lanes = [lanes[lane_index] for lane_index in lane_indices]
            break
    return _finalize_plan(problem, _sweep_lanes(problem, selected_lanes))


def _order_lanes_from_start(problem: PlanningProblem) -> list[int]:
    lanes = problem.lanes
    _, start, _ = lanes.decode_state(lanes.start)
    passable = np.flatnonzero(lanes.is_open.any(axis=0)).tolist()
    return passable if 2 * start <= lanes.strip[0] + lanes.strip[-1] else passable[::-1]


def _sweep_lanes(problem: PlanningProblem, order: Iterable[int]) -> Route:
    """Sweep the lanes of `order` in alternating directions, with detours at blocked corridors."""
    lanes = problem.lanes
    states = [lanes.start]
    heading = lanes.start % 4
    distance = 0
    for lane in order:
        if distance >= problem.mission.budget:
            break
        bands = np.flatnonzero(lanes.is_open[:, lane])[:: 1 if heading == UP else -1]
        for band in bands:
            goal = int(lanes.encode_state(band + (heading == UP), lane, heading))
            path = (
                [goal]
                if lanes.graph[states[-1], goal]
                else lanes.find_shortest_path(states[-1], [goal])
            )
            if path:
                states += path
                distance += lanes.band_length[band]
        heading = DOWN if heading == UP else UP
    return lanes.build_route(states)


def _finalize_plan(problem: PlanningProblem, route: Route) -> RoutePlan:
    route = problem.truncate_to_budget(route)
    return RoutePlan(route, route.length)
