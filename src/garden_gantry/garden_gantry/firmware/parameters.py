"""The firmware's numbered parameters."""

from enum import IntEnum

X, Y, Z = AXES = range(3)
AXIS_NAMES = "XYZ"


class FirmwareParameter(IntEnum):
    """Parameter ids. Add the axis index to the id of a per-axis parameter."""

    VERSION = 0
    APPROVED = 2
    LOAD_AT_BOOT = 3
    LOCK_ON_FAILURE = 4
    ATTEMPTS = 5
    TIMEOUT = 11
    KEEP_ACTIVE = 15
    HOME_AT_BOOT = 18
    INVERT_END_STOPS = 21
    END_STOPS = 25
    INVERT_MOTOR = 31
    SECOND_X_MOTOR = 36
    INVERT_SECOND_X_MOTOR = 37
    RAMP = 41
    STOP_AT_HOME = 45
    NEGATIVE = 51
    STEPS_PER_MM = 55
    LOW_SPEED = 61
    HOMING_SPEED = 65
    TOP_SPEED = 71
    INVERT_END_STOP_LEVELS = 75
    MOTOR_CURRENT = 81
    STALL_SENSITIVITY = 85
    MICROSTEPS = 91
    ENCODERS = 101
    ENCODER_TYPE = 105
    MAX_MISSED_STEPS = 111
    ENCODER_SCALING = 115
    MISSED_STEP_DECAY = 121
    USE_ENCODER_POSITION = 125
    INVERT_ENCODER = 131
    LENGTH = 141
    STOP_AT_LENGTH = 145
    CALIBRATION_RETRIES = 161
    STEALTH_MODE = 165
    CALIBRATION_DEAD_ZONE = 171
    TOTAL_CALIBRATION_RETRIES = 175
    REPORTED_PIN = 198


# Z has a second ramp, lowest and top speed for moving up, stored as if it were a fourth axis.
Z_UP = 3
# The first of each pin guard's three ids: pin number, timeout in seconds and active level.
PIN_GUARD_BASE_IDS = (201, 205, 211, 215, 221)

_DISABLED_BY_DEFAULT = (
    FirmwareParameter.HOME_AT_BOOT,
    FirmwareParameter.INVERT_END_STOPS,
    FirmwareParameter.END_STOPS,
    FirmwareParameter.INVERT_MOTOR,
    FirmwareParameter.STOP_AT_HOME,
    FirmwareParameter.INVERT_END_STOP_LEVELS,
    FirmwareParameter.MICROSTEPS,
    FirmwareParameter.ENCODERS,
    FirmwareParameter.ENCODER_TYPE,
    FirmwareParameter.USE_ENCODER_POSITION,
    FirmwareParameter.INVERT_ENCODER,
    FirmwareParameter.LENGTH,
    FirmwareParameter.STOP_AT_LENGTH,
    FirmwareParameter.STEALTH_MODE,
)
# The default values of consecutive ids, by the first id.
_DEFAULTS_BY_BASE_ID: dict[int, tuple[int, ...]] = {
    FirmwareParameter.VERSION: (1,),
    FirmwareParameter.APPROVED: (0,),
    FirmwareParameter.LOAD_AT_BOOT: (0,),
    FirmwareParameter.LOCK_ON_FAILURE: (0,),
    FirmwareParameter.ATTEMPTS: (3,),
    FirmwareParameter.TIMEOUT: (120, 120, 120),
    FirmwareParameter.KEEP_ACTIVE: (0, 0, 1),
    FirmwareParameter.SECOND_X_MOTOR: (1,),
    FirmwareParameter.INVERT_SECOND_X_MOTOR: (1,),
    FirmwareParameter.RAMP: (300, 300, 300, 300),
    FirmwareParameter.NEGATIVE: (0, 0, 1),
    FirmwareParameter.STEPS_PER_MM: (5, 5, 25),
    FirmwareParameter.LOW_SPEED: (50, 50, 50, 50),
    FirmwareParameter.HOMING_SPEED: (50, 50, 50),
    FirmwareParameter.TOP_SPEED: (400, 400, 400, 400),
    FirmwareParameter.MOTOR_CURRENT: (600, 600, 600),
    FirmwareParameter.STALL_SENSITIVITY: (30, 30, 30),
    FirmwareParameter.MAX_MISSED_STEPS: (5, 5, 5),
    FirmwareParameter.ENCODER_SCALING: (5556, 5556, 5556),
    FirmwareParameter.MISSED_STEP_DECAY: (5, 5, 5),
    FirmwareParameter.CALIBRATION_RETRIES: (3, 3, 3),
    FirmwareParameter.CALIBRATION_DEAD_ZONE: (10, 10, 10),
    FirmwareParameter.TOTAL_CALIBRATION_RETRIES: (10, 10, 10),
    FirmwareParameter.REPORTED_PIN: (0, 0),
    **dict.fromkeys(_DISABLED_BY_DEFAULT, (0, 0, 0)),
    **dict.fromkeys(PIN_GUARD_BASE_IDS, (0, 60, 1)),
}
DEFAULT_PARAMETERS = {
    base_id + offset: value
    for base_id, values in sorted(_DEFAULTS_BY_BASE_ID.items())
    for offset, value in enumerate(values)
}
