"""A differential-drive base simulated by Gazebo, one control step at a time."""

import math
from pathlib import Path

import numpy as np

from garden_core.arrays import FloatArray
from garden_runtime.gazebo.client import GazeboClient, Message, to_seconds
from garden_runtime.gazebo.obj import format_obj
from garden_runtime.gazebo.templates import fill_template
from phenotyping_planner.field.frame import cells_to_metres
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.rover.simulated_base import STEP_S
from phenotyping_planner.rover.steering import Pose, Velocity

VELOCITY_TOPIC, POSE_TOPIC = "/cmd_vel", "/pose"
PHYSICS_STEPS = 4
# Gazebo's loop runs at this real-time factor even while paused, so the factor is bounded.
MAX_REAL_TIME_FACTOR = 25
CROP_HEIGHT_M = 0.5


class GazeboBase:
    """A replacement for `SimulatedBase`. It writes the world's files to `directory`."""

    def __init__(self, lanes: LaneGraph, pose: Pose, directory: Path, gui: bool = False) -> None:
        self.true_pose = pose
        self.velocity = Velocity()
        self._time_s = 0.0
        self._gazebo = GazeboClient(
            write_field_world(lanes, pose, directory), {POSE_TOPIC: "Odometry"}, gui
        )
        # Gazebo publishes nothing until the world steps and it has discovered the subscriber.
        self._gazebo.wait_for_message(POSE_TOPIC, on_retry=self._step_physics, retry_interval_s=0.2)

    def step(self, command: Velocity) -> Pose:
        """Simulate STEP_S seconds, and return the resulting pose."""
        twist = {"linear": {"x": command.forward_m_s}, "angular": {"z": command.turn_rad_s}}
        self._gazebo.publish_message(VELOCITY_TOPIC, "Twist", **twist)
        self._step_physics()
        due_s = self._time_s - STEP_S / PHYSICS_STEPS / 2
        odometry = self._gazebo.wait_for_message(
            POSE_TOPIC, lambda new: to_seconds(new["header"]["stamp"]) > due_s
        )
        previous_pose = self.true_pose
        self.true_pose = _parse_pose(odometry["pose"])
        moved = complex(
            self.true_pose.x_m - previous_pose.x_m, self.true_pose.y_m - previous_pose.y_m
        )
        forward_m = (moved * np.exp(-1j * self.true_pose.yaw_rad)).real
        turn_rad = math.remainder(self.true_pose.yaw_rad - previous_pose.yaw_rad, math.tau)
        self.velocity = Velocity(float(forward_m) / STEP_S, turn_rad / STEP_S)
        return self.true_pose

    def close(self) -> None:
        self._gazebo.close()

    def _step_physics(self) -> None:
        self._gazebo.call_service("control", "WorldControl", pause=True, multi_step=PHYSICS_STEPS)
        self._time_s += STEP_S


def write_field_world(lanes: LaneGraph, start: Pose, directory: Path) -> Path:
    site = lanes.site
    centres_m = cells_to_metres(lanes, lanes.plot_cells)
    directory.mkdir(exist_ok=True)
    mesh = directory / "plots.obj"
    mesh.write_text(
        _build_crop_mesh(centres_m, 0.55 * site.lane_spacing_m, 0.9 * site.plot_length_m)
    )
    world = fill_template(
        Path(__file__).with_name("field.sdf"),
        step_s=STEP_S / PHYSICS_STEPS,
        top_speed=MAX_REAL_TIME_FACTOR,
        middle_x_m=centres_m[:, 0].mean(),
        reach_m=np.abs(centres_m).max(),
        plots_mesh=mesh,
        start=start,
        track_m=site.lane_spacing_m,
        velocity_topic=VELOCITY_TOPIC,
        pose_topic=POSE_TOPIC,
    )
    (path := directory / "field.sdf").write_text(world)
    return path


def _build_crop_mesh(centres_m: FloatArray, width_m: float, length_m: float) -> str:
    """Return one OBJ mesh with a block per plot. Gazebo loads thousands of shapes slowly."""
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (width_m / 2, length_m / 2)
    bottom, top = (
        np.c_[0.7 * corners[:, 0], corners[:, 1], [0] * 4],
        np.c_[corners, [CROP_HEIGHT_M] * 4],
    )
    sides = np.stack([bottom, np.roll(bottom, -1, 0), np.roll(top, -1, 0), top], axis=1)
    faces = np.vstack([sides, top[None]])
    normals = np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 1])[:, None]
    vertices = faces + np.pad(centres_m, ((0, 0), (0, 1)))[:, None, None]
    normals = np.broadcast_to(normals / np.linalg.norm(normals, axis=2)[..., None], vertices.shape)
    return format_obj(vertices, vertices[..., :2], normals, np.arange(vertices.size // 3))


def _parse_pose(pose: Message) -> Pose:
    """Parse a Gazebo pose. Protobuf's JSON omits fields that are zero."""
    position, orientation = pose.get("position", {}), pose["orientation"]
    yaw_rad = math.remainder(
        2 * math.atan2(orientation.get("z", 0), orientation.get("w", 0)), math.tau
    )
    return Pose(position.get("x", 0.0), position.get("y", 0.0), yaw_rad)
