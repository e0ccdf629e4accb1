"""Selection statistics: heritability, top-fraction probabilities, means over sites and indices."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr

from garden_core.arrays import BoolArray, FloatArray
from phenotyping_planner.model.maps import GenotypeEffects

# The number of posterior samples over which the selection threshold is averaged.
THRESHOLD_SAMPLE_COUNT = 400
# A site's estimate is ignored below the first reliability, and is never treated as exact.
RELIABILITY_RANGE = (0.01, 0.999)


def count_selected(candidate_count: int, top_fraction: float) -> int:
    return max(round(top_fraction * candidate_count), 1)


def compute_genetic_variance(effects: GenotypeEffects, is_included: BoolArray) -> float:
    """Return the posterior expectation of the variance among the included genotypes."""
    return float(effects.mean[is_included].var() + effects.error_variance[is_included].mean())


def compute_heritability(effects: GenotypeEffects, is_included: BoolArray) -> float:
    """Return the generalized heritability of the included genotypes, or NaN for fewer than two.

    It is one minus the ratio of the prediction error variance to the genetic variance.
    """
    if is_included.sum() < 2:
        return np.nan
    return float(effects.mean[is_included].var()) / compute_genetic_variance(effects, is_included)


def compute_top_probabilities(
    mean: FloatArray, variance: FloatArray, is_candidate: BoolArray, top_fraction: float
) -> FloatArray:
    """Return each genotype's probability of being among the highest candidates.

    Args:
        mean: Each genotype's posterior mean. Negate it to select low values.
        variance: Each genotype's posterior variance. Errors are treated as independent.
        is_candidate: False for a check, which gets its probability of reaching the threshold.
        top_fraction: The fraction of the candidates that is selected.
    """
    count = count_selected(int(is_candidate.sum()), top_fraction)
    rng = np.random.default_rng(0)
    sd = np.sqrt(variance)
    total = np.zeros(len(mean))
    for _ in range(THRESHOLD_SAMPLE_COUNT):
        values = np.where(is_candidate, mean + sd * rng.standard_normal(len(mean)), -np.inf)
        ranked = -np.partition(np.r_[-values, np.inf], [count - 1, count])
        last_selected, first_rejected = ranked[count - 1 : count + 1]
        # A genotype is selected if it exceeds the `count`-th highest of the others.
        thresholds = np.where(values >= last_selected, first_rejected, last_selected)
        total += ndtr((mean - thresholds) / sd)
    return total / THRESHOLD_SAMPLE_COUNT


def combine_sites(sites: Sequence[GenotypeEffects]) -> tuple[GenotypeEffects, float]:
    """Estimate each genotype's mean effect over the sites, including those where it is absent.

    Standardized effects have one genetic correlation between any two sites, which is fitted by
    maximum likelihood to the sites' deregressed estimates.

    Args:
        sites: Each site's effects for the same genotypes, with NaN for an absent genotype.

    Returns:
        The mean effects, and the genetic correlation.
    """
    sd = np.sqrt([compute_genetic_variance(site, ~np.isnan(site.mean)) for site in sites])
    reliability = np.nan_to_num(1 - np.transpose([site.error_variance for site in sites]) / sd**2)
    is_observed = reliability > RELIABILITY_RANGE[0]
    reliability = reliability.clip(*RELIABILITY_RANGE)
    observed = np.nan_to_num(np.transpose([site.mean for site in sites])) / sd / reliability
    noise = 1 / reliability - 1

    def estimate_main_effects(correlation: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        precision = is_observed / (1 - correlation + noise)
        variance = correlation / (1 + correlation * precision.sum(axis=1))
        return variance * (precision * observed).sum(axis=1), variance, precision

    def compute_deviance(correlation: float) -> float:
        mean, variance, precision = estimate_main_effects(correlation)
        quadratic_term = (precision * observed**2).sum() - (mean**2 / variance).sum()
        log_determinant = (
            -np.log(precision[is_observed]).sum() - np.log(variance / correlation).sum()
        )
        # A Beta(2, 2) prior keeps the estimate defined when the sites share no genotype.
        return quadratic_term + log_determinant - 2 * np.log(correlation * (1 - correlation))

    correlation = float(minimize_scalar(compute_deviance, bounds=(0, 1)).x)
    main_mean, main_variance, precision = estimate_main_effects(correlation)
    # The weight of a site's own estimate in its effect; the main effect has the rest.
    own_weight = (1 - correlation) * precision
    site_weight = sd / len(sites)
    main_weight = (1 - own_weight) @ site_weight
    effects = GenotypeEffects(
        main_weight * main_mean + (own_weight * observed) @ site_weight,
        main_weight**2 * main_variance + (1 - correlation) * (1 - own_weight) @ site_weight**2,
        float(np.mean([site.level for site in sites])),
        sum(site.level_variance for site in sites) / len(sites) ** 2,
        sum(site.plot_count for site in sites),
    )
    return effects, correlation


def compute_selection_index(
    traits: Sequence[GenotypeEffects], weights: Sequence[float], is_candidate: BoolArray
) -> GenotypeEffects:
    """Return the weighted sum of `traits`, each in units of its genetic SD."""
    scales = np.divide(
        weights, np.sqrt([compute_genetic_variance(trait, is_candidate) for trait in traits])
    )
    return GenotypeEffects(
        scales @ [trait.mean for trait in traits],
        scales**2 @ [trait.error_variance for trait in traits],
        level=0,
        level_variance=0,
        plot_count=min(trait.plot_count for trait in traits),
    )
