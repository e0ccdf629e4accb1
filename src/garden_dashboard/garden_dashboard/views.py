"""Builds the JSON views of a season and of one day, for `static/season.js`.

In every view, `panels` (HTML) and `figures` (Plotly) are keyed by the target element's id.
"""

import bisect
import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np

from garden_core import metrics
from garden_core.bed import Bed
from garden_core.records import Forecast, GardenState, Plan, PlantFlag, Stage, Treatment
from garden_core.storage.season_run import SeasonRun
from garden_dashboard import figures
from garden_dashboard.charts import to_rounded_list
from garden_dashboard.day_log import DayLog, read_day_log
from garden_dashboard.history import SeasonHistory, pad_to_plant_count
from garden_dashboard.pages import render_panel
from garden_dashboard.snapshot import SeasonSnapshot

ViewData = dict[str, Any]

MAX_PLAN_ROWS = 40
MAX_ALERTS = 100
STAGE_LABELS = {
    Stage.GERMINATING: "germinating",
    Stage.GROWING: "growing",
    Stage.REPRODUCTIVE: "full-grown",
    Stage.WILTING: "dying back",
    Stage.DEAD: "gone",
}
# By the task state that the gantry stores.
TASK_OUTCOME_LABELS = {
    "pending": "waits for approval",
    "approved": "approved",
    "unfinished": "not finished",
    "rejected": "rejected",
    "lapsed": "expired",
    "stopped": "cancelled by a stop",
    "cancelled": "cancelled",
    "failed": "failed",
}


@dataclass(frozen=True)
class TreatmentRow:
    """One plant's planned and executed treatment."""

    plant: int
    label: str
    cut_outcome: str
    planned_ml: float
    dispensed_ml: float
    planned_cut_cm: float
    cut_cm: float


def build_season_view(run: SeasonRun, history: SeasonHistory) -> ViewData:
    bed = history.bed
    plants = {
        "label": [bed.get_plant_label(index) for index in range(len(bed.plants))],
        "colour": [figures.get_species_color(species) for species in bed.species_index],
        "x_cm": to_rounded_list(100 * bed.positions_m[:, 0]),
        "y_cm": to_rounded_list(100 * bed.positions_m[:, 1]),
    }
    legend = [
        (name, figures.get_species_color(species))
        for species, name in figures.select_plotted_species(bed).items()
    ]
    legend_html = render_panel(
        "panels.html", "render_species_legend", legend, len(bed.species_names)
    )
    return {
        "size_cm": to_rounded_list(np.multiply(100, bed.size_m)),
        "moisture_range": to_rounded_list(
            [100 * bed.soil.wilting_point, 100 * bed.soil.capacity], 0
        ),
        "plants": plants,
        "panels": {
            "radius-key": legend_html,
            "forecast-key": legend_html,
            "line-key": render_panel(
                "panels.html", "render_line_legend", history.truth is not None
            ),
            "alerts": render_alerts_panel(run, bed),
        },
        "figures": {
            "canopy-plot": figures.build_canopy_figure(history),
            "radius-plot": figures.build_radius_figure(history),
            "water-plot": figures.build_water_figure(history),
        },
    }


def render_alerts_panel(run: SeasonRun, bed: Bed) -> str:
    """List the active alerts, then the cleared ones, each newest first."""
    rows = sorted(SeasonSnapshot(run, bed).alerts, key=lambda row: not row.is_active)
    return render_panel("panels.html", "render_alerts", rows[:MAX_ALERTS], len(rows))


def build_day_view(
    run: SeasonRun, history: SeasonHistory, day: int, photo_days: list[int]
) -> ViewData:
    bed = history.bed
    store = run.store
    state = store.get_record(GardenState, day)
    forecast = get_forecast(run, day)
    treatment = store.get_record(Treatment, day) or Treatment.create_zeros(day, 0)
    plan = store.get_record(Plan, day)
    log = read_day_log(store, day)
    rows = _build_treatment_rows(bed, plan or Plan.create_zeros(day, 0), treatment, log)
    earlier_photos = photo_days[: bisect.bisect(photo_days, day)]
    date = run.config.start_date + datetime.timedelta(day)
    return {
        "day": day,
        "title": f"Day {day} · {date:%a} {date.day} {date:%b}",
        "photo_day": earlier_photos[-1] if earlier_photos else None,
        "plants": _format_plant_states(bed, state) if state else None,
        "absent_plants": np.flatnonzero(~bed.is_in_ground(day)).tolist(),
        "weeds_cm": _format_weeds(state) if state else [],
        "panels": {
            "tiles": render_panel(
                "panels.html", "render_tiles", _format_tiles(history, state, treatment)
            ),
            "plan": render_panel(
                "panels.html", "render_plan", plan is not None, rows, MAX_PLAN_ROWS
            )
            + render_tool_tasks(bed, log),
            "outlook": render_panel(
                "panels.html",
                "render_forecast_summary",
                _summarize_forecast(forecast) if forecast else None,
            ),
        },
        "figures": {
            "forecast-plot": figures.build_forecast_figure(history, forecast) if forecast else None
        },
    }


def render_tool_tasks(bed: Bed, log: DayLog) -> str:
    """List the day's sowings, and count its mowing passes, by outcome."""
    sowings: dict[str, list[tuple[int, str]]] = {}
    for plant, state in sorted(log.sowing_states.items()):
        sowings.setdefault(state, []).append((plant, bed.get_plant_label(plant)))
    return render_panel(
        "panels.html", "render_tool_tasks", sowings, log.weed_counts, TASK_OUTCOME_LABELS
    )


def get_forecast(run: SeasonRun, day: int) -> Forecast | None:
    """Return the forecast of `day`, falling back to the previous day's."""
    return run.store.get_record(Forecast, day) or run.store.get_record(Forecast, day - 1)


def list_photo_days(run: SeasonRun) -> list[int]:
    names = (path.stem for path in run.get_photo_path(0).parent.glob("*.jpg"))
    return sorted(int(name) for name in names if name.isdecimal())


def _format_plant_states(bed: Bed, state: GardenState) -> dict[str, list[Any]]:
    return {
        "radius_cm": to_rounded_list(100 * state.radius_m),
        "moisture": to_rounded_list(100 * state.moisture),
        "condition": [
            _describe_condition(bed, state, index) for index in range(len(state.radius_m))
        ],
        "flagged": np.flatnonzero(state.flags).tolist(),
        "unprobed": np.flatnonzero(~state.moisture_trusted).tolist(),
    }


def _describe_condition(bed: Bed, state: GardenState, index: int) -> str:
    plant = bed.plants[index]
    flags = int(state.flags[index])
    if plant.harvest_day == plant.sow_day:
        return "removed"
    if state.day < plant.sow_day:
        return f"to be sown on day {plant.sow_day}"
    if plant.harvest_day is not None and state.day >= plant.harvest_day:
        return "harvested"
    if flags & PlantFlag.FAILED_GERMINATION:
        return "has not come up"
    return "wilting" if flags & PlantFlag.WILTING else STAGE_LABELS[state.stage[index]]


def _format_weeds(state: GardenState) -> list[Any]:
    return to_rounded_list(
        100 * np.column_stack([state.weed_x_m, state.weed_y_m, state.weed_radius_m])
    )


def _format_tiles(
    history: SeasonHistory, state: GardenState | None, treatment: Treatment
) -> dict[str, str]:
    # A downsampled history has totals only at its samples, so interpolate between them.
    litres_before = np.concatenate([[0], history.dose_ml.sum(axis=1).cumsum()[:-1]]) / 1000
    litres = np.interp(treatment.day, history.days, litres_before) + treatment.dose_ml.sum() / 1000
    tiles = dict.fromkeys(("coverage", "diversity", "plants up"), "–")
    if state:
        tiles = {
            "coverage": f"{metrics.compute_coverage(state.cover):.0%}",
            "diversity": f"{abs(metrics.compute_diversity(state.cover, len(state.cover) - 1)):.0%}",
            "plants up": f"{np.count_nonzero(state.radius_m > 0)} of {len(state.radius_m)}",
        }
    return tiles | {"water so far": f"{litres:,.1f} L"}


def _build_treatment_rows(
    bed: Bed, plan: Plan, treatment: Treatment, log: DayLog
) -> list[TreatmentRow]:
    """Return a row for each treated plant, those with cuts first."""
    columns = plan.dose_ml, treatment.dose_ml, 100 * plan.cut_radius_m, 100 * treatment.cut_radius_m
    table = np.column_stack([pad_to_plant_count(column, len(bed.plants), 0) for column in columns])
    treated = np.flatnonzero(table.any(axis=1)).tolist()
    rows = [
        TreatmentRow(
            plant, bed.get_plant_label(plant), _describe_cut(log, plant), *table[plant].tolist()
        )
        for plant in treated
    ]
    return sorted(rows, key=lambda row: not (row.planned_cut_cm or row.cut_cm))


def _describe_cut(log: DayLog, plant: int) -> str:
    """Return why a planned cut has not been made."""
    if plant not in log.cut_states and log.order_state:
        return "refused by the gantry; see the alerts"
    return TASK_OUTCOME_LABELS.get(log.cut_states.get(plant, ""), "not done")


def _summarize_forecast(forecast: Forecast) -> dict[str, Any]:
    high, median, low = 100 * metrics.compute_coverage(forecast.cover[:, -1])
    return {
        "day": forecast.day + forecast.horizon_days,
        "coverage": (low, median, high),
        "need_l": forecast.water_need_ml[1].sum() / 1000,
        "warnings": forecast.warnings,
    }
