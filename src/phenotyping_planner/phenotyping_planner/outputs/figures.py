"""A survey's figures as Plotly's JSON, for its report and the dashboard."""

import html
from typing import Any

import numpy as np

from garden_core.arrays import FloatArray, IntArray
from garden_core.cli import to_json_compatible
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.model.maps import TraitEstimates
from phenotyping_planner.outputs.drawing import (
    get_blocked_cells,
    get_row_ticks,
    to_grid_with_alleys,
    to_plot_coordinates,
)
from phenotyping_planner.outputs.formatting import format_interval, format_number
from phenotyping_planner.session.survey_run import SurveyRun

Trace = dict[str, Any]
Figure = dict[str, Any]

ROUTE_COLOUR = "#f08c00"
STOP_COLOUR = "#e03131"
TEXT_COLOUR = "#85908a"
NUMBER_FORMAT = {"exponentformat": "none", "separatethousands": True}
TRANSPARENT = "rgba(0,0,0,0)"


def build_map_figure(survey: SurveyRun) -> Figure:
    """Plot the predicted trait under the route. The plots are blank until there is a map."""
    estimates = survey.load_map()
    values = estimates.predicted if estimates else np.zeros(len(survey.field))
    colours = {} if estimates else {"colorscale": "Greys", "showscale": False, "opacity": 0.3}
    tooltips = build_plot_tooltips(survey.lanes, survey.config.trait, estimates)
    heatmap = _build_heatmap(survey.lanes, values, survey.config.trait, tooltips) | colours
    return _build_field_figure(survey.lanes, [heatmap, *build_route_traces(survey)])


def build_uncertainty_figure(survey: SurveyRun) -> Figure | None:
    if (estimates := survey.load_map()) is None:
        return None
    tooltips = build_plot_tooltips(survey.lanes, survey.config.trait, estimates)
    margins = estimates.upper - estimates.predicted
    heatmap = _build_heatmap(survey.lanes, margins, "± (90%)", tooltips)
    colours = {"colorscale": [[0, "#f3f0ff"], [1, "#5f3dc4"]], "zmin": 0}
    return _build_field_figure(survey.lanes, [heatmap | colours])


def build_truth_figure(survey: SurveyRun) -> Figure | None:
    if survey.truth is None:
        return None
    estimates = survey.load_map()
    tooltips = [
        f"{tooltip}<br>true value: {format_number(value)}"
        for tooltip, value in zip(
            build_plot_tooltips(survey.lanes, survey.config.trait, estimates),
            survey.truth.tolist(),
            strict=True,
        )
    ]
    heatmap = _build_heatmap(survey.lanes, survey.truth, survey.config.trait, tooltips)
    if estimates:
        # Use the same colour scale as the predicted map.
        heatmap |= {
            "zmin": float(estimates.predicted.min()),
            "zmax": float(estimates.predicted.max()),
        }
    return _build_field_figure(survey.lanes, [heatmap])


def build_trait_figure(lanes: LaneGraph, trait: str, estimates: TraitEstimates) -> Figure:
    tooltips = build_plot_tooltips(lanes, trait, estimates)
    return _build_field_figure(lanes, [_build_heatmap(lanes, estimates.predicted, trait, tooltips)])


def build_plot_tooltips(
    lanes: LaneGraph, trait: str, estimates: TraitEstimates | None
) -> list[str]:
    """Return each plot's id, row, column, genotype, value and interval as Plotly's HTML."""
    field = lanes.field
    tooltips = [
        f"<b>{_escape_label(plot_id)}</b><br>row {row}, column {col}"
        + (f"<br>genotype {_escape_label(genotype)}" if genotype else "")
        for plot_id, row, col, genotype in zip(
            *(array.tolist() for array in (field.ids, field.row, field.col, field.genotypes)),
            strict=True,
        )
    ]
    if estimates is None:
        return tooltips
    return [
        f"{tooltip}<br>{_escape_label(trait)}: {format_number(value)}"
        f"<br>90% interval: {format_interval(lower, upper)}"
        for tooltip, (value, lower, upper) in zip(
            tooltips, np.transpose(estimates).tolist(), strict=True
        )
    ]


def build_plot_index(lanes: LaneGraph) -> dict[str, list[Any]]:
    """Return each plot's id, genotype and position in the figures, for a search box."""
    x, y = to_plot_coordinates(lanes, lanes.plot_cells)
    field = lanes.field
    return to_json_compatible({"id": field.ids, "genotype": field.genotypes, "x": x, "y": y})


def build_progress_figure(steps: list[int], curves: dict[str, list[float]], trait: str) -> Figure:
    traces = [
        {
            "type": "scatter",
            "name": name,
            "x": steps,
            "y": to_json_compatible(values),
            "mode": "lines+markers",
        }
        for name, values in curves.items()
    ]
    return _build_figure(
        traces, _build_axis("distance driven (steps)"), _build_axis(trait, rangemode="tozero")
    )


def build_route_traces(survey: SurveyRun) -> list[Trace]:
    """Return the traces of `build_map_figure` that change at every step."""
    if (plan := survey.load_plan()) is None:
        return []
    lanes = survey.lanes
    step = survey.load_rover_status().step
    cells = plan.route.cells
    steps = np.arange(len(cells))
    is_read = np.isin(steps, survey.journal.get_measured_steps())
    is_stop = plan.route.stops
    traces = [
        _build_scatter(
            lanes,
            "planned",
            cells[step:],
            mode="lines",
            line={"color": ROUTE_COLOUR, "dash": "dot"},
        ),
        _build_scatter(
            lanes,
            "driven",
            cells[: step + 1],
            mode="lines",
            line={"color": ROUTE_COLOUR, "width": 3},
        ),
        _build_markers(
            lanes, "mobile reading", cells[is_read & ~is_stop], color=ROUTE_COLOUR, size=5
        ),
        _build_markers(
            lanes, "static reading", cells[is_read & is_stop], color=STOP_COLOUR, size=9
        ),
        _build_markers(
            lanes,
            "planned stop",
            cells[is_stop & ~is_read & (steps >= step)],
            color="white",
            size=9,
            line={"color": STOP_COLOUR, "width": 2},
        ),
        _build_markers(lanes, "blocked", get_blocked_cells(lanes), color="black", symbol="x"),
        _build_markers(
            lanes, "rover", cells[step : step + 1], color="black", symbol="square", size=12
        ),
    ]
    return [trace for trace in traces if len(trace["x"]) > (trace["mode"] == "lines")]


def _build_heatmap(lanes: LaneGraph, values: FloatArray, name: str, tooltips: list[str]) -> Trace:
    text = np.full((lanes.alley_along[-1] + 1, lanes.lane_count), "", object)
    text[lanes.plot_cells[:, 1], lanes.field.lane_index] = tooltips
    digits = 3 - int(np.log10(np.nanmax(values) - np.nanmin(values) or 1))
    return {
        "type": "heatmap",
        "name": _escape_label(name),
        "z": to_json_compatible(to_grid_with_alleys(lanes, values).round(digits)),
        "x0": int(lanes.field.col.min()),
        "dx": 1,
        "colorscale": "Viridis",
        "colorbar": {"title": {"text": _escape_label(name), "side": "right"}, "thickness": 12}
        | NUMBER_FORMAT,
        "hoverongaps": False,
        "text": text.tolist(),
        "hovertemplate": "%{text}<extra></extra>",
    }


def _build_scatter(lanes: LaneGraph, name: str, cells: IntArray, **style: Any) -> Trace:
    x, y = to_plot_coordinates(lanes, cells)
    return {
        "type": "scatter",
        "name": name,
        "x": to_json_compatible(x),
        "y": to_json_compatible(y),
        "hoverinfo": "skip",
    } | style


def _build_markers(lanes: LaneGraph, name: str, cells: IntArray, **marker: Any) -> Trace:
    outlined = {"line": {"color": "white", "width": 1}} | marker
    return _build_scatter(lanes, name, cells, mode="markers", marker=outlined, cliponaxis=False)


def _build_field_figure(lanes: LaneGraph, traces: list[Trace]) -> Figure:
    first = int(lanes.field.col.min()) - 0.5
    columns = [first, first + lanes.lane_count][:: 1 if lanes.site.columns_run == "right" else -1]
    tick_positions, tick_labels = get_row_ticks(lanes)
    steps = [-0.5, int(lanes.alley_along[-1]) + 0.5]
    return _build_figure(
        traces,
        _build_axis("column", range=columns, showgrid=False),
        _build_axis(
            "row", range=steps, showgrid=False, tickvals=tick_positions, ticktext=tick_labels
        ),
    )


def _build_axis(title: str, **settings: Any) -> dict[str, Any]:
    defaults = {
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
        "gridcolor": "rgba(128,128,128,0.18)",
    }
    return {"title": {"text": _escape_label(title)}} | defaults | NUMBER_FORMAT | settings


def _build_figure(traces: list[Trace], xaxis: dict[str, Any], yaxis: dict[str, Any]) -> Figure:
    layout = {
        "xaxis": xaxis,
        "yaxis": yaxis,
        "margin": {"l": 44, "r": 8, "t": 30, "b": 40},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": TEXT_COLOUR},
        "paper_bgcolor": TRANSPARENT,
        "plot_bgcolor": TRANSPARENT,
    }
    return {"data": traces, "layout": layout}


def _escape_label(label: str) -> str:
    """Escape HTML, which Plotly interprets in labels."""
    return html.escape(label, quote=False)
