"""Detects outlying readings, such as a lodged plot, a gap in the stand or a typing error."""

import numpy as np

from garden_core.arrays import FloatArray


def compute_excess_variance(
    inverse: FloatArray, deviations: FloatArray, limit: float
) -> FloatArray:
    """Return the variance to add to readings whose leave-one-out residual exceeds `limit` SDs.

    `inverse` is the inverse covariance of the readings. The largest outlier is processed first,
    since it inflates its neighbours' residuals. A larger residual gets a smaller weight.
    """
    excess, columns = np.zeros(len(deviations)), np.zeros((0, len(deviations)))
    weights, diagonal = inverse @ deviations, inverse.diagonal().copy()
    while (outlier_score := (excess == 0) * weights**2 / (diagonal * limit**2)).max() > 1:
        outlier_index = outlier_score.argmax()
        excess[outlier_index] = (outlier_score[outlier_index] ** 2 - 1) / diagonal[outlier_index]
        # Sherman-Morrison update of the inverse.
        column = inverse[outlier_index] - columns[:, outlier_index] @ columns
        column /= np.sqrt(1 / excess[outlier_index] + diagonal[outlier_index])
        weights -= column * (column @ deviations)
        diagonal = np.maximum(diagonal - column**2, np.finfo(float).tiny)
        columns = np.vstack([columns, column])
    return excess
