"""The trial covariance as two operators, which need no plots × plots matrix.

The *shared* part is the spatial process, the blocking factors and the regressors. The *local* part
is the genotype effect and independent noise, and is block diagonal by genotype.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft
from scipy.sparse import csr_array

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.model.trial_kernel import TrialKernel


class SharedCovariance:
    """The covariance of the shared part over all plots. Arrays are plots × columns."""

    def __init__(self, kernel: TrialKernel, theta: FloatArray) -> None:
        field = kernel.field
        components = kernel.get_components(theta)
        self._cells = field.range_index, field.lane_index
        self._regressors = components.regressors
        self._table = components.table
        self._factors = [
            np.sqrt(variance) * build_indicator_matrix(levels)
            for levels, variance in zip(kernel.factor_levels, components.factors, strict=True)
        ]
        # The lag table is embedded in a circulant matrix, which the Fourier transform diagonalizes.
        self._shape = [fft.next_fast_len(2 * size, real=True) for size in field.shape]
        lags = [
            np.minimum(np.arange(padded), padded - np.arange(padded)).clip(max=size - 1)
            for padded, size in zip(self._shape, field.shape, strict=True)
        ]
        self._spectrum = fft.rfft2(components.table[np.ix_(*lags)]).real

    def multiply_columns(self, columns: FloatArray) -> FloatArray:
        product = self._regressors @ (self._regressors.T @ columns)
        for design in self._factors:
            product += design @ (design.T @ columns)
        grid = np.zeros(self._table.shape)
        for index, column in enumerate(columns.T):
            grid[self._cells] = column
            product[:, index] += self._filter_grid(grid, self._spectrum)
        return product

    def build_whitening_filter(
        self, plots: IntArray, noise_variance: float
    ) -> Callable[[FloatArray], FloatArray]:
        """Return an approximation of (I + spatial covariance / `noise_variance`)^-1/2 on `plots`.

        The cosine transform nearly diagonalizes a stationary covariance on a rectangle.
        """
        shape = self._table.shape
        taper = np.outer(*(1 - np.arange(size) / size for size in shape))
        spectrum = fft.dctn(np.pad(self._table * taper, (0, 1)), 1)[:-1, :-1]
        response = (1 + np.maximum(spectrum, 0) / noise_variance) ** -0.5
        ranges, lanes = (index[plots] for index in self._cells)

        def whiten_columns(columns: FloatArray) -> FloatArray:
            grids = np.zeros((columns.shape[1], *shape))
            grids[:, ranges, lanes] = columns.T
            grids = fft.dctn(grids, axes=(1, 2), overwrite_x=True) * response
            return fft.idctn(grids, axes=(1, 2), overwrite_x=True)[:, ranges, lanes].T

        return whiten_columns

    def sample_prior(self, rng: np.random.Generator, count: int) -> tuple[FloatArray, FloatArray]:
        """Return `count` samples of the shared part, and of the regression coefficients in it."""
        amplitude = np.sqrt(np.maximum(self._spectrum, 0))
        samples = np.transpose(
            [self._filter_grid(rng.standard_normal(self._shape), amplitude) for _ in range(count)]
        )
        designs = [self._regressors, *self._factors]
        effects = [rng.standard_normal((design.shape[1], count)) for design in designs]
        for design, effect in zip(designs, effects, strict=True):
            samples += design @ effect
        return samples, effects[0]

    def _filter_grid(self, grid: FloatArray, response: FloatArray) -> FloatArray:
        # One axis at a time, to skip the rows that are only padding.
        row_count, column_count = self._shape
        spectrum = fft.fft(fft.rfft(grid, column_count), row_count, axis=0) * response
        rows = fft.ifft(spectrum, axis=0, overwrite_x=True)[: len(self._table)]
        return fft.irfft(rows, column_count)[self._cells]


class LocalCovariance:
    """The covariance of the local part over the read plots. Arrays are readings × columns.

    Args:
        members: Readings × genotypes, from `build_indicator_matrix`.
        genotype_variance: The variance of a genotype's effect.
        noise_variance: Each reading's independent variance.

    Attributes:
        genotype_error: Each genotype effect's posterior variance, given the shared part.
    """

    def __init__(
        self, members: csr_array, genotype_variance: float, noise_variance: FloatArray
    ) -> None:
        self._members = members
        self._genotype_variance = genotype_variance
        self.precision = 1 / noise_variance
        information = members.T @ self.precision
        self.genotype_error = genotype_variance / (1 + genotype_variance * information)

    def multiply_columns(self, columns: FloatArray) -> FloatArray:
        genetic = self._genotype_variance * (self._members @ (self._members.T @ columns))
        return genetic + columns / self.precision[:, None]

    def estimate_genotypes(self, residuals: FloatArray) -> FloatArray:
        """Return genotypes × columns: the posterior mean, for readings less their shared part."""
        weighted_sums = self._members.T @ (self.precision[:, None] * residuals)
        return self.genotype_error[:, None] * weighted_sums

    def solve_columns(self, columns: FloatArray) -> FloatArray:
        genetic = self._members @ self.estimate_genotypes(columns)
        return self.precision[:, None] * (columns - genetic)

    def compute_inverse_diagonal(self) -> FloatArray:
        return self.precision - self.precision**2 * (self._members @ self.genotype_error)


def build_indicator_matrix(levels: IntArray, level_count: int | None = None) -> csr_array:
    """Return the sparse `len(levels)` × `level_count` matrix with a 1 at each entry's level."""
    shape = len(levels), level_count or levels.max() + 1
    return csr_array((np.ones(len(levels)), levels, np.arange(len(levels) + 1)), shape)
