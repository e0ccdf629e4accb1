"""Time and memory of seasons and of the Gymnasium environment, beside another installed version.

python benchmarks/release_comparison.py [PARTS] [--baseline OTHER_CHECKOUT/.venv/bin/garden]
"""

import datetime
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import click
import numpy as np
import psutil
from command_timing import baseline_option, get_programs, measure_command
from ruamel.yaml import YAML

from garden_core.bed import load_bed
from garden_core.cli import print_table
from garden_gantry.config import GantryConfig
from garden_gantry.emulator.activity_log import create_mechanical_model
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.ports import PtyServer
from garden_runtime.dds import reserve_private_domain

sys.path.insert(0, str(Path(__file__).parents[1]))
from test.garden_gantry.helpers import ENCODERS

REPEAT_COUNT = 2
LARGE_BED_DAYS = (1, 5)
HARDWARE_WARMUP_S = 45
ENVIRONMENT_SCRIPT = """
import time, garden_sim_ros, gymnasium, numpy
env = gymnasium.make_vec("Polyculture-v0", 64, observation="plants")
actions = numpy.zeros(env.action_space.shape, numpy.float32)
durations = []
for _ in range(20):
    started = time.perf_counter()
    env.reset(seed=0)
    for _ in range(100):
        env.step(actions)
    durations.append(time.perf_counter() - started)
print(6400 / numpy.median(durations))
"""


def write_bed(directory, keys):
    YAML().dump(keys, directory / "bed.yaml")
    return directory / "bed.yaml"


def measure_run(program, *options):
    with tempfile.TemporaryDirectory() as directory:
        return measure_command([program, "run", "--out", f"{directory}/run", *map(str, options)])


def measure_season(program, _):
    """`thesis_b` for 100 days, with compiled kernels."""
    measure_run(program, "--days", 12)
    runs = [measure_run(program)[:3] for _ in range(REPEAT_COUNT)]
    return dict(zip(("wall s", "CPU s", "peak MB"), np.median(runs, axis=0), strict=True))


def measure_large_bed(program, directory, age_days=0):
    """2,000 plants on 200 m². A day's cost is the difference between a short and a long run."""
    rng = np.random.default_rng(1)
    species = rng.choice([plant.species for plant in load_bed("thesis_b").plants], 2000).tolist()
    positions_m = (np.indices((50, 40)).reshape(2, -1).T + rng.uniform(0.3, 0.7, (2000, 2))) * (
        20 / 50,
        10 / 40,
    )
    plants = [
        {"species": name, "x_m": x_m, "y_m": y_m, "sow_day": -age_days}
        for name, (x_m, y_m) in zip(species, positions_m.round(2).tolist(), strict=True)
    ]
    bed_file = write_bed(directory, {"size_m": [20, 10], "plants": plants})
    short, long = (measure_run(program, "--bed", bed_file, "--days", n) for n in LARGE_BED_DAYS)
    day_count = LARGE_BED_DAYS[1] - LARGE_BED_DAYS[0]
    return {
        "wall s a day": (long.wall_s - short.wall_s) / day_count,
        "CPU s a day": (long.cpu_s - short.cpu_s) / day_count,
        "peak MB": long.peak_mb,
    }


def measure_grown_large_bed(program, directory):
    """The same plants, sown 35 days before the first day."""
    return measure_large_bed(program, directory, age_days=35)


def measure_hardware_memory(program, directory):
    """Four plants and no camera, after the first watering. The emulated board is not counted."""
    gantry = {
        "port": str(directory / "tty"),
        "home_m": [0, 0, 0.3],
        "travel_m": [0.8, 0.5, 0.28],
        "safe_height_m": 0.24,
        "water_height_m": 0.2,
        "flow_ml_per_s": 50,
        "daily_limit_l": 4,
        "fixed_dose_ml": 100,
        "parameters": ENCODERS,
    }
    keys = {
        "size_m": [0.8, 0.5],
        "soil": "loam",
        "timezone": "UTC",
        "day_starts_at": f"{datetime.datetime.now(datetime.UTC):%H:%M}",
        "plants": [{"species": "kale", "x_m": 0.1 + 0.2 * index, "y_m": 0.2} for index in range(4)],
        "gantry": gantry,
    }
    bed_file = write_bed(directory, keys)
    mechanics = create_mechanical_model(GantryConfig.from_bed(load_bed(bed_file), on_hardware=True))
    server = PtyServer(FirmwareEmulator(mechanics), directory / "tty", speed=20)
    with closing(server), reserve_private_domain() as domain:
        environment = os.environ | {"ROS_DOMAIN_ID": str(domain), "XDG_DATA_HOME": str(directory)}
        command = [program, "run", "--world", "hardware", "--bed", bed_file]
        process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        while not mechanics.watering_events and process.poll() is None:
            time.sleep(1)
        time.sleep(HARDWARE_WARMUP_S)
        memory = [child.memory_full_info() for child in (process, *process.children(True))]
        process.send_signal(signal.SIGINT)
        process.wait()
    return {
        "processes": len(memory),
        "total PSS MB": sum(usage.pss for usage in memory) / 1e6,
        "each": " ".join(f"{usage.pss / 1e6:.0f}" for usage in memory),
    }


def measure_environment(program, _):
    """`Polyculture-v0`: 64 environments with per-plant observations."""
    python = Path(program).with_name("python")
    return {"steps/s": float(measure_command([python, "-c", ENVIRONMENT_SCRIPT]).stdout)}


PARTS = {
    "season": measure_season,
    "large": measure_large_bed,
    "grown": measure_grown_large_bed,
    "hardware": measure_hardware_memory,
    "environment": measure_environment,
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@baseline_option
def main(parts, baseline):
    for part in parts or PARTS:
        rows = []
        for name, program in get_programs(baseline).items():
            with tempfile.TemporaryDirectory() as directory:
                rows.append({part: name, **PARTS[part](program, Path(directory))})
        print_table(rows)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
