"""Garden scores. The last axis of `cover` has each species' visible fraction, then the soil's."""

import numpy as np
from numpy.typing import ArrayLike

from garden_core.arrays import FloatArray

GROWING_PERIOD = slice(20, 70)


def compute_entropy(weights: FloatArray) -> FloatArray:
    total = weights.sum(axis=-1, keepdims=True)
    fractions = weights / np.where(total > 0, total, 1)
    return -(fractions * np.log(np.where(fractions > 0, fractions, 1))).sum(axis=-1)


def compute_mme(cover: FloatArray, species_count: ArrayLike) -> FloatArray:
    """Multi-modal entropy: how evenly species and soil share the bed, from 0 to 1."""
    return compute_entropy(cover) / np.log(np.add(species_count, 1))


def compute_canopy_score(cover: FloatArray, species_count: ArrayLike) -> FloatArray:
    """Coverage times the effective number of species, divided by the number planted."""
    plants = cover[..., :-1]
    return np.divide(plants.sum(axis=-1) * np.exp(compute_entropy(plants)), species_count)


def compute_coverage(cover: FloatArray) -> FloatArray:
    return 1 - cover[..., -1]


def compute_diversity(cover: FloatArray, species_count: ArrayLike) -> FloatArray:
    return compute_entropy(cover[..., :-1]) / np.log(np.maximum(species_count, 2))


def compute_season_scores(covers: FloatArray) -> dict[str, FloatArray]:
    """Scores of `covers[..., day, species + 1]`, each day's taken after that day's growth.

    A season that ends before the thesis's growing period starts is averaged whole.
    """
    species_count = covers.shape[-1] - 1
    growing_period_covers = (
        covers[..., GROWING_PERIOD, :] if covers.shape[-2] > GROWING_PERIOD.start else covers
    )
    return {
        "mme_sum": compute_mme(covers, species_count).sum(axis=-1),
        "canopy_sum": compute_canopy_score(covers, species_count).sum(axis=-1),
        "coverage": compute_coverage(growing_period_covers).mean(axis=-1),
        "diversity": compute_diversity(growing_period_covers, species_count).mean(axis=-1),
    }
