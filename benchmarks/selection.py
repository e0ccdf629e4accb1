"""Genotype selection on real trials: genetic gain against `naive-mobile`, or calibration.

    python benchmarks/selection.py gain TRIAL.csv... [--seeds 100]
    python benchmarks/selection.py calibration TRIAL.csv... [--seeds 40]

Each TRIAL has the columns `row`, `col`, `gen` and `yield`; see docs/benchmarks/survey.md.
"""

from pathlib import Path

import click
import numpy as np

from garden_core.cli import print_table
from phenotyping_planner.analysis.ranking import SelectionGoal, rank_at_site
from phenotyping_planner.analysis.selection import compute_genetic_variance, count_selected
from phenotyping_planner.analysis.traits import analyze_traits
from phenotyping_planner.benchmark import compare_strategies, compute_standard_error
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.field.layout_file import LayoutColumns, build_field, open_layout
from phenotyping_planner.field.readings import PlotReadings, ReadingNoise
from phenotyping_planner.field.site import Site
from phenotyping_planner.planning.problem import PlannerConfig

# The fractions of the lanes that `naive-mobile` sweeps within the budget.
READ_FRACTIONS = (1 / 3, 0.6)
PROBABILITY_BINS = (0.02, 0.1, 0.2, 0.4, 0.6, 0.8)
GOAL = SelectionGoal({"yield": 1}, 0.1)

trials_argument = click.argument(
    "paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)


def load_trial(path):
    columns = LayoutColumns(genotype="gen")
    table = open_layout(path, columns)
    return build_field(table, columns), table.get_floats("yield", optional=True)


def analyze_plots(field, values, plots):
    plots = plots[~np.isnan(values[plots])]
    readings = {"yield": {None: PlotReadings.from_values(plots, values[plots], True)}}
    return next(analyze_traits(field, readings, ReadingNoise()))


@click.group(help=__doc__)
def main():
    pass


@main.command("gain")
@trials_argument
@click.option("--seeds", default=100, show_default=True)
def benchmark_gain(paths, seeds):
    for path in paths:
        field, values = load_trial(path)
        lanes = LaneGraph(field, Site())
        sweep_steps = lanes.lane_count * (lanes.alley_along[-1] + 2)
        budgets = [round(fraction * sweep_steps) for fraction in READ_FRACTIONS]
        missions = [
            PlannerConfig(strategy=strategy, budget=budget, objective="select")
            for budget in budgets
            for strategy in ("naive-mobile", "best")
        ]
        results = list(compare_strategies(lanes, values, missions, range(seeds), workers=1))
        gains, recalls = (
            np.transpose([[result.scores[name] for result in row] for row in results]).reshape(
                len(budgets), 2, seeds
            )
            for name in ("genetic_gain", "top_recall")
        )
        print_table(
            [
                {
                    "trial": path.stem,
                    "budget": budget,
                    "naive gain": naive.mean(),
                    "best gain": best.mean(),
                    "change %": 100 * (best.mean() / naive.mean() - 1),
                    "paired se %": 100 * compute_standard_error(best - naive) / naive.mean(),
                    "naive recall": recall[0].mean(),
                    "best recall": recall[1].mean(),
                }
                for budget, (naive, best), recall in zip(budgets, gains, recalls, strict=True)
            ]
        )


@main.command("calibration")
@trials_argument
@click.option("--seeds", default=40, show_default=True)
def benchmark_calibration(paths, seeds):
    """Compare the stated probabilities of the top 10% with how often a genotype is in it."""
    outcomes = {fraction: [] for fraction in (*READ_FRACTIONS, 1)}
    for path in paths:
        field, values = load_trial(path)
        effects = analyze_plots(field, values, np.arange(len(field))).effects
        genetic_sd = np.sqrt(compute_genetic_variance(effects, field.is_candidate))
        count = len(effects.mean)
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            # Removing a posterior sample, unlike the mean, leaves the residuals their full size.
            removed = rng.normal(effects.mean, np.sqrt(effects.error_variance))
            true_effects = rng.normal(0, genetic_sd, count)
            redrawn = values + field.expand_to_plots(true_effects - removed)
            is_top = (-true_effects).argsort().argsort() < count_selected(count, GOAL.top_fraction)
            for fraction, pairs in outcomes.items():
                plots = field.col.argsort(kind="stable")[: round(fraction * len(field))]
                ranking = rank_at_site([analyze_plots(field, redrawn, plots)], GOAL)
                pairs.append([ranking.top_probabilities, is_top])
    rows = []
    for fraction, pairs in outcomes.items():
        stated, is_top = np.hstack(pairs)
        bins = np.digitize(stated, PROBABILITY_BINS)
        rows += [
            {
                "fraction read": fraction,
                "stated": stated[bins == index].mean(),
                "observed": is_top[bins == index].mean(),
                "genotypes": (bins == index).sum(),
            }
            for index in np.unique(bins)
        ]
    print_table(rows)


if __name__ == "__main__":
    main()
