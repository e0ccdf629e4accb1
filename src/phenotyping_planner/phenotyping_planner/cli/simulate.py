"""`garden survey simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from garden_core.cli import (
    DIRECTORY_TYPE,
    create_progress_bar,
    force_option,
    json_option,
    print_json,
    print_table,
    seed_option,
)
from garden_core.errors import InputError
from phenotyping_planner.cli import options
from phenotyping_planner.strategies import STRATEGIES, Strategy

if TYPE_CHECKING:
    from phenotyping_planner.benchmark import TrialResult

CURVE_POINTS = 11
# By objective: the main score, and the stem of the files that hold its curve.
MAIN_SCORES = {"map": ("test_mae", "error"), "select": ("genetic_gain", "gain")}


@click.command("simulate")
@click.argument("layout", metavar="FIELD", type=options.INPUT_FILE)
@click.option(
    "--trait",
    required=True,
    multiple=True,
    callback=options.get_only_trait,
    help="The column that holds every plot's true value.",
)
@click.option(
    "--strategy",
    "strategies",
    type=click.Choice([*STRATEGIES, "all"]),
    multiple=True,
    default=["best"],
    help="Repeat it to compare several.  [default: best]",
)
@options.mission
@options.rovers
@click.option(
    "--seeds",
    type=click.IntRange(1, 10_000),
    default=20,
    show_default=True,
    help="The number of seeds for each strategy.",
)
@seed_option
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    help="The number of processes.  [default: up to one for each core]",
)
@click.option("--no-pilot", is_flag=True, help="Learn everything from the rover's own readings.")
@click.option("--out", type=DIRECTORY_TYPE, help="Write the main score against distance here.")
@force_option
@options.noise
@options.layout
@options.site
@json_option
def command(
    layout: Path,
    strategies: tuple[Any, ...],
    seeds: int,
    seed: int,
    workers: int | None,
    no_pilot: bool,
    out: Path | None,
    force: bool,
    as_json: bool,
    **option_values: Any,
) -> None:
    """Score strategies on a field whose trait is known, with the same draws for each."""
    import numpy as np

    from garden_core.files import check_outputs
    from phenotyping_planner.benchmark import (
        MIN_BENCHMARK_PLOTS,
        compare_strategies,
        summarize_results,
    )
    from phenotyping_planner.cli import inputs
    from phenotyping_planner.field.layout_file import read_measurements
    from phenotyping_planner.planning.problem import check_objective

    mission = inputs.build_mission(option_values, option_values["trait"])
    score_name, curve_stem = MAIN_SCORES[mission.objective]
    filenames = ("seeds.csv", f"{curve_stem}.csv", f"{curve_stem}.png")
    files = [out / name for name in filenames] if out else []
    check_outputs(files, force, [layout])
    table, _, lanes = inputs.load_layout(layout, option_values, [option_values["trait"]])
    check_objective(lanes.field, mission)
    truth = read_measurements(table, option_values["trait"])
    if len(valid_values := truth[~np.isnan(truth)]) < MIN_BENCHMARK_PLOTS or not np.ptp(
        valid_values
    ):
        reason = f"a simulation needs {MIN_BENCHMARK_PLOTS} plots or more, with values that differ"
        raise InputError(
            f"{table.source}, column '{table.get_column_name(option_values['trait'])}': {reason}"
        )
    inputs.report_columns(table)
    distances = sorted(set(np.linspace(0, mission.budget, CURVE_POINTS, dtype=int).tolist()))
    names = STRATEGIES if "all" in strategies else tuple(dict.fromkeys(strategies))
    missions = [mission.model_copy(update={"strategy": name}) for name in names]
    results: dict[Strategy, list[TrialResult]] = {name: [] for name in names}
    with create_progress_bar(seeds, "seed") as bar:
        for seed_results in compare_strategies(
            lanes,
            truth,
            missions,
            range(seed, seed + seeds),
            noise=inputs.build_noise(option_values),
            pilot=not no_pilot,
            distances=distances if out else (),
            workers=workers,
        ):
            for name, result in zip(names, seed_results, strict=True):
                results[name].append(result)
            bar.update()

    rows = [
        {"strategy": strategy, **summarize_results(strategy_results)}
        for strategy, strategy_results in results.items()
    ]
    if out:
        _write_outputs(files, score_name, option_values["trait"], seed, distances, results)
    if as_json:
        by_seed = [result.scores[score_name] for result in results[names[0]]]
        metadata = {"budget": mission.budget, "seeds": seeds, "pilot": not no_pilot}
        print_json(rows[0] | metadata | {f"{score_name}_by_seed": by_seed, "strategies": rows})
    else:
        print_table(rows)
        if out:
            click.echo("\n".join(["", *map(str, files)]))


def _write_outputs(
    files: list[Path],
    score_name: str,
    trait: str,
    seed: int,
    distances: list[int],
    results: dict[Strategy, list[TrialResult]],
) -> None:
    import numpy as np

    from garden_core.files import write_atomically
    from garden_core.tables import write_table
    from phenotyping_planner.benchmark import compute_standard_error
    from phenotyping_planner.outputs.images import render_curves_png

    by_seed, by_distance = [], []
    curves = {}
    for strategy, strategy_results in results.items():
        by_seed += [
            {"strategy": strategy, "seed": seed + i, **result.scores}
            for i, result in enumerate(strategy_results)
        ]
        scores = np.transpose([result.curve for result in strategy_results])
        curves[str(strategy)] = (
            scores.mean(axis=1),
            np.array([compute_standard_error(scores_at_distance) for scores_at_distance in scores]),
        )
        by_distance += [
            {
                "strategy": strategy,
                "distance": distance,
                score_name: mean,
                f"{score_name}_se": error,
            }
            for distance, mean, error in zip(distances, *curves[strategy], strict=True)
        ]
    axis_label = {
        "test_mae": f"mean absolute error of {trait} on the test plots",
        "genetic_gain": f"genetic gain in {trait}, as a fraction of perfect selection's",
    }[score_name]
    write_table(files[0], by_seed, overwrite=True)
    write_table(files[1], by_distance, overwrite=True)
    write_atomically(files[2], render_curves_png(axis_label, distances, curves))
