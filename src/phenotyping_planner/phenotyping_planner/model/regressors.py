"""Regressors from the layout and covariates, in groups that share a prior variance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from garden_core.arrays import BoolArray, FloatArray, IntArray
from phenotyping_planner.field.plots import TrialField

SMOOTHING_WIDTHS = (1.5, 5.0)  # in plots


class RegressorGroup(NamedTuple):
    columns: list[FloatArray]
    prior_variance: float
    log_sd: float
    # Genotypes × columns: the part of each column that is credited to a genotype. None if the
    # group describes the environment.
    genetic_values: FloatArray | None = None


class AuxiliaryTrait(NamedTuple):
    """The predictions of a trait that informs another one, standardized over the plots."""

    plot_values: FloatArray
    is_read: BoolArray  # by plot
    genotype_effects: FloatArray
    genotype_error_variance: FloatArray


def build_regressor_groups(
    field: TrialField, auxiliaries: Sequence[AuxiliaryTrait] = ()
) -> list[RegressorGroup]:
    """Return the regressor groups. The last columns are `auxiliaries`' values, one each."""
    return [
        *_build_layout_groups(field),
        *_build_covariate_groups(field),
        *_build_genetic_groups(field),
        *(
            # An auxiliary trait's genetic part may have a different slope from the rest of it.
            _build_genetic_group(field, trait.genotype_effects[:, None], 0.05 / len(auxiliaries))
            for trait in auxiliaries
        ),
        *(
            RegressorGroup(
                [trait.plot_values], 0.5 / len(auxiliaries), 1.5, trait.genotype_effects[:, None]
            )
            for trait in auxiliaries
        ),
    ]


def _build_layout_groups(field: TrialField) -> list[RegressorGroup]:
    # Drills and harvesters that alternate direction affect every other lane or range.
    passes = [np.where(index % 2, -1.0, 1.0) for index in (field.range_index, field.lane_index)]
    # Plots on the field's edge have more light, and more wind and birds.
    edges = [
        (index == end).astype(float)
        for index in (field.range_index, field.lane_index)
        for end in (0, index.max())
    ]
    return [RegressorGroup(passes, 0.002, 1.5), RegressorGroup(edges, 0.04, 1.5)]


def _build_covariate_groups(field: TrialField) -> list[RegressorGroup]:
    groups = []
    covariates = field.standardized_covariates.T
    for values in covariates:
        # A covariate's spatial and genotype means may have a different slope from its raw value.
        spatial_means = [_smooth_values(field, values, width) for width in SMOOTHING_WIDTHS]
        spatial_means += [
            _compute_group_means(values, field.range_index),
            _compute_group_means(values, field.lane_index),
        ]
        plot_features = [np.abs(values) - np.abs(values).mean(), np.tanh(values) - values / 1.6]
        if len(field.genotype_names):
            plot_features.append(_compute_group_means(values, field.genotype_index))
        groups += [
            RegressorGroup([values], 0.25 / len(covariates), 1.5),
            RegressorGroup(spatial_means, 0.03 / len(covariates), 1.5),
            RegressorGroup(plot_features, 0.02 / len(covariates), 1.5),
        ]
    return groups


def _build_genetic_groups(field: TrialField) -> list[RegressorGroup]:
    groups = []
    if (is_check := field.design.is_check) is not None:
        # Checks are not drawn from the candidates' population, so they have their own mean.
        groups.append(_build_genetic_group(field, is_check[:, None].astype(float), 0.3))
    if (kinship_root := field.design.kinship_root) is not None:
        groups.append(_build_genetic_group(field, kinship_root, 0.2))
    return groups


def _build_genetic_group(
    field: TrialField, genetic_values: FloatArray, prior_variance: float
) -> RegressorGroup:
    columns = list(field.expand_to_plots(genetic_values).T)
    return RegressorGroup(columns, prior_variance, 1.2, genetic_values)


def _smooth_values(field: TrialField, values: FloatArray, width: float) -> FloatArray:
    total, weight = (
        gaussian_filter(field.to_grid(layer, 0), width, mode="constant")
        for layer in (values, np.ones(len(field)))
    )
    positions = field.range_index, field.lane_index
    return total[positions] / weight[positions]


def _compute_group_means(values: FloatArray, labels: IntArray) -> FloatArray:
    return np.bincount(labels, values)[labels] / np.bincount(labels)[labels]
