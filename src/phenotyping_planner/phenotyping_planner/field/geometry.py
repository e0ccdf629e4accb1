"""Infers a field's grid, alleys and dimensions from the coordinates of its plots."""

from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum, median, minimum

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.field.plots import TrialField

GEOMETRY_COLUMN = "plot_geometry"
# The WGS 84 ellipsoid.
EQUATORIAL_RADIUS_M, ECCENTRICITY_SQUARED = 6_378_137, 0.00669438
# A narrower gap between two ranges is not an alley.
MIN_ALLEY_WIDTH_M = 1.0
# An alley's width must also exceed this many standard errors of the ranges' positions.
MIN_ALLEY_STANDARD_ERRORS = 4
# Outlines are drawn to about this precision.
TOLERANCE_M = 0.02
MIN_SPACING_M = 0.1


class PlotGeometry(NamedTuple):
    """Longitudes and latitudes in degrees."""

    centres: FloatArray  # plots × 2; NaN where unknown
    vertices: FloatArray = np.zeros((0, 2))  # of the plots that have an outline
    vertex_plots: IntArray = np.zeros(0, np.int64)  # each vertex's plot index


def project_to_metres(lon_lat: FloatArray, origin: FloatArray) -> FloatArray:
    """Return the metres east and north of `origin`, on its tangent plane."""
    latitude_rad = np.radians(origin[1])
    flattening = 1 - ECCENTRICITY_SQUARED * np.sin(latitude_rad) ** 2
    scales = [np.cos(latitude_rad), (1 - ECCENTRICITY_SQUARED) / flattening]
    return np.radians(lon_lat - origin) * scales * EQUATORIAL_RADIUS_M / np.sqrt(flattening)


def infer_site_properties(field: TrialField, geometry: PlotGeometry) -> dict[str, Any]:
    """Return the `Site` fields that `geometry` determines; none unless it spans a grid.

    With outlines, an alley is a gap between two ranges. With centres alone, it is a spacing larger
    than the usual one, so evenly spaced ranges have no alleys.
    """
    # A receiver without a fix reports 0, 0.
    plots = np.flatnonzero(abs(geometry.centres).sum(axis=1) > 0)
    ranges = field.range_index[plots]
    grid = np.c_[np.ones(len(plots)), field.lane_index[plots], ranges]
    if len(plots) < 3 or np.linalg.matrix_rank(grid) < 3:
        return {}
    origin = geometry.centres[plots[0]]
    points = project_to_metres(geometry.centres[plots], origin)
    _, lane_step, range_step = np.linalg.lstsq(grid, points)[0]
    if min(np.hypot(*lane_step), np.hypot(*range_step)) < MIN_SPACING_M:
        return {}
    direction = range_step / np.hypot(*range_step)
    spacing_m = float(lane_step @ [direction[1], -direction[0]])
    along_m = (points - np.outer(grid[:, 1], lane_step)) @ direction
    located_ranges, range_rank = np.unique(ranges, return_inverse=True)
    positions_m = median(along_m, ranges, located_ranges)
    scatter_m = 1.5 * np.median(abs(along_m - positions_m[range_rank]))
    standard_error_m = 2 * scatter_m / np.sqrt(len(plots) / len(located_ranges))

    range_steps = np.diff(located_ranges)
    pitches_m = np.diff(positions_m) / range_steps
    if len(outlined_plots := np.unique(geometry.vertex_plots)):
        labelled = project_to_metres(geometry.vertices, origin) @ direction, geometry.vertex_plots
        length_m = np.median(
            maximum(*labelled, outlined_plots) - minimum(*labelled, outlined_plots)
        )
    else:
        length_m = np.quantile(pitches_m, 0.25, method="lower")
    threshold_m = max(MIN_ALLEY_WIDTH_M - TOLERANCE_M, MIN_ALLEY_STANDARD_ERRORS * standard_error_m)
    is_alley = (range_steps == 1) & (pitches_m - length_m >= threshold_m)
    if not is_alley.all():
        length_m = pitches_m[~is_alley].mean()
    sizes_m = {"plot_length_m": length_m, "lane_spacing_m": abs(spacing_m)}
    if is_alley.any():
        sizes_m["alley_width_m"] = pitches_m[is_alley].mean() - length_m
    return {
        "alley_every": 0,
        "alleys_after": tuple((located_ranges[:-1][is_alley] + field.row.min()).tolist()),
        "columns_run": "right" if spacing_m > 0 else "left",
    } | {name: round(float(size), 3) for name, size in sizes_m.items() if size >= MIN_SPACING_M}


def infer_grid_positions(corners: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the row and column numbers of rectangles, given as plots × 4 × 2 in metres.

    Lanes run along the long sides. Row 1 is at the end nearer the first plot, and columns count up
    to the right.
    """
    sides = np.diff(corners[:, :3], axis=1)
    side_lengths = np.linalg.norm(sides, axis=2)
    long_sides = sides[np.arange(len(sides)), side_lengths.argmax(axis=1)]
    direction = np.linalg.svd(long_sides, full_matrices=False)[2][0]
    centres = corners.mean(axis=1)
    if (centres.mean(axis=0) - centres[0]) @ direction < 0:
        direction = -direction
    width_m, length_m = np.median(np.sort(side_lengths, axis=1), axis=0)
    return (
        _number_clusters(centres @ direction, length_m / 2),
        _number_clusters(centres @ [direction[1], -direction[0]], width_m / 2),
    )


def _number_clusters(positions: FloatArray, min_gap: float) -> IntArray:
    order = positions.argsort()
    numbers = np.empty(len(positions), np.int64)
    numbers[order] = np.cumsum(np.r_[True, np.diff(positions[order]) > min_gap])
    return numbers
