"""The closed loop through `garden run`: its score against the model's, time, memory and idling."""

import datetime
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import click
import cv2
import psutil

from garden_core.bed import bed_from_dict, bed_to_yaml, load_bed
from garden_core.cli import print_table
from garden_core.records import Day, Treatment
from garden_core.storage.season_run import SeasonRun
from garden_gantry.config import GantryConfig
from garden_gantry.emulator.activity_log import create_mechanical_model
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.ports import PtyServer
from garden_policy.evaluation import evaluate
from garden_runtime.dds import reserve_private_domain
from garden_sim_ros.garden import Garden
from garden_sim_ros.render import Renderer

sys.path.insert(0, str(Path(__file__).parents[1]))
from test.garden_gantry.helpers import make_bed_dict
from test.garden_perception.probes.emulators import Sdi12Emulator, TerosModel

GARDEN_COMMAND = [sys.executable, "-m", "garden_bringup"]
WARMUP_S, IDLE_S = 10, 60


def start_run(run_directory, *options, env=None):
    command = [*GARDEN_COMMAND, "run", "--json", "--out", str(run_directory), *map(str, options)]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env)


def measure_memory_mb(day, process, run_directory):
    while not SeasonRun.is_run_directory(run_directory):
        time.sleep(0.2)
    store = SeasonRun(run_directory).store
    while (store.get_last_day(Day) or 0) < day and process.poll() is None:
        time.sleep(0.2)
    return process.memory_info().rss / 1e6


def benchmark_scores(temporary_directory, beds, seeds):
    for bed in beds:
        for seed in range(seeds):
            started = time.perf_counter()
            output, _ = start_run(
                temporary_directory / f"{bed}{seed}", "--bed", bed, "--seed", seed
            ).communicate()
            wall_s, loop = time.perf_counter() - started, json.loads(output)
            model = evaluate(load_bed(bed), "ppo", 1, seed)["mme_sum"][0]
            yield {
                "bed": bed,
                "seed": seed,
                "run": loop["mme_sum"],
                "evaluate": model,
                "%": 100 * loop["mme_sum"] / model,
                "water_l": loop["water_l"],
                "prunes": loop["prunes"],
                "wall_s": wall_s,
            }


def benchmark_long_season(temporary_directory, *_):
    process = start_run(temporary_directory / "long", "--bed", "thesis_a", "--days", 1000)
    yield {
        f"MB on day {n}": measure_memory_mb(n, process, temporary_directory / "long")
        for n in (200, 600, 980)
    }
    process.communicate()


def benchmark_large_bed(temporary_directory, *_):
    """Ten copies of thesis_b, side by side."""
    bed = load_bed("thesis_b")
    plants = [
        plant.model_copy(update={"x_m": plant.x_m + 1.5 * x, "y_m": plant.y_m + 1.5 * y})
        for x in range(5)
        for y in range(2)
        for plant in bed.plants
    ]
    (temporary_directory / "large.yaml").write_text(
        bed_to_yaml(bed.changed(size_m=(7.5, 3), plants=plants))
    )
    started = time.perf_counter()
    process = start_run(
        temporary_directory / "large", "--bed", temporary_directory / "large.yaml", "--days", 30
    )
    memory_mb = measure_memory_mb(29, process, temporary_directory / "large")
    process.communicate()
    yield {
        "plants": len(plants),
        "days": 30,
        "wall_s": time.perf_counter() - started,
        "MB": memory_mb,
    }


def measure_idle_cpu(world, process, run_directory):
    """Every node in its own process, done with day 0 and waiting for the next."""
    measure_memory_mb(0, process, run_directory)
    store = SeasonRun(run_directory).store
    while (
        not ((treatment := store.get_record(Treatment, 0)) and treatment.plan_done)
        and process.poll() is None
    ):
        time.sleep(0.2)
    time.sleep(WARMUP_S)
    processes = [process, *process.children()]
    before = [sum(node_process.cpu_times()[:2]) for node_process in processes]
    time.sleep(IDLE_S)
    cpu_percentages = [
        100 * (sum(node_process.cpu_times()[:2]) - earlier_s) / IDLE_S
        for node_process, earlier_s in zip(processes, before, strict=True)
    ]
    cpu_percentage, busiest = max(
        zip(cpu_percentages, processes, strict=True), key=lambda pair: pair[0]
    )
    module = busiest.cmdline()[2].rpartition(".")[2]
    process.send_signal(signal.SIGINT)
    process.communicate()
    return {
        "world": world,
        "processes": len(processes),
        "idle, % of a core": sum(cpu_percentages),
        "busiest": f"{module} {cpu_percentage:.2f}",
    }


def benchmark_idle(temporary_directory, *_):
    process = start_run(
        temporary_directory / "idle", "--bed", "thesis_a", "--processes", "--day-s", 3600
    )
    yield measure_idle_cpu("sim", process, temporary_directory / "idle")


def benchmark_idle_hardware(temporary_directory, *_):
    """A gantry, a camera and a probe. The emulated board runs in real time, and is not counted."""
    (temporary_directory / "photos").mkdir()
    now = datetime.datetime.now(datetime.UTC)
    with Sdi12Emulator({"0": TerosModel()}) as bus, reserve_private_domain() as domain:
        keys = make_bed_dict(port=temporary_directory / "tty", cutter=None) | {
            "soil": "loam",
            "timezone": "UTC",
            "day_starts_at": f"{now:%H:%M}",
            "camera": {"folder": temporary_directory / "photos"},
            "probes": [{"x_m": 0.2, "y_m": 0.2, "type": "teros_12", "port": bus.port}],
        }
        bed = bed_from_dict(keys)
        garden = Garden(bed, 0)
        photo = Renderer(bed, 0).render_image(0, garden.radius_m, garden.height_m, garden.stage)
        cv2.imwrite(str(temporary_directory / "photos" / "bed.png"), photo[..., ::-1])
        (temporary_directory / "real.yaml").write_text(bed_to_yaml(bed))
        firmware = FirmwareEmulator(
            create_mechanical_model(GantryConfig.from_bed(bed, on_hardware=True))
        )
        isolated_environment = {
            "ROS_DOMAIN_ID": str(domain),
            "XDG_DATA_HOME": str(temporary_directory),
        }
        with closing(PtyServer(firmware, temporary_directory / "tty", speed=1)):
            options = ("--world", "hardware", "--bed", temporary_directory / "real.yaml")
            process = start_run(
                temporary_directory / "real", *options, env=os.environ | isolated_environment
            )
            yield measure_idle_cpu("hardware", process, temporary_directory / "real")


def benchmark_help(*_):
    started = time.perf_counter()
    subprocess.run([*GARDEN_COMMAND, "--help"], capture_output=True, check=True)
    yield {"--help s": time.perf_counter() - started}


PARTS = {
    "scores": benchmark_scores,
    "long": benchmark_long_season,
    "large": benchmark_large_bed,
    "help": benchmark_help,
}
PARTS |= {"idle": benchmark_idle, "idle-hardware": benchmark_idle_hardware}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--bed", "beds", multiple=True, default=["thesis_b"])
@click.option("--seeds", default=1)
def main(parts, beds, seeds):
    with tempfile.TemporaryDirectory() as temporary_directory:
        for part in parts or PARTS:
            print_table(list(PARTS[part](Path(temporary_directory), beds, seeds)))


if __name__ == "__main__":
    main()
