"""The stationary spatial component of a trial's covariance."""

import numpy as np
from scipy.linalg import eigh, toeplitz

from garden_core.arrays import FloatArray, IntArray

# The prior median of each hyperparameter and the SD of its logarithm. Variances are fractions
# of the trait's variance; lengths are in plots.
PRIOR = {
    "trend": (0.15, 1.2),
    "trend_ranges": (12.0, 0.8),
    "trend_lanes": (12.0, 0.8),
    "patches": (0.12, 1.2),
    "patch_ranges": (2.5, 0.8),
    "patch_lanes": (2.5, 0.8),
    "range_effect": (0.03, 1.5),
    "range_effect_lanes": (40.0, 1.2),
    "lane_effect": (0.03, 1.5),
    "lane_effect_ranges": (40.0, 1.2),
}
PLOTS_PER_MODE = 40
MODE_COUNT_RANGE = (80, 224)


def compute_lag_table(values: FloatArray, shape: tuple[int, ...]) -> tuple[FloatArray, FloatArray]:
    """Return the covariance at each (range, lane) lag, and its gradient in the log `values`.

    It sums a long-range Matérn 1.5 trend, the separable AR1 process standard in trial analysis,
    and range and lane effects that decay along their length.
    """
    trend, trend_ranges, trend_lanes, patches, patch_ranges, patch_lanes = values[:6]
    range_effect, range_effect_lanes, lane_effect, lane_effect_ranges = values[6:]
    ranges, lanes = np.ogrid[: shape[0], : shape[1]]

    along, across = 3 * (ranges / trend_ranges) ** 2, 3 * (lanes / trend_lanes) ** 2
    distance = np.sqrt(along + across)
    decay = trend * np.exp(-distance)
    broad = (1 + distance) * decay
    local = patches * np.exp(-ranges / patch_ranges) * np.exp(-lanes / patch_lanes)
    in_range = range_effect * (ranges == 0) * np.exp(-lanes / range_effect_lanes)
    in_lane = lane_effect * (lanes == 0) * np.exp(-ranges / lane_effect_ranges)
    gradients = [
        *(broad, decay * along, decay * across),
        *(local, local * ranges / patch_ranges, local * lanes / patch_lanes),
        *(in_range, in_range * lanes / range_effect_lanes),
        *(in_lane, in_lane * ranges / lane_effect_ranges),
    ]
    return broad + local + in_range + in_lane, np.array(gradients)


def build_spatial_basis(table: FloatArray, ranges: IntArray, lanes: IntArray) -> FloatArray:
    """Return a plots × modes basis: products of range and lane modes, scaled by their SD."""
    count = int(np.clip(len(ranges) // PLOTS_PER_MODE, *MODE_COUNT_RANGE))
    along, along_overlap = _compute_axis_modes(table[:, 0], count)
    across, across_overlap = _compute_axis_modes(table[0], count)
    variances = along_overlap.T @ table @ across_overlap
    dominant_indices = np.argsort(-variances, axis=None)[:count]
    first, second = np.unravel_index(dominant_indices, variances.shape)
    scale = np.sqrt(np.maximum(variances[first, second], 0))
    return (along[:, first] * scale)[ranges] * across[:, second][lanes]


def _compute_axis_modes(covariance: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """Return one axis's leading eigenvectors, and each one's autocorrelation at every lag."""
    size = len(covariance)
    modes = eigh(toeplitz(covariance), driver="evd")[1][:, -count:]
    power = np.abs(np.fft.rfft(modes, 2 * size, axis=0)) ** 2
    overlap = np.fft.irfft(power, axis=0)[:size]
    overlap[1:] *= 2
    return modes, overlap
