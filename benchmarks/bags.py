"""Recording cost compared with the `rosbags` writer, and replay time compared with run time.

python benchmarks/bags.py [--days 100]
"""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from pydoc import locate

import click
from rosbags.rosbag2 import StoragePlugin, Writer

from garden_bags.comparison import compare_replay
from garden_bags.definitions import build_full_definition, get_type_name
from garden_bags.nodes.recording import Recording
from garden_bags.nodes.topics import PHOTO
from garden_bags.reader import BagReader
from garden_bags.records import ReplaySource
from garden_bags.replay import prepare_replay, wait_for_replay
from garden_bags.writer import BagWriter
from garden_bringup.graph import build_replay_graph
from garden_bringup.season_runner import run_season
from garden_core.bed import load_bed
from garden_core.cli import print_table
from garden_runtime.dds import reserve_private_domain
from garden_runtime.process_manager import launch_nodes
from garden_season.season_setup import prepare_run

# Topic, message class and serialised message.
Messages = list[tuple[str, type, bytes]]


def write_with_polygarden(directory: Path, messages: Messages) -> None:
    bag = BagWriter(directory)
    for topic, message_type, data in messages:
        bag.write(topic, message_type, data)
        if topic.endswith(PHOTO):
            bag.commit_messages()
    bag.close()


def write_with_rosbags(directory: Path, messages: Messages) -> None:
    """This writer writes its index only on close, so a crash leaves none."""
    with Writer(directory, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        connections = {
            topic: bag.add_connection(
                topic,
                get_type_name(message_type),
                msgdef=build_full_definition(message_type),
                rihs01="RIHS01_" + "0" * 64,
            )
            for topic, message_type in {message[:2] for message in messages}
        }
        for topic, _, data in messages:
            bag.write(connections[topic], time.time_ns(), data)


def measure_writer(write: Callable[[Path, Messages], None], messages: Messages, days: int) -> dict:
    with tempfile.TemporaryDirectory() as directory:
        started = time.process_time()
        write(Path(directory, "timed"), messages)
        cpu_s = time.process_time() - started
        size = sum(file.stat().st_size for file in Path(directory, "timed").iterdir())
        tracemalloc.start()
        write(Path(directory, "traced"), messages)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return {"CPU ms a day": 1000 * cpu_s / days, "peak MB": peak / 1e6, "bag MB": size / 1e6}


@click.command(help=__doc__)
@click.option("--bed", default="thesis_b")
@click.option("--days", default=40)
def main(bed: str, days: int) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        run = prepare_run(load_bed(bed), Path(temporary_directory, "run"), days=days)
        started = time.perf_counter()
        run_season(run)
        run_s, started = time.perf_counter() - started, time.perf_counter()
        recording = Recording(source := ReplaySource(str(run.directory)))
        replay = prepare_replay(source, recording, Path(temporary_directory, "replay"))
        graph = build_replay_graph(replay, recording, {})
        with reserve_private_domain() as domain, launch_nodes(graph, domain) as nodes:
            wait_for_replay(replay, nodes.raise_if_failed)
        same = compare_replay(recording, replay)["same"]
        replay_s = time.perf_counter() - started
        bag = BagReader(run.directory)
        message_types = {topic: locate(name.replace("/", ".")) for topic, name in bag.types.items()}
        messages = [
            (topic, message_types[topic], data) for topic, _, data in bag.read_messages(bag.types)
        ]
    print_table([{"days": days, "run (s)": run_s, "replay (s)": replay_s, "same": same}])
    print_table(
        [
            {
                "writer": name,
                "days": repetitions * days,
                **measure_writer(write, repetitions * messages, repetitions * days),
            }
            for repetitions in (1, 10)
            for name, write in (
                ("polygarden", write_with_polygarden),
                ("rosbags", write_with_rosbags),
            )
        ]
    )


if __name__ == "__main__":
    main()
