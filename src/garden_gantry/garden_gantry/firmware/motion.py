"""The firmware's acceleration profile. Distances are in steps and speeds in steps/s."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from garden_gantry.firmware.parameters import Z_UP, FirmwareParameter, Z

# The fixed delays before and after every move.
START_DELAY_S = 0.1
END_DELAY_S = 0.2


@dataclass(frozen=True)
class MotionProfile:
    """Speed rises linearly with distance from `low` to `top` over `ramp`; braking is symmetric."""

    min_speed: float
    max_speed: float
    ramp_steps: float

    @classmethod
    def from_parameters(
        cls, parameters: Mapping[int, int], axis: int, towards_home: bool = False, speed: float = 0
    ) -> Self:
        """Build the profile of `axis`. `speed` is the commanded speed; 0 selects the top speed."""
        index = Z_UP if axis == Z and towards_home else axis
        min_speed = max(parameters[FirmwareParameter.LOW_SPEED + index], 1)
        max_speed: float = parameters[FirmwareParameter.TOP_SPEED + index]
        max_speed = min(speed, max_speed) if speed > 0 else max_speed
        return cls(
            min_speed,
            max(max_speed, min_speed),
            parameters[FirmwareParameter.RAMP + index] if max_speed > min_speed else 0,
        )

    def compute_duration_s(self, distance: float) -> float:
        ramp_distance = min(distance / 2, self.ramp_steps)
        return (
            2 * self._compute_ramp_duration_s(ramp_distance)
            + (distance - 2 * ramp_distance) / self.max_speed
        )

    def compute_distance(self, distance: float, elapsed_s: float) -> float:
        total_s = self.compute_duration_s(distance)
        if elapsed_s > total_s / 2:
            return distance - self._compute_distance_from_rest(max(total_s - elapsed_s, 0))
        return self._compute_distance_from_rest(elapsed_s)

    def _compute_ramp_duration_s(self, distance: float) -> float:
        if distance <= 0:
            return 0
        gain = (self.max_speed - self.min_speed) / self.ramp_steps
        return math.log1p(gain * distance / self.min_speed) / gain

    def _compute_distance_from_rest(self, elapsed_s: float) -> float:
        ramp_s = self._compute_ramp_duration_s(self.ramp_steps)
        if elapsed_s >= ramp_s:
            return self.ramp_steps + (elapsed_s - ramp_s) * self.max_speed
        gain = (self.max_speed - self.min_speed) / self.ramp_steps
        return self.min_speed * math.expm1(gain * elapsed_s) / gain
