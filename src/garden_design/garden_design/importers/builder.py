"""Collects imported plants and converts them to a bed."""

import datetime
import math
from dataclasses import dataclass, field
from typing import Any

from garden_core.bed import Bed, bed_from_dict
from garden_core.bed.schema import MAX_PLANTS, MAX_SIDE_M
from garden_core.bed.species import get_catalogue, get_species_key
from garden_core.errors import InputError
from garden_design.sizes import Size
from garden_design.timing import apply_default_season_length

MARGIN_M = 0.15
FALLBACK_SPECIES = "basil"


@dataclass
class ImportedBedBuilder:
    """An import in progress. `locations` holds each plant's position in the source file."""

    source: str
    plants: list[dict[str, Any]] = field(default_factory=list)
    locations: list[str] = field(default_factory=list)
    size_m: Size | None = None
    keys: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add_plant(self, location: str, species: str, name: str, **keys: Any) -> None:
        if len(self.plants) == MAX_PLANTS:
            raise InputError(f"{self.source}: a bed may have at most {MAX_PLANTS} plants")
        custom_name = {"name": name} if name and get_species_key(name) != species else {}
        provided = {key: value for key, value in keys.items() if value is not None}
        self.plants.append({"species": species, **provided, **custom_name})
        self.locations.append(location)

    def get_day_index(self, date: datetime.date) -> int:
        """Return the day index of `date`. The bed's `start_date` defaults to today."""
        return (date - self.keys.setdefault("start_date", datetime.date.today())).days

    def to_bed(self, size_m: Size | None) -> Bed:
        if not self.plants:
            raise InputError(f"{self.source}: there are no living or planned plants in it")
        size_m = size_m or self.size_m
        for plant, location in zip(self.plants, self.locations, strict=True):
            for axis, side in zip("xy", size_m or (MAX_SIDE_M, MAX_SIDE_M), strict=True):
                if not 0 <= (value := plant[f"{axis}_m"]) <= side:
                    raise InputError(
                        f"{self.source}, {location}: {axis} is {value:g} m, "
                        f"outside 0 to {side:g} m; check the unit, or give the bed's --size"
                    )
        keys = self.keys | {
            "size_m": size_m or self._compute_bounding_size(),
            "plants": self.plants,
        }
        if inferred := self._infer_unknown_species():
            keys["species"] = inferred
        return apply_default_season_length(bed_from_dict(keys, self.source))

    def _compute_bounding_size(self) -> Size:
        width, length = (
            math.ceil(round(10 * (max(plant[key] for plant in self.plants) + MARGIN_M), 6)) / 10
            for key in ("x_m", "y_m")
        )
        self.notes.append(f"The size, {width:g} × {length:g} m, is just what holds the plants.")
        return width, length

    def _infer_unknown_species(self) -> dict[str, Any]:
        """Copy traits for unknown species from the catalogue: `cherry_tomato` gets `tomato`'s."""
        inferred = {}
        for name in dict.fromkeys(plant["species"] for plant in self.plants):
            if name not in get_catalogue():
                words = name.split("_")
                candidates = ["_".join(words[first:]) for first in range(1, len(words))] + words
                base_species = next(
                    (k for k in map(get_species_key, candidates) if k in get_catalogue()), None
                )
                inferred[name] = dict(get_catalogue()[base_species or FALLBACK_SPECIES])
                self.notes.append(
                    f"{name} is not in the catalogue. It has the traits of "
                    f"{base_species or 'a middling herb'}: correct them under `species`."
                )
        return inferred
