"""The survey planner against the paper's MaxEnt: speed on generated fields, or error on real ones.

    python benchmarks/survey.py
    python benchmarks/survey.py --fields DIR [--seeds 20]

DIR holds the six trials that docs/benchmarks.md names, as CSV files with `row` and `col`.
"""

import time
import tracemalloc
from pathlib import Path

import click
import numpy as np

from garden_core.cli import create_progress_bar, print_table
from phenotyping_planner.benchmark import SurveyTrial, compute_standard_error
from phenotyping_planner.field.lane_graph import NO_INDEX, LaneGraph
from phenotyping_planner.field.layout_file import LayoutColumns, build_field, open_layout
from phenotyping_planner.field.readings import PlotReadings, ReadingNoise
from phenotyping_planner.field.site import Site
from phenotyping_planner.field.synthetic import generate_field
from phenotyping_planner.model.maps import TraitMapper
from phenotyping_planner.planning.planner import RoutePlanner, create_prior_model
from phenotyping_planner.planning.problem import PlannerConfig

FIELDS = {
    "soynam_2013_b4": ("height_cm", LayoutColumns(covariates=["canopy_cover"])),
    "stephens_sorghum": ("yield", LayoutColumns()),
    "lessman_sorghum": ("yield", LayoutColumns()),
    "mercer_wheat": ("grain", LayoutColumns(covariates=["straw"])),
    "day_wheat": ("grain", LayoutColumns(covariates=["straw"])),
    "drops_maize_mur13r": ("yield", LayoutColumns(covariates=["height_cm"], genotype="entry")),
}
# Strategy, budget and whether there is a pilot. The first is the baseline.
RUNS = [
    ("maxent", 250, True),
    ("spaced", 250, True),
    ("best", 250, True),
    ("spaced", 125, True),
    ("best", 125, True),
    ("best", 80, True),
    ("best", 250, False),
]
# Ranges, lanes and budget.
SIZES = [(15, 25, 250), (40, 50, 250), (200, 250, 250), (200, 250, 2500)]
MAX_PLOTS_FOR_MAXENT = 2000


def benchmark_errors(path, seeds):
    trait, columns = FIELDS[path.stem]
    table = open_layout(path, columns)
    lanes, truth = (
        LaneGraph(build_field(table, columns), Site()),
        table.get_floats(trait, optional=True),
    )
    scores = {run: [] for run in RUNS}
    with create_progress_bar(seeds, "seed", path.stem) as bar:
        for seed in range(seeds):
            trial = SurveyTrial(lanes, truth, seed)
            for (strategy, budget, pilot), run_scores in scores.items():
                run_scores.append(
                    trial.run(PlannerConfig(strategy=strategy, budget=budget), pilot).scores
                )
            bar.update()
    baseline = np.array([seed_scores["test_mae"] for seed_scores in scores[RUNS[0]]])
    for (strategy, budget, pilot), run_scores in scores.items():
        test_mae = np.array([seed_scores["test_mae"] for seed_scores in run_scores])
        yield {
            "field": path.stem,
            "strategy": strategy if pilot else f"{strategy}, no pilot",
            "budget": budget,
            "test_mae": test_mae.mean(),
            "se": compute_standard_error(test_mae),
            "vs maxent %": 100 * (test_mae.mean() / baseline.mean() - 1),
            "paired se %": 100 * compute_standard_error(test_mae - baseline) / baseline.mean(),
            **{
                name: np.mean([seed_scores[name] for seed_scores in run_scores])
                for name in ("field_mae", "coverage_90")
            },
        }


def time_call(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def benchmark_speed(ranges, lanes, budget):
    """CPU seconds of the slowest replan, with its refit, in a whole survey without a pilot."""
    field, truth = generate_field(ranges, lanes)
    lane_graph, row = LaneGraph(field, Site()), {"plots": len(field), "budget": budget}
    baselines = [("maxent", 0), ("maxent", 15)] if len(field) <= MAX_PLOTS_FOR_MAXENT else []
    for strategy, slack in [*baselines, ("best", 0)]:
        mission = PlannerConfig(strategy=strategy, budget=budget, slack=slack)
        planner = RoutePlanner(
            lane_graph, mission, create_prior_model(field, strategy, ReadingNoise())
        )
        plans, readings, replans = [], PlotReadings.from_values(), []
        while not plans or (strategy == "best" and not plans[0].is_final):
            planner_arguments = readings, plans
            plans, seconds = time_call(planner.plan_routes, *planner_arguments)
            replans.append(seconds)
            plots = np.setdiff1d(lane_graph.get_route_plots(plans[0].committed), [NO_INDEX])
            readings = PlotReadings.from_values(plots, truth[plots], False)
        row[f"{strategy}{f' slack {slack}' if slack else ''} s"] = max(replans)
    row["map s"] = time_call(
        lambda: TraitMapper(planner.fit_model(readings), readings).predict_plots()
    )[1]
    tracemalloc.start()
    planner.plan_routes(*planner_arguments)
    row["replan MB"] = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return row


@click.command(help=__doc__)
@click.option("--fields", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seeds", default=20, show_default=True)
def main(fields, seeds):
    if fields is None:
        print_table([benchmark_speed(*size) for size in SIZES])
    for name in FIELDS if fields else ():
        print_table(list(benchmark_errors(fields / f"{name}.csv", seeds)))


if __name__ == "__main__":
    main()
