"""Plot coordinates for field figures: x is the column number, and y the step along a lane."""

import numpy as np

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.field.lane_graph import LANE_CHANGE_STEPS, LaneGraph


def to_grid_with_alleys(lanes: LaneGraph, values: FloatArray) -> FloatArray:
    """Return `values` as a steps × lanes array, with NaN in alleys and at missing plots."""
    grid = np.full((lanes.alley_along[-1] + 1, lanes.lane_count), np.nan)
    grid[lanes.range_along] = lanes.field.to_grid(values)
    return grid


def to_plot_coordinates(lanes: LaneGraph, cells: IntArray) -> tuple[FloatArray, IntArray]:
    return lanes.field.col.min() + cells[..., 0] / LANE_CHANGE_STEPS, cells[..., 1]


def get_row_ticks(lanes: LaneGraph) -> tuple[list[int], list[str]]:
    """Return the positions and labels of up to 12 row ticks."""
    rows = np.arange(len(lanes.range_along)) + lanes.field.row.min()
    tick_interval = next(n for n in (1, 2, 5, 10, 20, 50, 100, 200) if len(rows) <= 12 * n)
    has_tick = rows % tick_interval == 0
    return lanes.range_along[has_tick].tolist(), [str(row) for row in rows[has_tick]]


def get_blocked_cells(lanes: LaneGraph) -> IntArray:
    ranges, lane = np.nonzero(~lanes.is_open[lanes.band_of_range])
    return np.c_[LANE_CHANGE_STEPS * lane, lanes.range_along[ranges]]
