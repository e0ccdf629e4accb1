"""Finds the date in a photo's file name, without mistaking a time of day for part of it."""

import calendar
import datetime
import re
from collections.abc import Iterable
from contextlib import suppress

from garden_core.tables.dates import DateOrder, detect_date_order

_MONTHS = [name.lower() for name in calendar.month_abbr[1:]]
_MONTH_NAME = "|".join(name.lower() for name in (*calendar.month_name[1:], *_MONTHS, "sept"))
_YEAR = r"(?P<year>20\d\d)"
_NAMED_MONTH_PATTERNS = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        rf"(?P<day>\d\d?)[-_. ]?(?P<month>{_MONTH_NAME})[-_., ]*{_YEAR}",
        rf"(?<![a-z])(?P<month>{_MONTH_NAME})[-_. ]?(?P<day>\d\d?)[-_., ]+{_YEAR}",
        rf"{_YEAR}[-_. ]?(?P<month>{_MONTH_NAME})[-_. ]?(?P<day>\d\d?)",
    )
]
# Without separators, only the digits of a time of day may follow the date.
_YEAR_FIRST = re.compile(
    r"(?<!\d)(20\d\d)([-_. ]?)(0[1-9]|1[0-2])\2([0-3]\d)(?=(?:[0-2]\d[0-5]\d\d*)?(?!\d))"
)
_YEAR_LAST = re.compile(r"(?<!\d)([0-3]?\d)([-_. ])([0-3]?\d)\2(20\d\d)(?!\d)")
_WORD_SEPARATORS = "_ "


class AmbiguousDateError(ValueError):
    """A name can be read as two different dates."""


def detect_name_order(stems: Iterable[str]) -> DateOrder | None:
    """Return the order of day and month that the names with the year last have in common."""
    cells = []
    for stem in stems:
        with suppress(AmbiguousDateError):
            if match := _match_year_last(stem):
                separator = "." if match[2] == "." else "/"
                cells.append(separator.join(match.group(1, 3, 4)))
    return detect_date_order(cells)


def parse_name_date(stem: str, order: DateOrder | None = None) -> datetime.date | None:
    """Return the date in `stem`, or None if it has no valid one.

    Raises:
        AmbiguousDateError: `stem` has two readings, which `order` does not resolve.
    """
    for pattern in _NAMED_MONTH_PATTERNS:
        if match := pattern.search(stem.lower()):
            return _make_date(match["year"], _MONTHS.index(match["month"][:3]) + 1, match["day"])
    if match := _match_year_last(stem):
        day, month = int(match[1]), int(match[3])
        if (order := order or detect_name_order([stem])) is None and day != month:
            raise AmbiguousDateError("may be day-first or month-first")
        return _make_date(match[4], *((day, month) if order == "month-first" else (month, day)))
    match = _YEAR_FIRST.search(stem)
    return _make_date(*match.group(1, 3, 4)) if match else None


def _match_year_last(stem: str) -> re.Match[str] | None:
    """Match a date that ends with its year, unless that year starts a likelier date."""
    last, first = _YEAR_LAST.search(stem), _YEAR_FIRST.search(stem)
    if last is None or not 0 < min(int(last[1]), int(last[3])) <= 12:
        return None
    if first is None or first.start() != last.start(4):
        return last if first is None or first.start() > last.start() else None
    # Three numbers after the year are a time of day. More are a month, a day and a time.
    tail = re.match(rf"(?:{re.escape(first[2])}\d\d(?!\d))*", stem[last.end() :])
    number_count = len(tail[0]) // 3 if tail else 0
    if number_count != 2:
        return last if number_count == 3 else None
    if (last[2] in _WORD_SEPARATORS) == (first[2] in _WORD_SEPARATORS):
        raise AmbiguousDateError("may start or end with its year")
    return last if first[2] in _WORD_SEPARATORS else None


def _make_date(year: str, month: str | int, day: str | int) -> datetime.date | None:
    with suppress(ValueError):
        return datetime.date(int(year), int(month), int(day))
    return None
