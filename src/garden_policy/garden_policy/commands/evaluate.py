"""`garden evaluate`"""

import os

import click

from garden_core import cli


@click.command("evaluate")
@cli.bed_option
@click.option(
    "--policy",
    default="ppo",
    show_default=True,
    help="ppo, water_balance, analytic, moisture, lookahead or an .onnx file.",
)
@click.option(
    "--episodes",
    type=click.IntRange(1, 10**6),
    default=100,
    show_default=True,
    help="The number of seasons.",
)
@cli.seed_option
@click.option(
    "--workers", type=click.IntRange(1, 256), help="The number of threads.  [default: all cores]"
)
@click.option("--ray", metavar="ADDRESS", help="Run the episodes on this running Ray cluster.")
@cli.json_option
def command(
    bed: str,
    policy: str,
    episodes: int,
    seed: int,
    workers: int | None,
    ray: str | None,
    as_json: bool,
) -> None:
    """Score a policy on the garden model, without ROS. Episode i uses the seed --seed + i."""
    from garden_core.bed import load_bed
    from garden_core.irrigation.peak_demand import list_limit_warnings
    from garden_policy.evaluation import evaluate, summarize_scores
    from garden_policy.registry import resolve_policy
    from garden_sim_ros.weather.loading import load_weather

    loaded_bed = load_bed(bed)
    resolve_policy(policy)
    warnings = list_limit_warnings(loaded_bed, load_weather(loaded_bed))
    for warning in warnings:
        click.echo(f"Warning: {warning}.", err=True)
    workers = workers or len(os.sched_getaffinity(0))
    with cli.create_progress_bar(episodes, "season", policy) as bar:
        scores = evaluate(
            loaded_bed, policy, episodes, seed, workers, ray=ray, on_progress=bar.update
        )
    means, margins = summarize_scores(scores)
    if as_json:
        run = {"bed": loaded_bed.name, "policy": policy, "episodes": episodes, "seed": seed}
        cli.print_json(
            run
            | {"objective": loaded_bed.objective, **means, "ci95": margins, "warnings": warnings}
        )
    else:
        cli.print_table(
            [{"score": name, "mean": means[name], "± (95%)": margins[name]} for name in means]
        )
