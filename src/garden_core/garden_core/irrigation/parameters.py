"""The constants of the water balance for a batch of beds."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, IntArray, compute_distances, stack_rows
from garden_core.bed import Bed
from garden_core.bed.schema import MAX_DAYS
from garden_core.bed.soil import NOMINAL_EASY_SHARE, NOMINAL_EVAPORATION, STANDARD_ET0_MM
from garden_core.irrigation import fao56
from garden_core.irrigation.caps import get_dose_caps_ml
from garden_core.irrigation.et0 import get_typical_et0_mm

# The garden model's logistic growth rate in full light, per unit of water-use efficiency.
GROWTH_RATE_PER_EFFICIENCY = 0.7 * np.sqrt(np.pi)
SEEDLING_RADIUS_M = 0.01
MAX_NEIGHBOURS = 6


class BalanceParameters(NamedTuple):
    """Arrays of [bed, plant, ...], padded with inert plants. Per-bed values are [bed, 1]."""

    position_m: FloatArray
    species: IntArray
    sow_day: IntArray
    harvest_day: IntArray
    # The calendar days from sowing to emergence; 0 for a transplant.
    emergence_days: FloatArray
    initial_radius_m: FloatArray
    max_radius_m: FloatArray
    growth_rate: FloatArray
    height_m: FloatArray
    max_root_depth_m: FloatArray
    crop_coefficient: FloatArray
    depletion_fraction: FloatArray
    base_temperature_c: FloatArray
    # The plants whose mature leaves reach furthest over this one's stem, [bed, plant, neighbour].
    neighbours: IntArray
    neighbour_distance_m: FloatArray
    dose_cap_ml: FloatArray
    dose_factor: FloatArray
    is_control: BoolArray

    capacity: FloatArray
    available_mm_per_m: FloatArray
    initial_depletion_fraction: FloatArray
    evaporable_mm: FloatArray
    readily_evaporable_mm: FloatArray
    evaporation_factor: FloatArray
    wetted_area_m2: FloatArray
    # [bed, day of the year counted from day 0]
    typical_et0_mm: FloatArray

    @classmethod
    def from_beds(cls, beds: Sequence[Bed], repeats: int = 1) -> Self:
        """Build the arrays, with `repeats` consecutive rows for each bed."""
        parameters = cls(**stack_rows([_build_arrays(bed) for bed in beds], repeats))
        # Padding is never in the ground, but it must not divide by zero.
        for divisor in parameters.max_radius_m, parameters.max_root_depth_m:
            divisor[divisor == 0] = 1
        return parameters


def _build_arrays(bed: Bed) -> dict[str, Any]:
    soil = bed.soil.to_real_soil()
    trait = bed.get_trait_array
    max_radius_m = trait("max_radius_m")
    transplant_radius_m = np.array([plant.transplant_radius_m or 0 for plant in bed.plants])
    distance_m = compute_distances(bed.positions_m, bed.positions_m)
    np.fill_diagonal(distance_m, np.inf)
    neighbours = np.argsort(distance_m - max_radius_m, axis=1, kind="stable")
    # A bed of fewer plants repeats some neighbours, which does not change a maximum over them.
    neighbours = neighbours[:, np.arange(MAX_NEIGHBOURS) % len(bed.plants)]
    available_capacity = soil.capacity - soil.wilting_point
    transpiration_factor = (soil.water_use_mm or STANDARD_ET0_MM) / STANDARD_ET0_MM
    groups = bed.plant_groups
    return {
        "position_m": bed.positions_m,
        "species": bed.species_index,
        "sow_day": [plant.sow_day for plant in bed.plants],
        "harvest_day": [
            10 * MAX_DAYS if plant.harvest_day is None else plant.harvest_day
            for plant in bed.plants
        ],
        "emergence_days": np.where(transplant_radius_m > 0, 0, trait("germination_days") + 1),
        "initial_radius_m": np.maximum(transplant_radius_m, SEEDLING_RADIUS_M),
        "max_radius_m": max_radius_m,
        "growth_rate": np.minimum(GROWTH_RATE_PER_EFFICIENCY * trait("water_use_efficiency"), 1),
        "height_m": trait("height_m"),
        "max_root_depth_m": np.minimum(trait("root_depth_m"), soil.depth_m),
        "crop_coefficient": trait("crop_coefficient") * transpiration_factor * soil.uptake_share,
        "depletion_fraction": trait("depletion_fraction") * soil.easy_share / NOMINAL_EASY_SHARE,
        "base_temperature_c": trait("base_temperature_c"),
        "neighbours": neighbours,
        "neighbour_distance_m": np.take_along_axis(distance_m, neighbours, 1),
        "dose_cap_ml": get_dose_caps_ml(bed),
        "dose_factor": [group.dose_factor for group in groups],
        "is_control": [group.is_control for group in groups],
        "capacity": soil.capacity,
        "available_mm_per_m": 1000 * available_capacity,
        "initial_depletion_fraction": (soil.capacity - soil.start_moisture) / available_capacity,
        "evaporable_mm": fao56.compute_evaporable_mm(soil.capacity, soil.wilting_point),
        "readily_evaporable_mm": soil.readily_evaporable_mm,
        "evaporation_factor": soil.evaporation / NOMINAL_EVAPORATION,
        "wetted_area_m2": np.pi * soil.wetted_radius_m**2,
        "typical_et0_mm": get_typical_et0_mm(bed),
    }
