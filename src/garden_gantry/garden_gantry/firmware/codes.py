"""The command, reply and error codes of the firmware's serial protocol."""

from enum import IntEnum, StrEnum


class CommandCode(StrEnum):
    """Codes sent by the host."""

    MOVE = "G00"
    LINEAR_MOVE = "G01"
    MOVE_TO_ZERO = "G28"
    UNLOCK = "F09"
    HOME_X = "F11"
    HOME_Y = "F12"
    HOME_Z = "F13"
    CALIBRATE_X = "F14"
    CALIBRATE_Y = "F15"
    CALIBRATE_Z = "F16"
    LIST_PARAMETERS = "F20"
    READ_PARAMETER = "F21"
    WRITE_PARAMETER = "F22"
    READ_STATUS = "F31"
    WRITE_STATUS = "F32"
    WRITE_PIN = "F41"
    READ_PIN = "F42"
    SET_PIN_MODE = "F43"
    PULSE_PIN = "F44"
    SET_SERVO = "F61"
    REPORT_END_STOPS = "F81"
    REPORT_POSITION = "F82"
    REPORT_VERSION = "F83"
    SET_ZERO = "F84"


class ReplyCode(StrEnum):
    """Codes sent by the board."""

    IDLE = "R00"
    STARTED = "R01"
    FINISHED = "R02"
    FAILED = "R03"
    RUNNING = "R04"
    AXIS_PHASE = "R05"
    RETRYING = "R07"
    ECHO = "R08"
    INVALID_COMMAND = "R09"
    HOMED_X = "R11"
    HOMED_Y = "R12"
    HOMED_Z = "R13"
    TARGET_CLAMPED_X = "R15"
    TARGET_CLAMPED_Y = "R16"
    TARGET_CLAMPED_Z = "R17"
    PARAMETERS_COMPLETE = "R20"
    PARAMETER_VALUE = "R21"
    PIN_VALUE = "R41"
    PIN_MONITOR = "R61"
    TIMEOUT_X = "R71"
    TIMEOUT_Y = "R72"
    TIMEOUT_Z = "R73"
    END_STOPS = "R81"
    POSITION = "R82"
    VERSION = "R83"
    ENCODER_POSITION = "R84"
    ENCODER_COUNTS = "R85"
    ABORTED = "R86"
    LOCKED = "R87"
    NOT_CONFIGURED = "R88"
    MISSED_STEPS = "R89"
    DEBUG = "R99"


class FirmwareErrorCode(IntEnum):
    """The value in a `ReplyCode.FAILED` reply."""

    EMERGENCY_STOP = 1
    TIMEOUT = 2
    CALIBRATION_FAILED = 4
    ABORTED = 5
    STALLED_X = 31
    STALLED_Y = 32
    STALLED_Z = 33


# Indexed by axis.
HOME_COMMANDS = (CommandCode.HOME_X, CommandCode.HOME_Y, CommandCode.HOME_Z)
CALIBRATE_COMMANDS = (CommandCode.CALIBRATE_X, CommandCode.CALIBRATE_Y, CommandCode.CALIBRATE_Z)
HOMED_REPLIES = (ReplyCode.HOMED_X, ReplyCode.HOMED_Y, ReplyCode.HOMED_Z)
TIMEOUT_REPLIES = (ReplyCode.TIMEOUT_X, ReplyCode.TIMEOUT_Y, ReplyCode.TIMEOUT_Z)
TARGET_CLAMPED_REPLIES = (
    ReplyCode.TARGET_CLAMPED_X,
    ReplyCode.TARGET_CLAMPED_Y,
    ReplyCode.TARGET_CLAMPED_Z,
)
