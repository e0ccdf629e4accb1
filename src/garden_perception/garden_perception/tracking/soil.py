"""Estimates soil moisture at every plant from the model's water balance and the probes.

The model predicts the water distribution. Probes measure its relative error, which a Gaussian
process interpolates over the bed.
"""

import cv2
import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.spatial.distance import cdist

from garden_core.arrays import BoolArray, FloatArray, StateDict
from garden_core.bed import Bed
from garden_core.records import SoilReadings
from garden_sim_ros.model import Batch
from garden_sim_ros.model.initialization import get_grid_size, to_cell_indices
from garden_sim_ros.model.state import CELLS_PER_M
from garden_sim_ros.sensing import PROBE_SD

# The covariance kernel: a constant term, plus a squared exponential with this length scale.
GLOBAL_ERROR_FRACTION = 0.6
ERROR_LENGTH_M = 0.25
TRUSTED_WITHIN_M = 0.75
# Errors are relative to the stored water plus this fraction of capacity, so dry soil has a
# non-zero error.
DRY_OFFSET_FRACTION = 0.15
# The daily process noise on a simulated and on a real bed, and its AR(1) coefficient.
DAILY_SD, REAL_DAILY_SD = 0.016, 0.2
PERSISTENCE = 0.94
# The extra SD far from every probe, as a multiple of the daily SD.
LOCAL_SD_FACTOR = 1.5
# The change in the evaporation rate per unit of mean relative correction.
EVAPORATION_GAIN = 0.04
# The correction field is evaluated at this spacing in cells, then upsampled.
COARSE_CELLS = 5


class SoilFilter:
    """Corrects the soil water of `batch`, which has one member, in place."""

    def __init__(
        self, bed: Bed, batch: Batch, state_dict: StateDict | None, real_bed: bool
    ) -> None:
        self._bed = bed
        self._batch = batch
        self._daily_sd = REAL_DAILY_SD if real_bed else DAILY_SD
        self._variance = np.full(len(bed.plants), (2 * self._daily_sd) ** 2)
        batch.set_evaporation(bed.soil.evaporation)
        if state_dict is not None:
            batch.state.water[0] = state_dict["water"]
            batch.set_soil_layers(state_dict)
            batch.set_evaporation(float(state_dict["evaporation"]))
            self._variance[: len(state_dict["water_variance"])] = state_dict["water_variance"]

    def state_dict(self) -> StateDict:
        return {
            "water": self._batch.state.water[0].copy(),
            "evaporation": np.array(self._batch.members["evaporation"][0]),
            "water_variance": self._variance.copy(),
            **self._batch.get_soil_layers(),
        }

    def predict_step(self) -> None:
        self._variance = PERSISTENCE**2 * self._variance + self._daily_sd**2

    def update_step(
        self, readings: SoilReadings | None
    ) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Assimilate `readings`. Return each plant's moisture and SD in m³/m³, and a trust mask."""
        nearest_m = np.full(len(self._variance), np.inf)
        if readings is not None:
            usable = readings.is_valid
            probes_m = np.column_stack([readings.x_m, readings.y_m])[usable]
            if usable.any():
                distance_m = cdist(self._bed.positions_m, probes_m)
                self._assimilate_readings(probes_m, readings.moisture[usable], distance_m)
                nearest_m = distance_m.min(axis=1)
        moisture = self._batch.get_moisture()[0]
        local = (LOCAL_SD_FACTOR * self._daily_sd) ** 2 * (1 - _gaussian_kernel(nearest_m) ** 2)
        sd = np.sqrt(self._variance + local) * self._get_error_scale(moisture)
        return moisture, sd, nearest_m <= TRUSTED_WITHIN_M

    def _get_error_scale(self, moisture: FloatArray) -> FloatArray:
        soil = self._bed.soil
        return moisture - soil.wetness_to_moisture(-DRY_OFFSET_FRACTION)

    def _assimilate_readings(
        self, probes_m: FloatArray, measured: FloatArray, distance_m: FloatArray
    ) -> None:
        member = self._batch
        cells = np.maximum(to_cell_indices(self._bed, probes_m), 0)
        expected = member.measure_moisture(cells)[0]
        error, noise = (
            np.divide(deviation, self._get_error_scale(expected))
            for deviation in (measured - expected, PROBE_SD)
        )
        # Inflate the variance when the innovations exceed it.
        self._variance = np.maximum(self._variance, np.mean(error**2 - 2 * noise**2))
        plant_sd = np.sqrt(self._variance)
        probe_sd = plant_sd[distance_m.argmin(axis=0)]
        probe_covariance = _compute_covariance(cdist(probes_m, probes_m), probe_sd, probe_sd)
        probe_covariance[np.diag_indices(len(noise))] += noise**2
        # The transposes are in Fortran order, which LAPACK overwrites without a copy.
        factor = cholesky(probe_covariance.T, lower=True, overwrite_a=True)
        cross_covariance = _compute_covariance(distance_m, plant_sd, probe_sd)
        whitened = solve_triangular(factor, cross_covariance.T, lower=True, overwrite_b=True)
        self._variance = self._variance - np.einsum("ij,ij->j", whitened, whitened)
        weights = probe_sd**2 * cho_solve((factor, True), error)
        change = GLOBAL_ERROR_FRACTION * weights.sum() + (
            1 - GLOBAL_ERROR_FRACTION
        ) * self._sum_kernels(cells, weights)
        member.scale_water(change, DRY_OFFSET_FRACTION)
        nominal = self._bed.soil.evaporation
        evaporation = member.members["evaporation"][0] - EVAPORATION_GAIN * change.mean()
        member.set_evaporation(float(np.clip(evaporation, nominal / 2, nominal * 2)))

    def _sum_kernels(self, cells: np.ndarray, weights: FloatArray) -> np.ndarray:
        """Return [y, x]: the weighted sum of Gaussian kernels centred on `cells`."""
        width, length = get_grid_size(self._bed).tolist()
        y, x = (
            _gaussian_kernel(
                (np.linspace(0, side, side // COARSE_CELLS)[:, None] - centres) / CELLS_PER_M
            )
            for side, centres in ((length, cells[:, 1]), (width, cells[:, 0]))
        )
        return cv2.resize((y * weights) @ x.T, (width, length))


def _gaussian_kernel(distance_m: FloatArray) -> FloatArray:
    # The bound avoids slow denormal numbers.
    exponent = np.maximum(distance_m**2 * (-0.5 / ERROR_LENGTH_M**2), -50)
    return np.exp(exponent, out=exponent)


def _compute_covariance(
    distance_m: FloatArray, row_sd: FloatArray, column_sd: FloatArray
) -> FloatArray:
    covariance = _gaussian_kernel(distance_m)
    covariance *= 1 - GLOBAL_ERROR_FRACTION
    covariance += GLOBAL_ERROR_FRACTION
    covariance *= row_sd[:, None]
    covariance *= column_sd
    return covariance
