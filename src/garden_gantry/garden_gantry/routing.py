"""Sorts waypoints into the fastest tour from home and back."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyvrp
from pyvrp.stop import MaxIterations

from garden_core.arrays import FloatArray
from garden_gantry.config import GantryConfig, Point
from garden_gantry.firmware.motion import MotionProfile
from garden_gantry.firmware.parameters import X, Y, Z

# An iteration count instead of a time limit makes the tour the same on any computer.
ITERATIONS_PER_WAYPOINT = 3
# An iteration takes time in proportion to the waypoints. This bounds the product of the two.
MAX_WAYPOINT_ITERATIONS = 40_000


def sort_waypoints(machine: GantryConfig, waypoints: Sequence[Point]) -> list[int]:
    """Return the indices of `waypoints` in visiting order."""
    if len(waypoints) < 3:
        return list(range(len(waypoints)))
    milliseconds = (1000 * estimate_travel_time_s(machine, waypoints)).round().astype(np.int32)
    return list(_solve_tour(milliseconds.tobytes(), len(waypoints)))


def estimate_travel_time_s(machine: GantryConfig, waypoints: Sequence[Point]) -> FloatArray:
    """Return the travel-time matrix; index 0 is home. X and Y move simultaneously."""
    positions = np.array([position[:Z] for position in (machine.home_m, *waypoints)])
    times = []
    for axis in X, Y:
        steps = (positions[:, axis] * machine.get_steps_per_m(axis)).round()
        coordinates, indices = np.unique(steps, return_inverse=True)
        distances, slots = np.unique(abs(coordinates[:, None] - coordinates), return_inverse=True)
        profile = MotionProfile.from_parameters(machine.parameters, axis)
        durations = np.array(list(map(profile.compute_duration_s, distances.tolist())))
        times.append(durations[slots][indices][:, indices])
    return np.maximum(*times)


def _sort_nearest_first(travel_time_s: FloatArray) -> list[int]:
    penalty_s = np.zeros(len(travel_time_s))
    tour = [0]
    while len(tour) < len(travel_time_s):
        penalty_s[tour[-1]] = np.inf
        tour.append(int((travel_time_s[tour[-1]] + penalty_s).argmin()))
    return [index - 1 for index in tour[1:]]


# Most days have the same waypoints as the previous day.
@lru_cache(maxsize=1)
def _solve_tour(costs: bytes, waypoint_count: int) -> tuple[int, ...]:
    matrix: Any = np.frombuffer(costs, np.int32).reshape(waypoint_count + 1, -1)
    problem = pyvrp.ProblemData(
        locations=[pyvrp.Location(0, 0)] * (waypoint_count + 1),
        clients=[pyvrp.Client(waypoint_index + 1) for waypoint_index in range(waypoint_count)],
        depots=[pyvrp.Depot(0)],
        vehicle_types=[pyvrp.VehicleType(1)],
        distance_matrices=[matrix],
        duration_matrices=[np.zeros_like(matrix)],
    )
    iteration_count = min(
        ITERATIONS_PER_WAYPOINT * waypoint_count, MAX_WAYPOINT_ITERATIONS // waypoint_count
    )
    initial = pyvrp.Solution(problem, [_sort_nearest_first(matrix)])
    result = pyvrp.solve(
        problem, MaxIterations(iteration_count), collect_stats=False, initial_solution=initial
    )
    [route] = result.best.routes()
    return tuple(visit.idx for visit in route if visit.is_client())
