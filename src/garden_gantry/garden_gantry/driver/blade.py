"""Moves the running rotary tool in bursts that end before its pin guard would trip."""

import itertools
import math
from collections.abc import Iterator, Sequence

from garden_gantry.config import GantryConfig, Point
from garden_gantry.driver.configure import CUTTER_GUARD_S
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.firmware.boards import CUTTER_FORWARD_PIN
from garden_gantry.firmware.codes import ReplyCode
from garden_gantry.firmware.parameters import FirmwareParameter, X, Y, Z

# The pin guard does not run during a move, so it can trip late by one segment's duration.
MAX_SEGMENT_S = 2.0
# The pin guard may trip 1 s early, and the host needs time between moves.
MAX_BURST_S = CUTTER_GUARD_S - 2.0


def follow_blade_paths(driver: GantryDriver, paths: Sequence[Sequence[Point]]) -> Iterator[float]:
    """Cut along each polyline of mount positions, and yield the fraction of the length cut so far.

    Raises:
        BladeJamError: The load exceeded the cutter's limit. That segment is not counted.
    """
    machine = driver.machine
    cutter = machine.section.cutter
    assert cutter is not None, "the cutter is mounted"
    total_m = sum(math.dist(*ends) for path in paths for ends in itertools.pairwise(path))
    guard_reply = (ReplyCode.PIN_VALUE, f"P{CUTTER_FORWARD_PIN} V0")
    cut_m = 0.0
    for path in paths:
        positions = [machine.clamp_to_workspace(point) for point in path]
        driver.move_via_safe_height(positions[0])
        burst_s = math.inf
        for start, end in _split_long_segments(machine, positions):
            speeds = _compute_line_speeds(machine, start, end)
            duration_s = machine.estimate_move_duration_s(start, end, speeds)
            if burst_s + duration_s > MAX_BURST_S:
                driver.switch_on_guarded_pin(CUTTER_FORWARD_PIN)
                burst_s = 0
            burst_s += duration_s
            with driver.limit_cutter_load(cutter.max_load_counts):
                replies = driver.move_to(end, speeds)
            if any(reply[:2] == guard_reply for reply in replies):
                burst_s = math.inf  # the host was slow, and the guard tripped before this move
            else:
                cut_m += math.dist(start, end)
                yield cut_m / total_m
        driver.switch_off_pin(CUTTER_FORWARD_PIN)


def _split_long_segments(
    machine: GantryConfig, positions: Sequence[Point]
) -> Iterator[tuple[Point, Point]]:
    for start, end in itertools.pairwise(positions):
        if (
            machine.estimate_move_duration_s(start, end, _compute_line_speeds(machine, start, end))
            <= MAX_SEGMENT_S
        ):
            yield start, end
        else:
            middle = tuple((start_m + end_m) / 2 for start_m, end_m in zip(start, end, strict=True))
            yield from _split_long_segments(machine, (start, middle, end))


def _compute_line_speeds(machine: GantryConfig, start: Point, end: Point) -> tuple[int, ...]:
    """Scale the X and Y speeds, in steps/s, so that both axes arrive at about the same time."""
    steps = [abs(end[axis] - start[axis]) * machine.get_steps_per_m(axis) for axis in (X, Y)]
    seconds = max(
        steps[axis] / machine.parameters[FirmwareParameter.TOP_SPEED + axis] for axis in (X, Y)
    )
    min_speeds = [machine.parameters[FirmwareParameter.LOW_SPEED + axis] for axis in (X, Y)]
    speeds = [max(round(steps[axis] / (seconds or 1)), min_speeds[axis]) for axis in range(Z)]
    return (*speeds, 0)
