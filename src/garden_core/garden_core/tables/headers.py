"""Column names however they are spelled, and the units in them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache


def _expand_unit_names(units: dict[str, float]) -> dict[str, float]:
    return {name: size for names, size in units.items() for name in names.split()}


LENGTH_M = _expand_unit_names(
    {
        "m metre metres meter meters": 1,
        "cm centimetres centimeters": 0.01,
        "mm millimetres millimeters": 0.001,
        "in inch inches": 0.0254,
        "ft feet": 0.3048,
    }
)
VOLUME_ML = _expand_unit_names(
    {"ml millilitres milliliters cm3": 1, "l litre litres liter liters": 1000}
)
UNITS = {*LENGTH_M, *VOLUME_ML, "%", "pct", "percent", "m3_m3"}
BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]+)[)\]]")
_ENDS_IN_UNIT = re.compile(f"(.+?)(?:_in)?_({'|'.join(UNITS)})")

# A column name, or its alternatives.
type Names = str | Sequence[str]


def get_alternatives(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


@lru_cache(maxsize=4096)
def normalize_column_name(name: str) -> str:
    """`Radius (cm)`, `radiusCm` and `RADIUS_CM` are all `radius_cm`."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+|%", words.casefold()))


def split_unit(name: str) -> tuple[str, str | None]:
    """The keys of what a column holds and of its unit, if the name gives one."""
    if bracketed := BRACKETED.fullmatch(name):
        return normalize_column_name(bracketed[1]), normalize_column_name(bracketed[2])
    normalized = normalize_column_name(name)
    ending = _ENDS_IN_UNIT.fullmatch(normalized)
    return (ending[1], ending[2]) if ending else (normalized, None)


def get_name_variants(name: str) -> tuple[str, str, str]:
    """The forms under which a column is matched, from the strictest to the loosest."""
    return name, normalize_column_name(name).replace("_", ""), split_unit(name)[0].replace("_", "")


def find_matching_columns(columns: Sequence[tuple[str, str, str]], names: Names) -> list[int]:
    """The indices of the columns that best match the first name that matches any."""
    for name in get_alternatives(names):
        loose = normalize_column_name(name).replace("_", "") or name
        for level, variant in enumerate((name, loose, loose)):
            if matches := [
                index for index, column in enumerate(columns) if column[level] == variant
            ]:
                return matches
    return []
