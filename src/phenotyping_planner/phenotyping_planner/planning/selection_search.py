"""A compiled beam search for the route with the highest summed knowledge gradient.

Partial routes are grouped by their length, so only routes of equal cost compete. Each length keeps
the best route to each of its best end states.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit, vectorize

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.field.lane_graph import NO_INDEX, UP

# A corridor's readings are worth this much more for each adjacent corridor that is read, beside
# it or in its lane, because neighbours help to separate the spatial effect from the genotypes'.
SIDE_BONUS, END_BONUS = 0.15, 0.1
UNREAD, READ_EARLIER, READ_ON_ROUTE = range(3)


class SearchGraph(NamedTuple):
    """A `LaneGraph`, with its moves in CSR form."""

    move_offsets: IntArray
    move_states: IntArray
    move_lengths: IntArray
    incoming_corridor: IntArray
    corridor_plots: IntArray
    lane_count: int
    # By state: the steps that the route still needs if it ends there. Empty if it may end anywhere.
    return_steps: FloatArray


class SearchValues(NamedTuple):
    """By plot: its genotype and a reading's information. By genotype: the rest."""

    genotype_index: IntArray
    added_information: FloatArray
    variance: FloatArray
    threshold_distance: FloatArray
    initial_information: FloatArray


@vectorize(cache=True)
def compute_update_sd(variance: float, information: float) -> float:
    """Return the SD of the change in a posterior mean that `information` will cause."""
    return variance * math.sqrt(information / (1 + variance * information)) + 1e-9


@vectorize(cache=True)
def compute_knowledge_gradient(variance: float, distance: float, information: float) -> float:
    """Return the mean's expected overshoot of a threshold at `distance`, after `information`."""
    sd = compute_update_sd(variance, information)
    z = distance / sd
    return sd * (
        math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2
    )


@njit(cache=True)
def search_best_states(
    graph: SearchGraph,
    values: SearchValues,
    corridor_status: np.ndarray,
    start_state: int,
    budget: int,
    width: int,
    capacity: int,
) -> list[int]:
    """Return the states of the best route, last first. Its last move may exceed `budget`.

    `width` routes are kept of each length, from at most `capacity` candidates. A route's id is its
    length × `width` plus its rank.
    """
    # A route is extended only from the last `ring_size` lengths, so those share a ring buffer.
    ring_size = min(int(graph.move_lengths.max()), budget) + 1
    information = np.empty((ring_size * width, len(values.variance)), np.float32)
    statuses = np.empty((ring_size * width, len(corridor_status)), np.uint8)
    states = np.empty(budget * width, np.int64)
    parents = np.empty(budget * width, np.int64)
    candidate_counts = np.zeros(ring_size, np.int64)
    candidate_gains = np.zeros((ring_size, capacity))
    candidate_states = np.full((ring_size, capacity), start_state)
    candidate_parents = np.full((ring_size, capacity), NO_INDEX)
    candidate_counts[0] = 1
    last_length = np.full(len(graph.incoming_corridor), NO_INDEX)
    best_gain, best_parent, best_state = 0.0, NO_INDEX, start_state

    for length in range(budget):
        slot, route = length % ring_size, length * width
        for candidate in np.argsort(-candidate_gains[slot, : candidate_counts[slot]]):
            state, parent = candidate_states[slot, candidate], candidate_parents[slot, candidate]
            if last_length[state] == length or route == (length + 1) * width:
                continue
            last_length[state], states[route], parents[route] = length, state, parent
            added, status = information[route % len(information)], statuses[route % len(statuses)]
            if parent == NO_INDEX:
                _copy_values(values.initial_information, added)
                _copy_values(corridor_status, status)
            else:
                _copy_values(information[parent % len(information)], added)
                _copy_values(statuses[parent % len(statuses)], status)
                _add_corridor(graph, values, added, status, graph.incoming_corridor[state])

            for move in range(graph.move_offsets[state], graph.move_offsets[state + 1]):
                end_state, steps = graph.move_states[move], graph.move_lengths[move]
                if (
                    len(graph.return_steps)
                    and length + steps + graph.return_steps[end_state] > budget
                ):
                    continue
                gain = candidate_gains[slot, candidate] + _compute_move_gain(
                    graph, values, added, status, end_state, steps - 1, budget - length
                )
                if gain > best_gain:
                    best_gain, best_parent, best_state = gain, route, end_state
                if length + steps < budget:
                    end_slot = (length + steps) % ring_size
                    index = end_slot, candidate_counts[end_slot]
                    candidate_gains[index], candidate_states[index] = gain, end_state
                    candidate_parents[index] = route
                    candidate_counts[end_slot] += 1
            route += 1
        candidate_counts[slot] = 0

    path = [best_state]
    while best_parent != NO_INDEX:
        path.append(states[best_parent])
        best_parent = parents[best_parent]
    return path


@njit(cache=True)
def _copy_values(source: np.ndarray, target: np.ndarray) -> None:
    # Numba takes seconds to compile a slice assignment.
    for index in range(len(source)):
        target[index] = source[index]


@njit(cache=True)
def _compute_move_gain(
    graph: SearchGraph,
    values: SearchValues,
    information: np.ndarray,
    status: np.ndarray,
    end_state: int,
    position_count: int,
    remaining_steps: int,
) -> float:
    corridor = graph.incoming_corridor[end_state]
    if corridor == NO_INDEX or status[corridor] == READ_ON_ROUTE:
        return 0.0
    weight = _compute_adjacency_weight(status, corridor, graph.lane_count)
    gain = 0.0
    for step in range(min(position_count, remaining_steps)):
        plot = graph.corridor_plots[
            corridor, step if end_state % 4 == UP else position_count - 1 - step
        ]
        genotype = values.genotype_index[plot]
        variance, distance = values.variance[genotype], values.threshold_distance[genotype]
        before = np.float64(information[genotype])
        after = before + weight * values.added_information[plot]
        gain += compute_knowledge_gradient(variance, distance, after)
        gain -= compute_knowledge_gradient(variance, distance, before)
    return gain


@njit(cache=True)
def _add_corridor(
    graph: SearchGraph,
    values: SearchValues,
    information: np.ndarray,
    status: np.ndarray,
    corridor: int,
) -> None:
    if corridor != NO_INDEX and status[corridor] != READ_ON_ROUTE:
        weight = _compute_adjacency_weight(status, corridor, graph.lane_count)
        status[corridor] = READ_ON_ROUTE
        for plot in graph.corridor_plots[corridor]:
            information[values.genotype_index[plot]] += weight * values.added_information[plot]


@njit(cache=True)
def _compute_adjacency_weight(status: np.ndarray, corridor: int, lane_count: int) -> float:
    """Return the factor on a corridor's information: 1 with one read neighbour of each kind."""
    weight = 1 - SIDE_BONUS - END_BONUS
    for sign in (-1, 1):
        if 0 <= corridor % lane_count + sign < lane_count:
            weight += SIDE_BONUS * (status[corridor + sign] != UNREAD)
        if 0 <= corridor + sign * lane_count < len(status):
            weight += END_BONUS * (status[corridor + sign * lane_count] != UNREAD)
    return weight
