"""Renders routes, maps and error curves as PNG images."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from garden_core.arrays import FloatArray
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.field.readings import PlotReadings
from phenotyping_planner.field.route import Route
from phenotyping_planner.model.maps import TraitEstimates
from phenotyping_planner.outputs.drawing import (
    get_blocked_cells,
    get_row_ticks,
    to_grid_with_alleys,
    to_plot_coordinates,
)

ARROW_COUNT = 14
TICK_FORMAT = "{x:,.12g}"
# Ticks take most of the time to draw a map.
TICK_SPACING: dict[str, Any] = {"nbins": 6, "steps": [1, 2, 5, 10]}


def render_route_png(lanes: LaneGraph, routes: Sequence[Route], title: str) -> bytes:
    figure = Figure((9, 7), layout="constrained")
    axes = figure.subplots()
    field = lanes.field
    checkerboard = (field.range_index + field.lane_index) % 2 * 0.05 + 0.15
    _draw_field(axes, lanes, checkerboard, title, cmap="Greens", vmin=0, vmax=1)
    if len(blocked := get_blocked_cells(lanes)):
        axes.plot(
            *to_plot_coordinates(lanes, blocked), "x", color="0.3", markersize=4, label="blocked"
        )
    for rover, route in enumerate(routes):
        points = np.column_stack(to_plot_coordinates(lanes, route.cells))
        label = f"rover {rover + 1}" if len(routes) > 1 else "route"
        [line] = axes.plot(*points.T, linewidth=2, label=label)
        arrow = {"arrowstyle": "-|>", "color": line.get_color(), "mutation_scale": 16}
        for step in range(1, route.length, route.length // ARROW_COUNT + 1):
            axes.annotate("", points[step + 1], points[step], arrowprops=arrow)
    starts = np.array([route.cells[0] for route in routes])
    stops = np.vstack([route.cells[route.stops] for route in routes])
    axes.plot(*to_plot_coordinates(lanes, starts), "s", color="black", label="start", clip_on=False)
    if len(stops):
        axes.plot(
            *to_plot_coordinates(lanes, stops),
            "o",
            color="crimson",
            markersize=5,
            label="planned stop",
        )
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    return _encode_png(figure)


def render_map_png(
    lanes: LaneGraph, trait: str, estimates: TraitEstimates, readings: PlotReadings
) -> bytes:
    # A layout engine would draw the figure twice.
    figure = Figure((15, 5.5))
    figure.subplots_adjust(left=0.04, bottom=0.1, right=0.96, top=0.93, wspace=0.25)
    counts = np.bincount(readings.plots, minlength=len(lanes.field))
    measured_means = np.bincount(readings.plots, readings.values, len(counts)) / np.where(
        counts, counts, np.nan
    )
    displayed_values = np.r_[estimates.predicted, readings.values]
    scale = dict(zip(("vmin", "vmax"), np.percentile(displayed_values, [0.5, 99.5]), strict=True))
    panels = (
        (f"{trait}, as read", measured_means, scale),
        (f"{trait}, predicted", estimates.predicted, scale),
        (
            "± of the 90% interval",
            estimates.upper - estimates.predicted,
            {"cmap": "Purples", "vmin": 0},
        ),
    )
    for axes, (title, values, style) in zip(figure.subplots(1, 3), panels, strict=True):
        image = _draw_field(axes, lanes, values, title, **style)
        figure.colorbar(image, format=TICK_FORMAT, ticks=MaxNLocator(**TICK_SPACING))
    return _encode_png(figure)


def render_curves_png(
    axis_label: str, distances: Sequence[int], curves: Mapping[str, tuple[FloatArray, FloatArray]]
) -> bytes:
    """`curves` holds each strategy's mean score and its standard error."""
    figure = Figure((8, 5), layout="constrained")
    axes = figure.subplots()
    for curve_index, (strategy, (mean, error)) in enumerate(curves.items()):
        width = 3 if strategy == "best" else 1.5
        [line] = axes.plot(distances, mean, label=strategy, linewidth=width)
        # Offset each strategy's error bars so that they do not overlap.
        offset_distances = np.add(
            distances, 0.004 * max(distances) * (curve_index - (len(curves) - 1) / 2)
        )
        axes.vlines(offset_distances, mean - error, mean + error, line.get_color(), linewidth=0.6)
    axes.set_xlabel("distance driven (steps)")
    axes.set_ylabel(axis_label, parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    return _encode_png(figure)


def _draw_field(
    axes: Axes, lanes: LaneGraph, values: FloatArray, title: str, **style: Any
) -> AxesImage:
    grid = to_grid_with_alleys(lanes, values)
    first = lanes.field.col.min() - 0.5
    extent = (first, first + lanes.lane_count, -0.5, len(grid) - 0.5)
    image = axes.imshow(
        grid,
        origin="lower",
        extent=extent,
        aspect="auto",
        interpolation="nearest",
        interpolation_stage="data",
        **style,
    )
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="column", ylabel="row")
    axes.set_yticks(*get_row_ticks(lanes))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, **TICK_SPACING))
    axes.xaxis.set_inverted(lanes.site.columns_run == "left")
    return image


def _encode_png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110, pil_kwargs={"compress_level": 3})
    return content.getvalue()
