"""A versioned SQLite file that several threads and processes share."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from garden_core.arrays import StateDict
from garden_core.errors import InputError


class CorruptDatabaseError(InputError, sqlite3.DatabaseError):
    """Commands report it as bad input; the gantry stops on it as on any other database error."""


class Database:
    """Safe to share between threads; each process opens its own.

    Committed data survives a crash and, if `durable`, a power cut.
    """

    def __init__(self, path: Path, version: int, durable: bool = False) -> None:
        self._path = path
        self._lock = threading.RLock()
        # In a read-only directory SQLite cannot create the WAL index; without a WAL it needs none.
        is_read_only = not (os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists())
        try:
            self._connection = _open_connection(path, "ro&immutable=1" if is_read_only else "rw")
            [stored_version] = self._connection.execute("PRAGMA user_version").fetchone()
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        except sqlite3.Error as error:
            raise InputError(f"{path}: cannot open the journal: {error}") from None
        if stored_version != version:
            self.close()
            raise InputError(
                f"{path}: journal format {stored_version}; this release reads format {version}"
            )

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def execute_sql(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        """Run one statement. Packages that keep tables of their own use this."""
        with self._lock:
            try:
                return self._connection.execute(sql, values).fetchall()
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT"):
                    raise CorruptDatabaseError(f"{self._path}: is damaged: {error}") from None
                raise

    def preallocate_space(self, size_bytes: int) -> None:
        """Preallocate `size_bytes`, so that writes succeed after the disk has filled up.

        SQLite keeps freed pages, and its WAL keeps its size for as long as the file is open.
        """
        self.execute_sql(f"CREATE TABLE IF NOT EXISTS reserve AS SELECT zeroblob({size_bytes:d})")
        self.execute_sql("DROP TABLE reserve")
        self.execute_sql("PRAGMA wal_checkpoint")

    def get_preallocated_bytes(self) -> int:
        sql = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        return self.execute_sql(sql)[0][0]

    @contextmanager
    def begin_transaction(self) -> Iterator[None]:
        """Commit all writes in the block atomically. A nested block joins the outer one."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield


@contextmanager
def create_database(path: Path, schema: str, version: int) -> Iterator[sqlite3.Connection]:
    """Create the tables, and commit them together with whatever the block inserts."""
    with closing(_open_connection(path, "rwc")) as connection:
        connection.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {schema}")
        yield connection
        connection.execute(f"PRAGMA user_version = {version}")
        connection.commit()


def serialize_arrays(values: Mapping[str, Any]) -> bytes:
    """MessagePack of name: (dtype, shape, bytes). Reading .npz is slow and not thread-safe."""
    arrays = {name: np.asarray(value) for name, value in values.items()}
    return msgpack.packb(
        {
            name: (dtype_to_descr(array.dtype), array.shape, array.tobytes())
            for name, array in arrays.items()
        }
    )


def deserialize_arrays(blob: bytes) -> StateDict:
    try:
        return {
            name: np.frombuffer(bytearray(data), descr_to_dtype(dtype)).reshape(shape)
            for name, (dtype, shape, data) in msgpack.unpackb(blob).items()
        }
    except ValueError, TypeError, AttributeError:
        raise CorruptDatabaseError("a record in the journal is damaged") from None


def _open_connection(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, timeout=60, isolation_level=None, check_same_thread=False)
