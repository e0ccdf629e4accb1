"""Builds Plotly traces, axes and figures as dictionaries.

Dictionaries are much faster to build than `plotly.graph_objects`; a test validates
them against Plotly's schema.
"""

import html
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from garden_core.cli import to_json_compatible

Trace = dict[str, Any]
Figure = dict[str, Any]

GREEN, BLUE, AMBER, RED, GREY = "#2f9e55", "#2b86d1", "#e08a00", "#d6453d", "#85908a"
GRID = "rgba(128,128,128,0.18)"
TRANSPARENT = "rgba(0,0,0,0)"


def to_rounded_list(values: ArrayLike, decimals: int = 1) -> list[Any]:
    return to_json_compatible(np.round(np.asarray(values, float), decimals))


def escape_label(label: str) -> str:
    """Escape `label`, because Plotly interprets HTML tags."""
    return html.escape(label, quote=False)


def make_line_trace(
    name: str, x: ArrayLike, y: ArrayLike, color: str, dash: str = "solid"
) -> Trace:
    return {
        "type": "scatter",
        "name": escape_label(name),
        "x": to_json_compatible(x),
        "y": to_rounded_list(y),
        "mode": "lines" if np.size(x) > 1 else "markers",
        "connectgaps": True,
        "line": {"color": color, "dash": dash, "width": 2.2 if dash == "solid" else 1.6},
    }


def make_interval_traces(name: str, x: ArrayLike, quantiles: np.ndarray, color: str) -> list[Trace]:
    """Return the traces of a shaded interval and its dashed median."""
    low, median, high = quantiles
    days = to_json_compatible(x)
    interval = {
        "type": "scatter",
        "x": days + days[::-1],
        "y": to_rounded_list(np.concatenate([low, high[::-1]])),
        "mode": "none",
        "fill": "toself",
        "fillcolor": color,
        "opacity": 0.2,
        "hoverinfo": "skip",
    }
    return [interval, make_line_trace(name, x, median, color, "dash")]


def make_bar_trace(
    name: str, start: np.ndarray, days: np.ndarray, y: ArrayLike, decimals: int
) -> Trace:
    """Return a bar trace in which each bar spans `days` days from `start`."""
    return {
        "type": "bar",
        "name": name,
        "x": to_json_compatible(start),
        "y": to_rounded_list(y, decimals),
        "width": to_rounded_list(days - 0.15, 2),
        "offset": -0.425,
        "marker": {"color": BLUE, "opacity": 0.7, "line": {"width": 0}},
    }


def assign_y_axis(axis_id: str, traces: list[Trace]) -> list[Trace]:
    return [trace | {"yaxis": axis_id} for trace in traces]


def make_axis(title: str, **settings: Any) -> dict[str, Any]:
    return {
        "title": {"text": escape_label(title), "standoff": 6},
        "gridcolor": GRID,
        "zerolinecolor": GRID,
        "rangemode": "tozero",
        "automargin": True,
        # Dragging a plot must scroll the page on a phone.
        "fixedrange": True,
    } | settings


def make_figure(traces: list[Trace], **layout: Any) -> Figure:
    defaults = {
        "xaxis": make_axis("day", rangemode="normal", showgrid=False, zeroline=False),
        "margin": {"l": 44, "r": 8, "t": 8, "b": 36},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": GREY},
        "paper_bgcolor": TRANSPARENT,
        "plot_bgcolor": TRANSPARENT,
        "hovermode": "x unified",
        "hoverlabel": {"bgcolor": "white", "font": {"color": "#1d2a22"}, "namelength": -1},
        "showlegend": False,
        "dragmode": False,
    }
    return {"data": traces, "layout": defaults | layout}
