"""The features of each plant that change every day, apart from those of its neighbours."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from garden_core.arrays import FloatArray
from garden_sim_ros.model.bed_arrays import BedArrays

# ONNX metadata stores these names.
DAILY_FEATURE_NAMES = (
    "in_ground",
    "sprouting",
    "ripeness",
    "days_to_maturity",
    "days_to_wilting",
    "wilted",
    "harvest_nears",
    "photographed",
    "size",
    "radius",
    "radius_over_wetted",
    "radius_sd",
    "wetness",
    "dryness",
    "wetness_certainty",
    "dose",
    "cut",
    "cuts",
    "worth",
    "species_cover",
    "species_seen",
    "size_in_species",
    "bed_soil",
    "bed_evenness",
    "bed_ripeness",
    "bed_to_come",
    "bed_wetness",
)
DAILY_FEATURE_DTYPE = np.dtype([(name, np.float32) for name in DAILY_FEATURE_NAMES])

_jit = numba.njit(cache=True, nogil=True, error_model="numpy")


class DailyInputs(NamedTuple):
    """The fields of `EstimatedState` and `ActionHistory`, and the entropy of the plants' cover."""

    day: FloatArray
    photographed: FloatArray
    radius_m: FloatArray
    radius_sd_m: FloatArray
    cover: FloatArray
    moisture: FloatArray
    moisture_sd: FloatArray
    dose_ml: FloatArray
    cut_share: FloatArray
    cuts: FloatArray
    entropy: FloatArray


@_jit
def compute_daily_features(
    beds: BedArrays, inputs: DailyInputs, features: np.ndarray
) -> FloatArray:
    """Fill `features[bed, plant]`, of `DAILY_FEATURE_DTYPE`. Padding is left unchanged.

    Returns:
        The arrays from `radius_m` to `dose` that `compute_neighbor_features` takes.
    """
    neighbour_inputs = np.zeros((5, *features.shape))
    radii_m, height_proxies, objective_gradients, remaining_growth, doses = neighbour_inputs
    for bed in range(len(features)):
        rows = features[bed, : beds.plant_count[bed, 0]]
        for plant in range(len(rows)):
            row = rows[plant]
            _set_calendar_features(row, beds, bed, plant, inputs.day[bed, 0])
            _set_water_features(row, beds, inputs, bed, plant)
            radii_m[bed, plant] = radius_m = inputs.radius_m[bed, plant] * row.in_ground
            row.photographed = inputs.photographed[bed, 0]
            row.size = 3 * radius_m / max(beds.max_radius_m[bed, plant], 0.02) - 1
            row.radius = radius_m / 0.15 - 1
            row.radius_over_wetted = min(radius_m / beds.wetted_radius_m[bed, 0], 2) - 1
            row.radius_sd = min(inputs.radius_sd_m[bed, plant] / 0.02, 3)
            row.cut = 2 * inputs.cut_share[bed, plant]
            cuts = inputs.cuts[bed, plant]
            row.cuts = math.log1p(min(cuts, 12))
            # Pruning and wilting reduce the radius but not the height, so compensate for both.
            height_proxies[bed, plant] = radius_m * (1 + 0.1 * cuts + 2 * row.wilted)
            remaining_growth[bed, plant] = (1 - row.ripeness) * beds.max_radius_m[bed, plant] / 0.6
            doses[bed, plant] = row.dose / 2
        _set_cover_features(rows, beds, inputs, bed, radii_m[bed])
        _set_bed_means(rows, beds.sow_day[bed], inputs.day[bed, 0])
        for plant in range(len(rows)):
            objective_gradients[bed, plant] = _clip_value(rows[plant].worth, -1.5, 1.5)
    return neighbour_inputs


@_jit
def _clip_value(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@numba.njit(inline="always")
def _set_calendar_features(row: Any, beds: BedArrays, bed: int, plant: int, day: float) -> None:
    sprout_day, mature_day = beds.sprout_day[bed, plant], beds.mature_day[bed, plant]
    wilt_day, end_day = beds.wilt_day[bed, plant], beds.end_day[bed, plant]
    harvest_day = beds.harvest_day[bed, plant]
    row.in_ground = beds.sow_day[bed, plant] <= day < harvest_day
    row.sprouting = _clip_value((day - sprout_day) / 8, -1.5, 1.5)
    row.ripeness = (
        2 * _clip_value((day - sprout_day) / max(mature_day - sprout_day, 1), 0.0, 1.0) - 1
    )
    row.days_to_maturity = _clip_value((mature_day - day) / 15, -1.5, 1.5)
    row.days_to_wilting = _clip_value((wilt_day - day) / 40, 0.0, 2.5) - 1
    row.wilted = _clip_value((day - wilt_day) / max(end_day - wilt_day, 1), 0.0, 1.5)
    row.harvest_nears = 1 - _clip_value((harvest_day - day) / 40, 0.0, 1.0)


@numba.njit(inline="always")
def _set_water_features(
    row: Any, beds: BedArrays, inputs: DailyInputs, bed: int, plant: int
) -> None:
    capacity = beds.available_water_capacity[bed, 0]
    certainty = 1 / (1 + (inputs.moisture_sd[bed, plant] / capacity / 0.15) ** 2)
    wetness = _clip_value(
        (inputs.moisture[bed, plant] - beds.wilting_point[bed, 0]) / capacity, 0.0, 1.0
    )
    row.wetness = (4 * wetness - 2) * certainty
    row.dryness = max(1 - 5 * wetness, 0) * certainty
    row.wetness_certainty = certainty
    row.dose = 2 * inputs.dose_ml[bed, plant] / beds.top_dose_ml[bed, 0]


@_jit
def _set_cover_features(
    rows: np.ndarray, beds: BedArrays, inputs: DailyInputs, bed: int, radii_m: FloatArray
) -> None:
    cover, entropy = inputs.cover[bed], inputs.entropy[bed]
    species_count = beds.species_count[bed, 0]
    # About one seedling's cover. It keeps the ratios bounded on a bare bed.
    epsilon = 1e-3 * beds.density[bed, 0] / species_count
    soil = cover[-1] + 0.01
    planted = cover[:-1].sum() + epsilon * species_count
    evenness = 2 * math.exp(entropy) / species_count - 1
    leaf_areas = radii_m * radii_m * (np.pi / beds.area_m2[bed, 0])
    species_areas = np.full(len(cover), epsilon)
    for plant in range(len(rows)):
        species_areas[beds.species[bed, plant]] += leaf_areas[plant]
    for plant in range(len(rows)):
        row, species = rows[plant], beds.species[bed, plant]
        species_cover = cover[species] + epsilon
        # Half the objective's gradient with respect to the species' cover, up to a per-bed factor.
        if beds.uses_mme[bed, 0]:
            row.worth = math.log(soil / species_cover) / 2
        else:
            row.worth = (1 - math.log(species_cover / planted) - entropy) / 2
        row.species_cover = math.log(species_cover / planted * species_count)
        row.species_seen = math.log(species_cover / species_areas[species])
        row.size_in_species = math.log((leaf_areas[plant] + epsilon) / species_areas[species]) / 2
        row.bed_soil = 2 * soil - 1
        row.bed_evenness = evenness


@_jit
def _set_bed_means(rows: np.ndarray, sow_days: np.ndarray, day: float) -> None:
    age_sum = wetness_sum = unsown_count = 0.0
    in_ground_count = certainty_sum = 1e-9
    for plant in range(len(rows)):
        row = rows[plant]
        unsown_count += day < sow_days[plant]
        if row.in_ground:
            in_ground_count += 1
            age_sum += (row.ripeness + 1) / 2 + row.wilted
            wetness_sum += row.wetness
            certainty_sum += row.wetness_certainty
    for plant in range(len(rows)):
        row = rows[plant]
        row.bed_ripeness = 2 * age_sum / in_ground_count - 1
        row.bed_to_come = 2 * unsown_count / len(rows)
        row.bed_wetness = wetness_sum / certainty_sum
