"""Sends an emergency stop, whether or not another process has the serial port open."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from garden_core.errors import RunError
from garden_gantry.driver.ports import PortInUseError, SerialPort
from garden_gantry.driver.protocol import (
    BOOT_DURATION_S,
    STOP_RETRY_INTERVAL_S,
    STOP_TIMEOUT_S,
    FirmwareConnection,
)
from garden_gantry.execution.machine_store import MachineStateStore

OPERATOR_STOP_REASON = "a person asked for it"


def send_emergency_stop(port: Path, store: MachineStateStore | None) -> None:
    """Block until the board confirms. The store persists the stop, which a board reset clears."""
    if store:
        with suppress(sqlite3.Error):
            store.record_stop(OPERATOR_STOP_REASON)
    try:
        serial = SerialPort(port)
    except PortInUseError:
        _stop_shared_port(port, store)
        return
    with closing(serial):
        FirmwareConnection(serial, lambda _: None).send_emergency_stop(BOOT_DURATION_S)


def _stop_shared_port(port: Path, store: MachineStateStore | None) -> None:
    """The port's owner receives the replies, so the confirmation is read from the store."""
    deadline = time.monotonic() + STOP_TIMEOUT_S
    with os.fdopen(os.open(port, os.O_WRONLY | os.O_NOCTTY), "wb", buffering=0) as device_file:
        while time.monotonic() < deadline:
            device_file.write(b"E")
            time.sleep(STOP_RETRY_INTERVAL_S)
            if store and (state := store.state).stop_reason and state.halted:
                return
    raise RunError("the stop was sent, but the port's owner has not confirmed it; cut the power")
