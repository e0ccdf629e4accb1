"""The state that belongs to a physical machine: its stop, tool, position and water log."""

import datetime
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock

from garden_core.storage.database import Database, create_database
from garden_gantry.config import Point

FORMAT_VERSION = 1
STATE_TABLE = """gantry_state (
    only INTEGER PRIMARY KEY CHECK (only = 1), hold TEXT, halted INTEGER, inspected INTEGER,
    tool TEXT, in_slot INTEGER, between_places TEXT)"""
INSERT_INITIAL_STATE = "INSERT OR IGNORE INTO gantry_state VALUES (1, '', 0, 0, '', 0, 'null')"
SCHEMA = f"""
CREATE TABLE {STATE_TABLE};
{INSERT_INITIAL_STATE};
CREATE TABLE home (only INTEGER PRIMARY KEY CHECK (only = 1), x_m REAL, y_m REAL, z_m REAL);
CREATE TABLE pulses (time TEXT, date TEXT, daily INTEGER, x_m REAL, y_m REAL, ml REAL);
"""
# Created on first use, because format 1 predates it.
SOWINGS_TABLE = "sowings (run_id TEXT, date TEXT, x_m REAL, y_m REAL, species TEXT)"
# More than SQLite's WAL holds between two checkpoints.
RESERVE_BYTES = 5 * 2**20


class MachineState(NamedTuple):
    """The persistent state of the physical machine."""

    stop_reason: str  # non-empty while motion is disabled until an operator unlocks the machine
    halted: bool  # the board has confirmed the emergency stop
    inspected: bool  # an operator has unlocked the machine, and may have removed the tool
    tool: str
    in_slot: bool  # a tool is partly inserted into its slot
    position_bounds: tuple[Point, Point] | None  # the position is between these on each axis


class LoggedPulse(NamedTuple):
    """A valve pulse, in terms that do not depend on the run that sent it."""

    time: str  # ISO 8601 in UTC, equal to the pulse's `time` in that run's journal
    date: str  # ISO 8601 date of the season day
    daily: bool  # part of a daily order
    x_m: float | None  # the stem of the watered plant, or None for unattributed water
    y_m: float | None
    ml: float


class MachineStateStore:
    """Reads and updates the `MachineState` in the `gantry_state` table of `database`."""

    def __init__(self, database: Database) -> None:
        self.database = database

    @property
    def state(self) -> MachineState:
        sql = "SELECT hold, halted, inspected, tool, in_slot, between_places FROM gantry_state"
        [(*values, bounds_json)] = self.database.execute_sql(sql)
        return MachineState._make((*values, json.loads(bounds_json)))

    @property
    def stop_reason(self) -> str:
        return self.database.execute_sql("SELECT hold FROM gantry_state")[0][0]

    def update_state(
        self,
        *,
        stop_reason: str | None = None,
        halted: bool | None = None,
        inspected: bool | None = None,
        tool: str | None = None,
        in_slot: bool | None = None,
        bounds_json: str | None = None,
    ) -> None:
        """Update the `MachineState` fields whose arguments are not None."""
        columns = {
            "hold": stop_reason,
            "halted": halted,
            "inspected": inspected,
            "tool": tool,
            "in_slot": in_slot,
            "between_places": bounds_json,
        }
        self._write_columns({name: value for name, value in columns.items() if value is not None})

    def save_position_bounds(self, start: Point, end: Point) -> None:
        """Record that the tool mount is between `start` and `end` on each axis."""
        self.update_state(bounds_json=json.dumps([start, end]))

    def record_stop(self, reason: str) -> None:
        """Disable motion. The reason of an earlier stop is kept."""
        with self.database.begin_transaction():
            if (state := self.state).in_slot:
                reason += (
                    f"; the {state.tool} may be half way into its slot, so take it off by hand"
                )
            if not state.stop_reason:
                self.update_state(stop_reason=reason, halted=False)

    def clear_stop(self) -> None:
        """Clear the stop. The operator may have moved the machine, so its position is unknown."""
        if self.stop_reason:
            self.update_state(stop_reason="", inspected=True, in_slot=False, bounds_json="null")

    def merge_state(self, other: MachineState) -> None:
        """Adopt the stop and the tool of `other` where none is stored, and discard the position."""
        with self.database.begin_transaction():
            if other.stop_reason:
                self.record_stop(other.stop_reason)
            if other.tool and not self.state.tool:
                self.update_state(
                    tool=other.tool,
                    in_slot=other.in_slot,
                    inspected=other.inspected,
                    bounds_json="null",
                )

    def _write_columns(self, values: dict[str, object]) -> None:
        assignments = ", ".join(f"{column} = ?" for column in values)
        self.database.execute_sql(f"UPDATE gantry_state SET {assignments}", tuple(values.values()))


class MachineStore(MachineStateStore):
    """A machine's own database, which all of its runs share. It is created if absent."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                # A crash must not leave a file without tables under the final name.
                (temporary_path := path.with_suffix(".tmp")).unlink(missing_ok=True)
                with create_database(temporary_path, SCHEMA, FORMAT_VERSION):
                    pass
                temporary_path.replace(path)
        super().__init__(Database(path, FORMAT_VERSION, durable=True))
        self.name = path.stem

    def set_home(self, home_m: Point) -> None:
        """Convert the stored position to a bed frame in which the machine's home is `home_m`."""
        rows = self.database.execute_sql("SELECT x_m, y_m, z_m FROM home")
        if rows == [tuple(home_m)]:
            return
        with self.database.begin_transaction():
            if rows and (bounds := self.state.position_bounds):
                start, end = np.round(np.subtract(bounds, rows[0]) + home_m, 9).tolist()
                self.save_position_bounds(start, end)
            self.database.execute_sql("INSERT OR REPLACE INTO home VALUES (1, ?, ?, ?)", home_m)

    def log_pulse(self, pulse: LoggedPulse) -> None:
        self.database.execute_sql("INSERT INTO pulses VALUES (?, ?, ?, ?, ?, ?)", pulse)

    def log_sowing(self, run_id: str, date: datetime.date, location_m: Point, species: str) -> None:
        self.database.execute_sql(f"CREATE TABLE IF NOT EXISTS {SOWINGS_TABLE}")
        row = (run_id, date.isoformat(), *location_m, species)
        self.database.execute_sql("INSERT INTO sowings VALUES (?, ?, ?, ?, ?)", row)

    def list_sowing_locations(
        self, species: str, first_date: datetime.date, excluded_run_id: str
    ) -> list[Point]:
        """Return each (x, y) at which another run sowed `species` from `first_date` on."""
        if not self.database.execute_sql("SELECT 1 FROM sqlite_master WHERE name = 'sowings'"):
            return []
        sql = "SELECT x_m, y_m FROM sowings WHERE species = ? AND date >= ? AND run_id != ?"
        return self.database.execute_sql(sql, (species, first_date.isoformat(), excluded_run_id))

    def list_pulses(self, date: datetime.date, zone: datetime.tzinfo) -> list[LoggedPulse]:
        """Return the pulses that belong to a season day with this date, or were sent on it."""
        midnight = datetime.datetime.combine(date, datetime.time(), zone)
        start, end = (format_timestamp(midnight + datetime.timedelta(days)) for days in (0, 1))
        sql = "SELECT * FROM pulses WHERE date = ? OR (time >= ? AND time < ?) ORDER BY time"
        rows = self.database.execute_sql(sql, (date.isoformat(), start, end))
        return list(map(LoggedPulse._make, rows))


def format_timestamp(time: datetime.datetime | None = None) -> str:
    """Format `time`, by default the current time, in UTC. The results sort chronologically."""
    time = time or datetime.datetime.now(datetime.UTC)
    return time.astimezone(datetime.UTC).isoformat(timespec="milliseconds")
