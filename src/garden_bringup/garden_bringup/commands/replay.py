"""`garden replay`: run a recording through the current nodes."""

import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from garden_core.cli import DIRECTORY_TYPE, json_option, print_json, settings_option


@click.command()
@click.argument("bag")
@click.option("--bed", default="", metavar="FILE", help="The bed.  [default: the bag's own]")
@click.option("--policy", default="", help="The policy to try.  [default: the recorded one]")
@click.option(
    "--remap", "remaps", multiple=True, metavar="FROM:=TO", help="Play a topic under another name."
)
@click.option(
    "--first-day",
    type=click.IntRange(0, 3650),
    help="For a bag with only photos: the first one's day.  [default: by start_date, or 0]",
)
@click.option(
    "--each-photo", is_flag=True, help="For a bag with only photos: count each photo as a day."
)
@settings_option
@click.option(
    "--out", type=DIRECTORY_TYPE, help="Keep the replay's journal and photos in this new directory."
)
@click.option("--check", is_flag=True, help="Exit 1 unless everything is the same as recorded.")
@json_option
def command(
    policy: str,
    settings: tuple[str, ...],
    out: Path | None,
    check: bool,
    as_json: bool,
    **source_options: Any,
) -> None:
    """Replay a bag through the installed nodes and show what differs. No gantry is used.

    BAG is a run's directory, a rosbag2 directory, or an .mcap or .db3 file.
    """
    from garden_bags.comparison import compare_replay, print_comparison
    from garden_bags.nodes.recording import Recording
    from garden_bags.records import ReplaySource
    from garden_bags.replay import prepare_replay, wait_for_replay
    from garden_bringup.graph import build_replay_graph
    from garden_runtime.dds import reserve_private_domain
    from garden_runtime.node_spec import parse_parameter_overrides
    from garden_runtime.process_manager import launch_nodes

    source = ReplaySource(**source_options)
    parameters = parse_parameter_overrides(settings)
    with ExitStack() as stack:
        recording = stack.enter_context(closing(Recording(source)))
        out = out or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="replay-")))
        run = prepare_replay(source, recording, out, policy)
        graph = build_replay_graph(run, recording, parameters)
        with reserve_private_domain() as domain, launch_nodes(graph, domain) as nodes:
            wait_for_replay(run, nodes.raise_if_failed)
        result = compare_replay(recording, run)
    (print_json if as_json else print_comparison)(result)
    if check and not result["same"]:
        raise SystemExit(1)
