"""The cutter's path around a plant."""

import math
from typing import NamedTuple

import numpy as np

from garden_core.arrays import BoolArray, FloatArray
from garden_core.bed import Bed
from garden_core.bed.gantry import Cutter
from garden_core.records import GardenState
from garden_gantry.config import GantryConfig
from garden_gantry.firmware.parameters import Z

RING_SAMPLE_COUNT = 360
MAX_SEGMENT_M = 0.04
MAX_SEGMENT_SAMPLES = 15
# The axes move independently, so the mount deviates from a segment by up to this distance.
MAX_DEVIATION_M = 0.01
# A plant's height may be overestimated, so the blade runs at this fraction of the estimate.
HEIGHT_FRACTION = 0.75


class CutPath(NamedTuple):
    """One plant's cut. It is stored as a JSON array, so the field order is part of the format."""

    radius_m: float
    height_m: float  # of the blade
    fraction: float  # of the plant's ring inside the bed
    arcs: list[list[list[float]]]  # polylines of the tool centre's x and y


class InfeasiblePathError(Exception):
    """The plant cannot be cut. The message gives the reason."""


def plan_cut_path(
    bed: Bed,
    machine: GantryConfig,
    plant: int,
    radius_m: float,
    state: GardenState | None,
    day: int,
) -> CutPath:
    """Plan the arcs around `plant` that clear the walls, stems, probes and tall neighbours.

    Raises:
        InfeasiblePathError: There is no cutter, cutting height or collision-free arc.
    """
    cutter = machine.section.cutter
    if cutter is None:
        raise InfeasiblePathError("the gantry has no cutter")
    if radius_m < cutter.stem_clearance_m + MAX_DEVIATION_M:
        raise InfeasiblePathError(f"a radius of {radius_m * 100:.1f} cm is too close to its stem")
    height_m = _get_blade_height_m(bed, machine, cutter, plant, state)
    stems = bed.positions_m
    angles = np.linspace(0, 2 * math.pi, RING_SAMPLE_COUNT, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    in_bed = _is_inside_box(stems[plant] + radius_m * directions, np.zeros(2), np.array(bed.size_m))
    ring = stems[plant] + (radius_m + cutter.radius_m) * directions

    margin_m = cutter.radius_m + cutter.wall_clearance_m
    free = in_bed & _is_inside_box(ring, np.full(2, margin_m), np.array(bed.size_m) - margin_m)
    free &= _is_inside_box(
        ring - cutter.offset_m, np.array(machine.low_m[:Z]), np.array(machine.high_m[:Z])
    )
    keep_out_radius_m = np.full(len(stems), cutter.stem_clearance_m + MAX_DEVIATION_M)
    if state is not None:
        tall = np.flatnonzero(state.height_m >= height_m)
        keep_out_radius_m[tall] = np.maximum(keep_out_radius_m[tall], state.radius_m[tall])
    neighbours = [
        index
        for index, other in enumerate(bed.plants)
        if index != plant and (other.harvest_day is None or day <= other.harvest_day)
    ]
    free &= _is_clear_of_circles(
        ring, stems[neighbours], keep_out_radius_m[neighbours] + cutter.radius_m
    )
    if bed.probes and cutter.stem_clearance_m:
        clearance_m = cutter.stem_clearance_m + MAX_DEVIATION_M + cutter.radius_m
        free &= _is_clear_of_circles(ring, bed.probe_positions_m, clearance_m)

    free_arcs = _find_free_arcs(free)
    if not free_arcs:
        raise InfeasiblePathError("walls and neighbours leave no room around it")
    step_m = 2 * math.pi * (radius_m + cutter.radius_m) / RING_SAMPLE_COUNT
    samples_per_segment = min(max(int(MAX_SEGMENT_M / step_m), 1), MAX_SEGMENT_SAMPLES)
    arcs = [
        ring[_subsample_arc(arc_indices, samples_per_segment)].round(4).tolist()
        for arc_indices in free_arcs
    ]
    fraction = min(sum(len(arc_indices) - 1 for arc_indices in free_arcs) / in_bed.sum(), 1)
    return CutPath(float(radius_m), height_m, float(fraction), arcs)


def is_path_clear(path: CutPath, cutter: Cutter, stems_m: FloatArray) -> bool:
    """Return whether the blade keeps its clearance from stems at the (x, y) rows of `stems_m`."""
    # Only the vertices are tested, and a segment passes within half its length of one.
    clearance_m = cutter.stem_clearance_m + MAX_DEVIATION_M + cutter.radius_m + MAX_SEGMENT_M / 2
    return bool(_is_clear_of_circles(np.concatenate(path.arcs), stems_m, clearance_m).all())


def _get_blade_height_m(
    bed: Bed, machine: GantryConfig, cutter: Cutter, plant: int, state: GardenState | None
) -> float:
    if cutter.height_from == "user":
        height_m = cutter.species_height_m.get(bed.plants[plant].species, cutter.height_m)
        if height_m is None:
            raise InfeasiblePathError("the bed file gives no cutting height for its species")
        return height_m
    if state is None or plant >= len(state.height_m):
        raise InfeasiblePathError("there is no estimate of its height")
    mount_m = HEIGHT_FRACTION * state.height_m[plant] + cutter.length_m
    return float(np.clip(mount_m, machine.low_m[Z], machine.high_m[Z]) - cutter.length_m)


def _is_inside_box(points: FloatArray, low: FloatArray, high: FloatArray) -> BoolArray:
    return np.asarray(((points >= low) & (points <= high)).all(axis=1))


def _is_clear_of_circles(
    points: FloatArray, centres: FloatArray, radius_m: FloatArray | float
) -> BoolArray:
    # Only circles that reach the points' bounding box can contain one of them.
    gap_m = np.linalg.norm(centres - centres.clip(points.min(axis=0), points.max(axis=0)), axis=1)
    is_near = gap_m <= radius_m
    distance_m = np.linalg.norm(points[:, None] - centres[is_near], axis=2)
    return np.asarray((distance_m >= np.broadcast_to(radius_m, len(centres))[is_near]).all(axis=1))


def _find_free_arcs(free: BoolArray) -> list[np.ndarray]:
    """Return the indices of each contiguous free arc. A full ring repeats its first index."""
    if free.all():
        return [np.arange(RING_SAMPLE_COUNT + 1) % RING_SAMPLE_COUNT]
    order = np.roll(np.arange(RING_SAMPLE_COUNT), -int(free.argmin()))
    intervals = np.split(order, np.flatnonzero(np.diff(free[order])) + 1)
    return [
        arc_indices for arc_indices in intervals if free[arc_indices[0]] and len(arc_indices) > 2
    ]


def _subsample_arc(arc_indices: np.ndarray, max_samples_per_segment: int) -> np.ndarray:
    segments = math.ceil((len(arc_indices) - 1) / max_samples_per_segment)
    return arc_indices[np.linspace(0, len(arc_indices) - 1, segments + 1).round().astype(int)]
