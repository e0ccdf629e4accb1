"""Converts grid cells to metres in the field frame, and to longitude and latitude."""

import numpy as np
from scipy.spatial import KDTree

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.field.lane_graph import LANE_CHANGE_STEPS, UP, LaneGraph

FIELD_FRAME_ID = "map"
BASE_FRAME_ID = "base_link"


def cells_to_metres(lanes: LaneGraph, cells: IntArray) -> FloatArray:
    """Return the (x, y) centres of `cells` in metres.

    The origin is where the first lane meets the first headland. y runs along the lanes, and x
    points to the right of it.
    """
    site = lanes.site
    depth_m = np.full(lanes.alley_along[-1] + 1, site.plot_length_m)
    depth_m[lanes.alley_along] = site.alley_width_m
    y_m = np.cumsum(depth_m) - (depth_m + site.alley_width_m) / 2
    side = 1 if site.columns_run == "right" else -1
    x_m = side * cells[..., 0] / LANE_CHANGE_STEPS * site.lane_spacing_m
    return np.stack([x_m, y_m[cells[..., 1]]], axis=-1)


def get_start_pose(lanes: LaneGraph) -> tuple[float, float, float]:
    """Return the start's x and y in metres, and the yaw in radians that faces the field."""
    x_m, y_m = cells_to_metres(lanes, lanes.get_cells(lanes.start)).tolist()
    return x_m, y_m, np.pi / 2 if lanes.start % 4 == UP else -np.pi / 2


def compute_headings(points: FloatArray, initial_yaw_rad: float) -> FloatArray:
    """Return the yaw in which a rover leaves each of `points`, and arrives at the last one."""
    east, north = np.diff(points, axis=0).T
    yaws_rad = np.r_[initial_yaw_rad, np.arctan2(north, east)]
    return np.r_[yaws_rad[1:], yaws_rad[-1]]


def cells_to_lon_lat(lanes: LaneGraph, cells: IntArray) -> FloatArray | None:
    """Return the longitude and latitude of `cells` in degrees.

    Each cell is offset from the nearest georeferenced plot by a least-squares affine fit.
    Returns None unless the georeferenced plots span two lanes and two ranges.
    """
    # A receiver without a fix reports 0, 0.
    has_coordinates = abs(lanes.field.lon_lat).sum(axis=1) > 0
    if has_coordinates.sum() < 3:
        return None
    features = _build_grid_features(lanes, lanes.plot_cells[has_coordinates])
    degrees = lanes.field.lon_lat[has_coordinates]
    centre = features.mean(axis=0)
    if np.linalg.matrix_rank((features - centre)[:, :2]) < 2:
        return None
    slopes = np.linalg.lstsq(features - centre, degrees - degrees.mean(axis=0), rcond=None)[0]
    if len(lanes.alley_along) == 2:
        # Without a cross alley the plots do not show an alley's width.
        slopes[2] = slopes[1] * lanes.site.alley_width_m / lanes.site.plot_length_m
    _, nearest = KDTree(lanes.plot_cells[has_coordinates]).query(cells)
    return degrees[nearest] + (_build_grid_features(lanes, cells) - features[nearest]) @ slopes


def _build_grid_features(lanes: LaneGraph, cells: IntArray) -> FloatArray:
    """Return each cell's lane offset, range count and alley count, the regressors of the fit."""
    along = cells[:, 1]
    alleys = sum(np.searchsorted(lanes.alley_along, along, side) for side in ("left", "right")) / 2
    return np.c_[cells[:, 0], along - alleys, alleys]
