"""Compares a season in headless Gazebo with the built-in world, and measures rover path error.

python benchmarks/gazebo.py [--days 100] [--budget 250]
"""

import tempfile
import time
from pathlib import Path

import click
import numpy as np
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message

from garden_bags.reader import BagReader
from garden_bringup.season_runner import run_season, write_results
from garden_core.bed import load_bed
from garden_core.cli import print_table
from garden_core.records import GardenState, Truth
from garden_core.storage.season_run import World
from garden_season.season_setup import prepare_run
from phenotyping_planner.cli.run import prepare_survey_from_options
from phenotyping_planner.field.frame import cells_to_metres
from phenotyping_planner.nodes.client import run_survey


def benchmark_season(
    output_directory: Path, world: World, bed: str, days: int, seed: int
) -> dict[str, object]:
    run = prepare_run(load_bed(bed), output_directory / world, world=world, days=days, seed=seed)
    started = time.perf_counter()
    run_season(run, {"gazebo": {"gui": False}} if world == "gazebo" else {})
    elapsed_s = time.perf_counter() - started
    estimated = np.array([state.radius_m for state in run.store.get_records(GardenState)])
    true = np.array([truth.radius_m for truth in run.store.get_records(Truth, 0, days)])
    return {
        "world": world,
        "mme_sum": write_results(run)["ppo"]["mme_sum"],
        "radius MAE, living plants (cm)": 100 * np.abs(estimated - true)[true > 0].mean(),
        "seconds": elapsed_s,
    }


def benchmark_survey(output_directory: Path, budget: int, seed: int) -> dict[str, object]:
    survey_run = prepare_survey_from_options(
        None, output_directory / "survey", {"world": "gazebo", "budget": budget, "seed": seed}
    )
    run_survey(survey_run, {"gazebo_base": {"gui": False}})
    bag = BagReader(survey_run.directory)
    poses = [deserialize_message(data, Odometry) for *_, data in bag.read_messages(["/field_odom"])]
    driven = np.array(
        [(odometry.pose.pose.position.x, odometry.pose.pose.position.y) for odometry in poses]
    )
    route = cells_to_metres(survey_run.lanes, survey_run.load_plan().route.cells)
    # The point of each stretch of the route, which runs along x or y, that is nearest each pose.
    nearest = np.clip(driven[:, None], *np.sort([route[:-1], route[1:]], axis=0))
    return {
        "survey": survey_run.load_progress().phase,
        "driven (m)": np.linalg.norm(np.diff(driven, axis=0), axis=1).sum(),
        "readings": len(survey_run.load_readings().plots),
        "furthest off its route (cm)": 100
        * np.linalg.norm(driven[:, None] - nearest, axis=2).min(axis=1).max(),
    }


@click.command(help=__doc__)
@click.option("--bed", default="thesis_a")
@click.option("--days", default=20, help="0 leaves the season out.")
@click.option("--budget", default=30, help="0 leaves the survey out.")
@click.option("--seed", default=0)
@click.option("--out", type=click.Path(path_type=Path), help="Keep the runs in this directory.")
def main(bed: str, days: int, budget: int, seed: int, out: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        output_directory = out or Path(scratch)
        if days:
            print_table(
                [
                    benchmark_season(output_directory, world, bed, days, seed)
                    for world in ("sim", "gazebo")
                ]
            )
        if budget:
            print_table([benchmark_survey(output_directory, budget, seed)])


if __name__ == "__main__":
    main()
