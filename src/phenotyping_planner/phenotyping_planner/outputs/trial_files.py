"""Analyzes a trial's sites and writes their tables and pictures."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from garden_core.cli import create_progress_bar
from garden_core.errors import InputError
from garden_core.files import write_atomically
from garden_core.tables import write_table
from phenotyping_planner.analysis.ranking import (
    GenotypeRanking,
    SelectionGoal,
    rank_at_site,
    rank_over_sites,
)
from phenotyping_planner.analysis.traits import (
    SiteData,
    TraitAnalysis,
    analyze_traits,
    format_pass_label,
)
from phenotyping_planner.field.readings import ReadingNoise
from phenotyping_planner.outputs import images, tables

# The progress bar's steps: fitting, predicting and drawing a pass, and each of a site's tables.
STEPS_PER_PASS, STEPS_PER_SITE = 3, 2


class TrialFiles:
    """The outputs of `garden survey map`. Each of several sites gets a subdirectory.

    Attributes:
        paths: Every file that `write_analysis` may write or remove.

    Raises:
        InputError: Two sites or traits would get the same file name.
    """

    def __init__(self, directory: Path, suffix: str, sites: Mapping[str, SiteData]) -> None:
        self._sites = sites
        self._map_name, self._genotypes_name = f"map.{suffix}", f"genotypes.{suffix}"
        self._combined_path = directory / self._genotypes_name
        self._directories = {
            name: directory / tables.sanitize_name(name) if len(sites) > 1 else directory
            for name in sites
        }
        self.paths = [self._combined_path] if len(sites) > 1 else []
        for name, site_directory in self._directories.items():
            self.paths += [site_directory / self._map_name, *self._get_image_paths(name).values()]
            self.paths.append(site_directory / self._genotypes_name)
        if len({str(path).casefold() for path in self.paths}) < len(self.paths):
            raise InputError("two sites or traits differ only in case or punctuation; rename one")

    def write_analysis(
        self, goal: SelectionGoal, noise: ReadingNoise, auxiliary_traits: Sequence[str]
    ) -> tuple[list[dict[str, Any]], GenotypeRanking | None]:
        """Write the files. Return each pass's summary, and the ranking if there are genotypes."""
        step_count = sum(
            STEPS_PER_SITE + STEPS_PER_PASS * sum(map(len, site.readings.values()))
            for site in self._sites.values()
        )
        summaries, rankings = [], []
        with create_progress_bar(step_count, "step", "Mapping") as bar:
            for name, site in self._sites.items():
                analyses = self._write_maps(name, noise, auxiliary_traits, bar.update)
                summaries += [_summarize_analysis(name, analysis) for analysis in analyses]
                path = self._directories[name] / self._genotypes_name
                if len(site.lanes.field.genotype_names) and any(
                    map(goal.weights.get, site.readings)
                ):
                    rankings.append(ranking := rank_at_site(analyses, goal))
                    write_table(
                        path, tables.build_genotype_table(ranking, analyses), overwrite=True
                    )
                else:
                    path.unlink(missing_ok=True)  # remove a stale table from an earlier map
                bar.update()
        if rankings and len(self._sites) > 1:
            rankings = [rank_over_sites(rankings)]
            write_table(
                self._combined_path, tables.build_genotype_table(rankings[0]), overwrite=True
            )
        elif not rankings:
            self._combined_path.unlink(missing_ok=True)
        return summaries, next(iter(rankings), None)

    def _write_maps(
        self,
        name: str,
        noise: ReadingNoise,
        auxiliary_traits: Sequence[str],
        report_step: Callable[[], object],
    ) -> list[TraitAnalysis]:
        lanes, readings = self._sites[name]
        analyses = []
        for analysis in analyze_traits(lanes.field, readings, noise, auxiliary_traits):
            report_step()
            plots = analysis.plots
            report_step()
            image = images.render_map_png(lanes, analysis.label, plots, analysis.readings)
            write_atomically(self._get_image_paths(name)[analysis.label], image)
            report_step()
            analyses.append(analysis)
        analyses.sort(key=lambda analysis: list(readings).index(analysis.trait))
        path = self._directories[name] / self._map_name
        write_table(path, tables.build_map_table(analyses), overwrite=True)
        report_step()
        return analyses

    def _get_image_paths(self, name: str) -> dict[str, Path]:
        labels = [
            format_pass_label(trait, date)
            for trait, passes in self._sites[name].readings.items()
            for date in passes
        ]
        return {
            label: self._directories[name]
            / (f"map_{tables.sanitize_name(label)}.png" if len(labels) > 1 else "map.png")
            for label in labels
        }


def _summarize_analysis(site: str, analysis: TraitAnalysis) -> dict[str, Any]:
    return {
        "trait": analysis.trait,
        "site": site or None,
        "date": analysis.date,
        "plots": len(analysis.field),
        "plots_read": len(np.unique(analysis.readings.plots)),
        "readings": len(analysis.readings),
        "mean": analysis.plots.predicted.mean(),
        "heritability": analysis.heritability,
        "outliers": len(analysis.mapper.find_outlier_plots()),
    }
