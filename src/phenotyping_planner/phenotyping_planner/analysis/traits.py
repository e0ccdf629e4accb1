"""Fits each trait and date of one site."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phenotyping_planner.analysis.selection import compute_heritability
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.readings import PlotReadings, ReadingNoise
from phenotyping_planner.field.readings_file import DatedReadings
from phenotyping_planner.model.gaussian_process import GaussianProcess
from phenotyping_planner.model.maps import GenotypeEffects, TraitEstimates, TraitMapper
from phenotyping_planner.model.trial_kernel import TrialKernel


class SiteData(NamedTuple):
    lanes: LaneGraph
    readings: dict[str, DatedReadings]  # by trait


@dataclass(frozen=True, eq=False)
class TraitAnalysis:
    """One pass of one trait, and its fitted model. Results are computed on first use."""

    trait: str
    date: datetime.date | None  # None if the trait has one pass
    readings: PlotReadings
    model: GaussianProcess

    @property
    def label(self) -> str:
        return format_pass_label(self.trait, self.date)

    @property
    def field(self) -> TrialField:
        return self.model.kernel.field

    @cached_property
    def mapper(self) -> TraitMapper:
        return TraitMapper(self.model, self.readings)

    @cached_property
    def plots(self) -> TraitEstimates:
        return self.mapper.predict_plots()

    @cached_property
    def effects(self) -> GenotypeEffects:
        return self.mapper.estimate_genotype_effects()

    @cached_property
    def heritability(self) -> float:
        """The generalized heritability of the candidates that were read; NaN without genotypes."""
        if not len(self.field.genotype_names):
            return np.nan
        is_read = self.field.count_plots_by_genotype(self.readings.plots) > 0
        return compute_heritability(self.effects, is_read & self.field.is_candidate)


def format_pass_label(trait: str, date: datetime.date | None) -> str:
    return f"{trait} {date}" if date else trait


def analyze_traits(
    field: TrialField,
    readings: Mapping[str, DatedReadings],
    noise: ReadingNoise,
    auxiliary_traits: Sequence[str] = (),
) -> Iterator[TraitAnalysis]:
    """Fit a model to each pass of each trait, auxiliary traits first.

    Args:
        field: The site's plots.
        readings: Each trait's passes, in date order.
        noise: The sensor's noise for the first trait of `readings`; the others have the default.
        auxiliary_traits: The keys of `readings` whose predictions inform the other traits. Each
            contributes its pass of the same date, or else its last.

    Yields:
        One analysis per pass. `model.trait_sd` is None if it has too few readings to fit.
    """
    auxiliary_passes: dict[str, list[TraitAnalysis]] = {trait: [] for trait in auxiliary_traits}
    for trait in sorted(readings, key=lambda trait: trait not in auxiliary_passes):
        trait_noise = noise if trait == next(iter(readings)) else ReadingNoise()
        for date, pass_readings in readings[trait].items():
            auxiliaries = [
                next(
                    (entry for entry in passes if entry.date == date), passes[-1]
                ).mapper.build_auxiliary_trait()
                for passes in auxiliary_passes.values()
                if passes and trait not in auxiliary_passes
            ]
            prior = GaussianProcess.from_prior(TrialKernel(field, auxiliaries), trait_noise, True)
            analysis = TraitAnalysis(
                trait, date, pass_readings, prior.fit_hyperparameters(pass_readings)
            )
            if trait in auxiliary_passes and analysis.model.trait_sd:
                auxiliary_passes[trait].append(analysis)
            yield analysis
