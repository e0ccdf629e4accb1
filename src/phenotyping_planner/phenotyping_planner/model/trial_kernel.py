"""The covariance that `best` and the maps use: position, design, covariates and genotype."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.model import spatial
from phenotyping_planner.model.kernel import GradientProducts
from phenotyping_planner.model.regressors import AuxiliaryTrait, build_regressor_groups

# Each variance's prior median, and the SD of its logarithm.
NUGGET_PRIOR = (0.3, 1.2)
FACTOR_PRIOR = (0.01, 1.5)
# Its SD applies to the ratio to the nugget, which unreplicated readings cannot identify.
GENOTYPE_PRIOR = (0.2, 1.7)
MISSING_COVARIATE_PRIOR = (0.2, 1.2)
# The prior variance of the field mean around the readings' mean.
MEAN_VARIANCE = 1.0


class CovarianceComponents(NamedTuple):
    """The covariance components at one theta."""

    table: FloatArray  # by lag in ranges and lanes
    regressors: FloatArray  # plots × regressors, each with a weight of variance 1
    regressor_scale: FloatArray  # the prior SD by which each regressor has been multiplied
    factors: FloatArray  # the variance of each blocking factor
    genotype: float
    nugget: FloatArray  # each plot's independent variance


class TrialKernel:
    """theta is the spatial values, a variance for each group of regressors and for each blocking
    factor, and the variances of a genotype, of any plot, and of a plot with an unknown covariate.

    Attributes:
        genetic_regressors: Genotypes × regressors, unscaled: the values credited to a genotype.
        factor_levels: Blocking factors × plots.
    """

    def __init__(self, field: TrialField, auxiliaries: Sequence[AuxiliaryTrait] = ()) -> None:
        self.field = field
        self.auxiliaries = auxiliaries
        groups = build_regressor_groups(field, auxiliaries)
        columns = [column for group in groups for column in group.columns]
        self._regressors = np.transpose([np.ones(len(field)), *columns])
        sizes = [len(group.columns) for group in groups]
        self._in_group = np.repeat(np.eye(len(groups)), sizes, axis=1)
        genotype_count = len(field.genotype_names)
        self.genetic_regressors = np.hstack(
            [np.zeros((genotype_count, 1))]
            + [
                np.zeros((genotype_count, size)) if values is None else values
                for size, (*_, values) in zip(sizes, groups, strict=True)
            ]
        )
        levels = field.design.factor_levels
        self.factor_levels = np.zeros((0, len(field)), np.int64) if levels is None else levels
        self._levels = np.vstack([self.factor_levels, field.genotype_index])
        self._has_genotypes = genotype_count > 0
        self._is_covariate_missing = np.any(
            [np.isnan(field.covariates).any(axis=1), *(~trait.is_read for trait in auxiliaries)],
            axis=0,
        )
        prior = [*spatial.PRIOR.values(), *(group[1:3] for group in groups)]
        prior += [FACTOR_PRIOR] * len(self.factor_levels)
        prior_median, prior_sd = np.transpose(
            [*prior, GENOTYPE_PRIOR, NUGGET_PRIOR, MISSING_COVARIATE_PRIOR]
        )
        self.prior_mean = np.log(prior_median)
        contrasts = np.eye(len(prior_sd))
        contrasts[-3, -2] = -1  # the log ratio of the genotype variance to the nugget
        self.prior_precision = contrasts.T / prior_sd**2 @ contrasts
        self._cache: tuple[bytes, CovarianceComponents] | None = None

    def get_components(self, theta: FloatArray) -> CovarianceComponents:
        if self._cache is None or self._cache[0] != theta.tobytes():
            table, _ = spatial.compute_lag_table(
                np.exp(theta[: len(spatial.PRIOR)]), self.field.shape
            )
            components = self._compute_components(theta, table, np.arange(len(self.field)))
            self._cache = theta.tobytes(), components
        return self._cache[1]

    def compute_covariance(
        self, theta: FloatArray, row_plots: IntArray, column_plots: IntArray
    ) -> FloatArray:
        components = self.get_components(theta)
        covariance = components.table.take(self.compute_lag_indices(row_plots, column_plots))
        covariance += components.regressors[row_plots] @ components.regressors[column_plots].T
        for levels, variance in zip(
            self._levels, [*components.factors, components.genotype], strict=True
        ):
            if variance:
                covariance[np.equal.outer(levels[row_plots], levels[column_plots])] += variance
        _, row_indices, column_indices = np.intersect1d(
            row_plots, column_plots, assume_unique=True, return_indices=True
        )
        covariance[row_indices, column_indices] += components.nugget[row_plots[row_indices]]
        return covariance

    def compute_variance(self, theta: FloatArray, plots: IntArray) -> FloatArray:
        components = self.get_components(theta)
        regression = np.square(components.regressors[plots]).sum(axis=1)
        shared = components.table[0, 0] + components.factors.sum() + components.genotype
        return shared + regression + components.nugget[plots]

    def bind_plots(
        self, plots: IntArray
    ) -> Callable[[FloatArray], tuple[FloatArray, GradientProducts]]:
        lag_indices = self.compute_lag_indices(plots, plots)
        count = len(plots)
        same_level = np.array(
            [np.equal.outer(levels, levels) for levels in self._levels[:, plots]], float
        )
        is_covariate_missing = self._is_covariate_missing[plots]

        def evaluate_covariance(theta: FloatArray) -> tuple[FloatArray, GradientProducts]:
            values = np.exp(theta)
            table, by_lag = spatial.compute_lag_table(
                values[: len(spatial.PRIOR)], self.field.shape
            )
            by_lag = by_lag.reshape(len(by_lag), -1)
            components = self._compute_components(theta, table, plots)
            level_variance = np.r_[components.factors, components.genotype]
            covariance = table.take(lag_indices)
            covariance += components.regressors @ components.regressors.T
            covariance += np.tensordot(level_variance, same_level, 1)
            covariance[np.diag_indices(count)] += components.nugget
            grouped = components.regressors[:, 1:]
            plot_variance = values[-2:, None] * [np.ones(count), is_covariate_missing]

            def compute_gradient_products(
                w: FloatArray, a: FloatArray
            ) -> tuple[FloatArray, FloatArray]:
                csr_arrays = (np.tile(a, count), lag_indices.ravel(), np.arange(count + 1) * count)
                sums = [
                    by_lag @ np.bincount(lag_indices.ravel(), w.ravel(), table.size),
                    self._in_group @ (grouped * (w @ grouped)).sum(axis=0),
                    level_variance * np.tensordot(same_level, w),
                    plot_variance @ w.diagonal(),
                ]
                products = [
                    (csr_matrix(csr_arrays, (count, table.size)) @ by_lag.T).T,
                    self._in_group @ (grouped * (a @ grouped)).T,
                    level_variance[:, None] * (same_level @ a),
                    plot_variance * a,
                ]
                return np.concatenate(sums), np.vstack(products)

            return covariance, compute_gradient_products

        return evaluate_covariance

    def compute_lag_indices(self, row_plots: IntArray, column_plots: IntArray) -> IntArray:
        """Return the indices of all plot pairs into the flattened lag table."""
        ranges, lanes = self.field.range_index, self.field.lane_index
        lag_indices = np.abs(np.subtract.outer(ranges[row_plots], ranges[column_plots]))
        lag_indices *= self.field.shape[1]
        lag_indices += np.abs(np.subtract.outer(lanes[row_plots], lanes[column_plots]))
        return lag_indices

    def _compute_components(
        self, theta: FloatArray, table: FloatArray, plots: IntArray
    ) -> CovarianceComponents:
        *variances, genotype, nugget, unknown = np.exp(theta[len(spatial.PRIOR) :])
        groups, factors = np.split(np.array(variances), [len(self._in_group)])
        scale = np.sqrt(np.r_[MEAN_VARIANCE, groups @ self._in_group])
        return CovarianceComponents(
            table,
            self._regressors[plots] * scale,
            scale,
            factors,
            genotype * self._has_genotypes,
            nugget + unknown * self._is_covariate_missing[plots],
        )
