"""`garden run`: the closed loop, over ROS 2."""

import datetime
import signal
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from garden_core.cli import (
    DIRECTORY_TYPE,
    FiniteFloatRange,
    bed_option,
    json_option,
    print_json,
    print_table,
    seed_option,
    settings_option,
)

if TYPE_CHECKING:
    from garden_core.storage.season_run import SeasonRun
    from garden_season.results import Scores

EXIT_INTERRUPTED = 130


@click.command()
@bed_option
@click.option(
    "--world",
    type=click.Choice(["sim", "gazebo", "hardware"]),
    default="sim",
    show_default=True,
    help="Where the bed is.",
)
@click.option(
    "--policy",
    default="ppo",
    show_default=True,
    help="ppo, water_balance, analytic, moisture, lookahead or an .onnx file.",
)
@click.option(
    "--days",
    type=click.IntRange(1, 3650),
    help="Stop after this many days.  [default: the bed's; on hardware, never]",
)
@seed_option
@click.option(
    "--out",
    type=DIRECTORY_TYPE,
    help="The run directory. A season that is already in it resumes.",
)
@click.option(
    "--new-season", is_flag=True, help="On hardware: archive the last season, and start another."
)
@click.option("--dry-run", is_flag=True, help="On hardware: show today's plan and move nothing.")
@click.option(
    "--day-s", type=FiniteFloatRange(0, 86400), help="Slow a simulation to this many seconds a day."
)
@click.option("--processes", is_flag=True, help="Run each node in its own process.")
@settings_option
@click.option("--namespace", default="", help="The nodes' ROS namespace, for a second real bed.")
@click.option("--ros-network", is_flag=True, help="Let other machines reach the ROS nodes.")
@json_option
def command(
    bed: str,
    out: Path | None,
    day_s: float | None,
    processes: bool,
    settings: tuple[str, ...],
    namespace: str,
    ros_network: bool,
    as_json: bool,
    **season_options: Any,
) -> None:
    """Tend a bed for a season: simulated, in Gazebo or on hardware."""
    from garden_core.bed import load_bed
    from garden_core.bed.loader import resolve_bed_path
    from garden_runtime.node_spec import parse_parameter_overrides

    parameters = parse_parameter_overrides(settings)
    if day_s is not None:
        parameters.setdefault("season", {})["day_s"] = day_s
    on_hardware = season_options["world"] == "hardware"
    if season_options["dry_run"] and not on_hardware:
        raise click.UsageError("--dry-run needs --world hardware; a simulation moves nothing")
    source = click.get_current_context().get_parameter_source("bed")
    if on_hardware and source == click.core.ParameterSource.DEFAULT:
        raise click.UsageError("--world hardware needs the --bed file of the real bed")
    if season_options["new_season"] and not on_hardware:
        raise click.UsageError("--new-season needs --world hardware; every simulation is new")

    from garden_season.supervision import check_days_watered, report_failure, supervise_season

    notify_command = str(parameters.get("season", {}).get("notify") or "")
    controls_hardware = on_hardware and not season_options["dry_run"]
    with report_failure(bed, notify_command) if controls_hardware else nullcontext():
        loaded_bed = load_bed(bed)

        from garden_bringup.season_runner import write_results
        from garden_season.season_setup import prepare_run

        run = prepare_run(loaded_bed, out, bed_file=resolve_bed_path(bed), **season_options)
        click.echo(f"Run directory: {run.directory}", err=True)
        _print_waiting_reason(run)
        with supervise_season(run, loaded_bed.notifications, notify_command):
            is_interrupted = _run_until_signal(run, parameters, processes, namespace, ros_network)
    if is_interrupted:
        click.echo(f"Stopped. To carry on, run it again with --out {run.directory}", err=True)
        _print_scores(run, write_results(run), as_json)
        raise SystemExit(EXIT_INTERRUPTED)
    if run.config.dry_run:
        _print_dry_run(run, as_json)
    else:
        _print_scores(run, write_results(run), as_json)
    if controls_hardware:
        check_days_watered(run, season_options["days"])


def _print_waiting_reason(run: SeasonRun) -> None:
    from garden_core.records import Day

    today = run.store.get_latest_record(Day)
    if today and today.paused:
        click.echo("The season is paused. Resume it on the dashboard.", err=True)
    elif run.config.on_hardware and run.config.start_date > datetime.date.today():
        click.echo(f"The season starts on {run.config.start_date}.", err=True)


def _run_until_signal(run: SeasonRun, *options: Any) -> bool:
    """Call `run_season` with `options`. Return whether SIGINT or SIGTERM ended it."""
    from garden_bringup.season_runner import run_season

    # Includes SIGINT, because a process that a script starts in the background inherits SIG_IGN.
    stop_signals = (signal.SIGINT, signal.SIGTERM)
    previous_handlers = {
        signal_number: signal.signal(signal_number, signal.default_int_handler)
        for signal_number in stop_signals
    }
    try:
        run_season(run, *options)
    except KeyboardInterrupt:
        return True
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
    return False


def _print_dry_run(run: SeasonRun, as_json: bool) -> None:
    plan = "\n".join(path.read_text() for path in sorted(run.directory.glob("dry-run/*.txt")))
    if as_json:
        print_json({"dry_run": plan, "out": run.directory})
    else:
        click.echo(plan)


def _print_scores(run: SeasonRun, scores: Scores, as_json: bool) -> None:
    report = run.directory / "report.html"
    if as_json:
        policy_scores, *baseline = scores.values()
        run_info = {"policy": run.config.policy, "seed": run.config.seed, "out": run.directory}
        print_json(
            policy_scores | run_info | {"report": report, "analytic": next(iter(baseline), None)}
        )
    else:
        print_table([{"policy": policy, **row} for policy, row in scores.items()])
        click.echo(f"\nReport: {report}")
