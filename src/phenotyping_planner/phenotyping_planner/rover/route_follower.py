"""The rover's state machine: drive, measure, wait and halt."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from garden_core.arrays import BoolArray
from phenotyping_planner.field.frame import cells_to_metres
from phenotyping_planner.field.lane_graph import NO_INDEX, LaneGraph
from phenotyping_planner.planning.problem import RoutePlan
from phenotyping_planner.rover.steering import (
    Pose,
    RoverLimits,
    TrackingError,
    Velocity,
    compute_steering_command,
)

ARRIVAL_TOLERANCE_M = 0.03
STATIONARY_SPEED_M_S = 0.03
MAX_CONSECUTIVE_FAILURES = 5
ZERO_VELOCITY = Velocity()
STOP_ACTIVE_REASON, STOP_RELEASED_REASON = "a stop was sent", "a stop was sent, and has been lifted"

RoverState = Literal["idle", "driving", "measuring", "waiting", "paused", "halted"]


@dataclass(frozen=True)
class RoverStatus:
    """The fields of RoverStatus.msg."""

    x_m: float
    y_m: float
    yaw_rad: float
    attempt: int = 0
    step: int = 0
    state: RoverState = "idle"
    reason: str = ""

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        return cls(
            x_m=values["x_m"],
            y_m=values["y_m"],
            yaw_rad=values["yaw_rad"],
            attempt=values["attempt"],
            step=values["step"],
            state=values["state"],
            reason=values["reason"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the fields under their storage keys, which are also the message's field names."""
        return {
            "x_m": self.x_m,
            "y_m": self.y_m,
            "yaw_rad": self.yaw_rad,
            "attempt": self.attempt,
            "step": self.step,
            "state": self.state,
            "reason": self.reason,
        }


class MeasurementRequest(NamedTuple):
    step: int
    plot: int
    stationary: bool


class RouteFollower:
    """Converts poses to velocity commands along a plan, and requests a reading at each plot.

    Args:
        lanes: The field's lane graph.
        limits: Speed limits and the lane tolerance.
        status: The stored status to resume from.
        measured_steps: The steps whose readings are already stored.
        measurable: A mask of the plots to measure.
        request_measurement: Called for one reading at a time; see `on_measurement_result`.
        on_status: Called whenever the status changes.
    """

    def __init__(
        self,
        lanes: LaneGraph,
        limits: RoverLimits,
        status: RoverStatus,
        measured_steps: Iterable[int],
        measurable: BoolArray,
        request_measurement: Callable[[MeasurementRequest], None],
        on_status: Callable[[RoverStatus], None],
    ) -> None:
        self._lanes = lanes
        self._limits = limits
        self._request_measurement = request_measurement
        self._on_status = on_status
        self.status = status if status.state == "halted" else replace(status, state="idle")
        self._pose = Pose(status.x_m, status.y_m, status.yaw_rad)
        self._requested_steps = set(measured_steps)
        self._measurable = measurable
        self._pending: MeasurementRequest | None = None
        self._failure_count = 0
        self._stop_active = False
        self._plan: RoutePlan | None = None

    @property
    def is_active(self) -> bool:
        return self._plan is not None and self.status.state != "halted"

    def follow_plan(self, plan: RoutePlan | None, attempt: int) -> None:
        """Follow `plan`, or stand still if it is None. Only a higher `attempt` clears a halt."""
        if self.status.state == "halted" and attempt <= self.status.attempt:
            return
        self._plan = plan
        if plan is None:
            self._set_state("idle", attempt=attempt)
            return
        route = plan.committed
        points = cells_to_metres(self._lanes, route.cells)
        self._points = [(x_m, y_m) for x_m, y_m in points.tolist()]
        plots = self._lanes.get_route_plots(route)
        self._plots = np.where(self._measurable[plots], plots, NO_INDEX).tolist()
        self._stops = route.stops.tolist()
        self._odometer = np.r_[0, np.cumsum(abs(np.diff(points, axis=0)).sum(axis=1))].tolist()
        stop_steps = np.flatnonzero(route.turns | route.stops)
        self._next_stop_step = stop_steps[
            np.searchsorted(stop_steps, np.arange(route.length), "right")
        ].tolist()
        self._set_state("driving", attempt=attempt)
        self.set_stop_active(self._stop_active)

    def set_stop_active(self, active: bool) -> None:
        self._stop_active = active
        if active and (self.status.state != "halted" or self.status.reason == STOP_RELEASED_REASON):
            self._set_state("halted", STOP_ACTIVE_REASON)
        elif not active and self.status.reason == STOP_ACTIVE_REASON:
            self._set_state("halted", STOP_RELEASED_REASON)

    def report_paused(self, reason: str) -> None:
        """Report the paused state until the next call of `compute_velocity`."""
        self._set_state("paused", reason)

    def on_measurement_result(self, failure: str | None = None) -> None:
        """Complete the pending reading. `failure` is None if it was stored, or else the reason."""
        self._pending = None
        self._failure_count = 0 if failure is None else self._failure_count + 1
        if self._failure_count >= MAX_CONSECUTIVE_FAILURES:
            self._failure_count = 0
            self._set_state(
                "halted", f"{MAX_CONSECUTIVE_FAILURES} readings in a row failed: {failure}"
            )

    def compute_velocity(self, pose: Pose, speed_m_s: float) -> Velocity:
        self._pose = pose
        if not self.is_active:
            return ZERO_VELOCITY
        step, last = self.status.step, len(self._points) - 1
        if (deviation_m := self._compute_route_deviation(step)) > self._limits.lane_tolerance_m:
            self._set_state("halted", f"{deviation_m:.2f} m out of its lane after step {step}")
            return ZERO_VELOCITY
        if (
            step < last
            and self._is_step_complete(step)
            and self._compute_tracking_error(step).remaining_m <= ARRIVAL_TOLERANCE_M
        ):
            step += 1
        self._request_reading_if_due(step, speed_m_s)
        is_complete = self._is_step_complete(step)
        if step == last or (self._stops[step] and not is_complete):
            self._set_state("waiting" if is_complete else "measuring", step=step)
            return ZERO_VELOCITY
        self._set_state("driving", step=step)
        # The rover stops at the next cell while a reading is pending, so that no plot is missed.
        stop_step = self._next_stop_step[step] if is_complete else step + 1
        tracking_error = self._compute_tracking_error(step)
        stop_distance_m = (
            tracking_error.remaining_m + self._odometer[stop_step] - self._odometer[step + 1]
        )
        return (
            compute_steering_command(tracking_error, stop_distance_m, self._limits)
            if stop_distance_m > ARRIVAL_TOLERANCE_M
            else ZERO_VELOCITY
        )

    def _request_reading_if_due(self, step: int, speed_m_s: float) -> None:
        if self._plots[step] == NO_INDEX or step in self._requested_steps:
            return
        if math.dist(self._pose[:2], self._points[step]) > self._lanes.site.plot_length_m / 2:
            # After a restart the rover may be past this plot, and would measure the next one.
            self._requested_steps.add(step)
        elif not self._stops[step] or abs(speed_m_s) <= STATIONARY_SPEED_M_S:
            self._requested_steps.add(step)
            self._pending = MeasurementRequest(step, self._plots[step], self._stops[step])
            self._request_measurement(self._pending)

    def _is_step_complete(self, step: int) -> bool:
        return self._pending is None and (
            self._plots[step] == NO_INDEX or step in self._requested_steps
        )

    def _compute_tracking_error(self, step: int) -> TrackingError:
        return TrackingError.from_pose(self._pose, self._points[step], self._points[step + 1])

    def _compute_route_deviation(self, step: int) -> float:
        segment_steps = range(max(step - 1, 0), min(step + 2, len(self._points) - 1))
        return min(
            (self._compute_tracking_error(start).distance_m for start in segment_steps), default=0.0
        )

    def _set_state(
        self,
        state: RoverState,
        reason: str = "",
        step: int | None = None,
        attempt: int | None = None,
    ) -> None:
        status = replace(
            self.status,
            state=state,
            reason=reason,
            step=self.status.step if step is None else step,
            attempt=self.status.attempt if attempt is None else attempt,
        )
        if status != self.status:
            self.status = replace(status, **self._pose._asdict())
            self._on_status(self.status)
