"""Dates and times, with no guess about which number is the month."""

import contextlib
import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal, get_args

DateOrder = Literal["day-first", "month-first"]

_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d),?(.*)")
_FULL_DATE = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{1,4}|(19|20)\d{6}(?!\d)")
_SERIAL = re.compile(r"[2-7]\d{4}(\.\d+)?")
_SERIAL_EPOCH = datetime(1899, 12, 30)


def detect_date_order(cells: Iterable[str]) -> DateOrder | None:
    """The order of the first unambiguous cell. Dates with dots default to day-first."""
    dotted = False
    for match in filter(None, map(_YEAR_LAST.fullmatch, cells)):
        if int(match[1]) > 12:
            return "day-first"
        if int(match[3]) > 12:
            return "month-first"
        dotted |= match[2] == "."
    return "day-first" if dotted else None


def infer_daily_order(cells: Iterable[str]) -> DateOrder | None:
    """Return the only order in which `cells` cover consecutive days, or None."""
    distinct_cells = set(cells)
    orders = []
    for order in get_args(DateOrder):
        with contextlib.suppress(ValueError):
            days = sorted({parse_time(cell, order).toordinal() for cell in distinct_cells})
            if all(later - earlier == 1 for earlier, later in pairwise(days)):
                orders.append(order)
    return orders[0] if len(orders) == 1 else None


def starts_with_date(text: str) -> bool:
    """Return whether `text` starts with a year, a month and a day, in any order."""
    return bool(_FULL_DATE.match(text.strip()))


def parse_time(text: str, order: DateOrder | None) -> datetime:
    if _SERIAL.fullmatch(text):
        return _SERIAL_EPOCH + timedelta(seconds=round(float(text) * 86400))
    error_message = "is not a whole date; write it like 2025-03-31"
    if match := _YEAR_LAST.fullmatch(text):
        day, month, year = int(match[1]), int(match[3]), match[4]
        if order is None and day != month:
            raise ValueError("may be day-first or month-first; write dates like 2025-03-31")
        if order == "month-first":
            day, month = month, day
        error_message = f"is not a {order or 'valid'} date"
        if month > 12:
            raise ValueError(error_message)
        text = f"{'20' if len(year) == 2 else ''}{year}-{month:02}-{day:02}{match[5]}"
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text)

    from dateutil.parser import parse

    with contextlib.suppress(ValueError, OverflowError):
        # dateutil fills gaps from its default, so two defaults expose a date that has gaps.
        first, second = (parse(text, default=datetime(2000 + n, n, n)) for n in (1, 3))
        if first == second:
            return first
    raise ValueError(error_message)
