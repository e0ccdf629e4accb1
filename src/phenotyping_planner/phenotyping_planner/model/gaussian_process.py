"""The Gaussian process, and the fit of its hyperparameters to readings."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cholesky
from scipy.linalg.lapack import dpotri
from scipy.optimize import minimize

from garden_core.arrays import FloatArray, IntArray
from garden_core.blas import limit_blas_threads
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.readings import PlotReadings, ReadingNoise, fuse_readings
from phenotyping_planner.model.kernel import CovarianceKernel
from phenotyping_planner.model.outliers import compute_excess_variance

MIN_PLOTS, MAX_PLOTS = 3, 800
# A sample of plots takes this many of a genotype at a time.
REPLICATES_PER_SAMPLE = 3
MAX_ITERATIONS = 25
# The gradient tolerance on the log posterior. A smaller value changes no prediction.
TOLERANCE = 0.1
# Keeps the covariance positive definite when the trait has no noise.
JITTER = 1e-8
# A robust fit excludes readings whose leave-one-out residual exceeds this many SDs.
OUTLIER_THRESHOLD_SD = 4.5


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A kernel, and a normal distribution over its log hyperparameters `theta`."""

    kernel: CovarianceKernel
    noise: ReadingNoise
    theta: FloatArray
    theta_precision: FloatArray
    robust: bool  # to outliers; the paper's model is not
    trait_sd: float | None = None  # None until the model has been fitted

    @classmethod
    def from_prior(
        cls, kernel: CovarianceKernel, noise: ReadingNoise, robust: bool = False
    ) -> Self:
        return cls(kernel, noise, kernel.prior_mean, kernel.prior_precision, robust)

    def compute_precision(self, stationary: ArrayLike) -> FloatArray:
        """Return each reading's precision. Absolute noise SDs apply only once `trait_sd` is set."""
        noise = self.noise if self.trait_sd else ReadingNoise()
        return noise.compute_precision(stationary, self.trait_sd or 1.0)

    def fuse_plot_readings(self, readings: PlotReadings) -> tuple[IntArray, FloatArray, FloatArray]:
        return fuse_readings(readings, self.compute_precision(readings.stationary))

    def compute_centre(self, values: FloatArray) -> float:
        return float(np.median(values) if self.robust else values.mean())

    @limit_blas_threads
    def fit_hyperparameters(self, readings: PlotReadings) -> GaussianProcess:
        """Return the fitted model, or `self` if the readings are too few or all equal."""
        plots = _sample_plots(self.kernel.field, np.unique(readings.plots))
        sample = readings.select_subset(np.isin(readings.plots, plots))
        fitted, outlier_plots = self._fit_laplace(sample)
        if len(outlier_plots):
            refitted, _ = self._fit_laplace(
                sample.select_subset(~np.isin(sample.plots, outlier_plots))
            )
            return fitted if refitted is self else refitted
        return fitted

    def _fit_laplace(self, readings: PlotReadings) -> tuple[GaussianProcess, IntArray]:
        """Return the Laplace approximation of the posterior, and the outlier plots under it.

        Newton steps use the average information matrix, as REML software does.
        """
        if len(np.unique(readings.plots)) < MIN_PLOTS or not np.ptp(readings.values):
            return self, readings.plots[:0]
        trait_sd = self.trait_sd or float(readings.values.std(ddof=1))
        scaled = replace(self, trait_sd=trait_sd)
        plots, values, reading_precision = scaled.fuse_plot_readings(readings)
        deviations = (values - self.compute_centre(values)) / trait_sd
        covariance_at = self.kernel.bind_plots(plots)

        @lru_cache(maxsize=2)
        def evaluate_objective(key: bytes) -> tuple[float, FloatArray, FloatArray, FloatArray]:
            theta = np.frombuffer(key)
            covariance, gradient_products = covariance_at(theta)
            factor = factorize_noisy_covariance(covariance, reading_precision)
            inverse = invert_cholesky(factor)
            weights = inverse @ deviations
            sums, products = gradient_products(inverse - np.outer(weights, weights), weights)
            prior_gradient = self.theta_precision @ (theta - self.theta)
            quadratic_term = deviations @ weights + (theta - self.theta) @ prior_gradient
            hessian = products @ inverse @ products.T / 2 + self.theta_precision
            return (
                quadratic_term / 2 + np.log(factor.diagonal()).sum(),
                sums / 2 + prior_gradient,
                hessian,
                inverse,
            )

        theta = minimize(
            lambda theta: evaluate_objective(theta.tobytes())[:2],
            self.theta,
            jac=True,
            hess=lambda theta: evaluate_objective(theta.tobytes())[2],
            method="dogleg",
            options={"gtol": TOLERANCE, "maxiter": MAX_ITERATIONS, "max_trust_radius": 3.0},
        ).x
        *_, hessian, inverse = evaluate_objective(theta.tobytes())
        outlier_plots = (
            plots[compute_excess_variance(inverse, deviations, OUTLIER_THRESHOLD_SD) > 0]
            if self.robust
            else plots[:0]
        )
        return replace(scaled, theta=theta, theta_precision=hessian), outlier_plots


def _sample_plots(field: TrialField, plots: IntArray) -> IntArray:
    """Return at most MAX_PLOTS random `plots`, with replicates to identify the genetic variance."""
    rng = np.random.default_rng(0)
    plots = rng.permutation(plots)
    plots = plots[field.genotype_index[plots].argsort(kind="stable")]
    genotypes = field.genotype_index[plots]
    replicate = np.arange(len(plots)) - np.searchsorted(genotypes, genotypes)
    group = np.cumsum(replicate % REPLICATES_PER_SAMPLE == 0)
    return plots[rng.random(len(plots) + 1)[group].argsort()[:MAX_PLOTS]]


def factorize_noisy_covariance(covariance: FloatArray, reading_precision: FloatArray) -> FloatArray:
    """Return the lower Cholesky factor of `covariance` plus noise. Overwrites `covariance`."""
    covariance[np.diag_indices(len(covariance))] += 1 / reading_precision + JITTER
    return cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)


def invert_cholesky(factor: FloatArray) -> FloatArray:
    inverse = dpotri(factor, lower=True)[0]
    inverse += np.tril(inverse, -1).T
    return inverse.T
