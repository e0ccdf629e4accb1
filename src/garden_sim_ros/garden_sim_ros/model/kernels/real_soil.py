"""The water balance of a real soil: FAO-56's dual crop coefficient on the 1 cm grid.

Each cell has the moisture of its root zone (`water`), the depth of that zone as a fraction of the
soil's depth (`root_fraction`) and the evaporable water of its surface layer (`surface`). As in
FAO-56, the surface layer is part of the root zone, and the soil below it is at field capacity.
"""

import math
from typing import Any

import numpy as np

from garden_core.bed.soil import NOMINAL_EVAPORATION, STANDARD_ET0_MM
from garden_core.irrigation import fao56
from garden_sim_ros.model.kernels import canopy
from garden_sim_ros.model.kernels.discs import clip_range
from garden_sim_ros.model.kernels.jit import jit_inline, jit_reduction
from garden_sim_ros.model.state import (
    BLOCK,
    CELLS_PER_M,
    GERMINATING,
    STANDARD_ET0,
    STRIP,
    UNIT_ML,
    WILTING,
    BatchState,
    ScratchBuffers,
)

# Roots spread this much wider than the leaves, and at least this far, in cells.
ROOT_SPREAD_FACTOR = 1.2
MIN_ROOT_RADIUS = 6.0
# Roots lack air once drainage has left the soil this close to saturation for this many days.
SATURATED_FRACTION = 0.9
WATERLOGGING_LAG_DAYS = 3
# So that enough water saturates even a soil that drains completely overnight.
MIN_UNDRAINED_FRACTION = 0.1

float32 = np.float32
compute_density_coefficient = jit_inline(fao56.compute_density_coefficient)
adjust_depletion_fraction = jit_inline(fao56.adjust_depletion_fraction)
compute_stress_coefficient = jit_inline(fao56.compute_stress_coefficient)


@jit_reduction
def apply_irrigation(state: BatchState, member_index: int, x: int, y: int, ml: float) -> None:
    """Add `ml` around cell (x, y). The bed's walls retain all of a dose poured inside them."""
    member = state.members[member_index]
    member.water_ml += ml
    if not (0 <= x < member.width and 0 <= y < member.length):
        return
    half_side = member.wetted_cells
    pattern_stride = BLOCK + 2 * half_side + 1
    x0, x1 = clip_range(x, half_side, member.width)
    y0, y1 = clip_range(y, half_side, member.length)
    pattern_start = (half_side - y) * pattern_stride + BLOCK + half_side - x + x0
    total_weight = float32(0)
    for row in range(y0, y1):
        weights = state.wetting[member_index, pattern_start + row * pattern_stride :]
        for column in range(x1 - x0):
            total_weight += weights[column]
    scale = float32(ml / UNIT_ML / total_weight)
    for row in range(y0, y1):
        weights = state.wetting[member_index, pattern_start + row * pattern_stride :]
        water, root_fraction, surface = _get_rows(state, member_index, row * member.stride + x0)
        for column in range(x1 - x0):
            added = weights[column] * scale
            water[column] += added / root_fraction[column]
            surface[column] += added


@jit_inline
def apply_water_balance(
    state: BatchState, member_index: int, rain: float, et0_ratio: float, scratch: ScratchBuffers
) -> None:
    """Apply rain, evaporation, transpiration and drainage, and set each plant's water status."""
    member, plants = state.members[member_index], state.plants[member_index]
    covered = height = transpiring = 0.0
    for index in range(member.plant_count):
        plant = plants[index]
        covered += plant.visible
        height += plant.visible * plant.height
        transpiring += plant.visible * plant.crop_coefficient
        surface = state.surface[member_index, plant.y * member.stride + plant.x] + rain
        depletion_fraction = 1 - surface / member.evaporable
        plant.is_seedbed_dry = (
            plant.stage == GERMINATING and depletion_fraction > fao56.SEEDBED_DEPLETION_FRACTION
        )
    cover = covered / (member.width * member.length)
    # Sparse plants transpire more per leaf area, because they also get the bare ground's energy.
    density = compute_density_coefficient(cover, height / max(covered, 1) / CELLS_PER_M)
    exposure = density / max(cover, 1e-9)
    basal_coefficient = density * transpiring / max(covered, 1)
    bare_coefficient = max(fao56.MAX_CROP_COEFFICIENT - basal_coefficient, 0.05) / (1.001 - cover)
    et0 = et0_ratio * STANDARD_ET0
    _apply_rain_and_evaporation(state, member_index, rain, et0, bare_coefficient, scratch)
    for index in range(member.plant_count):
        _apply_transpiration(state, member_index, plants[index], et0_ratio, exposure)
    _apply_drainage(state, member_index)


@jit_inline
def _get_rows(state: BatchState, member_index: int, cell: int) -> Any:
    """Return the water, root-fraction and surface grids from `cell` on."""
    return (
        state.water[member_index, cell:],
        state.root_fraction[member_index, cell:],
        state.surface[member_index, cell:],
    )


@jit_reduction
def _apply_rain_and_evaporation(
    state: BatchState,
    member_index: int,
    rain: float,
    et0: float,
    bare_coefficient: float,
    scratch: ScratchBuffers,
) -> None:
    """Evaporate from the cells without leaves, by equations 71 and 74."""
    member = state.members[member_index]
    energy = et0 * member.evaporation / NOMINAL_EVAPORATION
    wet_rate = float32(energy * bare_coefficient)
    max_rate = float32(energy * fao56.MAX_CROP_COEFFICIENT)
    evaporable = float32(member.evaporable)
    reduction_per_unit = float32(1 / (member.evaporable - member.readily_evaporable))
    rain32 = float32(rain)
    member.evaporated = 0
    for y in range(member.length):
        for left in range(0, member.width, STRIP):
            leaf_bits = canopy.get_leaf_bits(member, scratch, left // STRIP, y)
            water, root_fraction, surface = _get_rows(state, member_index, y * member.stride + left)
            evaporated = float32(0)
            for x in range(min(STRIP, member.width - left)):
                wet = min(surface[x] + rain32, evaporable)
                rate = min(min(wet * reduction_per_unit, float32(1)) * wet_rate, max_rate)
                rate = min(rate, wet) * float32(~(leaf_bits >> np.int32(x)) & 1)
                surface[x] = wet - rate
                stored = water[x] * root_fraction[x] + rain32
                rate = min(rate, stored)
                water[x] = (stored - rate) / root_fraction[x]
                evaporated += rate
            member.evaporated += evaporated


@jit_inline
def _get_chord(member: Any, plant: Any, radius: float, y: int) -> tuple[int, int]:
    """Return the first cell, and the cell count, of the root disc in row `y`."""
    half_chord = int(math.sqrt(max(radius * radius - (y - plant.y) ** 2, 0)))
    x0, x1 = clip_range(plant.x, half_chord, member.width)
    return y * member.stride + x0, x1 - x0


@jit_reduction
def _apply_transpiration(
    state: BatchState, member_index: int, plant: Any, et0_ratio: float, exposure: float
) -> None:
    """Deepen the plant's roots, and draw on each of their cells in proportion to its water."""
    member = state.members[member_index]
    demand_factor = plant.days_left / plant.stage_days[WILTING] if plant.stage == WILTING else 1.0
    plant.demand = math.sqrt(plant.light) * demand_factor
    plant.supply = plant.draw = 0
    if plant.area == 0:
        plant.waterlogged = False
        return
    radius = max(ROOT_SPREAD_FACTOR * plant.radius, MIN_ROOT_RADIUS)
    y0, y1 = clip_range(plant.y, int(radius), member.length)
    capacity = float32(member.capacity)
    progress = min(plant.radius / plant.max_radius, 1) ** 2
    initial = member.initial_root_fraction
    reached = float32(initial + progress * max(plant.max_root_fraction - initial, 0))
    cell_count = 0
    water_sum = squared_sum = stored = float32(1e-12)
    for y in range(y0, y1):
        cell, count = _get_chord(member, plant, radius, y)
        water, root_fraction, _ = _get_rows(state, member_index, cell)
        cell_count += count
        for x in range(count):
            deepened = max(root_fraction[x], reached)
            value = capacity - (capacity - water[x]) * root_fraction[x] / deepened
            # Rounding must not leave a completely dry cell below zero.
            value = max(value, float32(0))
            water[x], root_fraction[x] = value, deepened
            water_sum += value
            squared_sum += value * value
            stored += value * deepened

    undrained_fraction = max(1 - member.drainage_fraction, MIN_UNDRAINED_FRACTION)
    excess = (water_sum / cell_count - capacity) * undrained_fraction
    is_saturated = excess > SATURATED_FRACTION * member.drainable
    plant.saturated_days = plant.saturated_days + 1 if is_saturated else 0
    plant.waterlogged = plant.saturated_days >= WATERLOGGING_LAG_DAYS
    rate = member.water_use * member.uptake_share * et0_ratio * plant.crop_coefficient
    depletion_fraction = adjust_depletion_fraction(
        plant.depletion_fraction, STANDARD_ET0_MM * et0_ratio
    )
    # Roots are densest where the soil is wet, so the wetness that they sense is weighted by it.
    wetness = squared_sum / water_sum / capacity
    plant.supply = compute_stress_coefficient(wetness, depletion_fraction)
    potential = rate * exposure * plant.visible * demand_factor
    if potential * plant.supply > stored:
        plant.supply = stored / potential
    plant.draw = potential / plant.area
    retained = float32(max(1 - potential * plant.supply / stored, 0))
    for y in range(y0, y1):
        cell, count = _get_chord(member, plant, radius, y)
        water = state.water[member_index, cell:]
        for x in range(count):
            water[x] *= retained


@jit_reduction
def _apply_drainage(state: BatchState, member_index: int) -> None:
    """Remove the water above saturation, and part of the rest above field capacity."""
    member = state.members[member_index]
    capacity, drainable = float32(member.capacity), float32(member.drainable)
    retained_fraction = float32(1 - member.drainage_fraction)
    member.drained = 0
    for y in range(member.length):
        water, root_fraction, _ = _get_rows(state, member_index, y * member.stride)
        drained = float32(0)
        for x in range(member.width):
            excess = max(water[x] - capacity, float32(0))
            removed = excess - min(excess, drainable) * retained_fraction
            water[x] -= removed
            drained += removed * root_fraction[x]
        member.drained += drained
