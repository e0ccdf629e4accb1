"""Creates a bed from a size and a list of species."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from garden_core.bed import Bed, bed_from_dict
from garden_core.bed.schema import MAX_PLANTS
from garden_core.bed.species import get_catalogue, get_species_key
from garden_core.errors import InputError, format_unknown_name_error
from garden_design.constraints import LayoutConstraints, make_overcrowded_error
from garden_design.timing import apply_default_season_length

MAX_ATTEMPTS = 5


def parse_species_counts(arguments: Iterable[str]) -> dict[str, int | None]:
    """Parse `kale:4, sweet basil` to {"kale": 4, "basil": None}; None means as many as fit."""
    requested_counts: dict[str, int | None] = {}
    for token in filter(None, map(str.strip, re.split("[,;]", ",".join(arguments)))):
        match = re.fullmatch(r"([^:=]+)(?:[:=]\s*([1-9]\d{0,8}))?", token)
        if not match:
            raise InputError(f"{token}: write a species like kale, or with a count like kale:4")
        if (name := get_species_key(match[1])) not in get_catalogue():
            raise InputError(format_unknown_name_error("species", match[1], get_catalogue()))
        if name in requested_counts:
            raise InputError(f"{token}: {name} is listed twice")
        requested_counts[name] = int(match[2]) if match[2] else None
    if not requested_counts:
        raise InputError("name some species, like kale lettuce:4; `garden bed species` lists them")
    if sum(count or 1 for count in requested_counts.values()) > MAX_PLANTS:
        raise InputError(f"a bed may have at most {MAX_PLANTS} plants")
    return requested_counts


def create_bed(keys: dict[str, Any], requested_counts: dict[str, int | None], seed: int) -> Bed:
    """Return a bed with the bed-file keys `keys`, and evenly distributed plants."""

    def build_unpositioned_bed(counts: dict[str, int]) -> Bed:
        plants = [
            {"species": name, "x_m": 0, "y_m": 0} for name in counts for _ in range(counts[name])
        ]
        return bed_from_dict(keys | {"plants": plants}, "the new bed")

    bed = build_unpositioned_bed(
        _resolve_counts(
            build_unpositioned_bed(dict.fromkeys(requested_counts, 1)), requested_counts
        )
    )
    constraints = LayoutConstraints(bed)
    rng = np.random.default_rng(seed)
    for _ in range(MAX_ATTEMPTS):
        layout = constraints.sample_layout(
            rng, constraints.initial_layout.sow_days, constraints.initial_layout.sown
        )
        if not layout.violation_count:
            return apply_default_season_length(constraints.build_bed(layout))
    raise make_overcrowded_error(bed)


def _resolve_counts(sample_bed: Bed, requested_counts: dict[str, int | None]) -> dict[str, int]:
    """Divide the remaining area equally among the species that have no count."""
    traits = {name: sample_bed.get_species(name) for name in requested_counts}
    plant_area_m2 = {
        name: max(np.pi * species_traits.max_radius_m**2, 1.5 * species_traits.min_spacing_m**2)
        for name, species_traits in traits.items()
    }
    explicit_counts = {name: count for name, count in requested_counts.items() if count}
    free_m2 = math.prod(sample_bed.size_m) - sum(
        plant_area_m2[n] * explicit_counts[n] for n in explicit_counts
    )
    uncounted_species = max(len(requested_counts) - len(explicit_counts), 1)
    max_count = (MAX_PLANTS - sum(explicit_counts.values())) // uncounted_species
    return {
        name: count
        or int(np.clip(round(free_m2 / uncounted_species / plant_area_m2[name]), 1, max_count))
        for name, count in requested_counts.items()
    }
