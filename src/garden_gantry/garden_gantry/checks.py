"""The gantry checks of `garden doctor`."""

import sys
from contextlib import closing
from pathlib import Path

import click
from serial.tools.list_ports import comports

from garden_core.bed import Bed
from garden_core.bed.gantry import Buttons
from garden_core.checks import CheckResult
from garden_core.errors import InputError, RunError
from garden_core.records import Level
from garden_gantry.buttons import are_buttons_enabled, open_button
from garden_gantry.config import GantryConfig
from garden_gantry.driver.configure import identify_board
from garden_gantry.driver.errors import GantryError
from garden_gantry.driver.ports import PortInUseError, SerialPort
from garden_gantry.driver.protocol import BOOT_DURATION_S, FirmwareConnection
from garden_gantry.firmware.boards import Board
from garden_gantry.operations.water import get_watering_position
from garden_gantry.plant_clearance import TALL_PLANT_ADVICE, list_tall_species
from garden_gantry.port_registry import open_machine_store

BUTTON_TIMEOUT_S = 20


def list_missing_capabilities(bed: Bed, firmware: str = "") -> list[str]:
    """Describe each capability that the hardware lacks, with its consequence."""
    board = Board.from_version(firmware)
    missing = []
    if board and not board.supports_cutter:
        missing.append(
            "this board cannot work a cutter (Genesis 1.6 and later can): no pruning or weeding"
        )
    elif bed.gantry.cutter is None:
        missing.append("no cutter: no pruning or weeding")
    if board and board.express and bed.gantry.seeder:
        missing.append("an Express cannot change tools: no sowing")
    if not bed.has_real_camera:
        missing.append(
            "no camera: plant sizes come from the model, so the policy's cuts are left out"
        )
    if not bed.has_real_probes:
        fixed_ml = bed.gantry.fixed_dose_ml
        rule = (
            f"every plant gets {fixed_ml:g} mL a day"
            if fixed_ml
            else "doses are calculated, not checked"
        )
        missing.append(f"no soil probes: {rule}")
    if bed.weather is None:
        missing.append("no weather: rain, heat and frost are not known")
    if not bed.soil.is_real:
        missing.append("no soil type: doses are calculated for loam")
    return missing


def check_gantry(bed: Bed | None, port: Path | None = None) -> list[CheckResult]:
    """Check the configuration and the board, without motion. Opening a port resets most boards."""
    results = _check_config(bed) if bed else []
    firmware = ""
    if (port := port or (bed.gantry.port if bed else None)) is None:
        results.append(CheckResult(Level.ERROR, "The gantry has no port.", _format_port_advice()))
    else:
        firmware, result = _check_board(port)
        results.append(result)
        if port.exists() and (stop_reason := open_machine_store(port).stop_reason):
            advice = "Look at the machine, then run `garden gantry unlock`."
            results.append(
                CheckResult(Level.ERROR, f"The gantry is stopped: {stop_reason}.", advice)
            )
    results += check_buttons(bed.gantry.buttons if bed else Buttons())
    if bed:
        results += [
            CheckResult(Level.WARNING, f"Lacking: {message}.")
            for message in list_missing_capabilities(bed, firmware)
        ]
    return results


def check_buttons(settings: Buttons) -> list[CheckResult]:
    """Open each button, and at a terminal wait for the owner to press it."""
    if not are_buttons_enabled(settings):
        message = "The machine's E-stop button is not read, so pressing it stops nothing."
        advice = "Run on the machine's Raspberry Pi, or keep its power switch within reach."
        return [CheckResult(Level.WARNING, message, advice)]
    return [
        _check_button("E-stop", settings.stop_pin),
        _check_button("unlock", settings.unlock_pin),
    ]


def _check_button(name: str, pin: int) -> CheckResult:
    label = f"The {name} button on GPIO {pin}"
    advice = "Check its wiring, and the pins under gantry > buttons."
    try:
        button = open_button(pin)
    except RunError as error:
        return CheckResult(
            Level.ERROR, f"{error}.", "A running season holds the pins: end it first."
        )
    with button:
        if button.is_pressed:
            return CheckResult(Level.ERROR, f"{label} reads as pressed at rest.", advice)
        if not sys.stdin.isatty():
            return CheckResult(Level.WARNING, f"{label} is untested.", "Run this at a terminal.")
        click.echo(f"Press the {name} button within {BUTTON_TIMEOUT_S} s.", err=True)
        if button.wait_for_press(BUTTON_TIMEOUT_S):
            return CheckResult(Level.INFO, f"{label} works.")
    return CheckResult(Level.ERROR, f"{label} was not pressed, or does not work.", advice)


def _check_config(bed: Bed) -> list[CheckResult]:
    try:
        machine = GantryConfig.from_bed(bed, on_hardware=True)
    except InputError as error:
        advice = "See the gantry's keys in docs/hardware.md."
        return [CheckResult(Level.ERROR, line, advice) for line in str(error).splitlines()]
    results = [CheckResult(Level.INFO, "The bed file describes the gantry fully.")]
    if machine.tools.keys() - {"nozzle"} and machine.ruler_check_error:
        advice = "Until then, no tool except the nozzle is used."
        results.append(CheckResult(Level.ERROR, f"{machine.ruler_check_error}.", advice))
    if tall_species := list_tall_species(bed, machine):
        message = (
            f"These grow taller than the gantry's clearance of {machine.travel_clearance_m:.2f} m: "
            f"{', '.join(tall_species)}."
        )
        results.append(CheckResult(Level.WARNING, message, TALL_PLANT_ADVICE))
    plants = range(len(bed.plants))
    unreachable = [plant for plant in plants if not get_watering_position(bed, machine, plant)]
    if unreachable:
        labels = ", ".join(map(bed.get_plant_label, unreachable))
        message = f"Out of the gantry's reach, so never watered: {labels}."
        results.append(CheckResult(Level.WARNING, message, "Check home_m and travel_m."))
    return results


def _check_board(port: Path) -> tuple[str, CheckResult]:
    try:
        serial = SerialPort(port)
    except PortInUseError as error:
        return "", CheckResult(
            Level.WARNING, f"{error}.", "That is as it should be if a season runs."
        )
    except GantryError as error:
        return "", CheckResult(Level.ERROR, f"{error}.", _format_port_advice())
    with closing(serial):
        connection = FirmwareConnection(serial, lambda _: None)
        try:
            connection.send_emergency_stop(BOOT_DURATION_S)
            version = identify_board(connection).version
        except GantryError as error:
            advice = "Check the power, and that this is a FarmBot board with its stock firmware."
            return "", CheckResult(Level.ERROR, f"{port}: {error}.", advice)
    return version, CheckResult(
        Level.INFO, f"{port}: firmware {version} answers, and obeys a stop."
    )


def _format_port_advice() -> str:
    if ports := [port.device for port in comports()]:
        return f"Set gantry > port to one of {', '.join(ports)}, or its name in /dev/serial/by-id."
    return "This computer has no serial port; connect the board's USB cable and switch it on."
