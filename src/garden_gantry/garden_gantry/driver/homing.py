"""Verified homing. The firmware alone accepts any obstacle as the home position."""

import math
from typing import NamedTuple

from garden_gantry.config import GantryConfig
from garden_gantry.driver.driver import FULL_SPEED, GantryDriver, find_last_reply
from garden_gantry.driver.errors import GantryError, HomingError, OperatorRequiredError, StallError
from garden_gantry.firmware.codes import HOME_COMMANDS, HOMED_REPLIES, CommandCode, ReplyCode
from garden_gantry.firmware.parameters import AXES, AXIS_NAMES, FirmwareParameter, X, Y, Z

MAX_HOMING_PASSES = 3
END_STOP_WORDS = tuple(name + end for name in AXIS_NAMES for end in "AB")
# A pass's length comes from position reports, and the last report may be this old.
MAX_REPORT_AGE_S = 0.5
TOLERANCE_M = 0.012


class HomingPass(NamedTuple):
    distance_m: float
    backed_off: bool
    switched: bool


class HomingResult(NamedTuple):
    is_verified: bool  # otherwise home is only plausible
    shortfall_m: float = 0  # how much shorter the way home was than the stored bounds allow


def home_axes(driver: GantryDriver, was_idle: bool) -> None:
    """Home Z, Y and X, and verify each against the stored position bounds.

    Args:
        driver: An initialized gantry.
        was_idle: Whether the motors were unpowered for long enough to be pushed by hand. An axis
            that stops short is then verified by a full traverse. Otherwise it has hit an obstacle.

    Raises:
        StallError: Homing failed, and can be retried later.
        OperatorRequiredError: Homing failed, and a retry would be unsafe.
    """
    machine, journal = driver.machine, driver.journal
    state = journal.state
    if state.in_slot:
        if not machine.simulated:
            raise OperatorRequiredError("a tool change was cut short")
        journal.update_state(in_slot=False, inspected=True)
    driver.position = None
    bounds = state.position_bounds or (machine.home_m, machine.to_bed_frame(machine.travel_m))
    nearest, farthest = (
        [select(machine.to_machine_frame(bound)[axis] for bound in bounds) for axis in AXES]
        for select in (min, max)
    )
    results = {}
    for axis in Z, Y, X:
        min_distance_m, nearest[axis] = nearest[axis], 0
        _save_nearest_position(driver, nearest)
        max_shortfall_m = _get_max_shortfall_m(machine, axis) if was_idle else 0
        results[axis] = _home_axis(driver, axis, min_distance_m, farthest[axis], max_shortfall_m)
        if axis == Z:
            nearest[Z] = results[Z].shortfall_m  # stored until the traverse has verified Z
    traverse_m = [0 if results[axis].is_verified else machine.travel_m[axis] for axis in (X, Y)]
    if any(traverse_m):
        _verify_home_by_traverse(driver, machine.to_bed_frame((*traverse_m, 0)))
    # A traverse of Z lowers the mount to the soil, so it is made only at home and on suspicion.
    if results[Z].shortfall_m:
        try:
            _verify_home_by_traverse(driver, machine.to_bed_frame((0, 0, machine.travel_m[Z])))
        except StallError as error:
            raise OperatorRequiredError(f"homing Z failed: {error}") from None
    driver.position = machine.home_m
    driver.save_position()


def _save_nearest_position(driver: GantryDriver, nearest_m: list[float]) -> None:
    machine = driver.machine
    driver.journal.save_position_bounds(
        machine.to_bed_frame(tuple(nearest_m)), machine.to_bed_frame(machine.travel_m)
    )


def _get_max_shortfall_m(machine: GantryConfig, axis: int) -> float:
    """Return the largest error of a false home that a traverse of `axis` can safely expose."""
    if axis != Z:
        return math.inf
    # X and Y are homed before Z is verified, so even a false home must be at the safe height.
    return machine.home_m[Z] - machine.safe_height_m + TOLERANCE_M if machine.is_home_clear else 0


def _home_axis(
    driver: GantryDriver,
    axis: int,
    min_distance_m: float,
    max_distance_m: float,
    max_shortfall_m: float,
) -> HomingResult:
    """Home one axis, whose stored bounds put home `min_distance_m` to `max_distance_m` away.

    A way home that is shorter by up to `max_shortfall_m` gives an unverified result.
    """
    parameters = driver.machine.parameters
    speed = parameters[FirmwareParameter.HOMING_SPEED + axis] / driver.machine.get_steps_per_m(axis)
    tolerance_m = TOLERANCE_M + MAX_REPORT_AGE_S * speed
    distance_m, moving_passes = 0.0, 0
    for pass_index in range(MAX_HOMING_PASSES):
        homing_pass = _run_homing_pass(driver, axis)
        distance_m += homing_pass.distance_m
        moving_passes += homing_pass.distance_m > TOLERANCE_M
        is_repeated = pass_index > 0 and homing_pass.distance_m <= TOLERANCE_M
        if parameters[FirmwareParameter.END_STOPS + axis]:
            if homing_pass.switched:
                return HomingResult(True)
            failure_reason = "its home switch did not open and close"
        elif not homing_pass.backed_off:
            failure_reason = "it cannot move"
        elif distance_m < min_distance_m - max(moving_passes, 1) * tolerance_m:
            shortfall_m = min_distance_m - distance_m
            if is_repeated and shortfall_m <= max_shortfall_m:
                return HomingResult(False, shortfall_m)
            failure_reason = f"it stopped about {shortfall_m * 100:.0f} cm short of home"
        elif max_distance_m - TOLERANCE_M <= distance_m <= min_distance_m + TOLERANCE_M:
            return HomingResult(True)
        elif is_repeated:
            return HomingResult(False)
        else:
            failure_reason = "it stops at a different position each time"
    # The next homing starts from an unknown position, where only a switch can verify Z's home.
    is_verifiable = axis != Z or parameters[FirmwareParameter.END_STOPS + axis]
    message = f"homing {AXIS_NAMES[axis]} failed: {failure_reason}; look for an obstacle"
    raise HomingError(message) if is_verifiable else OperatorRequiredError(message)


def _run_homing_pass(driver: GantryDriver, axis: int) -> HomingPass:
    machine = driver.machine
    position_m = machine.to_machine_frame(
        driver.parse_position(
            find_last_reply(driver.execute_command(CommandCode.REPORT_POSITION), ReplyCode.POSITION)
        )
    )[axis]
    timeout_s = machine.parameters[FirmwareParameter.TIMEOUT + axis]
    try:
        replies = driver.execute_command(HOME_COMMANDS[axis], 2 * timeout_s)
    except StallError:
        # A retry would drive the axis against its end for minutes.
        reason = "nothing stopped it; check its switch or encoder"
        raise OperatorRequiredError(f"homing {AXIS_NAMES[axis]} failed: {reason}") from None
    distance_m = position_m
    zeroed = False
    for reply in replies:
        if reply.code == ReplyCode.POSITION and reply.tag == replies[-1].tag:
            position_m = machine.to_machine_frame(driver.parse_position(reply))[axis]
        elif reply.code == HOMED_REPLIES[axis]:
            distance_m -= min(position_m, 0) if zeroed else position_m
            zeroed = True
    # The last two moves back off and return. Each reports the end stops before and after it.
    move_results = [
        reply.text for reply in replies if reply.code == ReplyCode.DEBUG and "error " in reply.text
    ]
    levels = [
        reply.parse_values(*END_STOP_WORDS)
        for reply in replies
        if reply.code == ReplyCode.END_STOPS
    ]
    if not zeroed or len(move_results) < 3 or len(levels) < 6:
        raise GantryError("replies were lost during homing")
    levels_before, levels_after = (level[2 * axis : 2 * axis + 2] for level in levels[-2:])
    return HomingPass(
        max(distance_m, 0), move_results[-2] == "error 0", levels_before != levels_after
    )


def _verify_home_by_traverse(driver: GantryDriver, far_end: tuple[float, ...]) -> None:
    """Traverse to `far_end` and back. After a false home the axis stalls before it arrives."""
    home_m = driver.machine.home_m
    try:
        driver.send_move_command(home_m, far_end, FULL_SPEED)
        driver.send_move_command(far_end, home_m, FULL_SPEED)
    except StallError as error:
        reason = "something is in the way, or travel_m is too long"
        raise StallError(f"{error} while home was being checked: {reason}") from None
