"""The gantry store of a run on a real machine, whose safety state outlives the run."""

import datetime
import math
import sqlite3
from contextlib import suppress

import numpy as np

from garden_core.bed import Bed
from garden_core.dose_limits import NO_PLANT
from garden_core.schedule import get_timezone
from garden_core.storage.season_run import SeasonRun
from garden_gantry.config import Point
from garden_gantry.execution.gantry_store import (
    IMPORTED_DAILY_ORDER_ID,
    IMPORTED_ORDER_ID,
    Dose,
    GantryStore,
)
from garden_gantry.execution.machine_store import LoggedPulse, MachineStore, format_timestamp
from garden_gantry.operations.water import WATERING_RADIUS_M

# The checkpoint that names the machine which the run last used.
CHECKPOINT_OWNER = "machine"
SAME_SEED_DISTANCE_M = 0.02
POSITION_COLUMNS = {"between_places"}


class HardwareGantryStore(GantryStore):
    """Keeps the `MachineState` in `machine`, and logs each pulse there too.

    The journal has a copy of the stop and the tool. It is read only when the run first meets a
    machine store: after an upgrade, or when the machine's port has a new name.
    """

    def __init__(self, run: SeasonRun, machine: MachineStore) -> None:
        super().__init__(run.store)
        self.database = machine.database
        self._machine = machine
        self._journal_copy = GantryStore(run.store)
        self._start_date = run.config.start_date
        self._run_id = run.config.run_id
        self._stem_cache: tuple[int, list[list[float]]] = (-1, [])
        checkpoint = run.store.load_checkpoint(CHECKPOINT_OWNER)
        if checkpoint is None or str(checkpoint["name"]) != machine.name:
            machine.merge_state(self._journal_copy.state)
            self._export_last_day()
            run.store.save_checkpoint(CHECKPOINT_OWNER, 0, {"name": np.array(machine.name)})

    def set_home(self, home_m: Point) -> None:
        self._machine.set_home(home_m)

    def begin_pulse(self, day: int, dose: Dose) -> int:
        time = format_timestamp()
        pulse_id = self._insert_pulse(day, dose, time, "unconfirmed")
        self._log_pulse(day, dose, time)
        return pulse_id

    def log_sowing(self, day: int, x_m: float, y_m: float, species: str) -> None:
        self._machine.log_sowing(self._run_id, self._get_date(day), (x_m, y_m), species)

    def was_sown_by_other_run(self, bed: Bed, plant: int, day: int) -> bool:
        species = bed.plants[plant].species
        # Until that seed's plant is mature, the new season cannot mean a different one.
        traits = bed.get_species(species)
        first_date = self._get_date(
            day - math.ceil(traits.germination_days + traits.maturation_days)
        )
        stem_m = bed.plants[plant].x_m, bed.plants[plant].y_m
        return any(
            math.dist(location_m, stem_m) < SAME_SEED_DISTANCE_M
            for location_m in self._machine.list_sowing_locations(species, first_date, self._run_id)
        )

    def import_machine_pulses(self, day: int) -> None:
        """Import the water that other runs dispensed on `day`, by the position of each plant.

        Open orders were planned without that water, so they are closed if there is any.
        """
        bed = self.store.get_bed()
        if not (pulses := self._machine.list_pulses(self._get_date(day), get_timezone(bed))):
            return
        with self.store.begin_transaction():
            sql = "SELECT time FROM gantry_pulses WHERE time >= ?"
            known_times = {time for (time,) in self.store.execute_sql(sql, (pulses[0].time,))}
            daily_order_id = self.get_daily_order_id(day) or IMPORTED_DAILY_ORDER_ID
            new_pulses = [pulse for pulse in pulses if pulse.time not in known_times]
            for time, _, daily, x_m, y_m, ml in new_pulses:
                plant = (
                    NO_PLANT
                    if x_m is None or y_m is None
                    else find_watered_plant(bed, day, (x_m, y_m))
                )
                dose = Dose(daily_order_id if daily else IMPORTED_ORDER_ID, plant, ml)
                self._insert_pulse(day, dose, time, "done")
            if new_pulses:
                self.close_orders("failed")

    def _write_columns(self, values: dict[str, object]) -> None:
        super()._write_columns(values)
        if values.keys() - POSITION_COLUMNS:
            with suppress(sqlite3.Error):  # a full or damaged journal must not undo a stop
                self._journal_copy._write_columns(values)

    def _export_last_day(self) -> None:
        """Log the pulses of the journal's last day that the machine's log lacks."""
        if (day := self.get_last_order_day()) is None:
            return
        logged_times = {
            pulse.time for pulse in self._machine.list_pulses(self._get_date(day), datetime.UTC)
        }
        sql = "SELECT time, order_id, plant, ml FROM gantry_pulses WHERE day = ?"
        with self.database.begin_transaction():
            for time, *dose in self.store.execute_sql(sql, (day,)):
                if time not in logged_times:
                    self._log_pulse(day, Dose(*dose), time)

    def _log_pulse(self, day: int, dose: Dose, time: str) -> None:
        if (revision := self.store.get_bed_revision()) != self._stem_cache[0]:
            self._stem_cache = revision, self.store.get_bed(revision).positions_m.tolist()
        stems_m = self._stem_cache[1]
        x_m, y_m = stems_m[dose.plant] if 0 <= dose.plant < len(stems_m) else (None, None)
        daily = dose.order_id in (self.get_daily_order_id(day), IMPORTED_DAILY_ORDER_ID)
        date = self._get_date(day).isoformat()
        self._machine.log_pulse(LoggedPulse(time, date, daily, x_m, y_m, dose.ml))

    def _get_date(self, day: int) -> datetime.date:
        return self._start_date + datetime.timedelta(days=day)


def find_watered_plant(bed: Bed, day: int, location_m: Point) -> int:
    """Return the index of the plant that water at (x, y) reaches on `day`, or `NO_PLANT`.

    A plant that is in the ground has priority over an earlier or later one at that position.
    """
    distances_m = np.linalg.norm(bed.positions_m - location_m, axis=1)
    is_in_ground = bed.is_in_ground(day)
    return min(
        np.flatnonzero(distances_m <= WATERING_RADIUS_M).tolist(),
        key=lambda index: (not is_in_ground[index], distances_m[index]),
        default=NO_PLANT,
    )
