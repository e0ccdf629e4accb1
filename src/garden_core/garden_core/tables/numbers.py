"""Parses numbers with either decimal separator and with digit grouping."""

import math
import re
import unicodedata
from collections.abc import Iterable

MISSING = {"", "-", "--", "---", "–", "—", ".", "?", "na", "n/a", "#n/a", "nan", "null", "none"}

# 1,234 and 1.234: the mark is decimal in some countries and groups thousands in others.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_PATTERN_BY_SEPARATOR = {
    separator: re.compile(
        rf"[+-]?(?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)"
        rf"([{separator}]\d*)?([eE][+-]?\d+)?"
    )
    for separator, other in (".,", ",.")
}


def normalize_unicode(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")


def _get_matching_separators(text: str) -> list[str]:
    return [
        separator for separator, pattern in _PATTERN_BY_SEPARATOR.items() if pattern.fullmatch(text)
    ]


def is_number(cell: str) -> bool:
    return bool(_get_matching_separators(normalize_unicode(cell)))


def detect_decimal_separators(cells: Iterable[str]) -> set[str]:
    """The decimal separators that occur unambiguously in `cells`."""
    return {
        separators[0]
        for cell in cells
        if len(separators := _get_matching_separators(normalize_unicode(cell))) == 1
    }


def parse_number(cell: str, certain_separators: set[str], likely_separators: set[str]) -> float:
    """A number, or NaN for a missing one.

    `1,234` is resolved by the column's `certain_separators` or, with none, by `likely_separators`.
    """
    text = normalize_unicode(cell)
    if text.lower() in MISSING:
        return math.nan
    separators = _get_matching_separators(text)
    if not separators:
        raise ValueError("is not a number")
    if ambiguous := _AMBIGUOUS.fullmatch(text):
        separators = list(certain_separators or likely_separators & {ambiguous[1]})
        if len(separators) != 1:
            small, large = text.replace(",", "."), text.replace(ambiguous[1], "")
            raise ValueError(f"may mean {small} or {large}; write {small}0 or {large}")
    digits = re.sub(rf"[^\deE+\-{separators[0]}]", "", text)
    if not math.isfinite(value := float(digits.replace(",", "."))):
        raise ValueError("is too large")
    return value
