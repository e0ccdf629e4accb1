"""A differential-drive base with lag, slip and steering bias, and a localiser with drift."""

import math

import numpy as np

from phenotyping_planner.rover.steering import Pose, Velocity

STEP_S = 0.1
LAG_S = 0.15
SLIP_SD = 0.05  # relative SD of each speed
CURVATURE_BIAS_RAD_M = 0.02  # SD of the constant curvature bias
CURVATURE_NOISE_RAD_M = 0.08  # SD of each step's curvature noise
# SDs of the localiser's errors in x, y (m) and yaw (rad), typical of RTK GNSS under a canopy.
POSE_NOISE_SD = np.array([0.008, 0.008, 0.01])
POSE_DRIFT_SD = np.array([0.02, 0.02, 0.015])
DRIFT_TIME_CONSTANT_S = 30.0


class SimulatedBase:
    def __init__(self, pose: Pose, seed: int) -> None:
        self.true_pose = pose
        self.velocity = Velocity()
        self._rng = np.random.default_rng(seed)
        self._curvature_bias = self._rng.normal(0, CURVATURE_BIAS_RAD_M)
        self._drift = np.zeros(3)

    def step(self, command: Velocity) -> Pose:
        """Simulate STEP_S seconds, and return the pose that the localiser reports."""
        response = 1 - math.exp(-STEP_S / LAG_S)
        self.velocity = Velocity(
            *(
                current + response * (commanded - current)
                for current, commanded in zip(self.velocity, command, strict=True)
            )
        )
        slip, turn_slip, curvature_noise = self._rng.standard_normal(3).tolist()
        forward_m = self.velocity.forward_m_s * (1 + SLIP_SD * slip) * STEP_S
        turn = self.velocity.turn_rad_s * (1 + SLIP_SD * turn_slip) * STEP_S
        turn += forward_m * (self._curvature_bias + CURVATURE_NOISE_RAD_M * curvature_noise)
        x_m, y_m, yaw = self.true_pose
        self.true_pose = Pose(
            x_m + forward_m * math.cos(yaw + turn / 2),
            y_m + forward_m * math.sin(yaw + turn / 2),
            math.remainder(yaw + turn, math.tau),
        )
        drift_decay = math.exp(-STEP_S / DRIFT_TIME_CONSTANT_S)
        self._drift = drift_decay * self._drift + math.sqrt(1 - drift_decay**2) * self._rng.normal(
            0, POSE_DRIFT_SD
        )
        return Pose(*(self.true_pose + self._drift + self._rng.normal(0, POSE_NOISE_SD)).tolist())
