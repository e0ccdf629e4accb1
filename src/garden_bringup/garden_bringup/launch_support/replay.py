"""Launches the replay of a bag."""

from collections.abc import Callable
from typing import Any

from garden_bags.comparison import compare_replay, print_comparison
from garden_bags.nodes.recording import Recording
from garden_bags.records import ReplaySource
from garden_bags.replay import prepare_replay, wait_for_replay
from garden_bringup.graph import build_replay_graph
from garden_bringup.launch_support.arguments import LaunchArguments
from garden_bringup.launch_support.season import start_run
from garden_core.bed.schema import MAX_DAYS
from garden_core.storage.paths import get_new_run_path


def start_replay(arguments: LaunchArguments) -> list[Any]:
    source = ReplaySource(
        str(arguments.get_path("bag")),
        str(arguments.get_path("bed") or ""),
        arguments["remap"].split(),
        arguments.get_integer("first_day", 0, MAX_DAYS),
        arguments.get_flag("each_photo"),
    )
    recording = Recording(source)
    output_directory = arguments.get_path("out") or get_new_run_path(recording.beds[0])
    run = prepare_replay(source, recording, output_directory, arguments["policy"])

    def wait_and_compare(check_nodes: Callable[[], None]) -> None:
        wait_for_replay(run, check_nodes)
        print_comparison(compare_replay(recording, run))

    return start_run(run, build_replay_graph(run, recording, {}), arguments, wait_and_compare)
