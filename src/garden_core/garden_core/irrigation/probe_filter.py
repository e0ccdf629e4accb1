"""A Kalman filter for each probe, on the errors of the water balance where it stands."""

import numpy as np

from garden_core.arrays import BoolArray, FloatArray

# The components of the state: the root zone's depletion in mm, the probe's bias in m³/m³, and the
# logarithm of a factor on evapotranspiration.
DEPLETION, BIAS, LOG_FACTOR = range(3)
INITIAL_SD = np.array([4.0, 0.012, 0.1])
MAX_BIAS = 0.03
READING_SD = 0.007
# Daily process noise: fractions of the evapotranspiration and of the water added, and constants.
ET_SD_FRACTION = 0.1
INFLOW_SD_FRACTION = 0.1
BIAS_DRIFT_SD = 0.0003
LOG_FACTOR_DRIFT_SD = 0.015
# The same when the weather is unknown.
UNKNOWN_ET_SD_FRACTION = 0.3
UNKNOWN_RAIN_SD_MM = 2.0
UNKNOWN_LOG_FACTOR_DRIFT_SD = 0.04
# A reading this many SDs from its prediction is put down to water that the balance did not know of.
OUTLIER_SDS = 2.0
# The fraction of its error that a root zone keeps when it is predicted to end exactly at capacity.
RETAINED_AT_CAPACITY = 0.3
SURPLUS_PERSISTENCE = 0.5


class ProbeFilter:
    """Arrays are [bed, probe]. The balance holds the depletion and the factor themselves."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.bias = np.zeros(shape)
        # The water above field capacity that may not have drained yet.
        self._surplus_mm = np.zeros(shape)
        self.covariance = np.tile(np.diag(INITIAL_SD**2), (*shape, 1, 1))

    def predict_covariance(
        self,
        et_mm: FloatArray,
        inflow_mm: FloatArray,
        depletion_mm: FloatArray,
        is_et0_known: BoolArray,
        is_rain_known: BoolArray,
    ) -> None:
        """Advance by one day. `depletion_mm` is the prediction, negative if water drained."""
        self._surplus_mm = SURPLUS_PERSISTENCE * self._surplus_mm + np.maximum(-depletion_mm, 0)
        et_sd_mm = np.where(is_et0_known, ET_SD_FRACTION, UNKNOWN_ET_SD_FRACTION) * et_mm
        # Drainage leaves the soil at capacity whatever the error was, so near capacity only part
        # of the error remains.
        retained = (RETAINED_AT_CAPACITY + depletion_mm / (2 * et_sd_mm + 2)).clip(0, 1)
        transition = np.tile(np.eye(3), (*self.bias.shape, 1, 1))
        transition[..., DEPLETION, LOG_FACTOR] = et_mm
        transition[..., DEPLETION, :] *= retained[..., None]
        covariance = transition @ self.covariance @ transition.swapaxes(-1, -2)
        covariance[..., DEPLETION, DEPLETION] += retained**2 * (
            et_sd_mm**2
            + (INFLOW_SD_FRACTION * inflow_mm) ** 2
            + (UNKNOWN_RAIN_SD_MM * ~is_rain_known) ** 2
        )
        covariance[..., BIAS, BIAS] += BIAS_DRIFT_SD**2
        drift_sd = np.where(is_et0_known, LOG_FACTOR_DRIFT_SD, UNKNOWN_LOG_FACTOR_DRIFT_SD)
        factor_variance = covariance[..., LOG_FACTOR, LOG_FACTOR]
        # Without readings the factor's variance must not grow without bound.
        factor_variance += drift_sd**2 * (factor_variance < (3 * INITIAL_SD[LOG_FACTOR]) ** 2)
        self.covariance = covariance

    def assimilate_readings(
        self, measured: FloatArray, predicted: FloatArray, root_depth_m: FloatArray
    ) -> FloatArray:
        """Return the correction [bed, probe, component]. It is 0 where `measured` is NaN."""
        is_measured = ~np.isnan(measured)
        innovation = np.where(is_measured, measured - predicted - self.bias, 0)
        jacobian = np.zeros((*self.bias.shape, 3))
        jacobian[..., DEPLETION] = -1 / (1000 * root_depth_m)
        jacobian[..., BIAS] = 1
        variance = np.einsum("...i,...ij,...j", jacobian, self.covariance, jacobian) + READING_SD**2
        # Undrained water can only raise a reading, and must not be taken for the probe's bias.
        variance += (innovation > 0) * (self._surplus_mm * jacobian[..., DEPLETION]) ** 2
        excess_variance = np.maximum((innovation / OUTLIER_SDS) ** 2 - variance, 0) * OUTLIER_SDS**2
        self.covariance[..., DEPLETION, DEPLETION] += (
            excess_variance / jacobian[..., DEPLETION] ** 2
        )
        cross_covariance = np.einsum("...ij,...j", self.covariance, jacobian)
        gain = cross_covariance * (is_measured / (variance + excess_variance))[..., None]
        self.covariance -= gain[..., :, None] * cross_covariance[..., None, :]
        correction = gain * innovation[..., None]
        self.bias = np.clip(self.bias + correction[..., BIAS], -MAX_BIAS, MAX_BIAS)
        return correction
