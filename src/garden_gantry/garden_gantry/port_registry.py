"""Decides which port a run may open, and records each port's machine and last run."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from garden_core.errors import InputError
from garden_core.files import write_atomically
from garden_core.storage.paths import get_data_home
from garden_core.storage.season_run import SeasonRun
from garden_gantry.config import GantryConfig
from garden_gantry.driver.errors import GantryError
from garden_gantry.driver.ports import READ_TIMEOUT_S, GantryPort, SerialPort
from garden_gantry.execution.gantry_store import GantryStore
from garden_gantry.execution.hardware_store import HardwareGantryStore
from garden_gantry.execution.machine_store import MachineStore

# Long enough that CPU load cannot cause a timeout on an emulated board.
EMULATOR_TIMEOUT_S = 60


class PortEntry(NamedTuple):
    """A port's file in the registry. Several ports can name one machine."""

    port: Path
    run_directory: Path | None
    machine: str | None  # the file stem of its `MachineStore`


def create_port_factory(
    run: SeasonRun, machine: GantryConfig, is_cancelled: Callable[[], bool]
) -> Callable[[], GantryPort]:
    """Return a function that opens the run's port. Only a hardware run gets the bed file's port."""
    if not run.config.on_hardware:
        return lambda: _open_emulator(run.emulator_port, is_cancelled)
    if (port := machine.section.port) is None and not run.config.dry_run:
        raise InputError("gantry > port is missing: `garden doctor` lists the serial ports")
    return lambda: open_real_port(port, run)


def open_real_port(port: Path | None, run: SeasonRun) -> GantryPort:
    if port is None or run.config.dry_run or not run.config.on_hardware:
        raise InputError(f"{run.directory}: this run may not drive a real machine")
    serial_port = SerialPort(port)
    with suppress(OSError):
        # Commands that receive only --port find the run directory through this entry.
        _write_entry(PortEntry(port, run.directory, _get_machine_name(port)))
    return serial_port


def open_gantry_store(run: SeasonRun, port: Path | None = None) -> GantryStore:
    """Return the run's gantry store, joined with the machine's own if it drives a real one.

    Args:
        run: The run.
        port: The machine's port. Defaults to the one in the run's bed.
    """
    port = port or run.store.get_bed().gantry.port
    if port is None or run.config.dry_run or not run.config.on_hardware:
        return GantryStore(run.store)
    return HardwareGantryStore(run, open_machine_store(port))


def open_machine_store(port: Path) -> MachineStore:
    """Return the store of the machine on `port`, under any path that resolves to it."""
    entry = next(iter(_find_entries(port)), PortEntry(port, None, None))
    machine = MachineStore(_get_registry_directory() / f"{_get_machine_name(port)}.sqlite")
    if entry.machine is None and (last_run := find_last_run(port)):
        # An entry without a machine is from a release that kept the state in the last journal.
        with suppress(sqlite3.Error):
            HardwareGantryStore(last_run, machine)
    if entry.machine is None or entry.port != port.absolute():
        _write_entry(PortEntry(port, entry.run_directory, machine.name))
    return machine


def find_last_run(port: Path) -> SeasonRun | None:
    """Return the run that last used `port`, unless its directory has been moved or deleted."""
    for entry in _find_entries(port):
        if entry.run_directory and SeasonRun.is_run_directory(entry.run_directory):
            return SeasonRun(entry.run_directory)
    return None


def find_single_port() -> Path | None:
    """Return the only registered port that exists now, or None if there are none or several."""
    ports = {entry.port.resolve(): entry.port for entry in _read_entries() if entry.port.exists()}
    return ports.popitem()[1] if len(ports) == 1 else None


def get_port_directory(port: Path) -> Path:
    """Return the run directory for manual commands on a port that no season uses."""
    return _get_registry_directory() / hashlib.sha256(bytes(port.absolute())).hexdigest()[:16]


def _get_machine_name(port: Path) -> str:
    names = (entry.machine for entry in _find_entries(port) if entry.machine)
    return next(names, get_port_directory(port).name)


def _find_entries(port: Path) -> list[PortEntry]:
    return [entry for entry in _read_entries() if entry.port.resolve() == port.resolve()]


def _read_entries() -> list[PortEntry]:
    """Return all entries, newest first."""
    paths = sorted(_get_registry_directory().glob("*.json"), key=lambda path: -path.stat().st_mtime)
    return [
        PortEntry(
            Path(entry["port"]), Path(entry["run"]) if entry["run"] else None, entry.get("machine")
        )
        for entry in (json.loads(path.read_bytes()) for path in paths)
    ]


def _write_entry(entry: PortEntry) -> None:
    values = {
        "port": str(entry.port.absolute()),
        "run": str(entry.run_directory or ""),
        "machine": entry.machine,
    }
    write_atomically(get_port_directory(entry.port).with_suffix(".json"), json.dumps(values))


def _get_registry_directory() -> Path:
    return get_data_home() / ".ports"


def _open_emulator(symlink_path: Path, is_cancelled: Callable[[], bool]) -> GantryPort:
    deadline = time.monotonic() + EMULATOR_TIMEOUT_S
    while not symlink_path.exists() and time.monotonic() < deadline and not is_cancelled():
        time.sleep(READ_TIMEOUT_S)
    if not (symlink_path.exists() and symlink_path.resolve().is_relative_to("/dev/pts")):
        raise GantryError(
            f"{symlink_path} does not lead to an emulator; a simulated run opens no other port"
        )
    return SerialPort(symlink_path, EMULATOR_TIMEOUT_S)
