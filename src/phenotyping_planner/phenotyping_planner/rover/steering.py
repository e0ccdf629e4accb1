"""Steering a differential-drive base along straight lines."""

import math
from dataclasses import dataclass
from typing import NamedTuple

Point = tuple[float, float]

LOOK_AHEAD_M = 0.8
TURN_GAIN, APPROACH_GAIN = 2.0, 1.2  # per second
MIN_APPROACH_SPEED_M_S = 0.04
# Above this heading error the rover turns without moving forward.
MAX_HEADING_ERROR_RAD = 0.3


class Pose(NamedTuple):
    x_m: float
    y_m: float
    yaw_rad: float


class Velocity(NamedTuple):
    forward_m_s: float = 0.0
    turn_rad_s: float = 0.0


@dataclass(frozen=True)
class RoverLimits:
    speed_m_s: float = 1.0
    turn_rad_s: float = 1.0
    lane_tolerance_m: float = 0.25


class TrackingError(NamedTuple):
    """A pose relative to a segment of the route."""

    remaining_m: float
    cross_track_m: float
    distance_m: float  # from the nearest point of the segment
    heading_error_rad: float

    @classmethod
    def from_pose(cls, pose: Pose, start: Point, end: Point) -> TrackingError:
        heading, length = math.atan2(end[1] - start[1], end[0] - start[0]), math.dist(start, end)
        x, y = pose.x_m - start[0], pose.y_m - start[1]
        along_track = x * math.cos(heading) + y * math.sin(heading)
        cross_track = y * math.cos(heading) - x * math.sin(heading)
        distance = math.hypot(cross_track, max(-along_track, along_track - length, 0))
        return cls(length - along_track, cross_track, distance, pose.yaw_rad - heading)


def compute_steering_command(
    tracking_error: TrackingError, stop_distance_m: float, limits: RoverLimits
) -> Velocity:
    """Steer at a look-ahead point on the segment, and decelerate to stop in `stop_distance_m`."""
    target_heading = -math.atan(tracking_error.cross_track_m / LOOK_AHEAD_M)
    error = math.remainder(target_heading - tracking_error.heading_error_rad, math.tau)
    speed = min(limits.speed_m_s, APPROACH_GAIN * stop_distance_m + MIN_APPROACH_SPEED_M_S)
    turn = max(-limits.turn_rad_s, min(TURN_GAIN * error, limits.turn_rad_s))
    return Velocity(speed * max(1 - abs(error) / MAX_HEADING_ERROR_RAD, 0), turn)
