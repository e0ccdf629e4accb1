"""Routes as goals for Nav2's waypoint follower."""

import io
import math
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from garden_core.arrays import FloatArray
from phenotyping_planner.field.frame import (
    FIELD_FRAME_ID,
    cells_to_lon_lat,
    cells_to_metres,
    compute_headings,
    get_start_pose,
)
from phenotyping_planner.field.geometry import project_to_metres
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.field.route import Route
from phenotyping_planner.outputs.tables import DEGREE_DECIMALS


def format_waypoints(lanes: LaneGraph, route: Route) -> str:
    """Return a `nav2_msgs/FollowWaypoints` goal as YAML, with a pose at each turn and stop."""
    points = cells_to_metres(lanes, route.cells)
    yaws_rad = compute_headings(points, get_start_pose(lanes)[2])
    poses = [
        {
            "header": {"frame_id": FIELD_FRAME_ID},
            "pose": {
                "position": {"x": x_m, "y": y_m, "z": 0.0},
                "orientation": _build_quaternion(yaw_rad),
            },
        }
        for x_m, y_m, yaw_rad in _select_waypoints(route, points.round(3), yaws_rad)
    ]
    return _format_yaml({"poses": poses})


def format_gps_waypoints(lanes: LaneGraph, route: Route) -> str | None:
    """Return a `nav2_msgs/FollowGPSWaypoints` goal as YAML, or None without coordinates.

    A yaw of 0 faces east.
    """
    if (degrees := cells_to_lon_lat(lanes, route.cells)) is None:
        return None
    yaws_rad = compute_headings(project_to_metres(degrees, degrees[0]), 0)
    poses = [
        {
            "position": {"latitude": latitude, "longitude": longitude, "altitude": 0.0},
            "orientation": _build_quaternion(yaw_rad),
        }
        for longitude, latitude, yaw_rad in _select_waypoints(
            route, degrees.round(DEGREE_DECIMALS), yaws_rad
        )
    ]
    return _format_yaml({"gps_poses": poses})


def _select_waypoints(route: Route, points: FloatArray, yaws_rad: FloatArray) -> list[list[float]]:
    return np.c_[points, yaws_rad][route.turns | route.stops].tolist()


def _build_quaternion(yaw_rad: float) -> dict[str, float]:
    z, w = (round(function(yaw_rad / 2), 8) for function in (math.sin, math.cos))
    return {"x": 0.0, "y": 0.0, "z": z, "w": w}


def _format_yaml(goal: dict[str, Any]) -> str:
    text = io.StringIO()
    writer = YAML(typ="safe")
    writer.dump(goal, text)
    return text.getvalue()
