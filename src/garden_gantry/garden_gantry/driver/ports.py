"""The serial port, and the clock for its deadlines."""

import errno
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import serial

from garden_gantry.driver.errors import GantryError

BAUD_RATE = 115_200
# A read returns at least this often, so that a stop request is handled promptly.
READ_TIMEOUT_S = 0.05
WRITE_TIMEOUT_S = 2


class PortInUseError(GantryError):
    pass


class GantryPort(Protocol):
    timeout_margin_s: float  # added to every deadline

    def get_time(self) -> float: ...

    def write(self, data: bytes) -> None: ...

    def read(self, wait: bool = True) -> bytes: ...

    def close(self) -> None: ...


class SerialPort:
    def __init__(self, path: Path, timeout_margin_s: float = 0) -> None:
        self.path = path
        self.timeout_margin_s = timeout_margin_s
        with self._translate_errors():
            self._serial = serial.Serial(
                str(path),
                BAUD_RATE,
                timeout=READ_TIMEOUT_S,
                write_timeout=WRITE_TIMEOUT_S + timeout_margin_s,
                exclusive=True,
            )

    def get_time(self) -> float:
        return time.monotonic()

    def write(self, data: bytes) -> None:
        with self._translate_errors():
            self._serial.write(data)

    def read(self, wait: bool = True) -> bytes:
        with self._translate_errors():
            first_byte = self._serial.read(1) if wait else b""
            return first_byte + self._serial.read(self._serial.in_waiting)

    def close(self) -> None:
        self._serial.close()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, termios.error) as error:
            match getattr(error, "errno", None):
                case errno.EAGAIN:
                    raise PortInUseError(
                        f"{self.path}: another program is using the port"
                    ) from None
                case errno.ENOENT:
                    reason = "no such port; is the cable plugged in?"
                case errno.EACCES:
                    reason = "permission denied; add yourself to the group dialout"
                case _:
                    reason = f"the serial link failed: {error}"
            raise GantryError(f"{self.path}: {reason}") from None
