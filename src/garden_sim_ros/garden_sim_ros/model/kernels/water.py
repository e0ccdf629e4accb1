"""The soil water balance.

Sums over a disc use prefix sums along each column, evaluated at the disc's boundary. They are
fixed-point integers, so a value added at one end of a chord cancels exactly at the other.
"""

import math
from typing import Any

import numpy as np

from garden_sim_ros.model.kernels.discs import clip_range, compute_half_chords
from garden_sim_ros.model.kernels.jit import jit_inline
from garden_sim_ros.model.kernels.simd import (
    load_block,
    load_two_blocks,
    make_iota,
    reduce_add,
    store_vector,
    to_float,
    to_int,
)
from garden_sim_ros.model.state import BLOCK, GROWING, REPRODUCTIVE, STRIP, WILTING, ScratchBuffers

# Fixed-point scales for int32 lanes. A chord's supply sum is exact for up to 2**31 / SUPPLY_SCALE
# = 2048 cells: prefix sums may wrap, because only their int32 differences are used.
DRAW_SCALE = 2.0**25
SUPPLY_SCALE = 2.0**20
WETNESS_SCALE = 2.0**17
# The thesis's waterlogging limit: water under a plant of 100 times its demand, at capacity 0.3.
WATERLOGGING_RATIO = 100 / 0.3
# The target water at the stem in each stage, as a fraction of capacity.
TARGET_WETNESS = np.array([0.2, 0.25, 0.2, 0.1, 0]) / 0.3

# The lower bound on a cell's water, because arithmetic on denormal numbers is slow.
MIN_WATER = 1e-20

# Unsigned indices skip Numba's check for negative indices.
unsigned = np.uint32


@jit_inline
def apply_irrigation(
    member: Any, water: np.ndarray, wetting: np.ndarray, x: int, y: int, ml: float
) -> None:
    """Add `ml` around cell (x, y). Water outside the bed is lost, and any excess drains later."""
    half_side, stride = member.wetted_cells, member.stride
    pattern_stride = BLOCK + 2 * half_side + 1
    x0, x1 = clip_range(x, half_side, member.width)
    y0, y1 = clip_range(y, half_side, member.length)
    for column in range(x0 & -BLOCK, x1 if x0 < x1 else 0, BLOCK):
        pattern = (half_side - y) * pattern_stride + BLOCK + column - x + half_side
        for row in range(y0, y1):
            added = load_block(wetting, pattern + row * pattern_stride) * ml
            store_vector(
                water, row * stride + column, load_block(water, row * stride + column) + added
            )
    member.water_ml += ml


@jit_inline
def compute_mean_water(member: Any, water: np.ndarray, x: int, y: int, half_side: int) -> float:
    x0, x1 = clip_range(x, half_side, member.width)
    y0, y1 = clip_range(y, half_side, member.length)
    stored_water = 0.0
    for row in range(y0, y1):
        # Separate sums let the CPU work on several rows at once.
        row_sum = 0.0
        for cell in range(row * member.stride + x0, row * member.stride + x1):
            row_sum += water[unsigned(cell)]
        stored_water += row_sum
    return stored_water / ((x1 - x0) * (y1 - y0))


@jit_inline
def _is_waterlogged(member: Any, plant: Any, water: np.ndarray, rain: float) -> bool:
    limit = WATERLOGGING_RATIO * plant.demand
    if plant.stage not in (GROWING, REPRODUCTIVE) or plant.area <= limit:
        return False
    x0, x1 = clip_range(plant.x, plant.extent, member.width)
    y0, y1 = clip_range(plant.y, plant.extent, member.length)
    wet_cells = 0.0
    for x in range(x0 & -BLOCK, x1, BLOCK):
        half_chord = compute_half_chords(plant.reach, plant.x, x, member.width)
        wet = make_iota(0) * 0
        for y in range(y0, y1):
            wetness = min((load_block(water, y * member.stride + x) + rain) / member.capacity, 1)
            wet += to_int(wetness * WETNESS_SCALE) & (half_chord >= abs(y - plant.y))
        wet_cells += reduce_add(wet) / WETNESS_SCALE
    return wet_cells > limit


@jit_inline
def _mark_disc_boundaries(
    member: Any, plants: np.ndarray, left: int, scratch: ScratchBuffers
) -> tuple[int, int, int]:
    """Write the difference array of uptake, non-zero at disc boundaries, to `scratch.sums`.

    Returns the block count in `scratch.rims`, and the half-open range of rows that discs cover.
    """
    sums, rims = scratch.sums, scratch.rims
    length = member.length
    blocks = 0
    first_row, stop_row = length, 0
    for index in range(member.plant_count):
        plant = plants[index]
        x0, x1 = clip_range(plant.x, plant.extent, member.width)
        if x0 >= left + STRIP or x1 <= left or not plant.demand:
            continue
        y0, y1 = clip_range(plant.y, plant.extent, length)
        first_row, stop_row = min(first_row, y0), max(stop_row, y1)
        for x in range(max(x0 & -BLOCK, left), min(x1, left + STRIP), BLOCK):
            half_chord = compute_half_chords(plant.reach, plant.x, x, member.width)
            start = max(half_chord * -1 + plant.y, 0)
            stop = max(min(half_chord + (plant.y + 1), length), start)
            store_vector(rims, 2 * BLOCK * blocks, start * STRIP + make_iota(x - left))
            store_vector(rims, 2 * BLOCK * blocks + BLOCK, stop * STRIP + make_iota(x - left))
            scratch.owners[blocks] = index
            blocks += 1
    sums[STRIP * first_row : STRIP * (stop_row + 1)] = 0
    for block in range(blocks):
        scaled_demand = plants[unsigned(scratch.owners[block])].scaled_draw
        for column in range(BLOCK):
            sums[unsigned(rims[unsigned(2 * BLOCK * block) + column])] += scaled_demand
            sums[unsigned(rims[unsigned(2 * BLOCK * block) + BLOCK + column])] -= scaled_demand
    return blocks, first_row, stop_row


@jit_inline
def _update_strip(
    member: Any,
    water: np.ndarray,
    left: int,
    rows: tuple[int, int],
    rain: float,
    et0_ratio: float,
    sums: np.ndarray,
) -> None:
    """Apply rain, drainage, evaporation and uptake. `sums` becomes the prefix sums of supply."""
    stride, length = member.stride, member.length
    capacity = member.capacity
    retained_fraction = max(1 - member.evaporation * et0_ratio, 0)
    loss = min(member.uptake_share * et0_ratio, 1)
    stress_threshold = max((1 - member.easy_share) * capacity, 1e-12) * DRAW_SCALE
    first_row, stop_row = rows
    for x in range(0, min(STRIP, member.width - left), 2 * BLOCK):
        cumulative_demand = cumulative_supply = load_two_blocks(sums, 0) * 0
        for y in range(length):
            cells = y * stride + left + x
            stored_water = min(load_two_blocks(water, cells) + rain, capacity) * retained_fraction
            if first_row <= y < stop_row:
                cumulative_demand += load_two_blocks(sums, y * STRIP + x)
                store_vector(sums, y * STRIP + x, cumulative_supply)
                demand = to_float(cumulative_demand)
                supply = min(
                    stored_water * (DRAW_SCALE * SUPPLY_SCALE) / max(demand, stress_threshold),
                    SUPPLY_SCALE,
                )
                stored_water = stored_water - demand * (loss / DRAW_SCALE / SUPPLY_SCALE) * supply
                cumulative_supply += to_int(supply)
            store_vector(water, cells, max(stored_water, MIN_WATER))
        store_vector(sums, stop_row * STRIP + x, cumulative_supply)


@jit_inline
def _collect_supply(plants: np.ndarray, blocks: int, scratch: ScratchBuffers) -> None:
    sums, rims = scratch.sums, scratch.rims
    for block in range(blocks):
        cumulative_supply = np.int64(0)
        for column in range(BLOCK):
            start = sums[unsigned(rims[unsigned(2 * BLOCK * block) + column])]
            stop = sums[unsigned(rims[unsigned(2 * BLOCK * block) + BLOCK + column])]
            cumulative_supply += np.int32(stop - start)
        plants[unsigned(scratch.owners[block])].supply += cumulative_supply


@jit_inline
def apply_water_balance(
    member: Any,
    plants: np.ndarray,
    water: np.ndarray,
    rain: float,
    et0_ratio: float,
    scratch: ScratchBuffers,
) -> None:
    """Set each plant's demand, update the soil water, and set the fraction of demand supplied."""
    loss = member.uptake_share * et0_ratio
    for index in range(member.plant_count):
        plant = plants[index]
        demand_factor = (
            plant.days_left / plant.stage_days[WILTING] if plant.stage == WILTING else 1.0
        )
        plant.demand = math.sqrt(plant.light) * demand_factor
        plant.supply = 0
        plant.waterlogged = _is_waterlogged(member, plant, water, rain)
        use = member.water_use * plant.visible * demand_factor if member.water_use else plant.demand
        # A cell cannot lose more than it stores, so a loss factor above 1 scales the demand.
        plant.scaled_draw = int(min(use / max(plant.area, 1) * max(loss, 1), 8) * DRAW_SCALE + 0.5)
        plant.draw = plant.scaled_draw / DRAW_SCALE * min(loss, 1)
    # One strip at a time, so that `scratch.sums` stays in the L1 cache.
    for left in range(0, member.stride, STRIP):
        blocks, first_row, stop_row = _mark_disc_boundaries(member, plants, left, scratch)
        _update_strip(member, water, left, (first_row, stop_row), rain, et0_ratio, scratch.sums)
        _collect_supply(plants, blocks, scratch)
    for index in range(member.plant_count):
        plants[index].supply /= SUPPLY_SCALE * max(plants[index].area, 1)
