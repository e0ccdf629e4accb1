"""Selects the weeds that are safe to mow, and the blade's pass over each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from garden_core.arrays import BoolArray, FloatArray, compute_distances
from garden_core.bed import Bed
from garden_core.records import GardenState
from garden_gantry.config import GantryConfig, Point
from garden_gantry.operations.pruning_path import MAX_DEVIATION_M

# Detections on earlier days belong to a weed for this long, and within this distance.
DETECTION_DAYS = 28
MATCH_DISTANCE_M = 0.02
# The two latest detections must exceed the earliest ones by this factor in radius.
MIN_GROWTH_FACTOR = 1.2
# A crop is protected with its largest estimated radius of this many days.
CROP_RADIUS_DAYS = 7
HALF_PASS_M = 0.01
PASS_DIRECTION_COUNT = 4
# The running blade descends to the mowing height from this far above it.
PLUNGE_M = 0.02
# A seedling may emerge this far from its plant's position.
MIN_CROP_RADIUS_M = 0.04
# A harvest day may be only a plan, so the stem stays protected for this long after it.
HARVEST_GRACE_DAYS = 14
# A green tool bay can pass for a weed. This covers a bay of three slots from any one of them.
TOOL_BAY_RADIUS_M = 0.25


class MowingPass(NamedTuple):
    """One weed's pass. It is stored as a JSON array, so the field order is part of the format."""

    x_m: float
    y_m: float
    radius_m: float  # of the weed
    ends_m: list[list[float]]  # the x and y of the blade's centre at the start and the end


def list_confirmed_weeds(
    state: GardenState,
    earlier_states: Sequence[GardenState],
    mown: Sequence[tuple[int, MowingPass]] = (),
) -> FloatArray:
    """Return rows of x, y and radius of the weeds in `state` that have grown.

    Probes, green plastic and litter pass for vegetation in some photos, but do not grow.

    Args:
        state: Today's estimate.
        earlier_states: Earlier estimates, in order of day.
        mown: The day and pass of earlier mowing. Detections before it there do not count.
    """
    # A state without a photo only repeats the last detection.
    if not state.photographed:
        return np.zeros((0, 3))
    weeds = _get_detections(state)
    earlier_radii_m = []
    for earlier in earlier_states:
        if earlier.photographed:
            detections = _get_detections(earlier)
            mown_m = np.reshape([item[:2] for day, item in mown if day >= earlier.day], (-1, 2))
            is_match = _is_near(weeds, detections) & ~_is_near(weeds, mown_m).any(axis=1)[:, None]
            earlier_radii_m.append((is_match * detections[:, 2]).max(axis=1, initial=0))
    radii_m = np.column_stack([*earlier_radii_m, weeds[:, 2]])
    return weeds[[_has_grown(series[series > 0]) for series in radii_m]]


def get_protected_circles(bed: Bed, states: Sequence[GardenState], day: int) -> FloatArray:
    """Return rows of x, y and radius of every crop, seed and probe.

    A crop has its largest radius in the `states` of the last `CROP_RADIUS_DAYS`, plus two
    standard deviations.
    """
    transplant_radius_m = [plant.transplant_radius_m or 0 for plant in bed.plants]
    radius_m = np.maximum(transplant_radius_m, MIN_CROP_RADIUS_M)
    for state in states:
        if state.day >= day - CROP_RADIUS_DAYS:
            estimate_m = (state.radius_m + 2 * state.radius_sd_m)[: len(radius_m)]
            radius_m[: len(estimate_m)] = np.fmax(radius_m[: len(estimate_m)], estimate_m)
    is_protected = [
        plant.sow_day <= day + 1
        and (plant.harvest_day is None or day <= plant.harvest_day + HARVEST_GRACE_DAYS)
        for plant in bed.plants
    ]
    crops = np.column_stack([bed.positions_m, radius_m])[is_protected]
    return np.concatenate([crops, get_stem_circles(bed.probe_positions_m, MIN_CROP_RADIUS_M)])


def get_stem_circles(stems_m: FloatArray, radius_m: float) -> FloatArray:
    return np.column_stack([stems_m, np.full(len(stems_m), radius_m)])


def plan_mowing_pass(
    bed: Bed, machine: GantryConfig, weed: Sequence[float], protected_circles: FloatArray
) -> MowingPass | None:
    """Return a pass over `weed` (x, y, radius), or None if it is too large or none is clear."""
    cutter = machine.section.cutter
    x_m, y_m, radius_m = weed
    if cutter is None or radius_m > machine.section.weeding.max_radius_m:
        return None
    if any(
        math.dist(tool.slot[:2], (x_m, y_m)) < TOOL_BAY_RADIUS_M for tool in machine.tools.values()
    ):
        return None
    margin_m = cutter.radius_m + cutter.wall_clearance_m
    for angle in np.linspace(0, math.pi, PASS_DIRECTION_COUNT, endpoint=False):
        step_m = HALF_PASS_M * np.array([math.cos(angle), math.sin(angle)])
        ends_m = np.add((x_m, y_m), [-step_m, step_m]).round(4)
        mowing_pass = MowingPass(x_m, y_m, radius_m, ends_m.tolist())
        if (
            ((ends_m >= margin_m) & (ends_m <= np.subtract(bed.size_m, margin_m))).all()
            and is_pass_clear(machine, mowing_pass, protected_circles)
            and all(map(machine.is_reachable, get_mount_path(machine, mowing_pass)))
        ):
            return mowing_pass
    return None


def is_pass_clear(machine: GantryConfig, mowing_pass: MowingPass, circles: FloatArray) -> bool:
    """Return whether the blade keeps its clearance from `circles`, rows of x, y and radius."""
    if (cutter := machine.section.cutter) is None:
        return False
    weeding = machine.section.weeding
    keep_out_radius_m = np.maximum(
        circles[:, 2] + weeding.crop_clearance_m, cutter.stem_clearance_m
    )
    distance_m = shapely.distance(
        shapely.LineString(mowing_pass.ends_m), shapely.points(circles[:, :2])
    )
    return bool((distance_m >= keep_out_radius_m + cutter.radius_m + MAX_DEVIATION_M).all())


def get_mount_path(machine: GantryConfig, mowing_pass: MowingPass) -> list[Point]:
    """Return the mount's positions above the start, at the start and at the end of the pass."""
    (start_x_m, start_y_m), (end_x_m, end_y_m) = mowing_pass.ends_m
    height_m = machine.section.weeding.height_m
    return [
        machine.get_mount_position("cutter", start_x_m, start_y_m, height_m + PLUNGE_M),
        machine.get_mount_position("cutter", start_x_m, start_y_m, height_m),
        machine.get_mount_position("cutter", end_x_m, end_y_m, height_m),
    ]


def _get_detections(state: GardenState) -> FloatArray:
    return np.column_stack([state.weed_x_m, state.weed_y_m, state.weed_radius_m])


def _has_grown(radii_m: FloatArray) -> bool:
    """Compare the last two of a weed's radii with the first third, so one outlier is no growth."""
    early_radii_m = radii_m[: len(radii_m) // 3]
    return bool(len(early_radii_m) and min(radii_m[-2:]) >= MIN_GROWTH_FACTOR * max(early_radii_m))


def _is_near(first_m: FloatArray, second_m: FloatArray) -> BoolArray:
    """Return [first, second] for rows that begin with x and y."""
    return compute_distances(first_m[:, :2], second_m[:, :2]) <= MATCH_DISTANCE_M
