"""A survey's SQLite store, from which every node restores its state."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from garden_core.arrays import StateDict
from garden_core.storage.database import (
    Database,
    create_database,
    deserialize_arrays,
    serialize_arrays,
)

FORMAT_VERSION = 1
SCHEMA = """
CREATE TABLE readings (
    step INTEGER PRIMARY KEY, plot INTEGER NOT NULL, stationary INTEGER NOT NULL,
    value REAL NOT NULL, time TEXT DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
CREATE TABLE extra_readings (
    step INTEGER NOT NULL, plot INTEGER NOT NULL, stationary INTEGER NOT NULL,
    value REAL NOT NULL, time TEXT DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    trait INTEGER NOT NULL, PRIMARY KEY (step, trait)
);
CREATE TABLE arrays (name TEXT PRIMARY KEY, packed BLOB NOT NULL);
"""


class SurveyStore(Database):
    """`readings` holds trait 0. Only a survey of several traits needs `extra_readings`."""

    def __init__(self, path: Path, durable: bool = False, trait_count: int = 1) -> None:
        super().__init__(path, FORMAT_VERSION, durable)
        self._steps_query = "SELECT step FROM readings"
        if trait_count > 1:
            self._steps_query += " UNION SELECT step FROM extra_readings"

    @staticmethod
    def create_file(path: Path, contents: Mapping[str, Mapping[str, Any]]) -> None:
        with create_database(path, SCHEMA, FORMAT_VERSION) as db:
            rows = [(name, serialize_arrays(values)) for name, values in contents.items()]
            db.executemany("INSERT INTO arrays VALUES (?, ?)", rows)

    def save_arrays(self, name: str, values: Mapping[str, Any]) -> None:
        self.execute_sql(
            "INSERT OR REPLACE INTO arrays VALUES (?, ?)", (name, serialize_arrays(values))
        )

    def load_arrays(self, name: str) -> StateDict | None:
        rows = self.execute_sql("SELECT packed FROM arrays WHERE name = ?", (name,))
        return deserialize_arrays(rows[0][0]) if rows else None

    def load_scalars(self, name: str) -> dict[str, Any]:
        return {key: value.item() for key, value in (self.load_arrays(name) or {}).items()}

    def add_reading(
        self, step: int, plot: int, stationary: bool, value: float, trait_index: int = 0
    ) -> None:
        if trait_index:
            self.execute_sql(
                "INSERT OR IGNORE INTO extra_readings (step, plot, stationary, value, trait) "
                "VALUES (?, ?, ?, ?, ?)",
                (step, plot, stationary, value, trait_index),
            )
        else:
            self.execute_sql(
                "INSERT OR IGNORE INTO readings (step, plot, stationary, value) "
                "VALUES (?, ?, ?, ?)",
                (step, plot, stationary, value),
            )

    def get_readings(self, trait_index: int = 0) -> list[tuple[int, int, int, float, str]]:
        """Return each reading's step, plot index, stationary flag, value and time."""
        query = "SELECT step, plot, stationary, value, time FROM"
        if trait_index:
            return self.execute_sql(
                f"{query} extra_readings WHERE trait = ? ORDER BY step", (trait_index,)
            )
        return self.execute_sql(f"{query} readings ORDER BY step")

    def get_measured_steps(self) -> list[int]:
        return [step for (step,) in self.execute_sql(f"{self._steps_query} ORDER BY step")]

    def count_readings(self) -> int:
        """Return the number of steps at which any trait was read."""
        return self.execute_sql(f"SELECT count(*) FROM ({self._steps_query})")[0][0]
