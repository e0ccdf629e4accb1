"""A beam search over corridors for the route that minimizes the field's posterior variance."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, IntArray
from phenotyping_planner.field.lane_graph import DOWN, LANE_CHANGE_STEPS, NO_INDEX, UP
from phenotyping_planner.field.route import Route
from phenotyping_planner.planning.low_rank_model import LowRankErrorModel
from phenotyping_planner.planning.problem import PlanningProblem

# The candidate offsets, in open lanes, from the current lane to the next corridor.
LANE_OFFSETS = np.array([0, -1, 1, -2, 2, -4, 4, -10, 10])
# The beam width is this number divided by the budget, clipped to BEAM_WIDTH_RANGE.
SEARCH_STEP_BUDGET = 1500
BEAM_WIDTH_RANGE = (3, 10)


@dataclass
class Beam:
    """A batch of partial routes."""

    state: IntArray
    distance: IntArray
    span: IntArray  # the first and last lane visited
    gain: FloatArray
    covariance: np.ndarray  # of the basis coefficients
    genotype_information: FloatArray
    driven: BoolArray  # by corridor
    history: list[Any]  # the junctions as a linked list, last first


class CandidateMoves(NamedTuple):
    """Partial routes × choices: along the alley to a lane, then up or down it."""

    entry: IntArray
    state: IntArray
    corridor: IntArray
    distance: IntArray
    span: IntArray
    plots: IntArray  # … × positions; NO_INDEX where no new plot is measured
    allowed: BoolArray


class BeamSearch:
    def __init__(self, problem: PlanningProblem, error_model: LowRankErrorModel) -> None:
        self._problem = problem
        self._lanes = problem.lanes
        self._error_model = error_model
        before = problem.precision
        unmeasured = problem.measurable & (before == 0)
        after = before + unmeasured * problem.model.compute_precision(False)
        # Each array has a trailing zero entry, which NO_INDEX selects.
        weight = np.sqrt(
            error_model.compute_basis_information(after)
            - error_model.compute_basis_information(before)
        )
        self._basis = np.zeros((len(weight) + 1, len(error_model.eigenvalues)), np.float32)
        self._basis[:-1] = error_model.basis * weight[:, None]
        self._independent_gain = np.r_[
            error_model.compute_independent_variance(before)
            - error_model.compute_independent_variance(after),
            0,
        ]
        added = error_model.compute_genotype_information(
            after
        ) - error_model.compute_genotype_information(before)
        self._genotype_added = np.r_[added, 0]
        self._genotype_index = np.r_[error_model.genotype_index, 0]
        self._eigenvalues = error_model.eigenvalues.astype(np.float32)
        is_open = self._lanes.is_open
        self._open_lanes = np.argsort(~is_open, axis=1, kind="stable")
        self._open_before: IntArray = np.cumsum(is_open, axis=1) - is_open
        self._open_count = is_open.sum(axis=1)

    def search_route(self, budget: int, exploration_discount: float) -> Route:
        """Return the best route from the rover's state. Only its last corridor may exceed `budget`.

        When routes are compared, the fraction `exploration_discount` of the distance into new
        lanes is not charged, because most of its benefit comes later.
        """
        beam = self._create_initial_beam()
        best_gain, best_history = 0.0, beam.history[0]
        width = int(np.clip(SEARCH_STEP_BUDGET // max(budget, 1), *BEAM_WIDTH_RANGE))
        # Stop after enough moves without gain to cross the field: no unmeasured plot is left.
        max_stalled_iterations = len(self._lanes.alley_along) + self._lanes.lane_count
        stalled_iteration_count = 0
        while (
            stalled_iteration_count < max_stalled_iterations
            and (moves := self._generate_moves(beam, budget)).allowed.any()
        ):
            gain, cross_covariance, inverse_innovation = self._compute_gains(beam, moves)
            total = np.where(moves.allowed, beam.gain[:, None] + gain, -np.inf)
            best_index = np.unravel_index(total.argmax(), total.shape)
            stalled_iteration_count += 1
            if total[best_index] > best_gain:
                stalled_iteration_count = 0
                best_gain = total[best_index]
                best_history = _extend_history(beam, moves, *best_index)
            # Routes of different lengths are compared at the best available gain per step.
            gain_per_step = (gain / (moves.distance - beam.distance[:, None]))[moves.allowed].max()
            score = total - gain_per_step * self._compute_charged_distance(
                moves, exploration_discount
            )
            selected = _select_best_per_state(score, moves.state, width)
            beam = self._advance_beam(
                beam,
                moves,
                selected,
                total[selected],
                cross_covariance[selected],
                inverse_innovation[selected],
            )
        junctions = []
        while best_history:
            junction, best_history = best_history
            junctions.append(junction)
        return self._lanes.build_route(junctions[::-1])

    def _compute_charged_distance(
        self, moves: CandidateMoves, exploration_discount: float
    ) -> np.ndarray:
        discounted_distance = (
            exploration_discount * LANE_CHANGE_STEPS * (moves.span[..., 1] - moves.span[..., 0])
        )
        if not self._problem.mission.return_to_base:
            return moves.distance - discounted_distance
        lane, base = (
            self._lanes.decode_state(state)[1] for state in (moves.state, self._lanes.start)
        )
        return moves.distance + LANE_CHANGE_STEPS * abs(lane - base) - 2 * discounted_distance

    def _advance_beam(
        self,
        beam: Beam,
        moves: CandidateMoves,
        selected: tuple[IntArray, ...],
        gain: FloatArray,
        cross_covariance: np.ndarray,
        inverse_innovation: np.ndarray,
    ) -> Beam:
        parents, plots = selected[0], moves.plots[selected]
        entries = np.arange(len(parents))
        driven, information = beam.driven[parents], beam.genotype_information[parents]
        driven[entries, moves.corridor[selected]] = True
        genotype_indices = entries[:, None], self._genotype_index[plots]
        np.add.at(information, genotype_indices, self._genotype_added[plots])
        covariance = beam.covariance[parents]
        covariance -= cross_covariance.swapaxes(1, 2) @ (inverse_innovation @ cross_covariance)
        histories = [
            _extend_history(beam, moves, *move_index) for move_index in zip(*selected, strict=True)
        ]
        state, distance, span = (
            moves.state[selected],
            moves.distance[selected],
            moves.span[selected],
        )
        return Beam(state, distance, span, gain, covariance, information, driven, histories)

    def _create_initial_beam(self) -> Beam:
        state = self._problem.state
        precision = self._problem.precision
        visited = self._problem.driven.cells[:, 0] // LANE_CHANGE_STEPS
        return Beam(
            np.array([state]),
            np.zeros(1, np.int64),
            np.array([[visited.min(), visited.max()]]),
            np.zeros(1),
            self._error_model.compute_basis_covariance(precision)[None].astype(np.float32),
            self._error_model.sum_genotype_information(precision)[None],
            np.zeros((1, self._lanes.is_open.size), bool),
            [(state, None)],
        )

    def _generate_moves(self, beam: Beam, budget: int) -> CandidateMoves:
        lanes = self._lanes
        alley, lane, heading = (part[:, None] for part in lanes.decode_state(beam.state))
        direction = np.repeat([UP, DOWN], len(LANE_OFFSETS))
        upwards = direction == UP
        requested_band = alley - ~upwards
        band = requested_band.clip(0, len(lanes.band_length) - 1)
        rank = self._open_before[band, lane] + np.tile(LANE_OFFSETS, 2)
        target = self._open_lanes[band, rank.clip(0, lanes.lane_count - 1)]
        allowed = (band == requested_band) & (rank >= 0) & (rank < self._open_count[band])
        allowed &= (target != lane) | (direction == heading)

        state = lanes.encode_state(band + upwards, target, direction)
        corridor = band * lanes.lane_count + target
        sideways, length = LANE_CHANGE_STEPS * abs(target - lane), lanes.band_length[band]
        remaining_steps = budget - beam.distance[:, None] - sideways
        if self._problem.mission.return_to_base:
            allowed &= remaining_steps >= length + lanes.distance_to_base[state]
        allowed &= remaining_steps > 0

        step_offsets = np.arange(1, length.max())
        steps_in = np.where(upwards[:, None], step_offsets, length[..., None] - step_offsets)
        new = ~np.take_along_axis(beam.driven, corridor, axis=1)
        is_measured = new[..., None] & (steps_in <= remaining_steps[..., None])
        plots = np.where(is_measured, lanes.corridor_plots[corridor, : len(step_offsets)], NO_INDEX)
        entry = lanes.encode_state(alley, target, direction)
        distance = beam.distance[:, None] + sideways + length
        span = np.dstack(
            [np.minimum(beam.span[:, :1], target), np.maximum(beam.span[:, 1:], target)]
        )
        return CandidateMoves(entry, state, corridor, distance, span, plots, allowed)

    def _compute_gains(
        self, beam: Beam, moves: CandidateMoves
    ) -> tuple[FloatArray, np.ndarray, np.ndarray]:
        """Return each move's variance reduction, and the factors of its covariance update."""
        basis: Any = self._basis[moves.plots]
        if basis.shape[2] > basis.shape[3]:
            # QR reduces a long corridor to an equivalent one with one row per basis vector.
            basis = np.linalg.qr(basis, mode="r")
        entries, _, row_count, size = basis.shape
        cross_covariance = (basis.reshape(entries, -1, size) @ beam.covariance).reshape(basis.shape)
        innovation = cross_covariance @ basis.swapaxes(2, 3) + np.eye(row_count, dtype=np.float32)
        inverse_innovation = np.linalg.inv(innovation)
        effect = (cross_covariance * self._eigenvalues) @ cross_covariance.swapaxes(2, 3)
        gain = (inverse_innovation * effect).sum(axis=(2, 3)) + self._independent_gain[
            moves.plots
        ].sum(axis=2)
        if self._error_model.genotype_variance:
            genotypes = self._genotype_index[moves.plots]
            current_information = beam.genotype_information[
                np.arange(entries)[:, None, None], genotypes
            ]
            updated_information = current_information + self._genotype_added[moves.plots]
            error = self._error_model.compute_genotype_variance
            gain += (
                error(genotypes, current_information) - error(genotypes, updated_information)
            ).sum(axis=2)
        return gain, cross_covariance, inverse_innovation


def _select_best_per_state(score: FloatArray, states: IntArray, width: int) -> tuple[IntArray, ...]:
    """Select the best moves with distinct end states, which keeps the beam diverse."""
    order = np.argsort(-score, axis=None, kind="stable")[: np.isfinite(score).sum()]
    first_indices = np.sort(np.unique(states.ravel()[order], return_index=True)[1])
    return np.unravel_index(order[first_indices[:width]], score.shape)


def _extend_history(beam: Beam, moves: CandidateMoves, parent: Any, choice: Any) -> Any:
    return moves.state[parent, choice], (moves.entry[parent, choice], beam.history[parent])
