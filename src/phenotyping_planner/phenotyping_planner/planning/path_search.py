"""The paper's path search: all paths through a few corridors within a slack of the shortest.

Enumerating them takes exponential time. A* with the paper's bounding-box heuristic finds the
subgraph that contains them all, and dynamic programming extracts the best ones.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from garden_core.arrays import FloatArray
from phenotyping_planner.field.lane_graph import NO_INDEX, UP, LaneGraph

# A state, and a bit for each target corridor still to be driven.
SearchNode = tuple[int, int]
# Score, the corridors driven as bits, and the states as a linked list.
PartialPath = tuple[float, int, Any]
# The total number of partial paths retained. On a small subgraph the search is exact.
MAX_PARTIAL_PATHS = 20_000


def compute_bounding_box_bound(lanes: LaneGraph, corridors: Sequence[int]) -> np.ndarray:
    """Return, for each state, a lower bound on the distance to drive all of `corridors`.

    On each axis the rover must reach the nearer side of their bounding box, then the other side.
    """
    cells = lanes.get_cells(np.arange(len(lanes.incoming_corridor)))
    if not corridors:
        return np.zeros(len(cells), int)
    band, lane = np.divmod(corridors, lanes.lane_count)
    ends = lanes.get_cells(lanes.encode_state(np.r_[band, band + 1], np.r_[lane, lane], UP))
    low, high = ends.min(axis=0), ends.max(axis=0)
    return (np.minimum(abs(cells - low), abs(cells - high)) + high - low).sum(axis=1)


class CorridorPathSearch:
    """Searches paths through `corridors`. `shortest_length` is None if there is no such path."""

    def __init__(self, lanes: LaneGraph, start: int, corridors: Sequence[int], slack: int) -> None:
        self._incoming_corridor: list[int] = lanes.incoming_corridor.tolist()
        self._start = (start, 2 ** len(corridors) - 1)
        self._slack = slack
        self._distance: dict[SearchNode, int] = {}
        self._predecessors: dict[SearchNode, list[tuple[SearchNode, int]]] = defaultdict(list)
        self._goals: list[SearchNode] = []
        self.shortest_length: int | None = None
        self._run_a_star(lanes, corridors)

    def list_corridors(self) -> list[int]:
        """Return the corridors that lie on any of the paths."""
        states = {state for nodes in self._group_nodes_by_distance().values() for state, _ in nodes}
        return sorted({self._incoming_corridor[state] for state in states} - {NO_INDEX})

    def find_best_paths(self, corridor_scores: FloatArray, count: int) -> list[list[int]]:
        """Return up to `count` state paths with the highest total score of distinct corridors."""
        layers = self._group_nodes_by_distance()
        score_by_corridor = corridor_scores.tolist()
        max_partials = min(max(MAX_PARTIAL_PATHS // sum(map(len, layers.values())), 1), count)
        partials_by_node: dict[tuple[SearchNode, int], list[PartialPath]] = defaultdict(list)
        for goal in self._goals:
            partials_by_node[goal, 0].append((0.0, 0, None))
        complete = []
        for remaining_distance in sorted(layers):
            for node in layers[remaining_distance]:
                partials = sorted(
                    partials_by_node.pop((node, remaining_distance)), key=_get_sort_key
                )[:max_partials]
                if node == self._start:
                    complete += [(score, 0, (node[0], tail)) for score, _, tail in partials]
                corridor = self._incoming_corridor[node[0]]
                bit, value = (
                    (0, 0.0)
                    if corridor == NO_INDEX
                    else (1 << corridor, score_by_corridor[corridor])
                )
                longer = [
                    (score if driven & bit else score + value, driven | bit, (node[0], tail))
                    for score, driven, tail in partials
                ]
                for predecessor in self._list_predecessors(node, remaining_distance):
                    partials_by_node[predecessor] += longer
        return [
            _flatten_linked_list(states)
            for *_, states in sorted(complete, key=_get_sort_key)[:count]
        ]

    def _run_a_star(self, lanes: LaneGraph, corridors: Sequence[int]) -> None:
        @cache
        def compute_heuristic(remaining_mask: int) -> list[int]:
            remaining_corridors = [
                corridor
                for bit_index, corridor in enumerate(corridors)
                if remaining_mask >> bit_index & 1
            ]
            return compute_bounding_box_bound(lanes, remaining_corridors).tolist()

        bit_by_corridor = {corridor: 1 << bit_index for bit_index, corridor in enumerate(corridors)}
        first, ends = lanes.graph.indptr.tolist(), lanes.graph.indices.tolist()
        lengths = lanes.graph.data.astype(int).tolist()
        self._distance[self._start] = 0
        queue = [(0, 0, self._start)]
        expanded = set()
        while queue:
            estimate, distance, node = heapq.heappop(queue)
            if self.shortest_length is not None and estimate > self.shortest_length + self._slack:
                break
            if distance > self._distance[node]:
                continue
            state, remaining_mask = node
            if not remaining_mask:
                self.shortest_length = self.shortest_length or distance
                self._goals.append(node)
                continue
            for move in range(first[state], first[state + 1]):
                end, new_distance = ends[move], distance + lengths[move]
                successor = (
                    end,
                    remaining_mask & ~bit_by_corridor.get(self._incoming_corridor[end], 0),
                )
                if node not in expanded:
                    self._predecessors[successor].append((node, lengths[move]))
                if new_distance < self._distance.get(successor, new_distance + 1):
                    self._distance[successor] = new_distance
                    heapq.heappush(
                        queue,
                        (
                            new_distance + compute_heuristic(successor[1])[end],
                            new_distance,
                            successor,
                        ),
                    )
            expanded.add(node)

    def _list_predecessors(
        self, node: SearchNode, remaining_distance: int
    ) -> list[tuple[SearchNode, int]]:
        max_distance = (self.shortest_length or 0) + self._slack - remaining_distance
        return [
            (predecessor, remaining_distance + length)
            for predecessor, length in self._predecessors[node]
            if self._distance[predecessor] + length <= max_distance
        ]

    def _group_nodes_by_distance(self) -> dict[int, set[SearchNode]]:
        """Return the nodes on any path, by their remaining distance."""
        layers: dict[int, set[SearchNode]] = defaultdict(set, {0: set(self._goals)})
        for remaining_distance in range((self.shortest_length or 0) + self._slack):
            for node in layers[remaining_distance]:
                for predecessor, new_distance in self._list_predecessors(node, remaining_distance):
                    layers[new_distance].add(predecessor)
        return layers


def _get_sort_key(partial: PartialPath) -> float:
    return -partial[0]


def _flatten_linked_list(states: Any) -> list[int]:
    path = []
    while states:
        state, states = states
        path.append(state)
    return path
