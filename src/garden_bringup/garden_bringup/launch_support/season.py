"""Launches a season."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from launch.actions import LogInfo

from garden_bringup.graph import build_season_graph, make_node_spec
from garden_bringup.launch_support.actions import CompletionWaiter, enter_until_exit, start_graph
from garden_bringup.launch_support.arguments import ArgumentDeclarations, LaunchArguments
from garden_bringup.season_runner import reserve_ros_domain, write_results
from garden_core.bed import load_bed
from garden_core.bed.loader import resolve_bed_path
from garden_core.bed.schema import MAX_DAYS
from garden_core.cli import print_table
from garden_core.errors import InputError
from garden_core.storage.season_run import SeasonRun, World
from garden_runtime.node_spec import NodeParameters, NodeSpec
from garden_season.results import wait_until_finished
from garden_season.season_setup import prepare_run
from garden_season.supervision import check_days_watered, report_failure, supervise_season

SEASON_ARGUMENTS: ArgumentDeclarations = {
    "bed": ("thesis_b", "A bed file, or the name of an example bed."),
    "policy": ("ppo", "ppo, water_balance, analytic, moisture, lookahead or an .onnx file."),
    "days": ("", "Stop after this many. By default the bed's; on hardware, never."),
    "seed": ("0", "Random seed."),
}


def start_season(
    arguments: LaunchArguments, world: World, parameters: NodeParameters | None = None
) -> list[Any]:
    if world == "hardware" and arguments.get_flag("use_sim_time"):
        raise InputError("use_sim_time:=true: a real bed keeps real time")
    on_hardware = world == "hardware"
    days = arguments.get_integer("days", 1, MAX_DAYS)
    with report_failure(arguments["bed"]) if on_hardware else nullcontext():
        bed = load_bed(arguments["bed"])
        run = prepare_run(
            bed,
            arguments.get_path("out"),
            world=world,
            policy=arguments["policy"],
            seed=arguments.get_integer("seed", 0, 2**31 - 1) or 0,
            days=days,
            bed_file=resolve_bed_path(arguments["bed"]),
        )
        enter_until_exit(supervise_season(run, bed.notifications))

    def wait_and_report(check_nodes: Callable[[], None]) -> None:
        try:
            wait_until_finished(run, check_nodes)
            if on_hardware and days:
                check_days_watered(run, days)
        finally:
            print_table([{"policy": policy, **row} for policy, row in write_results(run).items()])
            print(f"\nReport: {run.directory / 'report.html'}", flush=True)

    graph = build_season_graph(run, parameters, share_processes=on_hardware)
    return start_run(run, graph, arguments, wait_and_report)


def start_run(
    run: SeasonRun,
    graph: list[NodeSpec],
    arguments: LaunchArguments,
    wait_for_completion: CompletionWaiter,
) -> list[Any]:
    """Return the actions that start `graph` and the `view` node, which publishes for RViz."""
    enter_until_exit(
        reserve_ros_domain(run, arguments.namespace, arguments.get_flag("ros_network"))
    )
    view = make_node_spec("view", {"run_dir": str(run.directory)}, graph[0].process_name)
    return [
        LogInfo(msg=f"Run directory: {run.directory}"),
        *start_graph([view, *graph], arguments, run.config.ros_domain, wait_for_completion),
    ]
