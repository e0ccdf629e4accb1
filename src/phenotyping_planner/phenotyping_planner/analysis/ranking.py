"""Ranks genotypes on one trait or on an index of several, at one site or over all sites."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, IntArray
from phenotyping_planner.analysis.selection import (
    combine_sites,
    compute_selection_index,
    compute_top_probabilities,
)
from phenotyping_planner.analysis.traits import TraitAnalysis
from phenotyping_planner.field.plots import StringArray
from phenotyping_planner.model.maps import GenotypeEffects


@dataclass(frozen=True)
class SelectionGoal:
    """What a breeder selects for.

    Attributes:
        weights: Each trait's index weight per genetic SD; negative if low values are selected.
            A trait with weight 0 is reported but not selected on.
        top_fraction: The fraction of the candidates that is selected.
    """

    weights: Mapping[str, float]
    top_fraction: float


@dataclass(frozen=True, eq=False)
class GenotypeRanking:
    """Arrays with one entry per genotype, in the order of `names`."""

    names: StringArray
    is_candidate: BoolArray
    plot_counts: IntArray
    read_counts: IntArray  # the plots read, of the first trait
    effects: Mapping[str, GenotypeEffects]  # by trait, from its last pass
    goal: SelectionGoal
    # The genetic correlation between sites, by trait.
    site_correlations: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def index(self) -> GenotypeEffects:
        """The selection criterion. Higher is better."""
        weights = [self.goal.weights.get(trait, 0) for trait in self.effects]
        return compute_selection_index(list(self.effects.values()), weights, self.is_candidate)

    @cached_property
    def order(self) -> IntArray:
        """The genotype indices, best first."""
        return np.argsort(-self.index.mean, kind="stable")

    @cached_property
    def top_probabilities(self) -> FloatArray:
        return self.compute_probabilities(self.index, 1)

    def compute_probabilities(self, effects: GenotypeEffects, weight: float) -> FloatArray:
        """Return the top-fraction probabilities by `effects`; low is best if `weight` < 0."""
        mean = -effects.mean if weight < 0 else effects.mean
        return compute_top_probabilities(
            mean, effects.error_variance, self.is_candidate, self.goal.top_fraction
        )


def rank_at_site(analyses: Sequence[TraitAnalysis], goal: SelectionGoal) -> GenotypeRanking:
    """Rank the genotypes of one site. Each trait's passes in `analyses` are in date order."""
    last_passes = {analysis.trait: analysis for analysis in analyses}
    first = next(iter(last_passes.values()))
    return GenotypeRanking(
        first.field.genotype_names,
        first.field.is_candidate,
        first.field.count_plots_by_genotype(),
        first.field.count_plots_by_genotype(np.unique(first.readings.plots)),
        {trait: analysis.effects for trait, analysis in last_passes.items()},
        goal,
    )


def rank_over_sites(sites: Sequence[GenotypeRanking]) -> GenotypeRanking:
    """Rank the genotypes of all `sites` by their mean over the sites that measured each trait."""
    names = np.unique(np.concatenate([site.names for site in sites]))

    def align_values(site: GenotypeRanking, values: np.ndarray, fill_value: float) -> np.ndarray:
        aligned = np.full(len(names), fill_value, values.dtype)
        aligned[np.searchsorted(names, site.names)] = values
        return aligned

    effects, correlations = {}, {}
    for trait in dict.fromkeys(trait for site in sites for trait in site.effects):
        effects[trait], correlations[trait] = combine_sites(
            [
                site.effects[trait]._replace(
                    mean=align_values(site, site.effects[trait].mean, np.nan),
                    error_variance=align_values(site, site.effects[trait].error_variance, np.nan),
                )
                for site in sites
                if trait in site.effects
            ]
        )
    return GenotypeRanking(
        names,
        np.all([align_values(site, site.is_candidate, True) for site in sites], axis=0),
        np.sum([align_values(site, site.plot_counts, 0) for site in sites], axis=0),
        np.sum([align_values(site, site.read_counts, 0) for site in sites], axis=0),
        effects,
        sites[0].goal,
        correlations,
    )
