"""The emulated firmware's motion: moves, stalls and homing, with their reports."""

import math
from collections.abc import Sequence

from garden_gantry.emulator.microcontroller import FallibleRoutine, Microcontroller
from garden_gantry.firmware.codes import (
    HOMED_REPLIES,
    TARGET_CLAMPED_REPLIES,
    TIMEOUT_REPLIES,
    FirmwareErrorCode,
    ReplyCode,
)
from garden_gantry.firmware.motion import END_DELAY_S, START_DELAY_S, MotionProfile
from garden_gantry.firmware.parameters import AXES, AXIS_NAMES, FirmwareParameter, X, Y, Z

REPORT_INTERVAL_S = 0.19
STALL_STEPS = 12
BACK_OFF_MM = 10
REHOME_MM = 20
# Axis phases, as reported by ReplyCode.AXIS_PHASE.
IDLE, STARTING, ACCELERATING, CRUISING, DECELERATING, STOPPING, CRAWLING = range(7)
# The firmware's integer conversion of a NaN target.
NAN_TARGET_STEPS = -(2**31)


class StepperAxis:
    def __init__(self, chip: Microcontroller, index: int) -> None:
        self.chip = chip
        self.index = index
        self.name = AXIS_NAMES[index]
        self.steps = 0
        self.phase = IDLE
        self.zero_pending = False
        self._encoder_zero_mm = chip.mechanics.position_mm[index]
        self.load_parameters()

    def get_parameter(self, base_id: FirmwareParameter) -> int:
        return self.chip.parameters[base_id + self.index]

    def load_parameters(self) -> None:
        self.steps_per_mm = self.get_parameter(FirmwareParameter.STEPS_PER_MM) or 1
        self.outward_sign = -1 if self.get_parameter(FirmwareParameter.NEGATIVE) else 1

    @property
    def encoder_steps(self) -> int:
        if self.chip.board.express or not self.chip.mechanics.has_encoders:
            return 0
        turned_mm = self.chip.mechanics.position_mm[self.index] - self._encoder_zero_mm
        return round(turned_mm * self.outward_sign * self.steps_per_mm)

    def set_zero(self) -> None:
        self.steps, self.zero_pending = 0, False
        self._encoder_zero_mm = self.chip.mechanics.position_mm[self.index]


class AxisMotion:
    """The motion of one axis during a move."""

    def __init__(self, axis: StepperAxis, target: int, speed: float, homing: bool) -> None:
        self.axis = axis
        self.homing = homing
        self.direction = -axis.outward_sign if homing else 1 if target > axis.steps else -1
        self.distance = max((target - axis.steps) * self.direction, 0)
        towards_home = self.direction != axis.outward_sign
        self.profile = MotionProfile.from_parameters(
            axis.chip.parameters, axis.index, towards_home and not homing, speed
        )
        if target == NAN_TARGET_STEPS:
            self.profile = MotionProfile(self.profile.max_speed, self.profile.max_speed, 0)
        self.duration_s = self.profile.compute_duration_s(self.distance)
        self.mm_per_step = self.direction * axis.outward_sign / axis.steps_per_mm
        self.ends_at_switch = towards_home and axis.get_parameter(FirmwareParameter.END_STOPS)
        self.steps_taken = self.missed_steps = 0
        self.stalled = self.finished = False
        rising, falling = ACCELERATING, DECELERATING
        if self.direction <= 0:
            rising, falling = falling, rising
        ramp = self.profile.ramp_steps
        if target == NAN_TARGET_STEPS:
            self.phases = [(0.0, ACCELERATING), (0.0, CRUISING)]
        else:
            self.phases = [(0.0, rising)]
            if self.distance > 2 * ramp:
                self.phases.append((ramp, CRUISING))
            if self.distance:
                self.phases.append((max(self.distance - ramp, self.distance / 2), falling))
            self.phases.append((self.distance, CRAWLING))

    def advance_to(self, elapsed_s: float) -> float:
        """Execute the steps due by `elapsed_s`, and return the carriage displacement in mm."""
        axis, mechanics = self.axis, self.axis.chip.mechanics
        if elapsed_s < self.duration_s:
            steps_due = int(self.profile.compute_distance(self.distance, elapsed_s))
        else:
            crawl = (elapsed_s - self.duration_s) * axis.get_parameter(
                FirmwareParameter.HOMING_SPEED
            )
            steps_due = self.distance + (int(crawl) if self.homing else 0)
            self.finished = not self.homing
        steps = steps_due - self.steps_taken
        position_mm = mechanics.position_mm[axis.index]
        end_mm = mechanics.free_intervals_mm[axis.index][self.mm_per_step > 0]
        free_steps = round(min((end_mm - position_mm) / self.mm_per_step, steps + 1))
        if steps >= free_steps and self.ends_at_switch and mechanics.has_switches and end_mm == 0:
            steps, self.finished = free_steps, True
        elif steps > free_steps and axis.get_parameter(FirmwareParameter.ENCODERS):
            steps = min(steps, free_steps + STALL_STEPS - self.missed_steps)
            self.missed_steps += steps - free_steps
            if self.missed_steps >= STALL_STEPS:
                self.stalled = self.finished = True
        self.steps_taken += steps
        axis.steps += steps * self.direction
        while self.phases and self.steps_taken > self.phases[0][0]:
            axis.phase = self.phases.pop(0)[1]
            axis.chip.write_reply(f"{ReplyCode.AXIS_PHASE} {axis.name}{axis.phase}")
        return steps * self.mm_per_step


class StepperController:
    def __init__(self, chip: Microcontroller) -> None:
        self.chip = chip
        self.axes = [StepperAxis(chip, index) for index in AXES]
        self._displaced_steps = 0

    def load_parameters(self) -> None:
        for axis in self.axes:
            axis.load_parameters()

    def report_position(self) -> None:
        x, y, z = (axis.steps / axis.steps_per_mm for axis in self.axes)
        self.chip.write_reply(f"{ReplyCode.POSITION} X{x:.2f} Y{y:.2f} Z{z:.2f}")

    def report_encoders(self) -> None:
        counts = [axis.encoder_steps for axis in self.axes]
        x, y, z = (counts[axis.index] / axis.steps_per_mm for axis in self.axes)
        self.chip.write_reply(f"{ReplyCode.ENCODER_POSITION} X{x:.2f} Y{y:.2f} Z{z:.2f}")
        self.chip.write_reply(f"{ReplyCode.ENCODER_COUNTS} X{counts[X]} Y{counts[Y]} Z{counts[Z]}")

    def report_end_stops(self) -> None:
        x, y, z = (int(not self.chip.mechanics.is_switch_closed(axis)) for axis in AXES)
        self.chip.write_reply(f"{ReplyCode.END_STOPS} XA{x} XB1 YA{y} YB1 ZA{z} ZB1")

    def report_idle_state(self) -> None:
        for axis in self.axes:
            if axis.zero_pending:
                axis.set_zero()
            elif axis.get_parameter(FirmwareParameter.ENCODERS) and self.chip.board.is_genesis():
                axis.steps = axis.encoder_steps
        self.report_position()
        self.report_encoders()
        self.report_end_stops()

    def move_to(self, target_mm: Sequence[float], speeds: Sequence[float]) -> FallibleRoutine:
        targets = [self._clamp_target(axis, target_mm[axis.index]) for axis in self.axes]
        motions = [
            AxisMotion(axis, target, speed, homing=False)
            for axis, target, speed in zip(self.axes, targets, speeds, strict=True)
            if target != axis.steps
        ]
        return self._execute_move(motions)

    def move_to_zero(self) -> FallibleRoutine:
        for index in Z, Y, X:
            if error := (yield from self._move_axis(self.axes[index], 0)):
                return error
        return 0

    def find_home(self, index: int) -> FallibleRoutine:
        axis = self.axes[index]
        back_off = BACK_OFF_MM * axis.steps_per_mm * axis.outward_sign
        targets: list[int | None] = [None, 0, back_off, None] if index == Z else [0, back_off, None]
        while True:
            for target in targets:
                error = yield from self._move_axis(axis, target)
                if error in (FirmwareErrorCode.EMERGENCY_STOP, FirmwareErrorCode.ABORTED):
                    return error
            self._report_displacement(axis)
            if error or self._displaced_steps // axis.steps_per_mm <= REHOME_MM:
                return error
            targets = [back_off, None]

    def _move_axis(self, axis: StepperAxis, target: int | None) -> FallibleRoutine:
        """Move to `target` steps. If it is None, move towards home until the axis is stopped."""
        motion = AxisMotion(axis, target or 0, 0, homing=target is None)
        return self._execute_move([] if target == axis.steps else [motion])

    def _clamp_target(self, axis: StepperAxis, target_mm: float) -> int:
        requested_steps = (
            int(target_mm * axis.steps_per_mm) if math.isfinite(target_mm) else NAN_TARGET_STEPS
        )
        outward_steps = requested_steps * axis.outward_sign
        if axis.get_parameter(FirmwareParameter.STOP_AT_HOME):
            outward_steps = max(outward_steps, 0)
        if axis.get_parameter(FirmwareParameter.STOP_AT_LENGTH) and (
            length := axis.get_parameter(FirmwareParameter.LENGTH)
        ):
            outward_steps = min(outward_steps, length)
        if (target := outward_steps * axis.outward_sign) != requested_steps:
            code = TARGET_CLAMPED_REPLIES[axis.index]
            self.chip.write_reply(f"{code} {axis.name}{int(target / axis.steps_per_mm)}")
        return target

    def _execute_move(self, motions: list[AxisMotion]) -> FallibleRoutine:
        chip = self.chip
        self.report_end_stops()
        self._report_phase(STARTING)
        moving = [motion.axis for motion in motions]
        for axis in self.axes:
            # A stationary axis repeats the phase in which it last stopped.
            if axis.phase and axis not in moving:
                chip.write_reply(f"{ReplyCode.AXIS_PHASE} {axis.name}{axis.phase}")
        yield chip.now + START_DELAY_S
        error = yield from self._step_motors(motions)
        if error:
            chip.write_debug("error")
        chip.write_debug("stopped")
        for motion in motions:
            if motion.homing:
                self._displaced_steps = abs(motion.axis.steps)
                if not error:
                    motion.axis.set_zero()
                    chip.write_reply(HOMED_REPLIES[motion.axis.index])
        yield chip.now + END_DELAY_S
        self._report_phase(STOPPING)
        self.report_end_stops()
        self.report_position()
        self.report_encoders()
        self._report_phase(IDLE)
        self._report_missed_steps()
        if error == FirmwareErrorCode.EMERGENCY_STOP:
            chip.lock_outputs()
        chip.write_debug(f"error {error}")
        return error

    def _step_motors(self, motions: list[AxisMotion]) -> FallibleRoutine:
        chip = self.chip
        started = chip.now
        report_count = 0
        while motions:
            elapsed_s = chip.now - started + 1e-9
            displacement_mm = [0.0, 0.0, 0.0]
            for motion in motions:
                displacement_mm[motion.axis.index] = motion.advance_to(elapsed_s)
            chip.mechanics.move_carriage(displacement_mm, chip.now)
            if error := self._check_interrupt() or self._check_motion_errors(
                motions, elapsed_s + START_DELAY_S
            ):
                return error
            if motions := [motion for motion in motions if not motion.finished]:
                if elapsed_s >= report_count * REPORT_INTERVAL_S:
                    self._report_progress(report_count)
                    report_count += 1
                ends = [motion.duration_s for motion in motions if not motion.homing]
                limits = [
                    motion.axis.get_parameter(FirmwareParameter.TIMEOUT) - START_DELAY_S
                    for motion in motions
                ]
                yield from chip.wait_for_input(
                    started + min(report_count * REPORT_INTERVAL_S, *ends, *limits)
                )
        return 0

    def _check_interrupt(self) -> int:
        received = bytes(self.chip.input_buffer).upper()
        self.chip.input_buffer.clear()
        if b"E" in received:
            self.chip.write_reply(ReplyCode.LOCKED)
            self.chip.write_debug("emergency stop")
            return FirmwareErrorCode.EMERGENCY_STOP
        if b"@" in received:
            self.chip.write_reply(ReplyCode.ABORTED)
            self.chip.write_debug("movement abort")
            return FirmwareErrorCode.ABORTED
        return 0

    def _check_motion_errors(self, motions: list[AxisMotion], elapsed_s: float) -> int:
        for motion in motions:
            axis = motion.axis
            if motion.stalled:
                self.chip.write_debug(f"deactivate motor {axis.name} due to missed steps")
                return 0 if motion.homing else FirmwareErrorCode.STALLED_X + axis.index
            if not motion.finished and elapsed_s >= axis.get_parameter(FirmwareParameter.TIMEOUT):
                self.chip.write_line(TIMEOUT_REPLIES[axis.index])
                self.chip.write_debug(f"timeout {axis.name} axis")
                return FirmwareErrorCode.TIMEOUT
        return 0

    def _report_progress(self, count: int) -> None:
        self.chip.report_monitored_pins()
        if count % 2 == 0:
            self.chip.write_reply(ReplyCode.RUNNING)
            return
        self.report_position()
        if self.chip.board.is_genesis(min_revision=14):
            self.report_encoders()
        self._report_missed_steps()

    def _report_missed_steps(self) -> None:
        if self.chip.board.express:
            x, y, z = (axis.steps for axis in self.axes)
            self.chip.write_reply(f"{ReplyCode.MISSED_STEPS} U{x} X0 V{y} Y0 W{z} Z0")

    def _report_phase(self, phase: int) -> None:
        for name in AXIS_NAMES:
            self.chip.write_reply(f"{ReplyCode.AXIS_PHASE} {name}{phase}")

    def _report_displacement(self, axis: StepperAxis) -> None:
        steps, mm = self._displaced_steps, self._displaced_steps // axis.steps_per_mm
        if axis.index == Y:
            self.chip.write_debug(f"homing displaced X 0 Y {mm} Z 0 M 5 M 5")
        else:
            x, z = (f"{steps} / {mm}" if axis.index == index else "0 / 0" for index in (X, Z))
            self.chip.write_debug(f"homing displaced X {x} Y 0 / 0 Z {z}")
