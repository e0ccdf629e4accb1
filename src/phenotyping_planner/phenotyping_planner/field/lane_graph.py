"""The graph of moves that a rover can make.

A junction is where a lane meets an alley, and a corridor is a lane between two alleys.
A state is a junction and the heading of arrival. The rover may leave in any direction but back.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from garden_core.arrays import BoolArray, FloatArray, IntArray
from garden_core.errors import InputError
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.route import Route
from phenotyping_planner.field.site import Site

UP, RIGHT, DOWN, LEFT = range(4)
HEADING_OF_STEP = {(0, 1): UP, (1, 0): RIGHT, (0, -1): DOWN, (-1, 0): LEFT}
# The number of steps from one lane to the next.
LANE_CHANGE_STEPS = 2
# The index that marks a missing plot, state or corridor.
NO_INDEX = -1


class LaneGraph:
    """The lanes and alleys of a field, as a directed graph of states.

    Args:
        field: The plots.
        site: Alleys, blocked lanes and the start.
        strip: The lane indices to which the rover is confined; all lanes by default.

    Raises:
        InputError: `site` refers to a row or column outside `field`.
    """

    def __init__(self, field: TrialField, site: Site, strip: range | None = None) -> None:
        self.field = field
        self.site = site
        ranges, self.lane_count = field.shape
        self.strip = strip or range(self.lane_count)
        first_ranges = _find_ranges_after_alleys(field, site)
        self.alley_along = first_ranges + np.arange(len(first_ranges))
        self.band_of_range = np.searchsorted(first_ranges, np.arange(ranges), "right") - 1
        self.range_along = np.arange(ranges) + self.band_of_range + 1
        self.plot_cells = np.c_[
            LANE_CHANGE_STEPS * field.lane_index, self.range_along[field.range_index]
        ]
        self._plot_in_cell = np.full(
            (LANE_CHANGE_STEPS * self.lane_count, self.alley_along[-1] + 1), NO_INDEX
        )
        self._plot_in_cell[tuple(self.plot_cells.T)] = np.arange(len(field))
        self.band_length = np.diff(self.alley_along)
        self.is_open = self._build_open_corridor_mask()
        self.start = self._find_start_state()

    def split_into_strips(self, rovers: int) -> list[LaneGraph]:
        """Partition the lanes into one disjoint strip per rover."""
        if rovers == 1:
            return [self]
        if self.lane_count < 2 * rovers:
            raise InputError(
                f"{rovers} rovers need two lanes each; the field has {self.lane_count}"
            )
        edges = np.linspace(0, self.lane_count, rovers + 1).round().astype(int).tolist()
        return [LaneGraph(self.field, self.site, range(*pair)) for pair in pairwise(edges)]

    def encode_state(self, alley: ArrayLike, lane: ArrayLike, heading: ArrayLike) -> IntArray:
        return np.ravel_multi_index(np.broadcast_arrays(alley, lane, heading), self._state_shape)

    def decode_state(self, state: ArrayLike) -> tuple[IntArray, ...]:
        """Return the alley index, lane index and heading of `state`."""
        return np.unravel_index(np.asarray(state), self._state_shape)

    def get_cells(self, states: ArrayLike) -> IntArray:
        alley, lane, _ = self.decode_state(states)
        return np.stack([LANE_CHANGE_STEPS * lane, self.alley_along[alley]], axis=-1)

    def build_route(self, states: ArrayLike) -> Route:
        return Route.from_corners(self.get_cells(states))

    def get_route_plots(self, route: Route) -> IntArray:
        """Return the plot index at each step, or NO_INDEX."""
        return self._plot_in_cell[tuple(route.cells.T)]

    def get_route_states(self, route: Route) -> IntArray:
        """Return the state at each step, or NO_INDEX between junctions."""
        across, along = route.cells.T
        steps = np.diff(route.cells, axis=0).tolist()
        headings = [self.start % 4, *(HEADING_OF_STEP[x, y] for x, y in steps)]
        alley = np.searchsorted(self.alley_along, along)
        at_junction = (self.alley_along[alley] == along) & (across % LANE_CHANGE_STEPS == 0)
        return np.where(
            at_junction, self.encode_state(alley, across // LANE_CHANGE_STEPS, headings), NO_INDEX
        )

    @cached_property
    def corridor_of_plot(self) -> IntArray:
        return self.band_of_range[self.field.range_index] * self.lane_count + self.field.lane_index

    @cached_property
    def corridor_plots(self) -> IntArray:
        """Plot indices, corridors × positions in range order. NO_INDEX where there is no plot."""
        plots = np.full((self.is_open.size, self.band_length.max() - 1), NO_INDEX)
        position_index = (
            self.plot_cells[:, 1] - self.alley_along[self.corridor_of_plot // self.lane_count] - 1
        )
        plots[self.corridor_of_plot, position_index] = np.arange(len(self.field))
        return plots

    @cached_property
    def incoming_corridor(self) -> IntArray:
        """For each state, the corridor that leads into it, or NO_INDEX."""
        alley, lane, heading = self.decode_state(np.arange(np.prod(self._state_shape)))
        band = alley - (heading == UP)
        in_lane = (heading % 2 == 0) & (band >= 0) & (band < len(self.band_length))
        return np.where(in_lane, band * self.lane_count + lane, NO_INDEX)

    @cached_property
    def graph(self) -> csr_matrix:
        """The adjacency matrix of states. Weights are move lengths in steps."""
        size = int(np.prod(self._state_shape))
        alley, lane, heading = self.decode_state(np.arange(size))
        corridor = self.incoming_corridor
        from_alley = alley - (heading == UP) + (heading == DOWN)
        from_lane = lane - (heading == RIGHT) + (heading == LEFT)
        along_alley = (heading % 2 == 1) & np.isin(lane, self.strip)
        along_alley &= np.isin(from_lane, self.strip)
        ends = np.flatnonzero(along_alley | (corridor != NO_INDEX) & self.is_open.ravel()[corridor])
        length = np.where(
            along_alley, LANE_CHANGE_STEPS, self.band_length[corridor // self.lane_count]
        )[ends]
        previous_headings = (heading[ends] + [[-1], [0], [1]]) % 4
        starts = self.encode_state(from_alley[ends], from_lane[ends], previous_headings).ravel()
        return csr_matrix((np.tile(length, 3), (starts, np.tile(ends, 3))), (size, size), float)

    def compute_distances(self, start_state: int) -> FloatArray:
        return dijkstra(self.graph, indices=start_state)

    def find_shortest_path(self, start_state: int, goals: Sequence[int]) -> list[int] | None:
        """Return the states of a shortest path to the nearest goal, or None if unreachable."""
        distance, predecessors = dijkstra(self.graph, indices=start_state, return_predecessors=True)
        path = [min(goals, key=lambda goal: distance[goal])]
        while predecessors[path[-1]] >= 0:
            path.append(int(predecessors[path[-1]]))
        return path[::-1] if path[-1] == start_state else None

    @property
    def base_states(self) -> range:
        """The states at the start's junction."""
        first = self.start - self.start % 4
        return range(first, first + 4)

    @cached_property
    def distance_to_base(self) -> FloatArray:
        return dijkstra(self.graph.T, indices=self.base_states, min_only=True)

    @property
    def _state_shape(self) -> tuple[int, int, int]:
        return len(self.alley_along), self.lane_count, 4

    def _build_open_corridor_mask(self) -> BoolArray:
        """Return a bands × lanes mask of the drivable corridors."""
        is_open = np.zeros((len(self.band_length), self.lane_count), bool)
        is_open[:, self.strip] = True
        for col, row in self.site.blocked:
            lane = _number_to_index(col, self.field.col, "blocked column")
            if row is None:
                is_open[:, lane] = False
            else:
                blocked_range = _number_to_index(row, self.field.row, "blocked row")
                is_open[self.band_of_range[blocked_range], lane] = False
        return is_open

    def _find_start_state(self) -> int:
        col = self.site.start_col
        lane = 0 if col is None else _number_to_index(col, self.field.col, "start column")
        lane = min(max(lane, self.strip[0]), self.strip[-1])
        if self.site.start_end == "first":
            return int(self.encode_state(0, lane, UP))
        return int(self.encode_state(len(self.band_length), lane, DOWN))


def _find_ranges_after_alleys(field: TrialField, site: Site) -> IntArray:
    ranges = field.shape[0]
    alley_ranges = [
        _number_to_index(row, field.row, "alley after row") + 1 for row in site.alleys_after
    ]
    return np.unique([0, *(alley_ranges or range(0, ranges, site.alley_every or ranges)), ranges])


def _number_to_index(number: int, numbers: IntArray, description: str) -> int:
    first, last = int(numbers.min()), int(numbers.max())
    if not first <= number <= last:
        raise InputError(
            f"{description} {number} is outside the field, which has {first} to {last}"
        )
    return number - first
