"""Writes a survey's result tables and its self-contained HTML report."""

from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from garden_core.files import write_atomically
from garden_core.tables import write_table
from phenotyping_planner.analysis.ranking import GenotypeRanking, rank_at_site
from phenotyping_planner.analysis.traits import TraitAnalysis
from phenotyping_planner.field.frame import cells_to_metres
from phenotyping_planner.field.readings import PlotReadings
from phenotyping_planner.field.readings_file import READING_TYPE_COLUMN
from phenotyping_planner.model.maps import TraitEstimates, TraitMapper
from phenotyping_planner.outputs import figures, tables
from phenotyping_planner.outputs.formatting import format_interval, format_number
from phenotyping_planner.session.survey_run import SurveyRun

CURVE_POINTS = 8


def write_survey_results(survey: SurveyRun) -> dict[str, Any]:
    """Regenerate the tables and the report from the survey's store, and return its summary."""
    summary = _build_summary(survey)
    output_tables = {"readings": _build_readings_table(survey)}
    if plan := survey.load_plan():
        output_tables["route"] = tables.build_route_table(survey.lanes, [plan.route])
    analyses = survey.analyze_readings()
    if analyses:
        output_tables["map"] = tables.build_map_table(list(analyses.values()))
    if first := analyses.get(survey.config.trait):
        survey.journal.save_arrays("map", first.plots.to_arrays())
        summary |= _compute_scores(survey, first.plots, first.readings)
    if first and len(survey.field.genotype_names):
        summary["heritability"] = first.heritability
    if ranking := rank_genotypes(survey, analyses):
        output_tables["genotypes"] = tables.build_genotype_table(ranking, list(analyses.values()))
    for name, table in output_tables.items():
        write_table(survey.directory / f"{name}.csv", table, overwrite=True)
    figures_by_title = {
        "Predicted map and route": figures.build_map_figure(survey),
        "True values (simulated)": figures.build_truth_figure(survey),
        "Uncertainty": figures.build_uncertainty_figure(survey),
        "Error against distance": _build_progress_figure(survey, first) if first else None,
    } | {
        f"Predicted {trait}": figures.build_trait_figure(survey.lanes, trait, analysis.plots)
        for trait, analysis in analyses.items()
        if analysis is not first
    }
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    templates.filters["number"] = format_number
    page = templates.get_template("report.html").render(
        config=survey.config,
        summary=summary,
        figures=[(title, figure) for title, figure in figures_by_title.items() if figure],
        genotypes=format_genotype_table(ranking) if ranking else None,
        plots=figures.build_plot_index(survey.lanes),
        plotly_js=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    )
    write_atomically(report := survey.directory / "report.html", page)
    return summary | {"out": survey.directory, "report": report}


def rank_genotypes(
    survey: SurveyRun, analyses: Mapping[str, TraitAnalysis]
) -> GenotypeRanking | None:
    """Rank the genotypes by `survey.analyze_readings()`; None without genotypes or readings."""
    goal = survey.config.goal
    if len(survey.field.genotype_names) and any(map(goal.weights.get, analyses)):
        return rank_at_site(list(analyses.values()), goal)
    return None


def format_genotype_table(ranking: GenotypeRanking) -> dict[str, Any]:
    """Return a page's table: `headers`, and `rows` of (sort key, plain text), best first."""

    def format_column(
        values: np.ndarray, format_value: Callable[[Any], str]
    ) -> list[tuple[Any, str]]:
        return [(value, format_value(value)) for value in values.tolist()]

    columns = [
        ("Genotype", format_column(ranking.names, str)),
        ("Rank", format_column(ranking.order.argsort() + 1, "{:,}".format)),
    ]
    for trait, effects in ranking.effects.items():
        predicted, lower, upper = effects.to_estimates()
        intervals = list(
            zip(lower.tolist(), map(format_interval, lower, upper, strict=True), strict=True)
        )
        columns += [(trait, format_column(predicted, format_number)), ("90% interval", intervals)]
    if len(ranking.effects) > 1:
        columns.append(("Index", format_column(ranking.index.mean, "{:.2f}".format)))
    columns += [
        (
            f"Probability of top {100 * ranking.goal.top_fraction:g}%",
            format_column(ranking.top_probabilities, "{:.0%}".format),
        ),
        ("Plots read", format_column(ranking.read_counts, str)),
        ("Plots", format_column(ranking.plot_counts, str)),
    ]
    if not ranking.is_candidate.all():
        columns.append(("Check", format_column(np.where(ranking.is_candidate, "", "yes"), str)))
    return {
        "headers": [header for header, _ in columns],
        "rows": [[cells[index] for _, cells in columns] for index in ranking.order],
    }


def _build_summary(survey: SurveyRun) -> dict[str, Any]:
    visits = np.array([row[1:3] for row in _load_visits(survey)], np.int64).reshape(-1, 2)
    progress = survey.load_progress()
    step = survey.load_rover_status().step
    plan = survey.load_plan()
    points = (
        cells_to_metres(survey.lanes, plan.route.cells[: step + 1]) if plan else np.zeros((1, 2))
    )
    return {
        "phase": "paused" if progress.phase == "running" else progress.phase,
        "reason": progress.reason,
        "distance": step,
        "distance_m": float(abs(np.diff(points, axis=0)).sum()),
        "readings": len(visits),
        "stops": int(visits[:, 1].sum()),
        "plots_read": len(np.unique(visits[:, 0])),
        "plots": len(survey.field),
    }


def _compute_scores(
    survey: SurveyRun, plots: TraitEstimates, readings: PlotReadings
) -> dict[str, float]:
    if (truth := survey.truth) is None:
        return {}
    error = abs(plots.predicted - truth)
    unmeasured_plots = np.setdiff1d(np.flatnonzero(survey.measurable), readings.plots)
    scores = {"field_mae": float(np.nanmean(error))}
    if len(unmeasured_plots):
        is_covered = (plots.lower <= truth) & (truth <= plots.upper)
        scores |= {
            "unread_mae": float(error[unmeasured_plots].mean()),
            "coverage_90": float(is_covered[unmeasured_plots].mean()),
        }
    return scores


def _load_visits(survey: SurveyRun) -> list[tuple[int, int, int, float, str]]:
    """Return one stored reading for each step at which any trait was read."""
    rows_by_step = {
        row[0]: row
        for trait_index in range(len(survey.config.traits))
        for row in survey.journal.get_readings(trait_index)
    }
    return sorted(rows_by_step.values())


def _build_readings_table(survey: SurveyRun) -> tables.TableColumns:
    field = survey.field
    visits = _load_visits(survey)
    steps, plots = [row[0] for row in visits], [row[1] for row in visits]
    table: tables.TableColumns = {
        field.id_name: field.ids[plots],
        "row": field.row[plots],
        "col": field.col[plots],
    }
    for trait_index, trait in enumerate(survey.config.traits):
        values = {step: value for step, _, _, value, _ in survey.journal.get_readings(trait_index)}
        table[trait] = list(map(values.get, steps))
    return table | {
        READING_TYPE_COLUMN: ["static" if row[2] else "mobile" for row in visits],
        "step": steps,
        "timestamp": [row[-1] for row in visits],
    }


def _build_progress_figure(survey: SurveyRun, analysis: TraitAnalysis) -> figures.Figure:
    """Plot the map's error for growing prefixes of the readings, all under the final model."""
    model, readings = analysis.model, analysis.readings
    counts = np.unique(np.linspace(3, len(readings), CURVE_POINTS).astype(int))
    maps = [
        TraitMapper(model, readings.select_subset(slice(count))).predict_plots() for count in counts
    ]
    curves: dict[str, list[float]] = {
        "mean ± of the 90% intervals": [(m.upper - m.predicted).mean() for m in maps]
    }
    if survey.truth is not None:
        curves["mean absolute error"] = [np.nanmean(abs(m.predicted - survey.truth)) for m in maps]
    steps = [row[0] for row in survey.journal.get_readings()]
    steps = [steps[count - 1] for count in counts]
    return figures.build_progress_figure(steps, curves, survey.config.trait)
