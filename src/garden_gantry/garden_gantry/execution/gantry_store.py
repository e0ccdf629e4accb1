"""The gantry's tables in a run's store. An intent is written before actuation, its result after."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.dose_limits import NO_PLANT
from garden_core.errors import InputError, RunError
from garden_core.storage.season_store import SeasonStore
from garden_gantry.config import Point
from garden_gantry.execution.machine_store import (
    INSERT_INITIAL_STATE,
    STATE_TABLE,
    MachineStateStore,
    format_timestamp,
)

# Each operation's task table has these columns, whose names date from format 1: `path` holds the
# task's parameters as JSON, and `share_done` the completed fraction.
TASK_COLUMNS = """
        id INTEGER PRIMARY KEY, order_id TEXT, day INTEGER, time TEXT, plant INTEGER,
        bed_revision INTEGER, path TEXT, share_done REAL, state TEXT"""
TASK_TABLE_PREFIX = "gantry_tasks_"
# Operation name to table, for the tables that predate `TASK_TABLE_PREFIX`.
FORMAT_1_TASK_TABLES = {"cut": "gantry_cuts"}
# The `order_id` of pulses that another run sent for its daily order, and for any other.
IMPORTED_DAILY_ORDER_ID = "other-run-daily"
IMPORTED_ORDER_ID = "other-run"

SCHEMA = (
    STATE_TABLE,
    "gantry_orders (id TEXT PRIMARY KEY, day INTEGER, daily INTEGER, state TEXT)",
    "gantry_doses (order_id TEXT, plant INTEGER, ml REAL, PRIMARY KEY (order_id, plant))",
    """gantry_pulses (
        id INTEGER PRIMARY KEY, order_id TEXT, day INTEGER, time TEXT, plant INTEGER, ml REAL,
        state TEXT)""",
    f"gantry_cuts ({TASK_COLUMNS})",
)
INDEXED_COLUMNS = (
    ("gantry_orders", "day"),
    ("gantry_orders", "state"),
    ("gantry_pulses", "day"),
    ("gantry_cuts", "day"),
    ("gantry_cuts", "state"),
)


class Dose(NamedTuple):
    """A volume of water for one plant, requested by one order."""

    order_id: str
    plant: int
    ml: float


class Task[P](NamedTuple):
    """One unit of an operation's work."""

    plant: int  # index in the bed, or NO_PLANT
    parameters: P
    id: int = 0  # assigned by the store, and unique across operations


def acquire_gantry_lock(run_directory: Path) -> FileLock:
    """Acquire the run's exclusive gantry lock. Raises `RunError` if another process holds it."""
    lock = FileLock(run_directory / "gantry.lock", thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise RunError(f"{run_directory}: another process is driving this gantry") from None
    return lock


class GantryStore(MachineStateStore):
    """Machine state, orders, water accounting and tasks. Creates its tables in `store` if absent.

    An order is `open` until it is `done`, `failed`, `stopped`, `cancelled` or `lapsed` (expired).
    A task goes from `pending` to `approved`, `unfinished` and `done`, unless it is `rejected` or
    ends like an order. These strings are part of the storage format.
    """

    def __init__(self, store: SeasonStore) -> None:
        super().__init__(store)
        self.store = store
        if store.execute_sql("SELECT 1 FROM sqlite_master WHERE name = 'gantry_state'"):
            return
        with store.begin_transaction():
            for table in SCHEMA:
                store.execute_sql(f"CREATE TABLE IF NOT EXISTS {table}")
            for table, column in INDEXED_COLUMNS:
                self._create_index(table, column)
            store.execute_sql(INSERT_INITIAL_STATE)

    def record_stop(self, reason: str) -> None:
        """Disable motion and close all queued work."""
        super().record_stop(reason)
        self.close_queued_work("stopped")

    def clear_stop(self) -> None:
        """Clear the stop. Work that is still queued is closed, so that unlocking starts nothing."""
        if self.stop_reason:
            self.close_queued_work("stopped")
        super().clear_stop()

    def set_home(self, home_m: Point) -> None:
        """Declare the bed frame of positions. Only a real machine's store outlives one."""

    def import_machine_pulses(self, day: int) -> None:
        """Import the water that other runs dispensed on `day`. Only a real machine has any."""

    def log_sowing(self, day: int, x_m: float, y_m: float, species: str) -> None:
        """Record a seed for other runs, before it is placed. Only a real machine has any."""

    def was_sown_by_other_run(self, bed: Bed, plant: int, day: int) -> bool:
        """Return whether another run has recently sown the species of `plant` at its position."""
        return False

    def get_order_state(self, order_id: str) -> str | None:
        rows = self.store.execute_sql("SELECT state FROM gantry_orders WHERE id = ?", (order_id,))
        return rows[0][0] if rows else None

    def add_order(self, order_id: str, day: int, daily: bool, state: str = "open") -> None:
        sql = "INSERT INTO gantry_orders (id, day, daily, state) VALUES (?, ?, ?, ?)"
        self.store.execute_sql(sql, (order_id, day, daily, state))

    def get_last_order_day(self) -> int | None:
        return self.store.execute_sql("SELECT max(day) FROM gantry_orders")[0][0]

    def get_daily_order_id(self, day: int) -> str | None:
        rows = self.store.execute_sql(
            "SELECT id FROM gantry_orders WHERE day = ? AND daily", (day,)
        )
        return rows[0][0] if rows else None

    def has_daily_order(self, day: int) -> bool:
        return self.get_daily_order_id(day) is not None

    def set_order_state(self, order_id: str, state: str) -> None:
        self.store.execute_sql("UPDATE gantry_orders SET state = ? WHERE id = ?", (state, order_id))

    def has_queued_work(self, day: int) -> bool:
        """Return whether `day` has an open order or an approved task."""
        queries = ["SELECT 1 FROM gantry_orders WHERE day = ? AND state = 'open'"]
        for table in self._get_task_tables().values():
            queries.append(f"SELECT 1 FROM {table} WHERE day = ? AND state = 'approved'")
        return bool(self.store.execute_sql(" UNION ".join(queries), [day] * len(queries)))

    def close_orders(self, state: str, keep_daily: bool = False) -> None:
        sql = "UPDATE gantry_orders SET state = ? WHERE state = 'open' AND NOT (daily AND ?)"
        self.store.execute_sql(sql, (state, keep_daily))

    def close_queued_work(self, state: str) -> None:
        """Set all open orders and approved tasks to `state`."""
        with self.store.begin_transaction():
            self.close_orders(state)
            for table in self._get_task_tables().values():
                self.store.execute_sql(
                    f"UPDATE {table} SET state = ? WHERE state = 'approved'", (state,)
                )

    def expire_queued_work(self, day: int) -> None:
        """Expire queued work of days other than `day`, and tasks of earlier bed revisions."""
        with self.store.begin_transaction():
            sql = "UPDATE gantry_orders SET state = 'lapsed' WHERE state = 'open' AND day != ?"
            self.store.execute_sql(sql, (day,))
            for table in self._get_task_tables().values():
                sql = f"""UPDATE {table} SET state = 'lapsed'
                    WHERE state IN ('pending', 'approved') AND (day != ? OR bed_revision != ?)"""
                self.store.execute_sql(sql, (day, self.store.get_bed_revision()))

    def add_dose(self, dose: Dose) -> None:
        sql = "INSERT INTO gantry_doses (order_id, plant, ml) VALUES (?, ?, ?)"
        self.store.execute_sql(sql, (dose.order_id, dose.plant, dose.ml))

    def reduce_dose(self, reduction: Dose) -> None:
        sql = "UPDATE gantry_doses SET ml = ml - ? WHERE order_id = ? AND plant = ?"
        self.store.execute_sql(sql, (reduction.ml, reduction.order_id, reduction.plant))

    def get_remaining_doses(self, day: int, order_id: str | None = None) -> list[Dose]:
        """Return the remaining volume of each dose of `order_id`, by default of all open orders.

        Unconfirmed pulses count as dispensed.
        """
        sql = """SELECT doses.order_id, doses.plant, max(doses.ml - coalesce(dispensed.ml, 0), 0)
            FROM gantry_orders AS orders JOIN gantry_doses AS doses ON doses.order_id = orders.id
            LEFT JOIN (
                SELECT order_id, plant, sum(ml) AS ml FROM gantry_pulses WHERE day = ?
                GROUP BY order_id, plant
            ) AS dispensed USING (order_id, plant)
            WHERE day = ? AND coalesce(orders.id = ?, state = 'open')
            ORDER BY orders.rowid, doses.plant"""
        return [Dose(*row) for row in self.store.execute_sql(sql, (day, day, order_id))]

    def begin_pulse(self, day: int, dose: Dose) -> int:
        """Record a valve pulse before it is sent, and return its id."""
        return self._insert_pulse(day, dose, format_timestamp(), "unconfirmed")

    def confirm_pulse(self, pulse_id: int) -> None:
        self.store.execute_sql("UPDATE gantry_pulses SET state = 'done' WHERE id = ?", (pulse_id,))

    def get_dispensed_ml(self, day: int, plant_count: int) -> FloatArray:
        """Return the volume dispensed per plant. An extra last entry holds unattributed water."""
        dispensed_ml = np.zeros(plant_count + 1)
        sql = "SELECT plant, sum(ml) FROM gantry_pulses WHERE day = ? GROUP BY plant"
        for plant, ml in self.store.execute_sql(sql, (day,)):
            dispensed_ml[plant if plant < plant_count else NO_PLANT] += ml
        return dispensed_ml

    def get_imported_daily_ml(self, day: int, plant_count: int) -> FloatArray:
        """Return the volume per plant that other runs dispensed for their daily order."""
        sql = """SELECT plant, sum(ml) FROM gantry_pulses WHERE day = ? AND order_id = ?
            GROUP BY plant"""
        volumes_ml = dict(self.store.execute_sql(sql, (day, IMPORTED_DAILY_ORDER_ID)))
        return np.array([volumes_ml.get(plant, 0.0) for plant in range(plant_count)])

    def get_committed_ml(self, day: int, plant_count: int) -> FloatArray:
        """Return `get_dispensed_ml` plus the remaining volume of open doses."""
        committed_ml = self.get_dispensed_ml(day, plant_count)
        for dose in self.get_remaining_doses(day):
            committed_ml[dose.plant] += dose.ml
        return committed_ml

    def add_task(
        self, operation_name: str, order_id: str, day: int, task: Task[Any], approved: bool
    ) -> None:
        """Store `task`, and expire the operation's queued tasks of other orders for its plant."""
        table = _get_task_table_name(operation_name)
        with self.store.begin_transaction():
            if operation_name not in self._get_task_tables():
                self.store.execute_sql(f"CREATE TABLE {table} ({TASK_COLUMNS})")
                self._create_index(table, "day")
                self._create_index(table, "state")
            sql = f"""UPDATE {table} SET state = 'lapsed'
                WHERE day = ? AND plant = ? AND order_id != ?
                AND state IN ('pending', 'approved')"""
            self.store.execute_sql(sql, (day, task.plant, order_id))
            last_id = max(
                self.store.execute_sql(f"SELECT coalesce(max(id), 0) FROM {name}")[0][0]
                for name in self._get_task_tables().values()
            )
            sql = f"""INSERT INTO {table}
                (id, order_id, day, time, plant, bed_revision, path, share_done, state)
                VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?)"""
            row = (
                last_id + 1,
                order_id,
                day,
                format_timestamp(),
                task.plant,
                self.store.get_bed_revision(),
            )
            state = "approved" if approved else "pending"
            self.store.execute_sql(sql, (*row, json.dumps(task.parameters), state))

    def list_tasks(self, operation_name: str, state: str) -> list[Task[Any]]:
        """Return the current bed revision's tasks in `state`, with JSON-decoded parameters."""
        if (table := self._get_task_tables().get(operation_name)) is None:
            return []
        sql = f"SELECT id, plant, path FROM {table} WHERE state = ? AND bed_revision = ?"
        rows = self.store.execute_sql(sql, (state, self.store.get_bed_revision()))
        return [Task(plant, json.loads(parameters), task_id) for task_id, plant, parameters in rows]

    def keep_task(self, operation_name: str, task_id: int, bed_revision: int) -> None:
        """Make a queued task valid for `bed_revision`."""
        sql = f"UPDATE {_get_task_table_name(operation_name)} SET bed_revision = ? WHERE id = ?"
        self.store.execute_sql(sql, (bed_revision, task_id))

    def list_task_progress(self, operation_name: str, day: int) -> list[tuple[Task[Any], float]]:
        """Return the tasks of `day` with a completed fraction above 0, in ascending order of it."""
        if (table := self._get_task_tables().get(operation_name)) is None:
            return []
        sql = f"""SELECT id, plant, path, share_done FROM {table}
            WHERE day = ? AND share_done > 0 ORDER BY share_done"""
        return [
            (Task(plant, json.loads(parameters), task_id), fraction)
            for task_id, plant, parameters, fraction in self.store.execute_sql(sql, (day,))
        ]

    def list_started_tasks(
        self, operation_name: str, first_day: int = 0
    ) -> list[tuple[int, Task[Any]]]:
        """Return the day and task of each task from `first_day` on that may have been executed."""
        if (table := self._get_task_tables().get(operation_name)) is None:
            return []
        sql = f"""SELECT day, id, plant, path FROM {table}
            WHERE day >= ? AND state IN ('unfinished', 'done')"""
        return [
            (day, Task(plant, json.loads(parameters), task_id))
            for day, task_id, plant, parameters in self.store.execute_sql(sql, (first_day,))
        ]

    def set_task_approval(self, task_id: int, approve: bool) -> None:
        """Approve a pending task of any operation, or reject a pending or approved one.

        Raises:
            InputError: No such task is queued, or `approve` is True while the gantry is stopped.
        """
        with self.store.begin_transaction():
            if approve and (stop_reason := self.stop_reason):
                raise InputError(f"the gantry is stopped ({stop_reason}); unlock it first")
            for name in self._get_task_tables():
                tasks = self.list_tasks(name, "pending")
                if not approve:
                    tasks += self.list_tasks(name, "approved")
                if any(task.id == task_id for task in tasks):
                    self.set_task_state(name, task_id, "approved" if approve else "rejected")
                    return
            raise InputError(f"cut {task_id} is not waiting: it was decided, or has expired")

    def begin_task(self, operation_name: str, task_id: int) -> bool:
        """Mark an approved task as started. False if it is rejected, expired or already started."""
        sql = f"""UPDATE {_get_task_table_name(operation_name)} SET state = 'unfinished'
            WHERE id = ? AND state = 'approved' AND bed_revision = ? RETURNING id"""
        return bool(self.store.execute_sql(sql, (task_id, self.store.get_bed_revision())))

    def set_task_state(
        self, operation_name: str, task_id: int, state: str, completed_fraction: float = 0
    ) -> None:
        table = _get_task_table_name(operation_name)
        sql = f"UPDATE {table} SET state = ?, time = ?, share_done = ? WHERE id = ?"
        self.store.execute_sql(sql, (state, format_timestamp(), completed_fraction, task_id))

    def get_history(self, days: range = range(2**31)) -> list[dict[str, Any]]:
        """Return the pulses (`amount` in mL) and tasks (`amount` is the completed fraction)."""
        tables = self._get_task_tables()
        queries = ["SELECT day, time, plant, 'water', ml, state, order_id FROM gantry_pulses"]
        for table in tables.values():
            queries.append(f"SELECT day, time, plant, ?, share_done, state, order_id FROM {table}")
        sql = f"""SELECT * FROM ({" UNION ALL ".join(queries)})
            WHERE day >= ? AND day < ? ORDER BY day, time"""
        rows = self.store.execute_sql(sql, (*tables, days.start, days.stop))
        keys = ("day", "time", "plant", "action", "amount", "state", "order")
        return [dict(zip(keys, row, strict=True)) for row in rows]

    def _insert_pulse(self, day: int, dose: Dose, time: str, state: str) -> int:
        sql = """INSERT INTO gantry_pulses (order_id, day, time, plant, ml, state)
            VALUES (?, ?, ?, ?, ?, ?) RETURNING id"""
        return self.store.execute_sql(sql, (dose.order_id, day, time, dose.plant, dose.ml, state))[
            0
        ][0]

    def _get_task_tables(self) -> dict[str, str]:
        """Return existing task tables by operation name. Another process may add one any time."""
        sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB ?"
        rows = self.store.execute_sql(sql, (f"{TASK_TABLE_PREFIX}*",))
        names = [table.removeprefix(TASK_TABLE_PREFIX) for (table,) in rows]
        return {name: _get_task_table_name(name) for name in (*FORMAT_1_TASK_TABLES, *names)}

    def _create_index(self, table: str, column: str) -> None:
        self.store.execute_sql(f"CREATE INDEX IF NOT EXISTS {table}_{column} ON {table} ({column})")


def _get_task_table_name(operation_name: str) -> str:
    # The result is interpolated into SQL, and names are also read back from the database file.
    if not operation_name.isidentifier():
        raise InputError(f"operation name {operation_name!r} is not an identifier")
    return FORMAT_1_TASK_TABLES.get(operation_name, TASK_TABLE_PREFIX + operation_name)
