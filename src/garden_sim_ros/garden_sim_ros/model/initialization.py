"""Samples the state of a batch at sowing."""

import inspect
from collections.abc import Sequence
from functools import cache, lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.bed.soil import NOMINAL_EASY_SHARE, STANDARD_ET0_MM
from garden_core.irrigation import fao56
from garden_core.irrigation.caps import get_daily_limit_ml, get_dose_caps_ml
from garden_core.irrigation.et0 import get_typical_et0_mm
from garden_core.irrigation.zones import get_max_ground_areas_m2
from garden_core.records import Weather
from garden_sim_ros.model.kernels.growth import compute_unshaded_height
from garden_sim_ros.model.kernels.jit import jit_kernel
from garden_sim_ros.model.state import (
    BLOCK,
    CELLS_PER_M,
    MEMBER_DTYPE,
    NEVER,
    PLANT_DTYPE,
    STRIP,
    UNIT_MM,
    WARM_DAY_C,
    BatchState,
)
from garden_sim_ros.model.traits import sample_traits
from garden_sim_ros.weather.loading import load_weather

# The thesis's wetting pattern for a 200 mL dose: constant to 4 cm, then falling by 1/128 per cm.
THESIS_PEAK = 0.0461746
THESIS_FLAT_RADIUS = 4.0
THESIS_WETTED_RADIUS = THESIS_FLAT_RADIUS + 128 * THESIS_PEAK
# In a real soil, a shaded plant grows at most this much taller than its species' height.
MAX_SHADED_HEIGHT_FACTOR = 1.3


def sample_initial_state(
    bed: Bed, seeds: Sequence[int], weather: Weather | None = None
) -> BatchState:
    """Return one member per seed, with every plant in its state at sowing."""
    count, plant_count = len(seeds), len(bed.plants)
    members = np.repeat(_create_member_array(bed), count)
    plants = np.tile(_create_plant_array(bed), (count, 1))
    members["seed"] = seeds
    sample_traits(bed, members, plants)
    cells = int(members["stride"][0] * members["length"][0])
    real_soil_cells = cells * bed.soil.is_real
    levels = _compute_water_levels(bed)
    water = np.empty((count, cells), np.float32)
    for member_index, seed in enumerate(seeds):
        _gather_levels(
            levels, np.random.SFC64(seed).random_raw(cells // 8).view(np.uint8), water[member_index]
        )

    def repeat_per_member(values: np.ndarray) -> np.ndarray:
        return np.repeat(values[None], count, axis=0)

    return BatchState(
        members,
        plants,
        repeat_per_member(np.arange(plant_count, dtype=np.int32)),
        water,
        repeat_per_member(_get_padded_pattern(members["wetted_radius"][0])),
        repeat_per_member(build_weather_array(bed, weather or load_weather(bed))),
        repeat_per_member(to_cell_indices(bed, bed.probe_positions_m)),
        np.full((count, real_soil_cells), members["initial_root_fraction"][0], np.float32),
        np.zeros((count, real_soil_cells), np.float32),
    )


@jit_kernel
def _gather_levels(levels: np.ndarray, indices: np.ndarray, water: np.ndarray) -> None:
    # NumPy indexing would first convert the bytes to intp, which is several times slower.
    for cell in range(len(water)):
        water[cell] = levels[indices[cell]]


def _create_plant_array(bed: Bed) -> np.ndarray:
    plants = np.zeros(len(bed.plants), PLANT_DTYPE)
    plants["x"], plants["y"] = to_cell_indices(bed, bed.positions_m).T
    plants["species"] = bed.species_index
    plants["sow_day"] = [plant.sow_day for plant in bed.plants]
    plants["harvest_day"] = [NEVER if p.harvest_day is None else p.harvest_day for p in bed.plants]
    plants["transplant_radius"] = [(p.transplant_radius_m or 0) * CELLS_PER_M for p in bed.plants]
    plants["efficiency"] = bed.get_trait_array("water_use_efficiency")
    plants["reach"] = plants["extent"] = -1
    plants["max_dose_ml"] = get_dose_caps_ml(bed)
    plants["height_scale"] = 1
    plants["max_height"] = np.inf
    if bed.soil.is_real:
        _set_field_traits(bed, plants)
    return plants


def _set_field_traits(bed: Bed, plants: np.ndarray) -> None:
    soil = bed.soil
    height = bed.get_trait_array("height_m") * CELLS_PER_M
    max_radius = bed.get_trait_array("max_radius_m") * CELLS_PER_M
    # The compiled function has no Python entry point.
    plants["height_scale"] = height / inspect.unwrap(compute_unshaded_height)(max_radius)
    plants["max_height"] = MAX_SHADED_HEIGHT_FACTOR * height
    plants["ground_area"] = get_max_ground_areas_m2(bed) * CELLS_PER_M**2
    plants["max_root_fraction"] = np.minimum(bed.get_trait_array("root_depth_m") / soil.depth_m, 1)
    for key in "crop_coefficient", "depletion_fraction", "base_temperature_c", "frost_limit_c":
        plants[key] = bed.get_trait_array(key)
    plants["depletion_fraction"] *= soil.easy_share / NOMINAL_EASY_SHARE


def get_grid_size(bed: Bed) -> np.ndarray:
    return np.rint(np.multiply(bed.size_m, CELLS_PER_M)).astype(np.int32)


def to_cell_indices(bed: Bed, points_m: ArrayLike) -> np.ndarray:
    """Return the (x, y) cell of each point, clamped to the last column and row."""
    cells = np.rint(np.reshape(points_m, (-1, 2)) * CELLS_PER_M).astype(np.int32)
    return np.minimum(cells, get_grid_size(bed) - 1)


def compute_wetting_pattern(radius: float) -> np.ndarray:
    """Return the water added per mL: the thesis's shape and volume, scaled to `radius` cells."""
    offsets = np.arange(-int(radius), int(radius) + 1)
    flat = radius * THESIS_FLAT_RADIUS / THESIS_WETTED_RADIUS
    shape = np.clip((radius - np.hypot(offsets, offsets[:, None])) / (radius - flat), 0, 1)
    return (shape * _compute_peak_wetting(radius)).astype(np.float32)


@lru_cache(maxsize=16)
def _get_padded_pattern(radius: float) -> np.ndarray:
    return np.pad(compute_wetting_pattern(radius), ((0, 1), (BLOCK, 0))).ravel()


def _compute_peak_wetting(radius: float) -> float:
    return THESIS_PEAK / 200 * (THESIS_WETTED_RADIUS / radius) ** 2


def _create_member_array(bed: Bed) -> np.ndarray:
    soil = bed.soil
    member = np.zeros(1, MEMBER_DTYPE)
    width, length = get_grid_size(bed)
    moisture_per_unit = UNIT_MM / (soil.depth_m * 1000)
    for key, value in {
        "width": width,
        "length": length,
        "stride": -(-width // STRIP) * STRIP,
        "plant_count": len(bed.plants),
        "species_count": len(bed.species_names),
        "probe_count": len(bed.probe_positions_m),
        "wetted_cells": int(soil.wetted_radius_m * CELLS_PER_M),
        "wetted_radius": soil.wetted_radius_m * CELLS_PER_M,
        "water_per_ml": _compute_peak_wetting(soil.wetted_radius_m * CELLS_PER_M),
        "capacity": (soil.capacity - soil.wilting_point) / moisture_per_unit,
        "wilting_point": soil.wilting_point,
        "moisture_per_unit": moisture_per_unit,
        "evaporation": soil.evaporation,
        "uptake_share": soil.uptake_share,
        "water_use": (soil.water_use_mm or 0) / UNIT_MM,
        "easy_share": soil.easy_share,
        "drought_share": soil.drought_share,
        "daily_limit_ml": get_daily_limit_ml(bed),
        "is_real_soil": soil.is_real,
        "is_frost_fatal": True,
        "evaporable": fao56.compute_evaporable_mm(soil.capacity, soil.wilting_point) / UNIT_MM,
        "readily_evaporable": soil.readily_evaporable_mm / UNIT_MM,
        "drainable": soil.texture.drainable_porosity / moisture_per_unit * soil.is_real,
        "drainage_fraction": soil.texture.drainage_fraction,
        "initial_root_fraction": min(fao56.INITIAL_ROOT_DEPTH_M / soil.depth_m, 1),
    }.items():
        member[key] = value
    return member


def _compute_water_levels(bed: Bed) -> np.ndarray:
    """Return 256 equiprobable values of a cell's water on day 0."""
    soil = bed.soil
    available_capacity = soil.capacity - soil.wilting_point
    stored_water = (
        soil.start_moisture - soil.wilting_point + _get_wetness_noise() * available_capacity
    )
    return (np.clip(stored_water, 0, available_capacity) * soil.depth_m * 1000 / UNIT_MM).astype(
        np.float32
    )


@cache
def _get_wetness_noise() -> FloatArray:
    """Return quantiles of the thesis's initial noise (0.2 ± 0.04), relative to its capacity 0.3."""
    thesis = NormalDist(0.2, 0.04)
    quantiles = (np.arange(256) + 0.5) / 256 * thesis.cdf(0.3)
    return (np.array([thesis.inv_cdf(quantile) for quantile in quantiles]) - thesis.mean) / 0.3


def build_weather_array(bed: Bed, weather: Weather) -> FloatArray:
    """Return `BatchState.weather` for one member. An unknown day is warm and dry."""
    day_count = max(weather.stop_day, bed.days if bed.location else 0)
    rain_mm, et0_mm, tmin_c, tmax_c = weather.get_values(range(day_count)).T
    et0_mm = np.where(np.isnan(et0_mm), np.resize(get_typical_et0_mm(bed), day_count), et0_mm)
    mean_c = (tmin_c + tmax_c) / 2
    columns = (
        rain_mm / UNIT_MM,
        et0_mm / STANDARD_ET0_MM - 1,
        mean_c - WARM_DAY_C,
        tmin_c - WARM_DAY_C,
    )
    return np.nan_to_num(np.stack(columns, axis=1))
