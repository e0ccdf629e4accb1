"""Gantry primitives in the bed frame: connect, move, dispense, read a pin and stop."""

import math
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from garden_core.errors import InputError
from garden_gantry.config import GantryConfig, Point, format_position
from garden_gantry.driver.configure import configure_board, identify_board
from garden_gantry.driver.errors import (
    BladeJamError,
    GantryError,
    OperationCancelledError,
    OperatorRequiredError,
    StallError,
)
from garden_gantry.driver.ports import GantryPort
from garden_gantry.driver.protocol import BOOT_DURATION_S, FirmwareConnection
from garden_gantry.driver.replies import FirmwareReply
from garden_gantry.execution.gantry_store import Dose, GantryStore
from garden_gantry.firmware.boards import CUTTER_LOAD_PIN, CUTTER_PINS, MAX_ADC_COUNT, Board
from garden_gantry.firmware.codes import CommandCode, ReplyCode
from garden_gantry.firmware.parameters import AXES, AXIS_NAMES, FirmwareParameter, Z

# The board reads no input during a pulse, so this is also the worst-case stop latency.
MAX_PULSE_MS = 2000
ARRIVAL_TOLERANCE_M = 0.005
FULL_SPEED = (0, 0, 0)
# A pin guard samples at 1 Hz and resets its counter only after it samples the pin low.
GUARD_RESET_MS = 1100
MAX_SWITCH_ON_ATTEMPTS = 3


class GantryDriver:
    """Controls one gantry from one thread. `request_stop` may be called from any thread.

    Args:
        machine: The gantry's configuration.
        journal: The store for the machine state and valve pulses.
        open_port: Opens the port, on first use and after each disconnect.
        on_position: Receives position reports, in metres in the bed frame, once homed.
    """

    def __init__(
        self,
        machine: GantryConfig,
        journal: GantryStore,
        open_port: Callable[[], GantryPort],
        on_position: Callable[[Point], None] = lambda _: None,
    ) -> None:
        self.machine = machine
        self.journal = journal
        self.board: Board | None = None
        self.position: Point | None = None  # known only after homing
        self.is_cancelled: Callable[[], bool] = lambda: False
        self._open_port = open_port
        self._on_position = on_position
        self._connection: FirmwareConnection | None = None
        self._last_report: FirmwareReply | None = None
        self._stop_requested = threading.Event()
        self._unsaved_stop_reason = ""
        self._max_load_counts: int | None = None
        self._signs = [
            -1 if machine.parameters[FirmwareParameter.NEGATIVE + axis] else 1 for axis in AXES
        ]

    @property
    def stop_reason(self) -> str:
        # Checking the unsaved reason first keeps a stop from blocking on another process's write.
        return self._unsaved_stop_reason or self.journal.stop_reason

    def ensure_connected(self) -> tuple[FirmwareConnection, Board]:
        """Open the port if necessary. A new connection leaves the board locked."""
        if self._connection is None or self.board is None:
            self.close_connection()
            self._connection = FirmwareConnection(self._open_port(), self._on_position_reply)
            self._connection.send_emergency_stop(BOOT_DURATION_S)
            self.board = identify_board(self._connection)
        return self._connection, self.board

    def close_connection(self) -> None:
        if self._connection:
            self._connection.port.close()
        self._connection = self.board = self.position = None

    def request_stop(self, reason: str) -> None:
        """Abort the current work immediately, and disable motion until `unlock` is called."""
        self._unsaved_stop_reason = reason
        self._stop_requested.set()
        with suppress(sqlite3.Error):
            self.journal.record_stop(reason)
            self._unsaved_stop_reason = ""

    def clear_stop(self) -> None:
        self.journal.clear_stop()
        self._unsaved_stop_reason = ""

    def disable_outputs(self) -> bool:
        """Disable the motors and outputs. Return False if the board did not confirm."""
        self.position = None
        try:
            if self._connection is None:
                return False
            self._connection.send_emergency_stop()
        except GantryError:
            self.close_connection()
            return False
        with suppress(sqlite3.Error):
            self.journal.update_state(halted=True)
        return True

    @contextmanager
    def stop_on_error(self) -> Iterator[None]:
        """Disable the motors and outputs if the block raises, then re-raise."""
        try:
            yield
        except BaseException as error:
            try:
                self.disable_outputs()
            finally:
                if isinstance(error, OperatorRequiredError):
                    self.request_stop(str(error))
            raise
        finally:
            self.position = None

    def initialize_board(self) -> Board:
        """Connect, configure and unlock the board. The position is unknown until homing."""
        self.raise_if_stopped()
        connection, board = self.ensure_connected()
        self.journal.set_home(self.machine.home_m)
        connection.drain_replies()
        configure_board(connection, board, self.machine.parameters, self.machine.vacuum_guard_s)
        self.raise_if_stopped()
        if connection.halted:
            connection.unlock_board()
            pins = [board.water_pin, *(CUTTER_PINS if board.supports_cutter else ())]
            for pin in pins + ([board.vacuum_pin] if self.machine.section.seeder else []):
                connection.execute_command(f"{CommandCode.SET_PIN_MODE} P{pin} M1")
        return board

    def raise_if_stopped(self) -> None:
        self._stop_requested.clear()
        if reason := self.stop_reason:
            raise OperatorRequiredError(reason)
        # A tool left partly in its slot would need an operator, so cancellation waits for it.
        if self.is_cancelled() and not self.journal.state.in_slot:
            raise OperationCancelledError("cancelled")

    def execute_command(self, command: str, duration_s: float = 0) -> list[FirmwareReply]:
        self.raise_if_stopped()
        return self.ensure_connected()[0].execute_command(
            command, duration_s, self._check_interrupt
        )

    def read_pin(self, pin: int, analog: bool = False) -> int:
        replies = self.execute_command(f"{CommandCode.READ_PIN} P{pin} M{int(analog)}")
        reported_pin, value = find_last_reply(replies, ReplyCode.PIN_VALUE).parse_values("P", "V")
        if reported_pin != pin or not 0 <= value <= (MAX_ADC_COUNT if analog else 1):
            raise GantryError(f"garbled reading of pin {pin}")
        return int(value)

    def switch_on_guarded_pin(self, pin: int) -> None:
        """Reset the guard of `pin`, set the pin high and verify that it stays high."""
        # After a long move the guard processes its missed samples, and may clear the pin at once.
        for _ in range(MAX_SWITCH_ON_ATTEMPTS):
            self.execute_command(
                f"{CommandCode.PULSE_PIN} P{pin} V0 W0 T{GUARD_RESET_MS} M0", GUARD_RESET_MS / 1000
            )
            self.execute_command(f"{CommandCode.WRITE_PIN} P{pin} V1 M0")
            if self.read_pin(pin):
                return
        raise GantryError(f"output pin {pin} does not stay on")

    def switch_off_pin(self, pin: int) -> None:
        self.execute_command(f"{CommandCode.WRITE_PIN} P{pin} V0 M0")

    @contextmanager
    def limit_cutter_load(self, max_load_counts: int) -> Iterator[None]:
        """Raise `BladeJamError` if the load exceeds `max_load_counts` in or after the block."""
        self.ensure_connected()[0].pin_reports.clear()
        self._max_load_counts = max_load_counts
        try:
            yield
            # The board reports twice a second, which can miss the end of a move.
            self._check_load(self.read_pin(CUTTER_LOAD_PIN, analog=True))
        finally:
            self._max_load_counts = None

    def dispense_water(self, day: int, dose: Dose) -> None:
        """Dispense `dose` at the current position, in pulses timed by the firmware."""
        flow = self.machine.flow_ml_per_s
        self.open_valve(day, dose, compute_valve_time_ms(dose.ml, flow), flow)

    def open_valve(self, day: int, dose: Dose, total_ms: int, flow_ml_per_s: float) -> None:
        if (tool := self.journal.state.tool) not in ("", "nozzle"):
            raise InputError(f"the {tool} is mounted; put it back with `garden gantry home`")
        connection, board = self.ensure_connected()
        for elapsed_ms in range(0, total_ms, MAX_PULSE_MS):
            self.raise_if_stopped()
            ms = min(total_ms - elapsed_ms, MAX_PULSE_MS)
            pulse_id = self.journal.begin_pulse(day, dose._replace(ml=ms * flow_ml_per_s / 1000))
            connection.execute_command(
                f"{CommandCode.PULSE_PIN} P{board.water_pin} V1 W0 T{ms} M0", ms / 1000
            )
            self.journal.confirm_pulse(pulse_id)

    def move_via_safe_height(self, target: Point, height_m: float | None = None) -> None:
        """Move to `target` in three steps: up to `height_m` or the safe height, across and down."""
        machine = self.machine
        start = self.get_position()
        if math.dist(start[:Z], target[:Z]) > 0:
            tool = machine.tools.get(self.journal.state.tool)
            safe_m = machine.safe_height_m + (tool.length_m if tool else 0)
            travel_height_m = min(max(height_m or safe_m, start[Z], target[Z]), machine.high_m[Z])
            self.move_to((*start[:Z], travel_height_m))
            self.move_to((*target[:Z], travel_height_m))
        self.move_to(target)

    def move_to(self, target: Point, speeds: Sequence[int] = FULL_SPEED) -> list[FirmwareReply]:
        """Move all axes simultaneously. `speeds` are in steps/s; 0 selects the top speed."""
        start = self.get_position()
        self.machine.validate_position(target)
        if target == start:
            return []
        self.journal.save_position_bounds(start, target)
        try:
            replies = self.send_move_command(start, target, speeds)
        except StallError as stall:
            if stall.axis is not None and self._last_report:
                stall_position = self.parse_position(self._last_report)
                stall.position_m = stall_position[stall.axis]
                self.journal.save_position_bounds(stall_position, stall_position)
            raise
        self.position = target
        return replies

    def send_move_command(
        self, start: Point, target: Point, speeds: Sequence[int]
    ) -> list[FirmwareReply]:
        """Send a move, and verify the result against the step count and the encoders."""
        machine = self.machine
        offset_m = machine.to_machine_frame(machine.clamp_to_workspace(target))
        words = [
            f"{AXIS_NAMES[i]}{round(1000 * self._signs[i] * offset_m[i], 2) + 0:.2f}" for i in AXES
        ]
        words += [f"{letter}{speed}" for letter, speed in zip("ABC", speeds, strict=True) if speed]
        self._last_report = None
        replies = self.execute_command(
            f"{CommandCode.MOVE} {' '.join(words)}",
            machine.estimate_move_duration_s(start, target, tuple(speeds)),
        )
        reached = self.parse_position(find_last_reply(replies, ReplyCode.POSITION))
        if math.dist(reached, target) > ARRIVAL_TOLERANCE_M:
            raise GantryError(
                f"the board went to {format_position(reached)} instead of {format_position(target)}"
            )
        if self.ensure_connected()[1].is_genesis():
            measured = self.parse_position(find_last_reply(replies, ReplyCode.ENCODER_POSITION))
            for axis in AXES:
                error_m = abs(measured[axis] - target[axis])
                if (
                    machine.parameters[FirmwareParameter.ENCODERS + axis]
                    and error_m > ARRIVAL_TOLERANCE_M
                ):
                    name = AXIS_NAMES[axis]
                    raise StallError(
                        f"the {name} encoder is {error_m * 1000:.0f} mm off its target"
                    )
        return replies

    def get_position(self) -> Point:
        if self.position is None:
            raise GantryError("the gantry's position is unknown")
        return self.position

    def save_position(self) -> None:
        """Store the exact position, against which the next homing is verified."""
        self.journal.save_position_bounds(self.get_position(), self.get_position())

    def parse_position(self, reply: FirmwareReply) -> Point:
        firmware_mm = reply.parse_values(*AXIS_NAMES)
        return self.machine.to_bed_frame(
            tuple(self._signs[axis] * firmware_mm[axis] / 1000 for axis in AXES)
        )

    def _check_interrupt(self) -> None:
        # The store is not polled here: another process's stop arrives as a reply from the board.
        if self._stop_requested.is_set() or self.is_cancelled():
            self.raise_if_stopped()
        while self._max_load_counts and self._connection and self._connection.pin_reports:
            pin, load_counts = self._connection.pin_reports.popleft().parse_values("P", "V")
            if pin == CUTTER_LOAD_PIN:
                self._check_load(load_counts)

    def _check_load(self, load_counts: float) -> None:
        if self._max_load_counts and load_counts > self._max_load_counts:
            raise BladeJamError(
                f"the blade jammed at a load of {load_counts:g} counts "
                f"(max_load_counts is {self._max_load_counts})"
            )

    def _on_position_reply(self, reply: FirmwareReply) -> None:
        self._last_report = reply
        if self.position is not None:
            with suppress(GantryError):
                self._on_position(self.parse_position(reply))


def compute_valve_time_ms(ml: float, flow_ml_per_s: float) -> int:
    """Return the valve time for `ml`, rounded down so that no limit is exceeded."""
    return int(1000 * ml / flow_ml_per_s + 1e-6)


def find_last_reply(replies: Sequence[FirmwareReply], code: str) -> FirmwareReply:
    """Return the command's last reply with `code`. Unsolicited reports have a different tag."""
    for reply in reversed(replies):
        if reply.code == code and reply.tag == replies[-1].tag:
            return reply
    raise GantryError(f"the board's {code} reply was lost")
