"""Predicts a value and an interval for every plot and every genotype."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from garden_core.arrays import FloatArray, IntArray
from garden_core.blas import limit_blas_threads
from phenotyping_planner.field.readings import PlotReadings
from phenotyping_planner.model.gaussian_process import GaussianProcess
from phenotyping_planner.model.inference import TrialPosterior, create_posterior
from phenotyping_planner.model.posterior import Posterior
from phenotyping_planner.model.regressors import AuxiliaryTrait
from phenotyping_planner.model.trial_kernel import TrialKernel

CONFIDENCE = 0.9
# Above this many read plots, the paper's model predicts each square patch from the nearest ones.
MAX_PATCH_READINGS = 4000
PATCH_SIDE = 30


class TraitEstimates(NamedTuple):
    """Predictions and their 90% interval, in the trait's unit."""

    predicted: FloatArray
    lower: FloatArray
    upper: FloatArray

    def to_arrays(self) -> dict[str, FloatArray]:
        """Return the fields under their storage keys."""
        return {"predicted": self.predicted, "lower": self.lower, "upper": self.upper}


class GenotypeEffects(NamedTuple):
    """Each genotype's difference from the mean of the candidates, in the trait's unit."""

    mean: FloatArray
    error_variance: FloatArray
    level: float  # the candidates' mean value in the field's average environment
    level_variance: float
    plot_count: int  # the number of plots read

    def to_estimates(self) -> TraitEstimates:
        """Return each genotype's value in the field's average environment."""
        return _build_estimates(
            self.level + self.mean, self.level_variance + self.error_variance, self.plot_count
        )


class TraitMapper:
    """Predicts a trait from a fitted `model` and non-empty `readings`."""

    def __init__(self, model: GaussianProcess, readings: PlotReadings) -> None:
        self._model = model
        self._field = model.kernel.field
        self._plots, values, self._precision = model.fuse_plot_readings(readings)
        self._mean, self._sd = model.compute_centre(values), model.trait_sd or 1.0
        self._deviations = (values - self._mean) / self._sd

    def predict_means(self) -> FloatArray:
        return self.predict_plots(intervals=False).predicted

    @limit_blas_threads
    def predict_plots(self, intervals: bool = True) -> TraitEstimates:
        """Predict every plot. Without `intervals`, the bounds are meaningless."""
        if isinstance(self._model.kernel, TrialKernel):
            mean = self._posterior.compute_plot_means()
            variance = self._posterior.compute_plot_variances() if intervals else 0 * mean
            # An outlier is downweighted for other plots, but remains the estimate of its own plot.
            is_outlier = self._posterior.excess > 0
            mean[self._plots[is_outlier]] = self._deviations[is_outlier]
            variance[self._plots[is_outlier]] = 1 / self._precision[is_outlier]
        else:
            mean, variance = self._predict_by_patch(intervals)
        return _build_estimates(
            self._mean + self._sd * mean, self._sd**2 * variance, len(self._plots)
        )

    @limit_blas_threads
    def estimate_genotype_effects(self) -> GenotypeEffects:
        """Return the BLUP of each of the field's `genotype_names`. Needs a `TrialKernel`."""
        effects, level = self._posterior.compute_genotype_means()
        centre = effects[self._field.is_candidate].mean()
        return GenotypeEffects(
            self._sd * (effects - centre),
            self._sd**2 * self._posterior.compute_genotype_variances(),
            self._mean + self._sd * (level + centre),
            self._sd**2 * self._posterior.compute_level_variance(),
            len(self._plots),
        )

    def predict_genotypes(self) -> TraitEstimates:
        """Predict each of `genotype_names` in the field's average environment."""
        return self.estimate_genotype_effects().to_estimates()

    def find_outlier_plots(self) -> IntArray:
        """Return the plots whose readings are downweighted. Needs a `TrialKernel`."""
        return self._plots[self._posterior.excess > 0]

    def build_auxiliary_trait(self) -> AuxiliaryTrait:
        """Return the predictions in the form in which they inform another trait's model."""
        values = self.predict_means()
        sd = values.std() or 1.0
        effects, error_variance = (
            self.estimate_genotype_effects()[:2]
            if len(self._field.genotype_names)
            else np.zeros((2, 0))
        )
        is_read = np.isin(np.arange(len(values)), self._plots)
        return AuxiliaryTrait(
            (values - values.mean()) / sd, is_read, effects / sd, error_variance / sd**2
        )

    @cached_property
    def _posterior(self) -> TrialPosterior:
        return create_posterior(self._model, self._plots, self._deviations, self._precision)

    def _predict_by_patch(self, intervals: bool) -> FloatArray:
        """Return the mean and variance of every plot, for a kernel without a fast solver."""
        field = self._field
        positions = np.c_[field.range_index, field.lane_index]
        side = PATCH_SIDE if len(self._plots) > MAX_PATCH_READINGS else max(field.shape)
        patch_index = positions // side @ [field.shape[1], 1]
        moments = np.zeros((2, len(field)))
        for patch in np.unique(patch_index):
            targets = np.flatnonzero(patch_index == patch)
            distance = abs(positions[self._plots] - positions[targets].mean(axis=0)).max(axis=1)
            nearest = distance.argsort()[:MAX_PATCH_READINGS]
            posterior = Posterior(self._model, self._plots[nearest], self._precision[nearest])
            moments[0, targets] = posterior.compute_mean(targets, self._deviations[nearest])
            if intervals:
                moments[1, targets] = posterior.compute_variance(targets)
        return moments


def _build_estimates(mean: FloatArray, variance: FloatArray, plot_count: int) -> TraitEstimates:
    # Student's t accounts for the SD being an estimate.
    margin = stdtrit(max(plot_count - 1, 2), (1 + CONFIDENCE) / 2) * np.sqrt(variance)
    return TraitEstimates(mean, mean - margin, mean + margin)
