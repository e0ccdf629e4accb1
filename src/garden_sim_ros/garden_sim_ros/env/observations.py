"""Policy observations, computed only from estimates, past actions and the bed file.

The feature names are a stored format: an ONNX model's metadata lists them, and loading compares
them. They do not follow the names of the Python variables.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from garden_core import metrics
from garden_core.arrays import BoolArray, FloatArray, IntArray
from garden_sim_ros.env.daily_features import (
    DAILY_FEATURE_DTYPE,
    DAILY_FEATURE_NAMES,
    DailyInputs,
    compute_daily_features,
)
from garden_sim_ros.env.irrigation_features import (
    IRRIGATION_FEATURE_NAMES,
    IrrigationState,
    compute_irrigation_features,
)
from garden_sim_ros.env.neighbor_features import NEIGHBOR_FEATURE_NAMES, compute_neighbor_features
from garden_sim_ros.model.bed_arrays import BedArrays
from garden_sim_ros.sensing import PROBE_SD, SensorReadings

# Version 2 appends the irrigation features. A feature's meaning never changes, so that the models
# of every earlier version still run.
OBSERVATION_VERSION = 2
FEATURE_LIMIT = 5.0
# The SD of the wetness difference between two points further apart than the wetted radius.
WETNESS_SD_BETWEEN_PLANTS = 0.3

Observation = NDArray[np.float32]


class EstimatedState(NamedTuple):
    """The estimator's output. Arrays are [bed, plant], [bed, 1] or [bed, species then soil]."""

    day: IntArray
    photographed: BoolArray
    radius_m: FloatArray
    radius_sd_m: FloatArray
    cover: FloatArray
    moisture: FloatArray
    # Infinite if no probe covers the plant.
    moisture_sd: FloatArray
    # Observation version 2 needs it if any bed has a real soil.
    irrigation: IrrigationState | None = None

    @classmethod
    def from_readings(
        cls,
        bed_arrays: BedArrays,
        day: IntArray | int,
        readings: SensorReadings,
        noise: FloatArray | float = 1.0,
    ) -> Self:
        """Use raw readings, with each plant's nearest probe. `noise` is as in `sense`."""
        zeros = np.zeros_like(bed_arrays.plant_count)
        moisture = np.zeros(bed_arrays.exists.shape)
        if readings.probe_moisture.size:
            moisture = np.take_along_axis(readings.probe_moisture, bed_arrays.nearest_probe, 1)
        relative_distance = np.minimum(bed_arrays.probe_distance_m / bed_arrays.wetted_radius_m, 1)
        spread = relative_distance * WETNESS_SD_BETWEEN_PLANTS * bed_arrays.available_water_capacity
        sd = np.hypot(np.reshape(noise, (-1, 1)) * PROBE_SD, spread)
        return cls(
            zeros + np.reshape(day, (-1, 1)),
            zeros == 0,
            readings.radius_m,
            readings.radius_sd_m,
            readings.cover,
            moisture,
            np.where(np.isfinite(bed_arrays.probe_distance_m), sd, np.inf),
        )


class ActionHistory(NamedTuple):
    """The treatment applied to each [bed, plant] since the last observation, and its total cuts."""

    dose_ml: FloatArray
    cut_share: FloatArray
    cuts: FloatArray

    @classmethod
    def create_zeros(cls, bed_arrays: BedArrays) -> Self:
        return cls(*np.zeros((3, *bed_arrays.exists.shape)))

    def append_actions(self, dose_ml: FloatArray, cut_share: FloatArray) -> Self:
        return type(self)(dose_ml, cut_share, self.cuts + cut_share)


def compute_thesis_observation(estimate: EstimatedState) -> Observation:
    """[bed, feature]: each species' cover, then each plant's moisture."""
    return np.concatenate([estimate.cover[:, :-1], estimate.moisture], axis=1, dtype=np.float32)


class PlantFeatureExtractor:
    """Computes [bed, plant, feature]. The feature count and scales are the same for every bed."""

    def __init__(self, bed_arrays: BedArrays, version: int = OBSERVATION_VERSION) -> None:
        self.bed_arrays = bed_arrays
        self._irrigation_names = IRRIGATION_FEATURE_NAMES if version >= 2 else ()
        fixed = _compute_static_features(bed_arrays)
        self._fixed = np.stack(np.broadcast_arrays(*fixed.values()), axis=-1, dtype=np.float32)
        self.names = (
            *fixed,
            *DAILY_FEATURE_NAMES,
            *NEIGHBOR_FEATURE_NAMES,
            *self._irrigation_names,
        )

    def __call__(self, estimate: EstimatedState, history: ActionHistory) -> Observation:
        beds = self.bed_arrays
        values = *estimate[:-1], *history, metrics.compute_entropy(estimate.cover[:, :-1])
        inputs = DailyInputs(*(np.ascontiguousarray(array, float) for array in values))
        daily = np.zeros((*beds.exists.shape, len(DAILY_FEATURE_NAMES)), np.float32)
        neighbour_inputs = compute_daily_features(
            beds, inputs, daily.view(DAILY_FEATURE_DTYPE)[..., 0]
        )
        neighbour_features = compute_neighbor_features(
            beds.size_m,
            beds.wetted_radius_m,
            beds.position_m,
            beds.neighbour_count,
            beds.neighbours,
            beds.neighbour_distance_m,
            *neighbour_inputs,
            inputs.cut_share,
        )
        irrigation_features = self._compute_irrigation_features(estimate, history)
        blocks = [block.transpose(1, 2, 0) for block in (neighbour_features, irrigation_features)]
        features = np.concatenate([self._fixed, daily, *blocks], axis=-1, dtype=np.float32)
        features[~beds.exists] = 0
        return features.clip(-FEATURE_LIMIT, FEATURE_LIMIT, out=features)

    def _compute_irrigation_features(
        self, estimate: EstimatedState, history: ActionHistory
    ) -> FloatArray:
        beds = self.bed_arrays
        if not (self._irrigation_names and beds.is_real_soil.any()):
            return np.zeros((len(self._irrigation_names), *beds.exists.shape))
        if estimate.irrigation is None:
            raise ValueError("a real soil's observation needs estimate.irrigation")
        return compute_irrigation_features(estimate.irrigation, history.dose_ml) * beds.is_real_soil


def _safe_log(ratio: FloatArray) -> FloatArray:
    return np.log(np.maximum(ratio, 1e-6))


def _compute_static_features(bed_arrays: BedArrays) -> dict[str, FloatArray]:
    radius = np.maximum(bed_arrays.max_radius_m, 0.02)
    area_fraction = np.pi * radius**2 / bed_arrays.area_m2
    growing_days = bed_arrays.mature_day - bed_arrays.sprout_day
    to_wall = np.minimum(bed_arrays.position_m, bed_arrays.size_m[:, None] - bed_arrays.position_m)
    objective_scale = np.where(bed_arrays.uses_mme, 1 / np.log(bed_arrays.species_count + 1), 0.5)
    return {
        "wants_mme": bed_arrays.uses_mme * 2.0 - 1,
        "max_radius": 2 * _safe_log(radius / 0.3),
        "vigour": 3 * _safe_log(bed_arrays.efficiency * growing_days / 9),
        "growing_days": 2 * _safe_log(growing_days / 55),
        "few_species": 2 / bed_arrays.species_count - 1,
        "few_plants": 2 / np.sqrt(bed_arrays.plant_count) - 1,
        "species_share": _safe_log(bed_arrays.species_fraction * bed_arrays.species_count),
        "density": _safe_log(bed_arrays.density),
        "stake": _safe_log(
            area_fraction * bed_arrays.plant_count * objective_scale / bed_arrays.nominal_score
        ),
        "crowding": np.log1p(bed_arrays.compute_proximity().sum(axis=-1)),
        "clear_of_walls": np.minimum(to_wall / radius[..., None], 1).sum(axis=-1) - 1,
        "room_mm": _safe_log(bed_arrays.available_water_mm / 60),
        "evaporation": _safe_log((bed_arrays.evaporation + 0.01) / 0.05),
        "uptake_share": bed_arrays.uptake_share - 0.25,
        "uses_mm": (bed_arrays.water_use_mm > 0) * 1.0,
        "water_use": np.log1p(10 * bed_arrays.water_use_mm / bed_arrays.available_water_mm),
        "wetted_radius": _safe_log(bed_arrays.wetted_radius_m / 0.1),
        "top_dose": _safe_log(bed_arrays.top_dose_ml * bed_arrays.wetness_per_ml / 0.385),
        "top_dose_cost": _safe_log(bed_arrays.top_dose_ml / bed_arrays.standard_dose_ml / 2.5),
    }
