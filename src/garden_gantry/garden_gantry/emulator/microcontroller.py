"""The emulated firmware's shared state: clock, serial buffers, parameters and outputs."""

from collections.abc import Generator

from garden_gantry.emulator.mechanics import MechanicalModel
from garden_gantry.firmware.boards import MAX_PIN, Board
from garden_gantry.firmware.codes import ReplyCode
from garden_gantry.firmware.parameters import DEFAULT_PARAMETERS, FirmwareParameter

# Firmware routines are generators that yield the time at which they resume.
Routine = Generator[float]
# A routine that returns a FirmwareErrorCode, or 0 on success.
FallibleRoutine = Generator[float, None, int]


class Microcontroller:
    def __init__(self, board: Board, mechanics: MechanicalModel, now: float) -> None:
        self.board = board
        self.mechanics = mechanics
        self.now = now
        self.parameters = dict(DEFAULT_PARAMETERS)
        self.input_buffer = bytearray()
        self.output: list[str] = []
        self.tag = 0
        self.locked = False
        self.is_waiting_for_input = False  # input interrupts the current wait
        self.written_pins: dict[int, str] = {}

    def write_line(self, line: str) -> None:
        self.output.append(f"{line}\r\n")

    def report_monitored_pins(self) -> None:
        for offset in range(2):
            if pin := self.parameters[FirmwareParameter.REPORTED_PIN + offset]:
                value = self.mechanics.read_analog_pin(pin)
                self.write_line(f"{ReplyCode.PIN_MONITOR} P{pin} V{value}")

    def write_debug(self, message: str) -> None:
        self.write_line(f"{ReplyCode.DEBUG} {message}")

    def write_reply(self, line: str) -> None:
        self.output.append(f"{line} Q{self.tag}\r\n")

    def wait_for_input(self, deadline: float) -> Routine:
        self.is_waiting_for_input = True
        yield deadline
        self.is_waiting_for_input = False

    def write_pin(self, pin: int, value: int, mode: int = 0) -> None:
        if 1 <= pin <= MAX_PIN:
            self.written_pins[pin] = "analog" if mode else "digital"
            self.mechanics.set_pin(pin, value != 0, self.now)

    def lock_outputs(self) -> None:
        self.locked = True
        for pin in self.written_pins:
            self.mechanics.set_pin(pin, False, self.now)
