"""Regenerates the regression bag. Run it after an intended change to the results."""

import shutil
import tempfile
from pathlib import Path

from garden_bringup.season_runner import run_season
from garden_core.bed import load_bed
from garden_season.season_setup import prepare_run

TEST_DIRECTORY = Path(__file__).parent

with tempfile.TemporaryDirectory() as directory:
    run = prepare_run(load_bed(TEST_DIRECTORY / "small_bed.yaml"), Path(directory), seed=1)
    run_season(run)
    shutil.copyfile(run.directory / "bag" / "bag_0.mcap", TEST_DIRECTORY / "regression.mcap")
