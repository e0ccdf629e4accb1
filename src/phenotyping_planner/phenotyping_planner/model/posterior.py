"""The exact posterior of plots' values."""

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.model.gaussian_process import (
    GaussianProcess,
    factorize_noisy_covariance,
    invert_cholesky,
)

# The maximum number of covariance entries computed at once.
MAX_BLOCK_ENTRIES = 2_000_000


class Posterior:
    """The posterior given one fused reading per entry of `plots`, in units of the trait's SD."""

    def __init__(self, model: GaussianProcess, plots: IntArray, precision: FloatArray) -> None:
        self._kernel = model.kernel
        self._theta = model.theta
        self.plots = plots
        self._factor = factorize_noisy_covariance(
            self._kernel.compute_covariance(self._theta, plots, plots), precision
        )

    def compute_inverse(self) -> FloatArray:
        """Return the inverse of the readings' covariance."""
        return invert_cholesky(self._factor)

    def compute_weights(self, deviations: FloatArray) -> FloatArray:
        """Return K⁻¹ `deviations`. Its product with a cross-covariance is the posterior mean."""
        return cho_solve((self._factor, True), deviations, check_finite=False)

    def compute_mean(self, targets: IntArray, deviations: FloatArray) -> FloatArray:
        alpha = self.compute_weights(deviations)
        return np.concatenate(
            [
                alpha @ self._compute_cross_covariance(block)
                for block in self.split_into_blocks(targets)
            ]
        )

    def compute_variance(self, targets: IntArray) -> FloatArray:
        explained_variance = [
            self.compute_explained_variance(self._compute_cross_covariance(block))
            for block in self.split_into_blocks(targets)
        ]
        return np.maximum(
            self._kernel.compute_variance(self._theta, targets) - np.hstack(explained_variance), 0
        )

    def compute_covariance(self, targets: IntArray) -> FloatArray:
        whitened = self._whiten_covariance(self._compute_cross_covariance(targets))
        return (
            self._kernel.compute_covariance(self._theta, targets, targets) - whitened.T @ whitened
        )

    def compute_explained_variance(self, cross: FloatArray) -> FloatArray:
        """Return the variance explained by the readings, for the cross-covariance `cross`."""
        return np.square(self._whiten_covariance(cross)).sum(axis=0)

    def split_into_blocks(self, targets: IntArray) -> list[IntArray]:
        return np.array_split(targets, len(targets) * len(self.plots) // MAX_BLOCK_ENTRIES + 1)

    def _whiten_covariance(self, cross: FloatArray) -> FloatArray:
        if not len(self.plots):
            return cross
        return solve_triangular(self._factor, cross, lower=True, check_finite=False)

    def _compute_cross_covariance(self, targets: IntArray) -> FloatArray:
        return self._kernel.compute_covariance(self._theta, targets, self.plots).T
