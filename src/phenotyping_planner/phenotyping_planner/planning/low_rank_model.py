"""A low-rank approximation of the field's posterior variance, for route search.

The covariance is split into a basis of dominant modes, genotype effects, and a remainder that is
treated as independent per plot. The cost then depends on the basis size, and hardly on the number
of plots or readings.
"""

import numpy as np
from scipy.linalg import eigh

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.model.gaussian_process import GaussianProcess
from phenotyping_planner.model.spatial import build_spatial_basis
from phenotyping_planner.model.trial_kernel import TrialKernel


class LowRankErrorModel:
    def __init__(self, model: GaussianProcess) -> None:
        assert isinstance(model.kernel, TrialKernel)
        field = model.kernel.field
        components = model.kernel.get_components(model.theta)
        spatial = build_spatial_basis(components.table, field.range_index, field.lane_index)
        residual_variance = np.maximum(components.table[0, 0] - np.square(spatial).sum(axis=1), 0)
        self._independent_variance = (
            components.nugget + residual_variance + components.factors.sum()
        )
        self._remainder = self._independent_variance + components.genotype
        basis = np.c_[spatial, components.regressors]
        # Rotated so that the total variance is a weighted sum of the coefficients' variances.
        self.eigenvalues, rotation = eigh(basis.T @ basis, driver="evd")
        self.basis = basis @ rotation
        self.genotype_index = field.genotype_index
        self.replicates = np.bincount(self.genotype_index)
        self.genotype_variance = components.genotype

    def compute_basis_information(self, precision: FloatArray) -> FloatArray:
        """Return each plot's effective precision for the basis coefficients."""
        return precision / (1 + self._remainder * precision)

    def compute_genotype_information(self, precision: FloatArray) -> FloatArray:
        return precision / (1 + self._independent_variance * precision)

    def compute_independent_variance(self, precision: FloatArray) -> FloatArray:
        return self._independent_variance / (1 + self._independent_variance * precision)

    def compute_genotype_variance(
        self, genotypes: IntArray, total_information: FloatArray
    ) -> FloatArray:
        variance = self.genotype_variance / (1 + self.genotype_variance * total_information)
        return self.replicates[genotypes] * variance

    def sum_genotype_information(self, precision: FloatArray) -> FloatArray:
        return np.bincount(
            self.genotype_index, self.compute_genotype_information(precision)
        ).astype(float)

    def compute_basis_covariance(self, precision: FloatArray) -> FloatArray:
        measured_plots = np.flatnonzero(precision)
        weighted = self.basis[measured_plots] * np.sqrt(
            self.compute_basis_information(precision)[measured_plots, None]
        )
        return np.linalg.inv(np.eye(len(self.eigenvalues)) + weighted.T @ weighted)

    def compute_environmental_variance(self, precision: float) -> FloatArray:
        """Return each plot's non-genetic variance that remains if all are read with `precision`."""
        covariance = self.compute_basis_covariance(np.full(len(self.basis), precision))
        return self._independent_variance + (self.basis @ covariance * self.basis).sum(axis=1)

    def compute_total_variance(self, precision: FloatArray) -> float:
        """Return the posterior variance summed over the field, for per-plot `precision`."""
        shared = self.eigenvalues @ self.compute_basis_covariance(precision).diagonal()
        genetic = self.compute_genotype_variance(
            np.arange(len(self.replicates)), self.sum_genotype_information(precision)
        )
        return float(shared + genetic.sum() + self.compute_independent_variance(precision).sum())

    def compute_variance_reduction(
        self, precision: FloatArray, added_precision: float, plots: IntArray
    ) -> FloatArray:
        """Return the variance removed by adding `added_precision` to any single one of `plots`."""
        cross_covariance = self.basis[plots] @ self.compute_basis_covariance(precision)
        added = (
            self.compute_basis_information(precision + added_precision)
            - self.compute_basis_information(precision)
        )[plots]
        variance = (cross_covariance * self.basis[plots]).sum(axis=1)
        independent_reduction = self.compute_independent_variance(
            precision
        ) - self.compute_independent_variance(precision + added_precision)
        return independent_reduction[plots] + added * (cross_covariance**2 @ self.eigenvalues) / (
            1 + added * variance
        )
