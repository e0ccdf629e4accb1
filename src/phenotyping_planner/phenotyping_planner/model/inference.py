"""The posterior of a trial's plots and genotypes: exact for small problems, else iterative.

All values are deviations from the trait's centre, in units of its SD.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.model.gaussian_process import GaussianProcess
from phenotyping_planner.model.operators import (
    LocalCovariance,
    SharedCovariance,
    build_indicator_matrix,
)
from phenotyping_planner.model.outliers import compute_excess_variance
from phenotyping_planner.model.posterior import Posterior
from phenotyping_planner.model.trial_kernel import TrialKernel

# A robust model downweights readings whose leave-one-out residual exceeds this many SDs.
OUTLIER_THRESHOLD_SD = 2.5
# The exact posterior takes readings² × plots operations.
MAX_EXACT_OPERATIONS = 5e9
# The iterative posterior estimates the shared part's variance from error samples. Their number
# is SAMPLE_BUDGET divided by the plots, clipped to SAMPLE_COUNT_RANGE.
SAMPLE_BUDGET = 120_000
SAMPLE_COUNT_RANGE = (20, 64)
# Relative residuals at which conjugate gradients stop.
MEAN_TOLERANCE, SAMPLE_TOLERANCE = 1e-3, 1e-2
# Each round of outlier detection takes the scores within this factor of the highest.
OUTLIER_SCORE_RATIO = 4


class TrialPosterior(ABC):
    """The posterior given one fused reading of each of `plots`.

    Attributes:
        excess: The extra variance of each reading; positive for an outlier.
    """

    excess: FloatArray
    _weights: FloatArray  # the inverse covariance of the readings times their deviations

    def __init__(
        self, model: GaussianProcess, plots: IntArray, deviations: FloatArray, precision: FloatArray
    ) -> None:
        assert isinstance(model.kernel, TrialKernel)
        self._model, self._kernel, self._field = model, model.kernel, model.kernel.field
        self._plots, self._deviations, self._precision = plots, deviations, precision
        self._components = model.kernel.get_components(model.theta)
        self._shared = SharedCovariance(model.kernel, model.theta)
        genotype_index = self._field.genotype_index
        self._members = build_indicator_matrix(genotype_index[plots], int(genotype_index.max()) + 1)
        self._genotype_count = len(self._field.genotype_names)
        self._genetic_regressors = (
            model.kernel.genetic_regressors * self._components.regressor_scale
        )
        self._condition_on_readings()

    def compute_plot_means(self) -> FloatArray:
        components = self._components
        genetic = components.genotype * (self._members.T @ self._weights)
        means = self._shared_means + genetic[self._field.genotype_index]
        means[self._plots] += components.nugget[self._plots] * self._weights
        return means

    def compute_genotype_means(self) -> tuple[FloatArray, float]:
        """Return the genotypes' effects, and the level of the field's average environment.

        Outliers are downweighted in the shared part only. A genotype's own readings keep their
        full weight, because an outstanding genotype is indistinguishable from an outlier.
        """
        residuals = self._deviations - self._shared_means[self._plots]
        own_effects = self._build_local_covariance().estimate_genotypes(residuals[:, None])
        regression = self._genetic_regressors @ self._coefficients
        level = (self._shared_means - self._field.expand_to_plots(regression)).mean()
        return regression + own_effects[: self._genotype_count, 0], float(level)

    def compute_genotype_variances(self) -> FloatArray:
        """Return the variance of each genotype's difference from the mean of the candidates."""
        variance = self._compute_contrast_variances()
        auxiliaries = self._kernel.auxiliaries
        slopes = self._coefficients * self._components.regressor_scale
        for trait, slope in zip(auxiliaries, slopes[len(slopes) - len(auxiliaries) :], strict=True):
            variance += slope**2 * trait.genotype_error_variance
        return np.maximum(variance, np.finfo(float).eps)

    def compute_level_variance(self) -> float:
        """Return the variance of the mean of all plots, without their nuggets."""
        count = len(self._field)
        shared = self._shared.multiply_columns(np.full((count, 1), 1 / count))[:, 0]
        genotype_index = self._field.genotype_index
        genetic = self._components.genotype * np.bincount(genotype_index)[genotype_index] / count
        cross = (shared + genetic)[self._plots]
        return max(float((shared + genetic).mean() - cross @ self._solve_vector(cross)), 0)

    @abstractmethod
    def compute_plot_variances(self) -> FloatArray: ...

    @abstractmethod
    def _condition_on_readings(self) -> None:
        """Set `excess` and `_weights`."""

    @abstractmethod
    def _solve_vector(self, vector: FloatArray) -> FloatArray:
        """Return the inverse covariance of the readings times `vector`."""

    @abstractmethod
    def _compute_contrast_variances(self) -> FloatArray: ...

    @cached_property
    def _shared_means(self) -> FloatArray:
        return self._multiply_shared(self._weights[:, None])[:, 0]

    @cached_property
    def _coefficients(self) -> FloatArray:
        return self._weights @ self._components.regressors[self._plots]

    def _multiply_shared(self, columns: FloatArray) -> FloatArray:
        """Return plots × columns: the shared part's cross-covariance times `columns`."""
        scattered = np.zeros((len(self._field), columns.shape[1]))
        scattered[self._plots] = columns
        return self._shared.multiply_columns(scattered)

    def _build_local_covariance(self, excess: FloatArray | float = 0) -> LocalCovariance:
        noise_variance = self._components.nugget[self._plots] + 1 / self._precision + excess
        return LocalCovariance(self._members, self._components.genotype, noise_variance)


class ExactPosterior(TrialPosterior):
    """Factorizes the readings' covariance."""

    def compute_plot_variances(self) -> FloatArray:
        return self._posterior.compute_variance(np.arange(len(self._field)))

    def _condition_on_readings(self) -> None:
        self._posterior = Posterior(self._model, self._plots, self._precision)
        self.excess = np.zeros(len(self._plots))
        if self._model.robust:
            self.excess = compute_excess_variance(
                self._posterior.compute_inverse(), self._deviations, OUTLIER_THRESHOLD_SD
            )
        self._unweighted_posterior = self._posterior
        if self.excess.any():
            precision = 1 / (1 / self._precision + self.excess)
            self._posterior = Posterior(self._model, self._plots, precision)
        self._weights = self._solve_vector(self._deviations)

    def _solve_vector(self, vector: FloatArray) -> FloatArray:
        return self._posterior.compute_weights(vector)

    def _compute_contrast_variances(self) -> FloatArray:
        is_candidate = self._field.is_candidate
        share = is_candidate / is_candidate.sum()
        genotype_variance = self._components.genotype
        regressors = self._genetic_regressors - share @ self._genetic_regressors
        variance = np.square(regressors).sum(axis=1)
        variance += genotype_variance * (1 - 2 * share + share @ share)
        read_genotypes = self._field.genotype_index[self._plots]
        read_share = self._field.expand_to_plots(share)[self._plots, None]
        for block in self._posterior.split_into_blocks(np.arange(self._genotype_count)):
            cross = self._components.regressors[self._plots] @ regressors[block].T
            cross += genotype_variance * (np.equal.outer(read_genotypes, block) - read_share)
            variance[block] -= self._unweighted_posterior.compute_explained_variance(cross)
        return variance


class IterativePosterior(TrialPosterior):
    """Solves by preconditioned conjugate gradients, in time nearly linear in the field's size.

    Means are exact to MEAN_TOLERANCE. A variance is its exact value given the shared part, plus
    the mean square of the errors that the shared part causes in samples from the prior.
    """

    def compute_plot_variances(self) -> FloatArray:
        local = self._build_local_covariance(self.excess)
        shared_errors = self._sample_errors[0]
        errors = (
            shared_errors
            - local.estimate_genotypes(shared_errors[self._plots])[self._field.genotype_index]
        )
        variance = np.square(errors).mean(axis=1) + local.genotype_error[self._field.genotype_index]
        # A plot's own reading explains this fraction of its nugget, and of the errors above.
        gain = np.zeros(len(variance))
        gain[self._plots] = self._components.nugget[self._plots] * local.precision
        return (1 - gain) ** 2 * variance + (1 - gain) * self._components.nugget

    def _condition_on_readings(self) -> None:
        self.excess = np.zeros(len(self._plots))
        self._weights = self._solve_vector(self._deviations)
        genotypes = self._field.genotype_index[self._plots]
        read_errors = self._sample_errors[0][self._plots]
        while self._model.robust:
            local = self._build_local_covariance(self.excess)
            local_diagonal = local.compute_inverse_diagonal()
            diagonal = local_diagonal - np.square(local.solve_columns(read_errors)).mean(axis=1)
            diagonal = np.maximum(diagonal, local_diagonal / 10)
            score = (self.excess == 0) * self._weights**2 / (diagonal * OUTLIER_THRESHOLD_SD**2)
            # An outlier inflates the residuals of its neighbours and replicates, so those wait.
            highest = np.zeros(genotypes.max() + 1)
            np.maximum.at(highest, genotypes, score)
            is_outlier = score > max(1, score.max() / OUTLIER_SCORE_RATIO)
            is_outlier &= score == highest[genotypes]
            self.excess[is_outlier] = (score[is_outlier] ** 2 - 1) / diagonal[is_outlier]
            self._weights = self._solve_vector(self._deviations, self._weights)
            if score.max() < OUTLIER_SCORE_RATIO:
                break

    def _compute_contrast_variances(self) -> FloatArray:
        local = self._build_local_covariance()
        shared_errors, coefficient_errors = self._sample_errors
        errors = self._genetic_regressors @ coefficient_errors
        errors -= local.estimate_genotypes(shared_errors[self._plots])[: self._genotype_count]
        errors -= errors[self._field.is_candidate].mean(axis=0)
        return np.square(errors).mean(axis=1) + local.genotype_error[: self._genotype_count]

    @cached_property
    def _sample_errors(self) -> tuple[FloatArray, FloatArray]:
        """The posterior mean's errors in the shared part and in the coefficients, by sample."""
        rng = np.random.default_rng(0)
        count = int(np.clip(SAMPLE_BUDGET // len(self._field), *SAMPLE_COUNT_RANGE))
        shared, coefficients = self._shared.sample_prior(rng, count)
        effects = rng.standard_normal((self._members.shape[1], count))
        noise = rng.standard_normal((len(self._plots), count))
        readings = (
            shared[self._plots] + np.sqrt(self._components.genotype) * self._members @ effects
        )
        readings += noise / np.sqrt(self._build_local_covariance().precision[:, None])
        weights = self._solve_columns(readings, SAMPLE_TOLERANCE)
        return (
            shared - self._multiply_shared(weights),
            coefficients - self._components.regressors[self._plots].T @ weights,
        )

    @cached_property
    def _apply_preconditioner(self) -> Callable[[FloatArray], FloatArray]:
        """Inverts the local part between whitening filters; Woodbury adds the regressors."""
        components = self._components
        local = self._build_local_covariance(components.factors.sum())
        whiten_columns = self._shared.build_whitening_filter(
            self._plots, components.genotype + float(np.mean(1 / local.precision))
        )

        def solve_without_regressors(columns: FloatArray) -> FloatArray:
            return whiten_columns(local.solve_columns(whiten_columns(columns)))

        regressors = components.regressors[self._plots]
        solved = solve_without_regressors(regressors)
        factor = cho_factor(np.eye(regressors.shape[1]) + regressors.T @ solved)
        return lambda columns: (
            solve_without_regressors(columns) - solved @ cho_solve(factor, solved.T @ columns)
        )

    def _solve_vector(self, vector: FloatArray, initial: FloatArray | None = None) -> FloatArray:
        return self._solve_columns(vector[:, None], MEAN_TOLERANCE, initial)[:, 0]

    def _solve_columns(
        self, columns: FloatArray, tolerance: float, initial: FloatArray | None = None
    ) -> FloatArray:
        """Solve for all `columns` at once, as one block-diagonal system."""
        local = self._build_local_covariance(self.excess)

        def wrap_operator(apply: Callable[[FloatArray], FloatArray]) -> LinearOperator:
            return LinearOperator(
                (columns.size, columns.size),
                lambda vector: apply(vector.reshape(columns.shape)).ravel(),
                dtype=float,
            )

        covariance = wrap_operator(
            lambda block: self._multiply_shared(block)[self._plots] + local.multiply_columns(block)
        )
        preconditioner = wrap_operator(self._apply_preconditioner)
        solution, _ = cg(covariance, columns.ravel(), initial, rtol=tolerance, M=preconditioner)
        return solution.reshape(columns.shape)


def create_posterior(
    model: GaussianProcess, plots: IntArray, deviations: FloatArray, precision: FloatArray
) -> TrialPosterior:
    """Return the posterior of a model with a `TrialKernel`, by the method that suits its size."""
    is_small = len(plots) ** 2 * len(model.kernel.field) <= MAX_EXACT_OPERATIONS
    return (ExactPosterior if is_small else IterativePosterior)(model, plots, deviations, precision)
