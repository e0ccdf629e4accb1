"""Transports to an emulated board: in-process, or through a pty."""

import os
import selectors
import threading
import time
import tty
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from garden_gantry.emulator.firmware import FirmwareEmulator

READ_TIMEOUT_S = 0.25


class VirtualPort:
    """An in-process port on the board's clock, which advances only during a blocking read."""

    timeout_margin_s = 0.0

    def __init__(self, firmware: FirmwareEmulator) -> None:
        self.firmware = firmware
        self.sent: list[str] = []

    def get_time(self) -> float:
        return self.firmware.now

    def write(self, data: bytes) -> None:
        self.sent += data.decode("latin-1").splitlines()
        self.firmware.write(data)

    def read(self, wait: bool = True) -> bytes:
        firmware = self.firmware
        deadline = firmware.now + READ_TIMEOUT_S
        while wait and not firmware.chip.output and firmware.now < deadline:
            firmware.run_until(min(firmware.wake_at, deadline))
        return firmware.read()

    def close(self) -> None:
        pass


class PtyServer:
    """Serves a board at `symlink_path`. Like a board without USB, it does not reset on open.

    At `speed` 0 the clock advances only during a command, without delay; otherwise it runs at
    that multiple of real time. `before_reply` is called before any output is sent to the host.
    """

    def __init__(
        self,
        firmware: FirmwareEmulator,
        symlink_path: Path,
        speed: float,
        before_reply: Callable[[], None] = lambda: None,
    ) -> None:
        self._firmware = firmware
        self._symlink_path = symlink_path
        self._speed = speed
        self._before_reply = before_reply
        self._master, self._slave = os.openpty()
        self._shutdown_read_fd, self._shutdown_write_fd = os.pipe()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        firmware.run_until_idle()
        firmware.read()
        symlink_path.unlink(missing_ok=True)
        # Unlike /dev/pts/N, this path cannot refer to another terminal after a crash.
        symlink_path.symlink_to(f"/proc/{os.getpid()}/fd/{self._slave}")
        self._thread = threading.Thread(target=self._serve_pty, name="emulator", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._symlink_path.unlink(missing_ok=True)
        os.close(self._shutdown_write_fd)
        self._thread.join()
        for descriptor in self._master, self._slave, self._shutdown_read_fd:
            os.close(descriptor)

    def _serve_pty(self) -> None:
        firmware = self._firmware
        speed = self._speed
        unsent = b""
        epoch = time.monotonic() - firmware.now / (speed or 1)
        with selectors.DefaultSelector() as selector:
            selector.register(self._shutdown_read_fd, selectors.EVENT_READ)
            selector.register(self._master, selectors.EVENT_READ)
            while True:
                wait_s = epoch + firmware.wake_at / speed - time.monotonic() if speed else None
                if any(key.fd == self._shutdown_read_fd for key, _ in selector.select(wait_s)):
                    return
                if speed:
                    firmware.run_until((time.monotonic() - epoch) * speed)
                with suppress(BlockingIOError):
                    firmware.write(os.read(self._master, 4096))
                if not speed:
                    firmware.run_until_idle()
                self._before_reply()
                unsent += firmware.read()
                with suppress(BlockingIOError):
                    unsent = unsent[os.write(self._master, unsent) :]
                if speed:
                    unsent = b""  # a real UART drops output that the host does not read
                writing = selectors.EVENT_WRITE if unsent else 0
                selector.modify(self._master, selectors.EVENT_READ | writing)
