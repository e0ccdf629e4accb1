"""A per-plant model of leaf colour and texture, refitted to each photo."""

import numpy as np

from garden_core.arrays import FloatArray, IntArray, StateDict
from garden_perception.tracking.patches import FEATURE_COUNT

# The minimum SD of each feature: brightness, two colour ratios and texture.
MIN_FEATURE_SD = np.array([0.08, 0.02, 0.025, 0.012])
# Prior weights in cells: of the previous mean, the species' mean and the pooled covariance.
HISTORY_WEIGHT, SPECIES_WEIGHT, COVARIANCE_WEIGHT = 25.0, 8.0, 150.0


class AppearanceModel:
    """A Student's t distribution per plant. Priors stabilise it for mostly occluded plants."""

    def __init__(self, species: IntArray, state_dict: StateDict | None) -> None:
        self._species = species
        self._prior_mean = np.zeros((len(species), FEATURE_COUNT))
        self._prior_weight = np.zeros(len(species))
        if state_dict is not None and "look" in state_dict:
            stored_count = len(state_dict["look"])
            self._prior_mean[:stored_count], self._prior_weight[:stored_count] = (
                state_dict["look"],
                state_dict["look_cells"],
            )

    def state_dict(self) -> StateDict:
        return {"look": self._prior_mean.copy(), "look_cells": self._prior_weight.copy()}

    def fit_moments(
        self, cells: FloatArray, sums: FloatArray, products: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return each plant's mean and whitening matrix, given the moments of its features."""
        cells = cells + 1e-9
        sample_mean = sums / cells[:, None]
        scatter = products - sums[:, :, None] * sample_mean[:, None]
        comparable = np.minimum(cells, self._prior_weight) + 1e-9
        shifted_prior = self._prior_mean + np.average(
            sample_mean - self._prior_mean, axis=0, weights=comparable
        )
        sums = sums + self._prior_weight[:, None] * shifted_prior
        self._cells = cells + self._prior_weight
        species_mean = np.array([np.bincount(self._species, column) for column in sums.T]).T
        species_weight = np.bincount(self._species, self._cells)
        species_mean = (species_mean + 0.1 * sums.sum(axis=0) / self._cells.sum()) / (
            species_weight[:, None] + 0.1
        )
        self._mean = (sums + SPECIES_WEIGHT * species_mean[self._species]) / (
            self._cells[:, None] + SPECIES_WEIGHT
        )
        pooled_covariance = scatter.sum(axis=0) / cells.sum()
        covariance = (scatter + COVARIANCE_WEIGHT * pooled_covariance) / (
            cells + COVARIANCE_WEIGHT
        )[:, None, None]
        return self._mean, np.linalg.cholesky(
            np.linalg.inv(covariance + np.diag(MIN_FEATURE_SD**2))
        )

    def update_prior(self) -> None:
        """Use the latest fit as the prior for the next photo."""
        self._prior_mean = self._mean
        self._prior_weight = np.minimum(self._cells, HISTORY_WEIGHT)
