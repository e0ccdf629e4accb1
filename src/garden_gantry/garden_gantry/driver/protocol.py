"""The serial protocol: one tagged command at a time with a deadline, and the emergency stop."""

import itertools
from collections import deque
from collections.abc import Callable

from garden_gantry.driver.errors import GantryError, OperatorRequiredError, StallError
from garden_gantry.driver.ports import GantryPort
from garden_gantry.driver.replies import BOOT_MESSAGES, FirmwareReply, ReplyReader
from garden_gantry.firmware.boards import TOOL_PIN
from garden_gantry.firmware.codes import CommandCode, FirmwareErrorCode, ReplyCode
from garden_gantry.firmware.parameters import AXIS_NAMES

REPLY_TIMEOUT_S = 3.0
STOP_RETRY_INTERVAL_S = 0.25
STOP_TIMEOUT_S = 10.0
# Input keeps the bootloader from starting the firmware, so a booting board is polled this slowly.
BOOT_DURATION_S = 2.5
EXTERNAL_STOP_REASON = "the board got an emergency stop from elsewhere"
# A started command may take this multiple of its expected duration.
DURATION_FACTOR = 1.5
MAX_PIN_REPORTS = 64


class FirmwareConnection:
    """A connection to the board. `on_position` receives every position report.

    Attributes:
        pin_reports: The latest periodic reports of monitored pins.
    """

    def __init__(self, port: GantryPort, on_position: Callable[[FirmwareReply], None]) -> None:
        self.pin_reports: deque[FirmwareReply] = deque(maxlen=MAX_PIN_REPORTS)
        self.port = port
        self.halted = False
        self._on_position = on_position
        self._reader = ReplyReader()
        self._unread: deque[FirmwareReply] = deque()
        self._tags = itertools.cycle(range(1, 1000))

    def execute_command(
        self,
        command: str,
        duration_s: float = 0,
        check_interrupt: Callable[[], None] = lambda: None,
    ) -> list[FirmwareReply]:
        """Send `command` and wait for it to finish.

        Args:
            command: The command line without its tag.
            duration_s: The expected execution time, which extends the deadline.
            check_interrupt: Polled while waiting; it may raise to abort the wait.

        Returns:
            All replies received up to and including the completion reply.

        Raises:
            GantryError: The command was corrupted, rejected, failed or timed out.
            OperatorRequiredError: Another process sent an emergency stop.
        """
        tag = next(self._tags)
        line = f"{command} Q{tag}"
        self.port.write(f"{line}\n".encode())
        deadline = self.port.get_time() + REPLY_TIMEOUT_S + self.port.timeout_margin_s
        received: list[FirmwareReply] = []
        echoed = started = False
        while reply := self._read_next_reply(deadline, check_interrupt):
            received.append(reply)
            match reply.code:
                case ReplyCode.ECHO:
                    echoed = reply.text == f"*{line}*"
                case ReplyCode.STARTED:
                    if not echoed or reply.tag != tag:
                        raise GantryError(f"'{command}' was garbled on the way")
                    started = True
                    deadline += DURATION_FACTOR * duration_s
                case ReplyCode.FINISHED if started and reply.tag == tag:
                    return received
                case ReplyCode.FAILED if started:
                    raise _build_command_error(command, reply)
                case ReplyCode.LOCKED if echoed and not self.halted:
                    raise OperatorRequiredError(EXTERNAL_STOP_REASON)
                case ReplyCode.INVALID_COMMAND | ReplyCode.LOCKED | ReplyCode.NOT_CONFIGURED if (
                    echoed and not started
                ):
                    raise GantryError(f"the board rejected '{command}' ({reply.code})")
                case ReplyCode.TIMEOUT_X | ReplyCode.TIMEOUT_Y | ReplyCode.TIMEOUT_Z if started:
                    # Otherwise homing would continue with its next move.
                    raise StallError(f"'{command}' ran into the firmware's time limit")
                case ReplyCode.IDLE if started:
                    break
                case ReplyCode.DEBUG if reply.is_boot:
                    raise GantryError("the board restarted and lost its position")
        raise GantryError(f"the board did not answer '{command}'")

    def send_emergency_stop(self, retry_interval_s: float = STOP_RETRY_INTERVAL_S) -> None:
        """Lock the board, which disables the motors and outputs, and resynchronize with it.

        The stop byte precedes the newline, so that a partial earlier command is not executed.
        """
        stop_deadline = self.port.get_time() + STOP_TIMEOUT_S + self.port.timeout_margin_s
        while self.port.get_time() < stop_deadline:
            tag = next(self._tags)
            self.port.write(f"E\n{CommandCode.READ_PIN} P{TOOL_PIN} M0 Q{tag}\n".encode())
            deadline = self.port.get_time() + retry_interval_s
            while reply := self._read_next_reply(deadline):
                if reply.code == ReplyCode.LOCKED and reply.tag == tag:
                    self.halted = True
                    return
                # The board discards input while busy, so resend as soon as it is idle.
                if (
                    reply.code in (ReplyCode.FINISHED, ReplyCode.FAILED)
                    or reply.text == BOOT_MESSAGES[-1]
                ):
                    break
                if reply.code == ReplyCode.LOCKED and retry_interval_s < BOOT_DURATION_S:
                    retry_interval_s = BOOT_DURATION_S
        raise GantryError("the board does not answer, and has not confirmed the emergency stop")

    def unlock_board(self) -> None:
        self.execute_command(CommandCode.UNLOCK)
        self.halted = False

    def drain_replies(self) -> None:
        """Consume the replies received while idle, and handle a lock or a reset among them."""
        while data := self.port.read(wait=False):
            self._unread.extend(self._reader.feed_bytes(data))
        replies, self._unread = self._unread, deque()
        if not self.halted and any(reply.code == ReplyCode.LOCKED for reply in replies):
            raise OperatorRequiredError(EXTERNAL_STOP_REASON)
        if any(reply.is_boot for reply in replies):
            self.send_emergency_stop(BOOT_DURATION_S)

    def _read_next_reply(
        self, deadline: float, check_interrupt: Callable[[], None] = lambda: None
    ) -> FirmwareReply | None:
        while not self._unread:
            # Sample the clock before reading, so that a delayed host still reads a timely reply.
            is_expired = self.port.get_time() > deadline
            check_interrupt()
            self._unread.extend(self._reader.feed_bytes(self.port.read()))
            if is_expired and not any(
                reply.code in (ReplyCode.FINISHED, ReplyCode.FAILED) for reply in self._unread
            ):
                return None
        reply = self._unread.popleft()
        if reply.code == ReplyCode.POSITION:
            self._on_position(reply)
        elif reply.code == ReplyCode.PIN_MONITOR:
            self.pin_reports.append(reply)
        return reply


def _build_command_error(command: str, reply: FirmwareReply) -> Exception:
    code = int(reply.parse_values("V")[0])
    if code == FirmwareErrorCode.EMERGENCY_STOP:
        return OperatorRequiredError(EXTERNAL_STOP_REASON)
    if FirmwareErrorCode.STALLED_X <= code <= FirmwareErrorCode.STALLED_Z:
        axis = code - FirmwareErrorCode.STALLED_X
        return StallError(f"the {AXIS_NAMES[axis]} axis stalled", axis)
    return GantryError(f"'{command}' failed with the firmware's code {code}")
