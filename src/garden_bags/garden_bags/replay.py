"""Creates the run directory of a replay, and waits for the replay to finish."""

import datetime
import json
import time
from collections.abc import Callable
from pathlib import Path

from garden_bags.records import RecordedSeason, ReplaySource
from garden_core.cli import create_progress_bar
from garden_core.files import write_atomically
from garden_core.records import Plan
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_policy.registry import load_policy

SOURCE_FILE = "source.json"
POLL_PERIOD_S = 0.05


def prepare_replay(
    source: ReplaySource, recording: RecordedSeason, output_directory: Path, policy: str = ""
) -> SeasonRun:
    """Create a replay run with the recorded seed and, unless `policy` is set, recorded policy."""
    info = recording.info
    bed, *revisions = recording.beds
    config = SeasonConfig(
        world="replay",
        policy=policy or (info.policy if info else "ppo"),
        seed=info.seed if info else 0,
        days=recording.days[-1].day.day + 1,
        replays_hardware=info is None or info.world == "hardware",
        start_date=info.start_date if info else bed.start_date or datetime.date.today(),
    )
    load_policy(
        config.policy, bed, config.seed
    )  # rejects an invalid model before anything is written
    run = SeasonRun.create_directory(output_directory, bed, config)
    for revision in revisions:
        run.store.add_bed_revision(lambda _, revision=revision: revision)  # type: ignore[misc]
    stored = {
        "bag": source.bag,
        "bed": source.bed,
        "remaps": source.remaps,
        "first_day": source.first_day,
        "each_photo": source.each_photo,
    }
    write_atomically(run.directory / SOURCE_FILE, json.dumps(stored))
    return run


def read_source(run: SeasonRun) -> ReplaySource:
    stored = json.loads((run.directory / SOURCE_FILE).read_bytes())
    return ReplaySource(
        stored["bag"], stored["bed"], stored["remaps"], stored["first_day"], stored["each_photo"]
    )


def wait_for_replay(run: SeasonRun, check_nodes: Callable[[], None] = lambda: None) -> None:
    """Show progress until the last day has a plan. `check_nodes` is called on every poll."""
    with create_progress_bar(run.config.days, "day", "replay") as bar:
        while bar.n < bar.total:
            check_nodes()
            time.sleep(POLL_PERIOD_S)
            last_planned_day = run.store.get_last_day(Plan)
            bar.update((0 if last_planned_day is None else last_planned_day + 1) - bar.n)
