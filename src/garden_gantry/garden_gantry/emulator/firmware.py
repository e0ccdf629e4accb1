"""The emulated firmware's main loop and commands, quirks included."""

import math
import re
from collections import defaultdict

import numpy as np

from garden_gantry.emulator.guards import PinGuards
from garden_gantry.emulator.mechanics import MechanicalModel
from garden_gantry.emulator.microcontroller import FallibleRoutine, Microcontroller, Routine
from garden_gantry.emulator.steppers import StepperController
from garden_gantry.firmware.boards import GENESIS, TOOL_PIN, Board
from garden_gantry.firmware.codes import (
    CALIBRATE_COMMANDS,
    HOME_COMMANDS,
    CommandCode,
    FirmwareErrorCode,
    ReplyCode,
)
from garden_gantry.firmware.parameters import DEFAULT_PARAMETERS, FirmwareParameter

MAX_LINE_BYTES = 99
QUEUE_BYTES = 64
PIN_REPORT_S = 0.5
# The serial transmission time of a command's replies, and of the idle report.
REPLY_S = 0.005
IDLE_REPORT_S = 0.02
# The output pins whose levels follow an end-stop report.
STATUS_OUTPUT_PINS = (8, 9, 10, 13)

MOTION_COMMANDS = {CommandCode.MOVE, CommandCode.LINEAR_MOVE, *HOME_COMMANDS, *CALIBRATE_COMMANDS}
ALLOWED_WHILE_LOCKED = {
    CommandCode.UNLOCK,
    CommandCode.LIST_PARAMETERS,
    CommandCode.READ_PARAMETER,
    CommandCode.WRITE_PARAMETER,
    CommandCode.REPORT_END_STOPS,
    CommandCode.REPORT_POSITION,
    CommandCode.REPORT_VERSION,
}
COMMANDS_WITHOUT_HANDLER = {
    CommandCode.LINEAR_MOVE,
    CommandCode.READ_STATUS,
    CommandCode.WRITE_STATUS,
}
SUPPORTED_COMMANDS = set(CommandCode) - COMMANDS_WITHOUT_HANDLER
SHORT_CODES = {"G0": CommandCode.MOVE, "G1": CommandCode.LINEAR_MOVE, "F9": CommandCode.UNLOCK}
NUMBER_PATTERN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+|nan|inf)", re.IGNORECASE | re.ASCII)


class FirmwareEmulator:
    """A board on a virtual clock. Time advances only in `step`, `run_until` or `run_until_idle`."""

    def __init__(self, mechanics: MechanicalModel, board: Board = GENESIS) -> None:
        self.mechanics = mechanics
        self._eeprom = dict(DEFAULT_PARAMETERS)
        self.chip = Microcontroller(board, mechanics, 0.0)
        self.reset()

    @property
    def now(self) -> float:
        return self.chip.now

    def reset(self) -> None:
        for pin in sorted(self.mechanics.high_pins):
            self.mechanics.set_pin(pin, False, self.now)
        unread = self.chip.output
        self.chip = Microcontroller(self.chip.board, self.mechanics, self.now)
        self.chip.output = unread
        self.steppers = StepperController(self.chip)
        self._guards = PinGuards(self.chip)
        self._line = bytearray()
        self._idle = False
        self._program = self._run_main_loop()
        self.wake_at = self.now

    def write(self, data: bytes) -> None:
        self.chip.input_buffer += data
        if self.chip.is_waiting_for_input:
            self.wake_at = self.now

    def read(self) -> bytes:
        text = "".join(self.chip.output)
        self.chip.output.clear()
        return text.encode("latin-1")

    def step(self) -> None:
        """Advance the clock to the next event and process it."""
        self.chip.now = self.wake_at
        self.wake_at = max(next(self._program), self.now)

    def run_until(self, end_time: float) -> None:
        while self.wake_at <= end_time:
            self.step()
        self.chip.now = max(end_time, self.now)

    def run_until_idle(self) -> None:
        """Run until all input has been processed."""
        while not self._idle or self.chip.input_buffer:
            self.step()

    def _run_main_loop(self) -> Routine:
        chip = self.chip
        yield from self._run_boot_sequence()
        period_s = 0.5 if chip.board.is_genesis(min_revision=14) else 5.0
        report_at, pin_report_at = chip.now + period_s, chip.now + PIN_REPORT_S
        while True:
            if chip.locked:
                self._report_reset_pins()
            if chip.now >= pin_report_at:
                pin_report_at = chip.now + PIN_REPORT_S
                chip.report_monitored_pins()
            if chip.now >= report_at:
                report_at = chip.now + period_s
                self._report_idle()
                yield chip.now + IDLE_REPORT_S
            elif chip.input_buffer:
                report_at = chip.now + period_s
                if (line := self._read_line()) is not None:
                    yield from self._dispatch_command(line)
            else:
                self._sample_guards()
                self._idle = True
                yield from chip.wait_for_input(min(report_at, pin_report_at, self._guards.due_at))
                self._idle = False

    def _run_boot_sequence(self) -> Routine:
        chip = self.chip
        yield chip.now + 0.1
        chip.input_buffer.clear()
        if self._eeprom[FirmwareParameter.LOAD_AT_BOOT] == 1:
            chip.parameters |= {key: value for key, value in self._eeprom.items() if value >= 0}
            self.steppers.load_parameters()
        has_tmc_drivers = chip.board.express or chip.board.is_genesis(min_revision=15)
        chip.write_debug("Serial connection started")
        chip.write_debug("Set input/output" + " farmbot express" * has_tmc_drivers)
        chip.write_debug("Read parameters")
        self._report_parameters()
        if has_tmc_drivers:
            for stage in "Load TMC drivers", "Init TMC2130 drivers", "Load TMC2130 parameters":
                chip.write_debug(f"{stage}")
        yield chip.now + (0.6 if has_tmc_drivers else 0.2)
        for stage in (
            "Load movement settings",
            "Set motor enables off",
            "Start pin guard",
            "Start interrupt",
            "Check homing on boot",
            "ARDUINO STARTUP COMPLETE",
        ):
            chip.write_debug(f"{stage}")
        del chip.input_buffer[QUEUE_BYTES:]

    def _read_line(self) -> str | None:
        input_buffer = self.chip.input_buffer
        count = min(
            input_buffer.find(b"\n") + 1 or len(input_buffer), MAX_LINE_BYTES - len(self._line)
        )
        chunk = bytes(input_buffer[:count])
        del input_buffer[:count]
        # Each iteration of the real main loop reads one byte and processes one missed sample.
        self._sample_guards(count)
        if b"E" in chunk.upper():
            self.chip.lock_outputs()
        self._line += chunk.translate(None, b"Ee\n")
        if not (chunk.endswith(b"\n") or len(self._line) >= MAX_LINE_BYTES) or not self._line:
            return None
        line = self._line.decode("latin-1")
        self._line.clear()
        return line

    def _dispatch_command(self, line: str) -> Routine:
        chip = self.chip
        chip.write_line(f"{ReplyCode.ECHO} *{line}*")
        code, words = parse_command(line)
        chip.tag = _to_int32(words["Q"])
        if chip.locked and code not in ALLOWED_WHILE_LOCKED:
            chip.write_reply(ReplyCode.LOCKED)
        elif code in MOTION_COMMANDS and chip.parameters[FirmwareParameter.APPROVED] != 1:
            chip.write_reply(ReplyCode.NOT_CONFIGURED)
        elif code not in SUPPORTED_COMMANDS:
            chip.write_reply(ReplyCode.INVALID_COMMAND)
            if code in COMMANDS_WITHOUT_HANDLER:
                chip.write_debug("handler == NULL\r\n")
        else:
            chip.write_reply(ReplyCode.STARTED)
            error = yield from self._execute_command(code, words)
            for _ in range(chip.parameters[FirmwareParameter.ATTEMPTS] - 1):
                if (
                    error >= FirmwareErrorCode.STALLED_X
                    or error == FirmwareErrorCode.CALIBRATION_FAILED
                ):
                    chip.write_reply(ReplyCode.RETRYING)
                    error = yield from self._execute_command(code, words)
            if error and chip.parameters[FirmwareParameter.LOCK_ON_FAILURE]:
                chip.lock_outputs()
            yield chip.now + REPLY_S
            chip.write_reply(f"{ReplyCode.FAILED} V{error}" if error else ReplyCode.FINISHED)
            chip.tag = 0
        chip.input_buffer.clear()

    def _execute_command(self, code: str, words: dict[str, float]) -> FallibleRoutine:
        chip, steppers = self.chip, self.steppers
        pin, value, mode = (_to_int32(words[letter]) for letter in "PVM")
        match code:
            case CommandCode.MOVE:
                speeds = [_to_int32(words[letter]) for letter in "ABC"]
                return (yield from steppers.move_to([words[letter] for letter in "XYZ"], speeds))
            case CommandCode.MOVE_TO_ZERO:
                return (yield from steppers.move_to_zero())
            case CommandCode.HOME_X | CommandCode.HOME_Y | CommandCode.HOME_Z:
                return (yield from steppers.find_home(HOME_COMMANDS.index(CommandCode(code))))
            case CommandCode.CALIBRATE_X | CommandCode.CALIBRATE_Y | CommandCode.CALIBRATE_Z:
                return FirmwareErrorCode.CALIBRATION_FAILED  # measuring an axis is not emulated
            case CommandCode.UNLOCK:
                chip.locked = False
            case CommandCode.LIST_PARAMETERS:
                self._report_parameters()
                chip.write_reply(ReplyCode.PARAMETERS_COMPLETE)
            case CommandCode.READ_PARAMETER | CommandCode.WRITE_PARAMETER:
                self._access_parameter(pin, value if code == CommandCode.WRITE_PARAMETER else None)
            case CommandCode.WRITE_PIN:
                chip.write_pin(pin, value, mode)
            case CommandCode.READ_PIN if mode in (0, 1):
                chip.write_reply(f"{ReplyCode.PIN_VALUE} P{pin} V{self._read_pin(pin, mode)}")
            case CommandCode.PULSE_PIN:
                chip.write_pin(pin, value, mode)
                yield chip.now + _to_int32(words["T"]) / 1000
                chip.write_pin(pin, _to_int32(words["W"]), mode)
            case CommandCode.REPORT_END_STOPS:
                chip.write_line("home")
                steppers.report_end_stops()
                for output in STATUS_OUTPUT_PINS:
                    chip.write_reply(
                        f"{ReplyCode.PIN_VALUE} P{output} V{self._read_pin(output, 0)}"
                    )
            case CommandCode.REPORT_POSITION:
                steppers.report_position()
            case CommandCode.REPORT_VERSION:
                chip.write_reply(f"{ReplyCode.VERSION} {chip.board.version}")
            case CommandCode.SET_ZERO:
                zeroed = [axis for axis in steppers.axes if words[axis.name] == 1]
                for axis in zeroed:
                    axis.zero_pending = True
                chip.write_reply(
                    "".join(f"{ReplyCode.DEBUG} Will zero {axis.name}" for axis in zeroed)
                )
        return 0

    def _access_parameter(self, key: int, value: int | None) -> None:
        if value is not None:
            self._guards.reset_counters()
        if key not in DEFAULT_PARAMETERS:
            self.chip.write_debug("Error: invalid parameter id")
            return
        if value is not None:
            self.chip.parameters[key] = self._eeprom[key] = value
            self.steppers.load_parameters()
        self.chip.write_reply(f"{ReplyCode.PARAMETER_VALUE} P{key} V{self.chip.parameters[key]}")

    def _read_pin(self, pin: int, mode: int) -> int:
        if mode == 1:
            return self.mechanics.read_analog_pin(pin)
        return int(not self.mechanics.tool if pin == TOOL_PIN else pin in self.mechanics.high_pins)

    def _sample_guards(self, max_samples: float = math.inf) -> None:
        for report in self._guards.process_samples(max_samples):
            self.chip.write_reply(report)

    def _report_parameters(self) -> None:
        for key, value in self.chip.parameters.items():
            self.chip.write_reply(f"{ReplyCode.PARAMETER_VALUE} P{key} V{value}")

    def _report_reset_pins(self) -> None:
        for pin, pin_mode in sorted(self.chip.written_pins.items()):
            self.chip.write_debug(f"resetting {pin_mode} pin{pin}")
            self.chip.write_reply(f"{ReplyCode.PIN_VALUE} P{pin} V0")
        self.chip.written_pins.clear()

    def _report_idle(self) -> None:
        chip = self.chip
        chip.write_reply(ReplyCode.LOCKED if chip.locked else ReplyCode.IDLE)
        self.steppers.report_idle_state()
        if not chip.locked and chip.parameters[FirmwareParameter.APPROVED] != 1:
            chip.write_reply(ReplyCode.NOT_CONFIGURED)


def parse_command(line: str) -> tuple[str, dict[str, float]]:
    """Return a command's code and words. Numbers are rounded to float32; other text is 0."""
    words: dict[str, float] = defaultdict(float)
    if line[0] not in "GF":
        return "", words
    code, *arguments = line.rstrip("\r").split(" ")
    with np.errstate(over="ignore"):
        for word in filter(None, arguments):
            number = NUMBER_PATTERN.match(word, 1)
            words[word[0]] = float(np.float32(number[0])) if number else 0.0
    return SHORT_CODES.get(code, code), words


def _to_int32(number: float) -> int:
    return int(number) if abs(number) < 2**31 else 0
