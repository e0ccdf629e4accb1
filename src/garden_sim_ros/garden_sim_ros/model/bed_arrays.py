"""Static per-plant and per-bed arrays: positions, neighbours, nominal traits and soil."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from garden_core import metrics
from garden_core.arrays import BoolArray, FloatArray, IntArray, compute_distances, stack_rows
from garden_core.bed import Bed
from garden_core.irrigation.caps import get_dose_caps_ml
from garden_sim_ros.model.initialization import compute_wetting_pattern
from garden_sim_ros.model.state import CELLS_PER_M, NEVER, UNIT_MM

MAX_NEIGHBOURS = 24
# Plants seldom exceed this fraction of their maximum radius.
TYPICAL_RADIUS_FRACTION = 0.65
# A dose that adds more than this fraction of the available water capacity mostly drains.
MAX_WETNESS_INCREASE = 0.8


class BedArrays(NamedTuple):
    """Zero-padded arrays of [bed, plant, ...]. Per-bed values have the shape [bed, 1]."""

    exists: BoolArray
    position_m: FloatArray
    species: IntArray
    sow_day: IntArray
    harvest_day: IntArray
    # The nominal stage schedule. A transplant emerges on its `sow_day`.
    sprout_day: FloatArray
    mature_day: FloatArray
    wilt_day: FloatArray
    end_day: FloatArray
    max_radius_m: FloatArray
    efficiency: FloatArray
    dose_cap_ml: FloatArray
    # The species' fraction of the leaf area at maturity.
    species_fraction: FloatArray
    # The number of plants that it can overlap, then [bed, plant, neighbour] for the nearest.
    neighbour_count: IntArray
    neighbours: IntArray
    neighbour_distance_m: FloatArray
    nearest_probe: IntArray
    probe_distance_m: FloatArray

    size_m: FloatArray
    area_m2: FloatArray
    plant_count: IntArray
    species_count: IntArray
    uses_mme: BoolArray
    # Leaf area at maturity divided by ground area, and the objective value for that canopy.
    density: FloatArray
    nominal_score: FloatArray
    is_real_soil: BoolArray
    wilting_point: FloatArray
    # Capacity minus wilting point, in m³/m³ and as a depth of water.
    available_water_capacity: FloatArray
    available_water_mm: FloatArray
    evaporation: FloatArray
    uptake_share: FloatArray
    water_use_mm: FloatArray
    wetted_radius_m: FloatArray
    wetness_per_ml: FloatArray
    # The thesis's 200 mL, scaled to the soil's water use; and the largest dose that does not drain.
    standard_dose_ml: FloatArray
    top_dose_ml: FloatArray

    @classmethod
    def from_beds(cls, beds: Sequence[Bed], repeats: int = 1) -> Self:
        """Build the arrays, with `repeats` consecutive rows for each bed."""
        rows = [_build_plant_arrays(bed) | _build_soil_arrays(bed) for bed in beds]
        return cls(**stack_rows(rows, repeats))

    def is_in_ground(self, day: IntArray | int) -> BoolArray:
        return (self.sow_day <= day) & (day < self.harvest_day)

    def compute_proximity(self) -> FloatArray:
        """Return [bed, plant, neighbour]: 1 for coincident stems, 0 if no overlap is possible."""
        radius = self.max_radius_m
        neighbour_radius = radius[np.arange(len(radius))[:, None, None], self.neighbours]
        is_valid = np.arange(self.neighbours.shape[2]) < self.neighbour_count[..., None]
        return is_valid * (
            1 - self.neighbour_distance_m / (radius[..., None] + neighbour_radius + 1e-9)
        )

    def compute_objective(self, cover: FloatArray) -> FloatArray:
        """Return each bed's objective for `cover[..., bed, any, species then soil]`."""
        mme = metrics.compute_mme(cover, self.species_count)
        return np.where(self.uses_mme, mme, metrics.compute_canopy_score(cover, self.species_count))


def _build_plant_arrays(bed: Bed) -> dict[str, Any]:
    position = bed.positions_m
    species = bed.species_index
    radius = bed.get_trait_array("max_radius_m")
    sow_day = np.array([plant.sow_day for plant in bed.plants])
    germination = bed.get_trait_array("germination_days") + 1
    transplanted = np.array([plant.transplant_radius_m is not None for plant in bed.plants])
    sprout_day = sow_day + np.where(transplanted, 0, germination)
    mature_day = sprout_day + np.maximum(
        bed.get_trait_array("maturation_days") + 1 - germination, 1
    )
    wilt_day = mature_day + bed.get_trait_array("reproductive_days") + 1

    neighbour_count, neighbours = _find_neighbours(position, radius)
    to_probes = compute_distances(position, bed.probe_positions_m)
    if not to_probes.size:
        to_probes = np.full((len(radius), 1), np.inf)

    area = bed.size_m[0] * bed.size_m[1]
    leaf_area_index = np.bincount(species, np.pi * (TYPICAL_RADIUS_FRACTION * radius) ** 2) / area
    bare_fraction = np.exp(-leaf_area_index.sum())
    cover = np.append(leaf_area_index / leaf_area_index.sum() * (1 - bare_fraction), bare_fraction)
    objective = metrics.compute_mme if bed.objective == "mme" else metrics.compute_canopy_score
    return {
        "exists": np.ones(len(radius), bool),
        "position_m": position,
        "species": species,
        "sow_day": sow_day,
        "harvest_day": [NEVER if p.harvest_day is None else p.harvest_day for p in bed.plants],
        "sprout_day": sprout_day,
        "mature_day": mature_day,
        "wilt_day": wilt_day,
        "end_day": wilt_day + bed.get_trait_array("senescence_days") + 1,
        "max_radius_m": radius,
        "efficiency": bed.get_trait_array("water_use_efficiency"),
        "dose_cap_ml": get_dose_caps_ml(bed),
        "species_fraction": leaf_area_index[species] / leaf_area_index.sum(),
        "neighbour_count": neighbour_count,
        "neighbours": neighbours,
        "neighbour_distance_m": np.linalg.norm(position[neighbours] - position[:, None], axis=-1),
        "nearest_probe": to_probes.argmin(axis=1),
        "probe_distance_m": to_probes.min(axis=1),
        "size_m": bed.size_m,
        "area_m2": area,
        "plant_count": len(radius),
        "species_count": len(leaf_area_index),
        "uses_mme": bed.objective == "mme",
        "density": leaf_area_index.sum(),
        "nominal_score": max(objective(cover, len(leaf_area_index)), 0.5 * (1 - bare_fraction)),
    }


def _find_neighbours(position: FloatArray, radius: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the number of plants that each can overlap, and [plant, neighbour], deepest first."""
    gap = compute_distances(position, position)
    gap -= radius
    gap -= radius[:, None]
    np.fill_diagonal(gap, np.inf)
    counts = np.minimum((gap < 0).sum(axis=1), MAX_NEIGHBOURS)
    return counts, np.argsort(gap, axis=1, kind="stable")[:, : counts.max()].copy()


def _build_soil_arrays(bed: Bed) -> dict[str, Any]:
    soil = bed.soil
    available_water_capacity = soil.capacity - soil.wilting_point
    available_water_mm = available_water_capacity * soil.depth_m * 1000
    peak = float(compute_wetting_pattern(soil.wetted_radius_m * CELLS_PER_M).max())
    wetness_per_ml = peak * UNIT_MM / available_water_mm
    return {
        "is_real_soil": soil.is_real,
        "wilting_point": soil.wilting_point,
        "available_water_capacity": available_water_capacity,
        "available_water_mm": available_water_mm,
        "evaporation": soil.evaporation,
        "uptake_share": soil.uptake_share,
        "water_use_mm": soil.water_use_mm or 0.0,
        "wetted_radius_m": soil.wetted_radius_m,
        "wetness_per_ml": wetness_per_ml,
        "standard_dose_ml": 0.4 * soil.default_max_dose_ml,
        "top_dose_ml": min(float(bed.max_dose_ml), MAX_WETNESS_INCREASE / wetness_per_ml),
    }
