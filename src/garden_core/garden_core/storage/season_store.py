"""A season's journal: the SQLite file from which any node restores its state."""

import time
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from garden_core.arrays import StateDict
from garden_core.bed import Bed
from garden_core.errors import InputError, format_validation_error
from garden_core.records import Alert, Level, Record, Weather
from garden_core.storage.database import (
    Database,
    create_database,
    deserialize_arrays,
    serialize_arrays,
)

FORMAT_VERSION = 1
SCHEMA = """
CREATE TABLE beds (revision INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE records (kind TEXT, day INTEGER, arrays BLOB NOT NULL, PRIMARY KEY (kind, day));
CREATE TABLE memories (owner TEXT, day INTEGER, arrays BLOB NOT NULL, PRIMARY KEY (owner, day));
CREATE TABLE alerts (
    day INTEGER, level INTEGER, source TEXT, code TEXT, text TEXT, plant INTEGER,
    UNIQUE (day, source, code, plant, text)
);
"""
# Created by the first alert, since journals of earlier releases lack it. `id` is the alert's rowid.
ALERT_TIMES_TABLE = "CREATE TABLE IF NOT EXISTS alert_times (id INTEGER PRIMARY KEY, time_s REAL)"


class SeasonStore(Database):
    """Bed revisions, daily records, node checkpoints and alerts.

    Args:
        path: An existing journal.
        durable: Whether each commit must also survive a power cut.
    """

    def __init__(self, path: Path, durable: bool = False) -> None:
        super().__init__(path, FORMAT_VERSION, durable)

    @staticmethod
    def create_file(path: Path, initial_bed: Bed) -> None:
        with create_database(path, SCHEMA, FORMAT_VERSION) as connection:
            connection.execute("INSERT INTO beds VALUES (0, ?)", (_serialize_bed(initial_bed),))

    def get_bed_revision(self) -> int:
        return self.execute_sql("SELECT max(revision) FROM beds")[0][0]

    def get_bed(self, revision: int | None = None) -> Bed:
        revision = self.get_bed_revision() if revision is None else revision
        [(text,)] = self.execute_sql("SELECT json FROM beds WHERE revision = ?", (revision,))
        try:
            return Bed.model_validate_json(text)
        except ValidationError as error:
            reason = format_validation_error(error)
            raise InputError(
                f"the journal's bed is damaged, or from another release: {reason}"
            ) from None

    def add_bed_revision(self, change: Callable[[Bed], Bed]) -> Bed:
        """Store a new revision. Plants keep their index for life, so none is ever deleted."""
        with self.begin_transaction():
            old_bed = self.get_bed()
            new_bed = change(old_bed)
            old_species = [plant.species for plant in old_bed.plants]
            if [plant.species for plant in new_bed.plants[: len(old_species)]] != old_species:
                raise InputError("a running season's plants cannot be reordered or deleted")
            self.execute_sql(
                "INSERT INTO beds VALUES (?, ?)",
                (self.get_bed_revision() + 1, _serialize_bed(new_bed)),
            )
        return new_bed

    def save_record(self, record: Record) -> None:
        row = (record.type_name, record.day, serialize_arrays(vars(record)))
        self.execute_sql("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", row)

    def get_record[R: Record](self, record_type: type[R], day: int) -> R | None:
        return next(iter(self.get_records(record_type, day, day + 1)), None)

    def get_last_day(self, record_type: type[Record]) -> int | None:
        return self.execute_sql(
            "SELECT max(day) FROM records WHERE kind = ?", (record_type.type_name,)
        )[0][0]

    def get_latest_record[R: Record](self, record_type: type[R]) -> R | None:
        day = self.get_last_day(record_type)
        return None if day is None else self.get_record(record_type, day)

    def get_records[R: Record](
        self, record_type: type[R], start: int = 0, stop: int = 2**31
    ) -> list[R]:
        """The records of days `start` to `stop - 1`, in order. Missed days have none."""
        rows = self.execute_sql(
            "SELECT arrays FROM records WHERE kind = ? AND day >= ? AND day < ? ORDER BY day",
            (record_type.type_name, start, stop),
        )
        return [record_type.from_values(deserialize_arrays(blob)) for (blob,) in rows]

    def get_weather(self, day: int) -> Weather:
        """Return the weather as it was known on `day`, or on the last earlier day that has any."""
        sql = "SELECT max(day) FROM records WHERE kind = ? AND day <= ?"
        [(stored_day,)] = self.execute_sql(sql, (Weather.type_name, day))
        weather = None if stored_day is None else self.get_record(Weather, stored_day)
        return weather or Weather.create_unknown(day)

    def save_checkpoint(self, owner: str, day: int, state_dict: StateDict) -> None:
        """Replace the checkpoint of `owner`."""
        with self.begin_transaction():
            self.delete_checkpoint(owner)
            self.execute_sql(
                "INSERT INTO memories VALUES (?, ?, ?)", (owner, day, serialize_arrays(state_dict))
            )

    def delete_checkpoint(self, owner: str) -> None:
        self.execute_sql("DELETE FROM memories WHERE owner = ?", (owner,))

    def load_checkpoint(self, owner: str) -> StateDict | None:
        rows = self.execute_sql("SELECT arrays FROM memories WHERE owner = ?", (owner,))
        return deserialize_arrays(rows[0][0]) if rows else None

    def add_alert(self, alert: Alert) -> bool:
        """False if the same alert was already raised that day."""
        row = (alert.day, int(alert.level), alert.source, alert.code, alert.text, int(alert.plant))
        sql = "INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?, ?, ?) RETURNING rowid"
        with self.begin_transaction():
            if inserted := self.execute_sql(sql, row):
                self.execute_sql(ALERT_TIMES_TABLE)
                sql = "INSERT OR REPLACE INTO alert_times VALUES (?, ?)"
                self.execute_sql(sql, (inserted[0][0], time.time()))
        return bool(inserted)

    def get_alerts(self, start: int = 0) -> list[Alert]:
        rows = self.execute_sql("SELECT * FROM alerts WHERE day >= ? ORDER BY rowid", (start,))
        return [Alert(day, Level(level), *rest) for day, level, *rest in rows]

    def get_timed_alerts(self) -> list[tuple[Alert, float | None]]:
        """Return each alert with the POSIX time at which it was first raised, if that is stored."""
        if not self.has_table("alert_times"):
            return [(alert, None) for alert in self.get_alerts()]
        sql = """SELECT time_s, alerts.* FROM alerts LEFT JOIN alert_times ON id = alerts.rowid
            ORDER BY alerts.rowid"""
        return [
            (Alert(day, Level(level), *rest), time_s)
            for time_s, day, level, *rest in self.execute_sql(sql)
        ]

    def has_table(self, name: str) -> bool:
        return bool(self.execute_sql("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))


def _serialize_bed(bed: Bed) -> str:
    return bed.with_inlined_species().model_dump_json(exclude_unset=True)
