"""Measures `garden` commands as child processes, beside another installed version."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import click

# The ROS wheels set these. Another version must load its own libraries, not this one's.
for variable in "LD_LIBRARY_PATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE":
    os.environ.pop(variable, None)

GARDEN = Path(sys.executable).with_name("garden")
baseline_option = click.option(
    "--baseline", type=click.Path(exists=True), help="Another version's `garden`."
)


class CommandMeasurement(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: bytes


def get_programs(baseline):
    return {"current": GARDEN} | ({"baseline": baseline} if baseline else {})


def measure_command(arguments):
    started = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{arguments[0]} failed")
    cpu_s = usage.ru_utime + usage.ru_stime
    return CommandMeasurement(time.perf_counter() - started, cpu_s, usage.ru_maxrss / 1000, stdout)
