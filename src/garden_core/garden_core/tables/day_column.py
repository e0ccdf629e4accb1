"""Parses a table's day or date column into season day indices."""

import datetime
import re
from collections.abc import Sequence

import numpy as np

from garden_core.arrays import IntArray
from garden_core.errors import InputError
from garden_core.tables import DateOrder, Table
from garden_core.tables.dates import starts_with_date

DATE_COLUMNS = ("date", "timestamp", "datetime", "yyyymmdd", "time")
DAY_COLUMNS = ("day", *DATE_COLUMNS)


def parse_day_indices(
    table: Table,
    start_date: datetime.date | None,
    order: DateOrder | None = None,
    *,
    is_daily: bool = True,
) -> IntArray:
    """Return each row's day index. A full date wins over a day number.

    Args:
        table: A table with one of `DAY_COLUMNS`.
        start_date: The date of day 0.
        order: The order of day and month in a date such as 03/04/2030.
        is_daily: Whether the table has rows for every day, which can resolve `order`.

    Raises:
        InputError: A cell is invalid, or the rows have dates and `start_date` is None.
    """
    if (column := find_date_column(table)) is None:
        return table.get_integers("day")
    dates = table.get_dates(column, order, is_daily=is_daily)
    if start_date is not None:
        return np.array([(date - start_date).days for date in dates])
    if _has_day_numbers(table) and _counts_season_days(days := table.get_integers("day"), dates):
        return days
    raise InputError(f"{table.source}: its rows have dates, so the bed needs a start_date (day 0)")


def find_date_column(table: Table) -> str | None:
    """Return the name of the column with each row's date, or None if rows have only a number."""
    for name in (*DATE_COLUMNS, "day"):
        if table.has_column(name) and starts_with_date(table.peek_cell(name)):
            return name
    is_date_missing = not table.has_column("date") or not table.peek_cell("date")
    if _has_day_numbers(table) and is_date_missing:
        return None
    return table.get_column_name((*DATE_COLUMNS, "day"))


def sort_rows_by_time(table: Table, order: DateOrder | None = None) -> Sequence[int]:
    """Return row indices sorted by time of day, or in file order if the table has no dates."""
    if (column := find_date_column(table)) is None:
        return range(len(table))
    times_of_day = [time.time() for time in table.get_datetimes(column, order) if time]
    return sorted(range(len(table)), key=times_of_day.__getitem__)


def _has_day_numbers(table: Table) -> bool:
    """Return whether the `day` column is numeric. It may instead contain dates or weekdays."""
    return table.has_column("day") and bool(
        re.fullmatch(r"\W?\d+([.,]\d+)?", table.peek_cell("day"))
    )


def _counts_season_days(days: IntArray, dates: Sequence[datetime.date]) -> bool:
    """Return whether `days` advance with `dates` and are not the day of the month or year."""
    calendar_days = np.array([(date.day, date.timetuple().tm_yday) for date in dates]).T
    offsets = days - [date.toordinal() for date in dates]
    return np.ptp(offsets) == 0 and not (calendar_days == days).all(axis=1).any()
