"""Runs all benchmarks, or those named. Benchmarks on real data require --data."""

import subprocess
import sys
import time
from pathlib import Path

import click

BENCHMARK_DIRECTORY = Path(__file__).parent
# Each script, with the options that docs/benchmarks.md gives for it.
GENERATED_DATA_BENCHMARKS = (
    "simulator",
    "policies",
    "training",
    "season",
    "release_comparison",
    "forecast --first-seed 200",
    "perception speed seasons --seeds 2",
    "farmbot",
    "design",
    "survey",
    "bags",
    "dashboard",
    "tables",
)


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A directory with images/, growth/radii.csv, fields/ and weather/.",
)
def main(names, data):
    runs = [run.split() for run in GENERATED_DATA_BENCHMARKS]
    runs.append(["perception", "masks", *(["--photos", data / "images"] if data else [])])
    if data:
        runs += [
            ["survey", "--fields", data / "fields"],
            ["calibration", data / "growth/radii.csv"],
            ["irrigation", data / "weather"],
        ]
    if (Path(sys.prefix) / "gazebo").exists():
        runs.append(["gazebo"])
    if unknown := set(names) - {name for name, *_ in runs}:
        raise click.BadParameter(f"cannot run {', '.join(sorted(unknown))}", param_hint="NAMES")
    failed = []
    for name, *options in runs:
        if name in names or not names:
            click.secho(f"\n{name}", bold=True)
            started = time.monotonic()
            if subprocess.run(
                [sys.executable, BENCHMARK_DIRECTORY / f"{name}.py", *options]
            ).returncode:
                failed.append(name)
            click.echo(f"{name} took {time.monotonic() - started:.0f} s")
    if failed:
        raise click.ClickException(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
