"""Warnings about a valid bed."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from garden_core.arrays import BoolArray
from garden_core.bed import Bed
from garden_core.checks import CheckResult
from garden_core.records import Level
from garden_design.spacing import BedRegion, find_spacing_violations
from garden_design.timing import get_days_in_ground, get_sow_days
from garden_sim_ros.weather.checks import check_weather_file

MAX_LISTED_PLANTS = 5


def check_bed(bed: Bed) -> list[CheckResult]:
    """Return warnings about weather, water limits, spacing, reach and sowing dates.

    Raises:
        InputError: The weather file or the gantry section is invalid.
    """
    return [
        *check_weather_file(bed),
        *(CheckResult(Level.WARNING, *warning) for warning in _generate_warnings(bed)),
    ]


def _generate_warnings(bed: Bed) -> Iterator[tuple[str, str]]:
    def format_plant_labels(plants: BoolArray) -> str:
        return _format_truncated_list(
            map(bed.get_plant_label, np.flatnonzero(plants).tolist()), int(plants.sum())
        )

    if pairs := find_spacing_violations(bed):
        labels = (
            f"{bed.get_plant_label(a)} and {bed.get_plant_label(b)} "
            f"({100 * distance:.0f} cm, not {100 * required_m:.0f})"
            for a, b, distance, required_m in pairs
        )
        yield (
            f"Too close: {_format_truncated_list(labels, len(pairs))}.",
            "`garden bed design` moves them apart.",
        )
    if (unreachable := ~BedRegion.from_gantry_reach(bed).contains_points(bed.positions_m)).any():
        yield (
            f"Out of the gantry's reach: {format_plant_labels(unreachable)}.",
            "Move them, or water them by hand.",
        )
    start = get_sow_days(bed)
    if (late := start >= bed.days).any():
        yield f"Sown after the season's end: {format_plant_labels(late)}.", "Raise `days`."
    if (expired := (start < 0) & (start + get_days_in_ground(bed) < 0)).any():
        advice = "If they still thrive, raise their species' reproductive_days."
        yield f"By their traits, past their life on day 0: {format_plant_labels(expired)}.", advice


def _format_truncated_list(labels: Iterable[str], count: int) -> str:
    return ", ".join(islice(labels, MAX_LISTED_PLANTS)) + (
        f" and {count - MAX_LISTED_PLANTS} more" if count > MAX_LISTED_PLANTS else ""
    )
