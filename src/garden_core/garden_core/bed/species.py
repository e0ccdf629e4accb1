"""Species traits and the catalogue that ships with them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field
from ruamel.yaml import YAML

from garden_core.bed.base_model import BedConfigModel, make_validation_error

SPACING_PER_RADIUS = 0.6


class Species(BedConfigModel):
    max_radius_m: float = Field(ge=0.02, le=2)
    germination_days: float = Field(ge=1, le=365)
    maturation_days: float = Field(ge=1, le=3650)
    reproductive_days: float = Field(ge=1, le=3650)
    senescence_days: float = Field(ge=1, le=3650)
    water_use_efficiency: float = Field(gt=0, le=2)
    leaf_colour: Literal["green", "red"] = "green"
    spacing_m: float | None = Field(None, ge=0.01, le=5)
    # Real soils use these. The defaults are those of a small, half-hardy vegetable.
    height_m: float = Field(0.3, ge=0.02, le=5)
    root_depth_m: float = Field(0.3, ge=0.05, le=2)
    crop_coefficient: float = Field(0.95, ge=0.2, le=1.5)
    depletion_fraction: float = Field(0.35, ge=0.1, le=0.8)
    base_temperature_c: float = Field(4, ge=-5, le=20)
    frost_limit_c: float = Field(-2, ge=-60, le=10)

    @property
    def min_spacing_m(self) -> float:
        """Between two seeds of this species. Two species need the mean of theirs."""
        return self.spacing_m or SPACING_PER_RADIUS * self.max_radius_m


class CatalogueEntry(NamedTuple):
    traits: dict[str, Any]
    aliases: list[str]
    provenance: Literal["measured", "guide", "estimated"]
    note: str
    field_note: str


@cache
def load_catalogue_entries() -> dict[str, CatalogueEntry]:
    content = YAML(typ="safe").load(Path(__file__).with_name("species.yaml"))
    return {
        name: CatalogueEntry(
            entry["traits"] | entry["field_traits"],
            entry.get("aliases", []),
            field_note=content["field_sources"][entry["field_source"]],
            **content["sources"][entry["source"]],
        )
        for name, entry in sorted(content["species"].items())
    }


@cache
def get_catalogue() -> dict[str, dict[str, Any]]:
    return {name: entry.traits for name, entry in load_catalogue_entries().items()}


@cache
def get_catalogue_species(name: str) -> Species:
    return Species(**get_catalogue()[name])


@cache
def get_species_aliases() -> dict[str, str]:
    """The catalogue's key for every name that it knows, plurals too."""
    return {
        form: key
        for key, entry in load_catalogue_entries().items()
        for name in (key, *entry.aliases)
        for form in (name, name + ("es" if name.endswith(("to", "sh", "ch")) else "s"))
    }


def normalize_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().lower())


@lru_cache(maxsize=4096)
def get_species_key(name: str) -> str:
    """The catalogue's spelling: `Swiss chard` is `swiss_chard`, and `Coriander` is `cilantro`."""
    return get_species_aliases().get(normalized := normalize_name(name), normalized)


def check_species_aliases(described: Iterable[str], planted: Iterable[str]) -> None:
    """Refuse a bed that describes `lettuce` and plants `green_lettuce` too, as if they differ."""
    spellings = {normalize_name(name) for name in planted}
    for name in described:
        key = get_species_key(name)
        if normalize_name(name) != key and {normalize_name(name), key} <= spellings:
            reason = f"is another name for {key}; use one name, or a new one for a separate species"
            raise make_validation_error(reason, "species", name)
