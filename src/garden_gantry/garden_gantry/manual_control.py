"""Manual gantry commands, under the same limits and with the same store as a season."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from garden_core.bed import Bed, bed_to_yaml, load_bed
from garden_core.dose_limits import NO_PLANT, get_remaining_quota_ml
from garden_core.errors import InputError, RunError
from garden_core.files import write_atomically
from garden_core.records import Day
from garden_core.schedule import DaySchedule
from garden_core.storage.paths import find_run
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_gantry.buttons import ButtonMonitor
from garden_gantry.config import GantryConfig, Point
from garden_gantry.driver.driver import GantryDriver, compute_valve_time_ms
from garden_gantry.driver.errors import OperatorRequiredError, format_unlock_advice
from garden_gantry.driver.sequences import park_gantry, prepare_for_motion
from garden_gantry.driver.tool_changer import ToolUnavailableError, mount_tool, verify_mounted_tool
from garden_gantry.execution.gantry_store import Dose, GantryStore, acquire_gantry_lock
from garden_gantry.execution.hardware_store import find_watered_plant
from garden_gantry.execution.machine_store import MachineStateStore
from garden_gantry.execution.treatment_summary import recover_treatment
from garden_gantry.firmware.parameters import Z
from garden_gantry.port_registry import (
    find_last_run,
    find_single_port,
    get_port_directory,
    open_gantry_store,
    open_machine_store,
    open_real_port,
)

# Without a season, the last --bed is saved under this name, so later commands need only --port.
LAST_BED_FILENAME = "bed_by_hand.yaml"
MOTION_KEYS = ("home_m", "travel_m")
DOSING_KEYS = (*MOTION_KEYS, "flow_ml_per_s", "daily_limit_l")


@dataclass
class ManualSession:
    """The port, bed and run that a command's options select. Each is None if not determined."""

    port: Path | None
    bed: Bed | None
    run: SeasonRun | None

    @classmethod
    def from_options(
        cls, port: Path | None, bed_file: str | None, run_directory: str | None
    ) -> Self:
        bed = load_bed(bed_file) if bed_file else None
        if port is None and run_directory is None:
            port = bed.gantry.port if bed else find_single_port()
        try:
            run = find_last_run(port) if port and not run_directory else find_run(run_directory)
        except InputError as error:
            raise InputError(
                f"{error}{'' if run_directory else ', or the board with --port'}"
            ) from None
        if run and (last_bed_path := run.directory / LAST_BED_FILENAME).is_file():
            bed = bed or load_bed(last_bed_path)
        elif run:
            # The season's stored plants and limits take precedence over the bed file's.
            bed = run.store.get_bed().changed(**({"gantry": bed.gantry} if bed else {}))
            port = port if port or run.config.on_hardware else run.emulator_port
        return cls(port or (bed.gantry.port if bed else None), bed, run)

    def require_port(self) -> Path:
        if self.port is None:
            raise InputError("name the board's serial port with --port, or in the bed file")
        return self.port

    def require_store(self) -> GantryStore:
        if self.run is None:
            raise InputError(f"{self.port}: no run is known for this port; give --run")
        return open_gantry_store(self.run, self.port)

    def open_state_store(self) -> MachineStateStore:
        """Return the store of the stop and the tool, which a real machine has without a run."""
        return self.require_store() if self.run else open_machine_store(self.require_port())


def home_gantry(session: ManualSession) -> Point:
    with _open_driver(session, MOTION_KEYS) as (driver, _, _), driver.stop_on_error():
        prepare_for_motion(driver)
        park_gantry(driver)
        return driver.get_position()


def raise_mount_for_ruler(session: ManualSession, x_m: float, y_m: float) -> None:
    """Move the empty mount over (`x_m`, `y_m`), with Z at home."""
    with _open_driver(session, MOTION_KEYS) as (driver, _, _):
        _move_with_tool(driver, "", (x_m, y_m, driver.machine.home_m[Z]))


def move_gantry(session: ManualSession, x_m: float, y_m: float, height_m: float | None) -> Point:
    """Move the nozzle over (`x_m`, `y_m`), and return the mount's position."""
    with _open_driver(session, MOTION_KEYS) as (driver, _, _):
        machine = driver.machine
        position = machine.get_nozzle_mount_position(
            x_m, y_m, machine.safe_height_m if height_m is None else height_m
        )
        _move_with_tool(driver, "nozzle" if "nozzle" in machine.tools else "", position)
        return position


def _move_with_tool(driver: GantryDriver, tool_name: str, position: Point) -> None:
    driver.machine.validate_position(position)
    with driver.stop_on_error():
        prepare_for_motion(driver)
        mount_tool(driver, tool_name)
        driver.move_via_safe_height(position)
        driver.save_position()


def dispense_water(session: ManualSession, ml: float | None, seconds: float | None) -> float:
    """Dispense at the current position. Return the mL, or NaN if `flow_ml_per_s` is not set."""
    with _open_driver(session, DOSING_KEYS if ml else MOTION_KEYS) as (driver, bed, run):
        journal, flow = driver.journal, driver.machine.flow_ml_per_s
        total_ms = compute_valve_time_ms(ml, flow) if ml else round(1000 * (seconds or 0))
        ml = total_ms * flow / 1000
        day = _get_current_day(run, bed)
        plant = _find_plant_under_nozzle(driver, bed, day)
        journal.import_machine_pulses(day)
        committed_ml = journal.get_committed_ml(day, len(bed.plants))
        per_plant_ml, total_ml = get_remaining_quota_ml(
            bed, committed_ml, driver.machine.daily_limit_ml
        )
        if ml > (allowed_ml := bed.max_dose_ml if plant == NO_PLANT else per_plant_ml[plant]):
            recipient = "one dose" if plant == NO_PLANT else f"{bed.get_plant_label(plant)} today"
            raise InputError(
                f"{ml:g} mL is too much: max_dose_ml leaves {allowed_ml:g} for {recipient}"
            )
        if ml > total_ml:
            raise InputError(f"{ml:g} mL is too much: daily_limit_l leaves {total_ml:g} for today")
        order_id = f"hand-{uuid.uuid4().hex[:8]}"
        with driver.stop_on_error():
            driver.initialize_board()
            verify_mounted_tool(driver)
            journal.add_order(order_id, day, daily=False, state="done")
            driver.open_valve(day, Dose(order_id, plant, ml), total_ms, float(np.nan_to_num(flow)))
        return ml


@contextmanager
def _open_driver(
    session: ManualSession, required_keys: tuple[str, ...]
) -> Iterator[tuple[GantryDriver, Bed, SeasonRun]]:
    port = session.require_port()
    if (bed := session.bed) is None:
        raise InputError("name the bed file with --bed: it holds the machine's size and limits")
    machine = GantryConfig.from_bed(bed, on_hardware=True, required_keys=required_keys)
    run_directory = get_port_directory(port)
    spec = SeasonConfig(world="hardware")
    run = session.run or (
        SeasonRun(run_directory)
        if SeasonRun.is_run_directory(run_directory)
        else SeasonRun.create_directory(run_directory, bed, spec)
    )
    with acquire_gantry_lock(run.directory):
        if session.run is None or (run.directory / LAST_BED_FILENAME).is_file():
            write_atomically(run.directory / LAST_BED_FILENAME, bed_to_yaml(bed))
        journal = open_gantry_store(run, port)
        driver = GantryDriver(machine, journal, lambda: open_real_port(port, run))
        buttons = ButtonMonitor(driver)
        try:
            buttons.start_monitoring()
            yield driver, bed, run
        except OperatorRequiredError:
            raise RunError(format_unlock_advice(driver.stop_reason)) from None
        except ToolUnavailableError as error:
            raise RunError(str(error)) from None
        finally:
            buttons.close()
            driver.close_connection()
            recover_treatment(journal)


def _get_current_day(run: SeasonRun, bed: Bed) -> int:
    calendar = DaySchedule.from_bed(bed, run.config.start_date)
    now = time.time()
    day = calendar.get_day_index(now)
    day -= now < calendar.get_day_start(day)
    last_started_day = run.store.get_last_day(Day)
    return day if last_started_day is None else max(day, last_started_day)


def _find_plant_under_nozzle(driver: GantryDriver, bed: Bed, day: int) -> int:
    start, end = driver.journal.state.position_bounds or (None, None)
    if start is None or start != end:
        return NO_PLANT
    return find_watered_plant(bed, day, driver.machine.get_nozzle_location(start))
