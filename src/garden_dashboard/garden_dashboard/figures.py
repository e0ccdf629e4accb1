"""The season's plots. Estimates are solid lines, ground truth dotted and forecasts dashed."""

from collections.abc import Iterator, Sequence

import numpy as np

from garden_core import metrics
from garden_core.arrays import IntArray
from garden_core.bed import Bed
from garden_core.records import Forecast
from garden_dashboard.charts import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    RED,
    Figure,
    Trace,
    assign_y_axis,
    make_axis,
    make_bar_trace,
    make_figure,
    make_interval_traces,
    make_line_trace,
    to_rounded_list,
)
from garden_dashboard.history import BedTimeSeries, SeasonHistory
from garden_design.colors import SPECIES_COLORS, get_species_color

PURPLE = SPECIES_COLORS[4]


def select_plotted_species(bed: Bed) -> dict[int, str]:
    """Return the names of the most planted species by index, at most one per color."""
    top_species = np.argsort(-np.bincount(bed.species_index), kind="stable")[: len(SPECIES_COLORS)]
    names = bed.species_names
    return {int(index): names[index].replace("_", " ") for index in sorted(top_species)}


def build_canopy_figure(history: SeasonHistory) -> Figure:
    traces = []
    for suffix, series, dash in _iterate_series(history):
        coverage = metrics.compute_coverage(series.cover)
        diversity = metrics.compute_diversity(series.cover, history.species_count)
        traces += [
            make_line_trace(f"coverage{suffix}", history.days, 100 * coverage, GREEN, dash),
            make_line_trace(f"diversity{suffix}", history.days, 100 * diversity, PURPLE, dash),
        ]
    return make_figure(traces, yaxis=make_axis("%", range=[0, 102]))


def build_radius_figure(history: SeasonHistory) -> Figure:
    """Plot each species' mean radius over its emerged plants."""
    traces = []
    species_index = history.bed.species_index
    for species, name in select_plotted_species(history.bed).items():
        for suffix, series, dash in _iterate_series(history):
            radius_m = series.radius_m[:, species_index == species]
            emerged_count = np.maximum((radius_m > 0).sum(axis=1), 1)
            mean_cm = 100 * np.nansum(radius_m, axis=1) / emerged_count
            mean_cm[np.isnan(radius_m).all(axis=1)] = np.nan
            traces.append(
                make_line_trace(
                    name + suffix, history.days, mean_cm, get_species_color(species), dash
                )
            )
    return make_figure(traces, yaxis=make_axis("radius, cm"), hovermode="closest")


def build_water_figure(history: SeasonHistory) -> Figure:
    litres = history.dose_ml.sum(axis=1) / 1000
    daily = make_bar_trace(
        "litres a day", history.days, history.span_days, litres / history.span_days, 2
    )
    total = make_line_trace(
        "litres so far", history.days + history.span_days - 1, litres.cumsum(), GREY
    )
    return make_figure(
        [daily, *assign_y_axis("y2", [total])],
        yaxis=make_axis("litres a day"),
        yaxis2=make_axis(
            "litres so far", overlaying="y", side="right", showgrid=False, tickmode="auto"
        ),
    )


def build_forecast_figure(history: SeasonHistory, forecast: Forecast) -> Figure:
    """Plot each species' forecast cover, with the estimates before and after the forecast day."""
    in_window = abs(history.days - forecast.day) <= forecast.horizon_days
    traces = []
    for species, name in select_plotted_species(history.bed).items():
        if species < forecast.cover.shape[-1] - 1:
            color = get_species_color(species)
            estimated = 100 * history.estimate.cover[in_window, species]
            expected = 100 * forecast.cover[..., species]
            traces += make_interval_traces(
                f"{name}, forecast", get_forecast_days(forecast), expected, color
            )
            traces.append(make_line_trace(name, history.days[in_window], estimated, color))
    today = {"type": "line", "x0": forecast.day, "x1": forecast.day, "y0": 0, "y1": 1}
    today |= {"yref": "paper", "line": {"color": GREY, "width": 1}}
    return make_figure(traces, yaxis=make_axis("% of the bed"), hovermode="closest", shapes=[today])


def build_plant_figure(history: SeasonHistory, plant: int, forecasts: Sequence[Forecast]) -> Figure:
    """Plot one plant's radius, moisture and water on stacked axes."""
    radius, moisture = [], []
    daily_ml = history.dose_ml[:, plant] / history.span_days
    water = [make_bar_trace("water, mL", history.days, history.span_days, daily_ml, 0)]
    for forecast in forecasts:
        if plant < forecast.radius_m.shape[-1]:
            days = get_forecast_days(forecast)
            radius += make_interval_traces(
                "radius, forecast", days, 100 * forecast.radius_m[..., plant], AMBER
            )
            moisture += make_interval_traces(
                "moisture, forecast", days, 100 * forecast.moisture[..., plant], AMBER
            )
            water += make_interval_traces(
                "most it could use", days, forecast.water_need_ml[..., plant], AMBER
            )
    for suffix, series, dash in _iterate_series(history):
        days = history.days
        radius.append(
            make_line_trace(f"radius{suffix}", days, 100 * series.radius_m[:, plant], GREEN, dash)
        )
        moisture.append(
            make_line_trace(f"moisture{suffix}", days, 100 * series.moisture[:, plant], BLUE, dash)
        )
    return make_figure(
        [
            *assign_y_axis("y3", [*radius, _make_cut_trace(history, plant)]),
            *assign_y_axis("y2", moisture),
            *water,
        ],
        yaxis=make_axis("water, mL", domain=[0, 0.22]),
        yaxis2=make_axis("moisture, %", domain=[0.28, 0.54], rangemode="normal"),
        yaxis3=make_axis("radius, cm", domain=[0.6, 1]),
        hoversubplots="axis",
    )


def get_forecast_days(forecast: Forecast) -> IntArray:
    return forecast.day + 1 + np.arange(forecast.horizon_days)


def _make_cut_trace(history: SeasonHistory, plant: int) -> Trace:
    cut = history.cuts[:, plant] > 0
    return {
        "type": "scatter",
        "name": "cut",
        "x": history.days[cut].tolist(),
        "y": to_rounded_list(100 * history.estimate.radius_m[cut, plant]),
        "mode": "markers",
        "marker": {"symbol": "triangle-down", "color": RED, "size": 9},
    }


def _iterate_series(history: SeasonHistory) -> Iterator[tuple[str, BedTimeSeries, str]]:
    yield "", history.estimate, "solid"
    if history.truth:
        yield ", true", history.truth, "dot"
