"""Seeded faults at any step of a day's work, judged by what the emulated machine really did.

Each trial goes on for `DAY_COUNT` days, with bed edits, stops and relocated run directories.

The board and the driver share one virtual clock. A killed process is an exception after which
the port and the journal refuse everything, so no clean-up code has any effect.
"""

import datetime
import math
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import suppress

import numpy as np

from garden_core.records import Day
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_gantry.driver.errors import GantryError
from garden_gantry.emulator.ports import VirtualPort
from garden_gantry.execution.day_completion import reopen_daily_order
from garden_gantry.execution.hardware_store import HardwareGantryStore
from garden_gantry.execution.machine_store import MachineStore
from garden_gantry.execution.treatment_summary import recover_treatment
from garden_season import plant_edits

from test.garden_gantry.helpers import (
    ENCODERS,
    END_STOPS,
    NOZZLE_SLOT,
    STEMS,
    GantryFixture,
    make_hardware_bed,
    make_order,
    widen_dose_bounds,
)

FAULT_TYPES = (
    "kill",
    "unplug",
    "reboot",
    "garbage_to_host",
    "garbage_to_board",
    "lost_replies",
    "stall",
    "obstacle",
    "full_disk",
    "slow_host",
)
DOSES_ML = (150, 100, 220)
LATER_DOSE_ML = 60
DAY_COUNT = 3
CONFIG = SeasonConfig(world="hardware", start_date=datetime.date(2100, 5, 1))
CUTS_M = (0, 0.05, 0)
# How far the firmware's idea of its place may be off while it moves.
POSITION_TOLERANCE_MM = 15


class ProcessKilled(BaseException):
    pass


class FaultyPort(VirtualPort):
    trial = None

    def write(self, data):
        trial = self.trial
        trial.count_step("write")
        trial.raise_if_disconnected()
        if trial.noise_to_board:
            trial.noise_to_board = False
            # With no checksum, nothing can undo a digit that lengthens a pulse.
            noise_bytes = trial.generate_noise(
                excluded_bytes=b"0123456789" if b"F44" in data else b""
            )
            offset = trial.random.randrange(len(data))
            data = data[:offset] + noise_bytes + data[offset:]
        super().write(data)

    def read(self, wait=True):
        trial = self.trial
        if wait:
            trial.count_step("read")
        trial.raise_if_disconnected()
        data = super().read(wait)
        if data and trial.noise_to_host:
            trial.noise_to_host = False
            offset = trial.random.randrange(len(data))
            data = (
                data[:offset] + trial.generate_noise() + data[offset + trial.random.randrange(3) :]
            )
        return b"" if self.get_time() < trial.drop_replies_until else data


class FaultTrial(GantryFixture):
    """One day's order, and one fault at the `at`-th step of one sort."""

    def __init__(
        self, directory, variant, fault_type=None, step_type=None, step_index=None, seed=0
    ):
        self.random = random.Random(seed)
        self.resets_on_open = variant % 2 == 0
        bed = self.create_bed(
            approve_cuts=False,
            parameters=ENCODERS | (END_STOPS if variant & 2 else {}),
            nozzle_slot=NOZZLE_SLOT if variant & 4 else None,
        )
        self.fault_type, self.trigger = fault_type, (step_type, step_index)
        self.steps = Counter()
        self.is_killed = self.noise_to_board = self.noise_to_host = False
        self.unplugged_until = self.drop_replies_until = self.full_until = self.stall_ends_at = -1
        self.fault_at = None
        self.violations = set()
        self.operator_call_count = 0
        self.machine_store = MachineStore(directory / "machine.sqlite")
        super().__init__(directory, bed, port_type=FaultyPort, config=CONFIG)
        self.port.trial = self
        self.journal.save_position_bounds(self.machine.home_m, self.machine.home_m)
        self.unobstructed_intervals = list(self.mechanics.free_intervals_mm)
        self.switched_on = {}
        self.longest_cut_s = 0
        self._instrument_store(self.run.store)
        self._instrument_store(self.machine_store.database)
        self._instrument_mechanics()

    def create_bed(self, **gantry_keys):
        return make_hardware_bed(**gantry_keys)

    def get_idle_duration_s(self):
        """Return the time within which every pin guard must have tripped."""
        return 12

    def check_output_duration(self, pin, duration_s):
        if pin == 8 and duration_s > 2.001:
            self.violations.add("valve left open")
        if pin in (2, 3):
            self.longest_cut_s = max(self.longest_cut_s, duration_s)

    def open_port(self):
        self.raise_if_disconnected()
        if self.resets_on_open:
            self.firmware.reset()
        self.firmware.read()
        return self.port

    def raise_if_disconnected(self):
        if self.is_killed:
            raise ProcessKilled
        if self.firmware.now < self.unplugged_until:
            raise GantryError("unplugged")

    def generate_noise(self, excluded_bytes=b""):
        return self.random.randbytes(self.random.randint(1, 12)).translate(None, excluded_bytes)

    def count_step(self, step_type):
        if self.is_killed:
            raise ProcessKilled
        self.steps[step_type] += 1
        if 0 <= self.stall_ends_at <= self.firmware.now:
            self.mechanics.free_intervals_mm, self.stall_ends_at = (
                list(self.unobstructed_intervals),
                -1,
            )
        if (step_type, self.steps[step_type]) == self.trigger:
            self.fault_at = self.firmware.now
            self._inject_fault()

    def _inject_fault(self):
        now, mechanics, span_s = self.firmware.now, self.mechanics, 10 ** self.random.uniform(-1, 2)
        match self.fault_type:
            case "kill":
                self.is_killed = True
                raise ProcessKilled
            case "unplug":
                self.unplugged_until = now + span_s
            case "reboot":
                self.firmware.reset()
            case "garbage_to_host":
                self.noise_to_host = True
            case "garbage_to_board":
                self.noise_to_board = True
            case "lost_replies":
                self.drop_replies_until = now + span_s / 3
            case "stall":
                mechanics.free_intervals_mm = [(offset, offset) for offset in mechanics.position_mm]
                self.stall_ends_at = now + self.random.uniform(1, 4)
            case "obstacle":
                axis = self.random.randrange(3)
                low, high = mechanics.free_intervals_mm[axis]
                offset, wall = mechanics.position_mm[axis], self.random.uniform(low + 60, high)
                mechanics.free_intervals_mm[axis] = (low, wall) if wall >= offset else (wall, high)
            case "full_disk":
                self.full_until = now + span_s
            case "slow_host":
                self.firmware.run_until(now + span_s / 3)

    def _instrument_store(self, database):
        query = database.execute_sql

        def execute_with_faults(sql, values=()):
            if not sql.startswith("SELECT"):
                self.count_step("journal")
                if self.firmware.now < self.full_until:
                    raise sqlite3.OperationalError("database or disk is full")
            return query(sql, values)

        database.execute_sql = execute_with_faults

    def _instrument_mechanics(self):
        mechanics, set_pin, move_carriage = (
            self.mechanics,
            self.mechanics.set_pin,
            self.mechanics.move_carriage,
        )

        def set_pin_and_check(pin, high, now):
            if high:
                self.switched_on.setdefault(pin, now)
            elif (since := self.switched_on.pop(pin, None)) is not None:
                self.check_output_duration(pin, now - since)
            set_pin(pin, high, now)

        def move_and_check(by_mm, now):
            before = mechanics.position_mm
            move_carriage(by_mm, now)
            if mechanics.position_mm != before:
                self._check_move(before)

        mechanics.set_pin, mechanics.move_carriage = set_pin_and_check, move_and_check

    def _check_move(self, before):
        machine, position_mm = self.machine, self.mechanics.position_mm
        if any(
            mm > 1000 * limit_m + 1
            for mm, limit_m in zip(position_mm, machine.travel_m, strict=True)
        ):
            self.violations.add("move outside limits")
        homing = self.get_running_command()[:2] == "F1"
        axes = self.firmware.steppers.axes
        firmware_position_mm = [axis.steps * axis.outward_sign / axis.steps_per_mm for axis in axes]
        if not homing and math.dist(firmware_position_mm, position_mm) > POSITION_TOLERANCE_MM:
            self.violations.add("move from an unknown position")
        low = (
            machine.home_m[2] - position_mm[2] / 1000
            < machine.safe_height_m - POSITION_TOLERANCE_MM / 1000
        )
        if (
            low
            and position_mm[:2] != before[:2]
            and not (self._is_in_tool_bay() or self._is_on_cut_path())
        ):
            self.violations.add("travel below the safe height")

    def get_running_command(self):
        return next(line for line in reversed(self.port.sent) if line[:2] in ("F1", "G0", "F8"))

    def _is_in_tool_bay(self):
        return self.mechanics.position_mm[0] <= 120

    def _is_on_cut_path(self):
        location_m = self.machine.to_bed_frame([mm / 1000 for mm in self.mechanics.position_mm])[:2]
        return (
            abs(math.dist(location_m, self.bed.positions_m[1]) - 0.07)
            < POSITION_TOLERANCE_MM / 1000
        )

    def run_day(self):
        """The day: the order, repeated after each setback, with a person called if need be."""
        for _ in range(4):
            with suppress(ProcessKilled):
                self.execute_order(make_order(DOSES_ML, CUTS_M))
            # Nobody is in charge for a while.
            self.firmware.run_until(self.firmware.now + self.get_idle_duration_s())
            if self.mechanics.high_pins:
                self.violations.add("output left on")
            self.firmware.run_until(
                max(self.firmware.now, self.unplugged_until, self.full_until) + 1
            )
            self.stall_ends_at = min(self.stall_ends_at, 0)
            if self.is_killed:
                self.is_killed = False
                self.restart_process()
            if self.driver.stop_reason:
                self._simulate_operator_recovery()
            elif self.journal.get_order_state("day-0") not in (None, "open"):
                break
        self.working_steps = self.steps.copy()
        self._check_day()
        return self

    def _simulate_operator_recovery(self):
        self.operator_call_count += 1
        self.mechanics.free_intervals_mm, self.mechanics.tool = (
            list(self.unobstructed_intervals),
            "",
        )
        self.driver.clear_stop()

    def _check_day(self):
        if self.longest_cut_s > 10:
            self.violations.add("cutter ran for over 10 s")
        if any(event.tool == "cutter" for event in self.mechanics.watering_events):
            self.violations.add("watered with the cutter mounted")
        dispensed_ml = np.array(self.get_dispensed_ml())
        if (dispensed_ml > np.array(DOSES_ML) + 0.01).any():
            self.violations.add("dose repeated")
        self.trigger, self.full_until = None, -1
        treatment = recover_treatment(self.journal)
        if (dispensed_ml > treatment.dose_ml + 0.01).any():
            self.violations.add("lost record of water")
        cuts = [row for row in self.journal.get_history() if row["action"] == "cut"]
        if self.mechanics.cuts and cuts[0]["state"] not in ("done", "unfinished"):
            self.violations.add("lost record of a cut")
        self.watered = bool((treatment.dose_ml >= np.array(DOSES_ML) - 0.1).all())

    def open_journal(self):
        return HardwareGantryStore(self.run, self.machine_store)

    def relocate_run(self):
        """Move the run directory, or replace it by a new season with the same plants."""
        directory, bed = self.run.directory, self.run.store.get_bed()
        self.run.store.close()
        new_directory = directory.with_name(f"{directory.name}+")
        if self.random.random() < 0.5:
            self.run = SeasonRun(directory.rename(new_directory))
        else:
            shutil.rmtree(directory)
            self.run = SeasonRun.create_directory(
                new_directory, bed, CONFIG.model_copy(update={"run_id": new_directory.name})
            )
        self.restart_process()

    def edit_bed(self, day):
        """Apply one random edit, both to the season and to `expected_positions_m`."""
        self.run.store.save_record(Day(day - 1))
        index = self.random.randrange(len(self.expected_positions_m))
        is_present = self.expected_positions_m[index] is not None
        position_m = (round(0.1 * day + 0.2, 1), 0.45)
        match self.random.choice(("add", "move", "remove")):
            case "move" if is_present:
                plant_edits.move_plant(self.run, index, *position_m)
                self.expected_positions_m[index] = position_m
            case "remove" if is_present:
                plant_edits.remove_plant(self.run, index)
                self.expected_positions_m[index] = None
            case _:
                plant_edits.add_plant(self.run, "kale", *position_m)
                self.expected_positions_m.append(position_m)
        self.bed = self.run.store.get_bed()

    def execute_order(self, *arguments, **options):
        with widen_dose_bounds():
            return super().execute_order(*arguments, **options)

    def finish_day(self, day, doses_ml):
        """Send the day's order again and queue what is missing, as a restarted season does."""
        for _ in range(2):
            if self.driver.stop_reason:
                self._simulate_operator_recovery()
            reopen_daily_order(self.journal, self.bed, day, self.machine.daily_limit_ml)
            self.execute_order(make_order(doses_ml, [0] * len(doses_ml), day))

    def run_later_days(self):
        """Finish day 0 from a relocated run, then run days with an edit and a relocation each."""
        self.mechanics.free_intervals_mm = list(self.unobstructed_intervals)
        self._relocate_and_check_state()
        self.finish_day(0, DOSES_ML)
        dispensed_ml = np.array(self.get_dispensed_ml())
        if (dispensed_ml > np.array(DOSES_ML) + 0.01).any():
            self.violations.add("dose repeated")
        if (self.journal.get_dispensed_ml(0, 3)[:3] < np.array(DOSES_ML) - 0.1).any():
            self.violations.add("day not finished")
        self.expected_positions_m = list(STEMS)
        for day in range(1, DAY_COUNT):
            self.mechanics.watering_events.clear()
            self.edit_bed(day)
            doses_ml = [LATER_DOSE_ML] * len(self.bed.plants)
            if self.random.random() < 0.5:
                self.on_command("F44", lambda: self.driver.request_stop("a test"))
            self.execute_order(make_order(doses_ml, [0] * len(doses_ml), day))
            self._relocate_and_check_state()
            self.finish_day(day, doses_ml)
            self._check_later_day()

    def _relocate_and_check_state(self):
        state = self.journal.state
        self.relocate_run()
        if (state.stop_reason, state.tool) != (self.driver.stop_reason, self.journal.state.tool):
            self.violations.add("lost a stop or a tool")

    def _check_later_day(self):
        expected_ml = {
            position: LATER_DOSE_ML for position in self.expected_positions_m if position
        }
        dispensed_ml = Counter()
        for event in self.mechanics.watering_events:
            x_m, y_m, _ = self.machine.to_bed_frame([mm / 1000 for mm in event.position_mm])
            dispensed_ml[round(x_m, 2), round(y_m, 2)] += round(
                event.seconds * self.machine.flow_ml_per_s
            )
        if dispensed_ml != expected_ml:
            self.violations.add("a later day's water differs from the bed")


def run_campaign(directory, seeds, trial_type=FaultTrial):
    """Yield each seed's finished trial."""
    step_counts = {}
    for seed in seeds:
        rng = random.Random(seed)
        variant, fault_type = rng.randrange(8), FAULT_TYPES[seed % len(FAULT_TYPES)]
        if variant not in step_counts:
            step_counts[variant] = (
                trial_type(directory / f"clean{variant}", variant).run_day().working_steps
            )
        step_type = rng.choice(("write", "read", "journal"))
        step_index = rng.randint(1, step_counts[variant][step_type])
        trial = trial_type(
            directory / str(seed), variant, fault_type, step_type, step_index, seed
        ).run_day()
        trial.first_day_operator_call_count = trial.operator_call_count
        trial.run_later_days()
        trial.run.store.close()
        trial.machine_store.database.close()
        yield seed, trial
