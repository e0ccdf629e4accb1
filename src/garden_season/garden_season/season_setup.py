"""Creates a season's run directory, or validates an existing one for resuming."""

import datetime
import sys
import time
from pathlib import Path

from garden_core.bed import Bed
from garden_core.dose_limits import NO_PLANT, validate_moisture_floor
from garden_core.errors import InputError
from garden_core.records import Alert, Day, Level
from garden_core.schedule import DaySchedule, get_default_start_date, get_timezone
from garden_core.storage.paths import get_hardware_run_path, get_new_run_path
from garden_core.storage.season_run import SeasonConfig, SeasonRun, World
from garden_gantry.config import GantryConfig
from garden_gantry.execution.day_completion import finish_today
from garden_gantry.execution.hardware_store import find_watered_plant
from garden_gantry.port_registry import find_last_run, open_gantry_store
from garden_policy.names import POLICY_NAMES
from garden_runtime.gazebo.installation import find_gazebo_prefix
from garden_season.bed_merge import merge_bed_file
from garden_season.bed_revisions import get_next_day, has_ended

PAST_SEASONS_DIRECTORY = "past_seasons"


def prepare_run(
    bed: Bed,
    output_directory: Path | None = None,
    *,
    world: World = "sim",
    policy: str = "ppo",
    seed: int = 0,
    days: int | None = None,
    dry_run: bool = False,
    new_season: bool = False,
    bed_file: Path | None = None,
) -> SeasonRun:
    """Return a new or resumed run, ready for its nodes to start.

    Args:
        bed: The bed to run.
        output_directory: The run directory. The default depends on `world`.
        world: Where sensor data comes from and where treatments go.
        policy: A policy name or the path of an .onnx file.
        seed: Random seed.
        days: In simulation, the season's length (default `bed.days`). On hardware, the number
            of days from today (default unlimited).
        dry_run: Run one hardware day on a copy of the run, without moving the gantry.
        new_season: On hardware, archive the season in the run directory and start another.
        bed_file: The file that `bed` came from. A season on hardware reads it again each day.

    Raises:
        InputError: The policy or bed is invalid, or the directory holds a different season.
    """
    # Reject an invalid model or gantry section before anything is written.
    if policy.lower() not in POLICY_NAMES:
        from garden_policy.registry import load_policy  # its libraries take 100 MB

        load_policy(policy, bed, seed)
    if world == "hardware":
        GantryConfig.from_bed(bed, on_hardware=True)
        validate_moisture_floor(bed)
    elif world == "gazebo":
        from garden_sim_ros.gazebo.camera import with_gazebo_camera

        find_gazebo_prefix()
        bed = with_gazebo_camera(bed)
    elif world == "sim" and bed.camera:
        # The built-in renderer's overhead image is already rectified.
        bed = bed.changed(camera=bed.gantry_camera and {"gantry": bed.gantry_camera.model_dump()})
    if policy.endswith(".onnx"):
        policy = str(Path(policy).absolute())
    run_directory = output_directory or (
        get_hardware_run_path(bed) if world == "hardware" else get_new_run_path(bed)
    )
    if bed.start_date:
        start_date = bed.start_date
    elif world == "hardware":
        start_date = get_default_start_date(bed, time.time())
    else:
        start_date = datetime.datetime.now(get_timezone(bed)).date()
    config = SeasonConfig(world=world, policy=policy, seed=seed, start_date=start_date)
    if dry_run:
        run = _create_dry_run(None if new_season else run_directory, bed, config)
    elif SeasonRun.is_run_directory(run_directory) and not new_season:
        run = SeasonRun(run_directory)
        with run.acquire_lock():
            _resume_run(run, bed, config)
            if config.on_hardware:
                _resume_failed_day(run)
    else:
        if SeasonRun.is_run_directory(run_directory):
            _archive_season(SeasonRun(run_directory), bed)
        run = SeasonRun.create_directory(run_directory, bed, config)
        if config.on_hardware and not new_season:
            _report_abandoned_plants(run, bed)
    if world == "hardware":
        first_day = DaySchedule.from_bed(bed, run.config.start_date).get_first_day(time.time()) or 0
        if dry_run:
            last_started_day = run.store.get_last_day(Day)
            first_day = (
                first_day if last_started_day is None else max(first_day, last_started_day + 1)
            )
            days = 1
        run.update_config(
            days=None if days is None else first_day + days,
            dry_run=dry_run,
            bed_file=bed_file and bed_file.absolute(),
        )
    else:
        run.update_config(days=days or bed.days)
    return run


def _resume_run(run: SeasonRun, bed: Bed, requested_config: SeasonConfig) -> None:
    same_world = run.config.world == requested_config.world
    if same_world and requested_config.on_hardware:
        merge_bed_file(run, bed)
        if run.config.policy != requested_config.policy:
            run.store.delete_checkpoint("plan")
            run.update_config(policy=requested_config.policy)
        return
    same_bed = run.store.get_bed(0).model_dump() == bed.with_inlined_species().model_dump()
    if not (
        same_world
        and same_bed
        and (run.config.policy, run.config.seed) == (requested_config.policy, requested_config.seed)
    ):
        raise InputError(
            f"{run.directory}: holds a season with another world, bed, policy or seed; "
            "choose a new directory"
        )


def _archive_season(run: SeasonRun, bed: Bed) -> None:
    """Move an ended season's directory into `PAST_SEASONS_DIRECTORY`, beside it."""
    if not run.config.on_hardware:
        raise InputError(f"{run.directory}: holds a simulation; choose a new directory")
    if bed.start_date == run.config.start_date:
        raise InputError(
            f"start_date is still {bed.start_date}, as in {run.directory}; "
            "change it for a new season, or leave out --new-season to continue"
        )
    name = f"{run.directory.name}-{run.config.start_date}-{run.config.run_id[:4]}"
    with run.acquire_lock():
        run.store.close()
        (destination := run.directory.parent / PAST_SEASONS_DIRECTORY / name).parent.mkdir(
            exist_ok=True
        )
        run.directory.rename(destination)


def _report_abandoned_plants(run: SeasonRun, bed: Bed) -> None:
    """Alert if the machine's last season, in another directory, waters plants that `bed` lacks."""
    last_run = find_last_run(bed.gantry.port) if bed.gantry.port else None
    if last_run is None or last_run.store.get_last_day(Day) is None:
        return
    last_bed, day = last_run.store.get_bed(), get_next_day(last_run)
    labels = [
        last_bed.get_plant_label(index)
        for index, plant in enumerate(last_bed.plants)
        if not has_ended(plant, day)
        and find_watered_plant(bed, 0, (plant.x_m, plant.y_m)) == NO_PLANT
    ]
    if labels:
        text = (
            f"This is a new season, which does not water {', '.join(labels)}. "
            f"To continue the last one, add --out {last_run.directory}"
        )
        run.store.add_alert(Alert(0, Level.ERROR, "season", "plants_abandoned", text))
        print(text, file=sys.stderr)


def _resume_failed_day(run: SeasonRun) -> None:
    """Queue the water that today's order did not deliver, unless a person cancelled the order."""
    journal = open_gantry_store(run)
    order_id = journal.get_daily_order_id(get_next_day(run) - 1)
    if order_id and journal.get_order_state(order_id) != "cancelled" and not journal.stop_reason:
        finish_today(run, journal)


def _create_dry_run(run_directory: Path | None, bed: Bed, config: SeasonConfig) -> SeasonRun:
    """Create a copy of the season, so that a dry run never writes to the real journal."""
    dry_run_directory = get_new_run_path(bed)
    if run_directory is None or not SeasonRun.is_run_directory(run_directory):
        return SeasonRun.create_directory(dry_run_directory, bed, config)
    run = SeasonRun(run_directory).copy_to(dry_run_directory)
    _resume_run(run, bed, config)
    return run
