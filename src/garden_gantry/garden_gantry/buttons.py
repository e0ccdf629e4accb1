"""FarmBot's E-stop and unlock buttons, which are wired to the Raspberry Pi's GPIO pins."""

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from garden_core.bed.gantry import Buttons
from garden_core.errors import RunError
from garden_gantry.driver.driver import GantryDriver

BUTTON_STOP_REASON = "the E-stop button was pressed"
DEVICE_MODEL_PATH = Path("/proc/device-tree/model")
GPIO_ADVICE = (
    "Install lgpio and join the group gpio, or set gantry > buttons > enabled to false "
    "if the machine has no buttons"
)


def are_buttons_enabled(settings: Buttons) -> bool:
    """Return `settings.enabled`, which defaults to whether this computer is a Raspberry Pi."""
    if settings.enabled is not None:
        return settings.enabled
    return DEVICE_MODEL_PATH.exists() and b"Raspberry Pi" in DEVICE_MODEL_PATH.read_bytes()


def open_button(pin: int) -> Any:
    """Return a `gpiozero.Button` on BCM `pin`: pulled down and active high, as in FarmBot OS.

    Raises:
        RunError: There is no GPIO driver, or the pin is inaccessible or in use.
    """
    from gpiozero import Button

    try:
        return Button(pin, pull_up=False)
    except Exception as error:  # each GPIO backend has its own exception classes
        raise RunError(
            f"the button on GPIO {pin} cannot be read: {error}. {GPIO_ADVICE}"
        ) from error


class ButtonMonitor:
    """Stops `driver` from the GPIO thread, and queues unlock requests for the driver's thread."""

    def __init__(self, driver: GantryDriver) -> None:
        self._driver = driver
        self._open_buttons = ExitStack()
        self._unlock_requested = threading.Event()

    def start_monitoring(self) -> None:
        """Open the buttons if they are enabled. Raises `RunError` if one cannot be read."""
        settings = self._driver.machine.section.buttons
        if not are_buttons_enabled(settings):
            return
        self._stop_button = self._open_buttons.enter_context(open_button(settings.stop_pin))
        self._stop_button.when_pressed = self._on_stop_press
        if self._stop_button.is_pressed:
            self._on_stop_press()
        unlock_button = self._open_buttons.enter_context(open_button(settings.unlock_pin))
        unlock_button.when_pressed = self._on_unlock_press

    def apply_unlock_request(self) -> None:
        """Clear the stop if the unlock button was pressed after it."""
        if self._unlock_requested.is_set():
            self._unlock_requested.clear()
            self._driver.clear_stop()

    def close(self) -> None:
        self._open_buttons.close()

    def _on_stop_press(self) -> None:
        self._unlock_requested.clear()
        self._driver.request_stop(BUTTON_STOP_REASON)

    def _on_unlock_press(self) -> None:
        if self._driver.stop_reason and not self._stop_button.is_pressed:
            self._unlock_requested.set()
