"""The daily step of one member, and the kernels that `Batch` calls."""

import numpy as np

from garden_sim_ros.model.kernels import canopy, growth, real_soil, water
from garden_sim_ros.model.kernels.jit import jit_inline, jit_kernel
from garden_sim_ros.model.kernels.simd import prefetch_element
from garden_sim_ros.model.state import WARM_DAY_C, BatchState, ScratchBuffers

# The float32 cells in a 64-byte cache line.
CELLS_PER_CACHE_LINE = 16
# Prefetching stops at 512 KiB, to stay within a typical L2 cache.
MAX_PREFETCH_CELLS = 2**17


@jit_kernel
def get_weather(state: BatchState, member_index: int) -> tuple[float, float, float, float]:
    """Return today's rain in water units, ET0 over the standard, and mean and minimum in °C."""
    day = state.members[member_index].day
    if day >= state.weather.shape[1]:
        return 0.0, 1.0, WARM_DAY_C, WARM_DAY_C
    values = state.weather[member_index, day]
    return values[0], values[1] + 1, values[2] + WARM_DAY_C, values[3] + WARM_DAY_C


@jit_inline
def _irrigate_cell(state: BatchState, member_index: int, x: int, y: int, ml: float) -> None:
    member = state.members[member_index]
    if member.is_real_soil:
        real_soil.apply_irrigation(state, member_index, x, y, ml)
    else:
        wetting = state.wetting[member_index]
        water.apply_irrigation(member, state.water[member_index], wetting, x, y, ml)


@jit_inline
def step_member(
    state: BatchState,
    member_index: int,
    dose_ml: np.ndarray,
    radius_factors: np.ndarray,
    scratch: ScratchBuffers,
) -> None:
    """Irrigate, prune, allocate light and water, then grow and age the plants."""
    member = state.members[member_index]
    plants = state.plants[member_index]
    for index in range(member.plant_count):
        plant = plants[index]
        if dose_ml[index] > 0:
            _irrigate_cell(state, member_index, plant.x, plant.y, dose_ml[index])
        if radius_factors[index] < 1:
            plant.radius *= max(radius_factors[index], 1e-3)
            member.prunes += 1
    canopy.allocate_light(member, plants, state.order[member_index], scratch)
    rain, et0_ratio, mean_c, min_c = get_weather(state, member_index)
    if member.is_real_soil:
        real_soil.apply_water_balance(state, member_index, rain, et0_ratio, scratch)
    else:
        soil = state.water[member_index]
        water.apply_water_balance(member, plants, soil, rain, et0_ratio, scratch)
    for index in range(member.plant_count):
        plant = plants[index]
        if member.is_real_soil:
            growth.develop_in_real_soil(member, plant, mean_c, min_c)
        else:
            light_fraction = plant.light / max(plant.area, 1)
            stressed = growth.is_stressed(member, plant)
            growth.apply_growth(plant, plant.demand * plant.supply, light_fraction, stressed)
            growth.advance_stage_timer(plant, member.day)
        member.deaths += plant.stressed_days >= growth.FATAL_STRESS_DAYS
    member.day += 1


@jit_kernel
def step_batch(
    state: BatchState, dose_ml: np.ndarray, radius_factors: np.ndarray, scratch: ScratchBuffers
) -> None:
    for member_index in range(len(state.members)):
        # A sequential prefetch is much faster than the cache misses of strip-wise access.
        member = state.members[member_index]
        soil = state.water[member_index]
        for cell in range(
            0, min(member.stride * member.length, MAX_PREFETCH_CELLS), CELLS_PER_CACHE_LINE
        ):
            prefetch_element(soil, cell)
        step_member(
            state, member_index, dose_ml[member_index], radius_factors[member_index], scratch
        )


@jit_kernel
def irrigate_cells(state: BatchState, member_index: int, cells: np.ndarray, ml: np.ndarray) -> None:
    for index in range(len(ml)):
        _irrigate_cell(state, member_index, cells[index, 0], cells[index, 1], ml[index])


@jit_kernel
def advance_new_plants(state: BatchState, first_plant: int, start_day: int) -> None:
    """Advance plants from index `first_plant` on, from `start_day` or sowing to the current day."""
    for member_index in range(len(state.members)):
        member = state.members[member_index]
        for index in range(member.plant_count):
            plant = state.plants[member_index, index]
            from_day = (
                min(max(plant.sow_day, start_day), member.day)
                if index >= first_plant
                else member.day
            )
            growth.grow_unconstrained(plant, from_day, member.day)


@jit_kernel
def allocate_light(state: BatchState, scratch: ScratchBuffers) -> None:
    for member_index in range(len(state.members)):
        canopy.allocate_light(
            state.members[member_index],
            state.plants[member_index],
            state.order[member_index],
            scratch,
        )


@jit_kernel
def measure_cover(state: BatchState, cover: np.ndarray) -> None:
    for member_index in range(len(state.members)):
        canopy.measure_cover(
            state.members[member_index], state.plants[member_index], cover[member_index]
        )


@jit_kernel
def measure_moisture(
    state: BatchState, cells: np.ndarray, counts: np.ndarray, half_side: int, moisture: np.ndarray
) -> None:
    for member_index in range(len(state.members)):
        member = state.members[member_index]
        for index in range(counts[member_index]):
            x, y = cells[member_index, index, 0], cells[member_index, index, 1]
            stored_water = water.compute_mean_water(
                member, state.water[member_index], x, y, half_side
            )
            moisture[member_index, index] = (
                member.wilting_point + stored_water * member.moisture_per_unit
            )
