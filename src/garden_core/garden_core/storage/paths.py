"""Default locations of run directories."""

import re
from pathlib import Path

import platformdirs

from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_core.storage.run_directory import make_timestamped_path
from garden_core.storage.season_run import SeasonRun


def get_new_run_path(bed: Bed) -> Path:
    return make_timestamped_path(_make_slug(bed))


def get_hardware_run_path(bed: Bed) -> Path:
    """Independent of the working directory: a second journal would water the bed twice."""
    return get_data_home() / _make_slug(bed)


def find_run(directory: str | Path | None) -> SeasonRun:
    """The run in `directory` or, if that is None, this machine's only season on hardware."""
    if directory is not None:
        return SeasonRun(directory)
    seasons = [
        path for path in sorted(get_data_home().glob("*")) if SeasonRun.is_run_directory(path)
    ]
    if len(seasons) != 1:
        listing = f": {', '.join(map(str, seasons))}" if seasons else ""
        raise InputError(f"name the season's run directory with --run{listing}")
    return SeasonRun(seasons[0])


def get_data_home() -> Path:
    return platformdirs.user_data_path("polygarden")


def _make_slug(bed: Bed) -> str:
    return re.sub(r"\W+", "_", bed.name)[:60] or "bed"
