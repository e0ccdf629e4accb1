"""Reads daily or hourly weather from a table."""

import datetime
import re
from typing import NamedTuple

import numpy as np

from garden_core.arrays import FloatArray, IntArray
from garden_core.bed.weather import WeatherColumn, WeatherSource
from garden_core.errors import InputError
from garden_core.records import Weather
from garden_core.records.weather import ET0, RAIN, TMAX, TMIN, VALID_RANGES, WEATHER_FIELDS
from garden_core.tables import Table, read_table
from garden_core.tables.day_column import DAY_COLUMNS, find_date_column, parse_day_indices
from garden_core.tables.headers import normalize_column_name

MAX_DAY = 36_500
# A day with rows for fewer hours than this has a rain total, but no ET0 or temperature extremes.
MIN_COVERED_HOURS = 18
DEPTH_MM = {"mm": 1, "mm_day": 1, "mm_d": 1, "cm": 10, "in": 25.4, "inch": 25.4, "inches": 25.4}
# The daily ET0 is never this high in inches or centimetres, so such a column is in millimetres.
MIN_UNAMBIGUOUS_ET0 = 2.5
_CELSIUS = re.compile(r"(^|_)(deg_?)?(c|celsius)$")
_FAHRENHEIT = re.compile(r"(^|_)(deg_?)?(f|fahrenheit)$")
_ANY_DEPTH = r"_(mm|in|inch|inches)(_d|_day)?$"


class Quantity(NamedTuple):
    """A key of `weather.columns`, its column names, and the pattern of names that may be it."""

    key: str
    names: tuple[str, ...]
    similar_pattern: str


def _expand_temperature_names(*names: str) -> tuple[str, ...]:
    return tuple(name + suffix for name in names for suffix in ("", "_c", "_f"))


RAIN_NAMES = ("precipitation_sum", "precipitation", "rain", "rainfall", "precip", "prec", "prcp")
ET0_NAMES = ("et0", "eto", "et0_fao_evapotranspiration", "reference_evapotranspiration")
TMIN_NAMES = ("tmin", "min_temp", "temp_min", "min_air_temp", "temperature_2m_min")
TMAX_NAMES = ("tmax", "max_temp", "temp_max", "max_air_temp", "temperature_2m_max")
# In the order of `WEATHER_FIELDS`.
QUANTITIES = (
    Quantity("rain", RAIN_NAMES, f"rain|prec|prcp|{_ANY_DEPTH}"),
    Quantity("et0", (*ET0_NAMES, "reference_et"), r"(^|_)p?et([0or]|ref)?(_|$)|evap"),
    Quantity("tmin", _expand_temperature_names(*TMIN_NAMES), r"^t\w*min|min\w*temp"),
    Quantity("tmax", _expand_temperature_names(*TMAX_NAMES), r"^t\w*max|max\w*temp"),
)
TEMPERATURE = Quantity(
    "temperature",
    _expand_temperature_names("temperature_2m", "air_temp", "temperature", "temp"),
    "",
)


class WeatherTable(NamedTuple):
    weather: Weather
    # Names the columns that were used and those that were not.
    summary: str


def read_weather_table(source: WeatherSource, start_date: datetime.date | None) -> WeatherTable:
    """Read `source.file`. Rows outside the season are ignored before they are validated.

    Raises:
        InputError: The file is invalid, or a column that was not recognised may be needed.
    """
    assert source.file is not None
    table = _open_table(source)
    days = _parse_days(table, source, start_date)
    in_season = (days >= 0) & (days <= MAX_DAY)
    if not in_season.any():
        raise InputError(f"{table.source}: no row is for a day of the season")
    table = table.select_rows(in_season)
    days = days[in_season]
    hours = _parse_hours(table, source, days)
    reader = _ColumnReader(table, source)
    rows = [reader.read_depth_mm(field) for field in (RAIN, ET0)]
    for field in TMIN, TMAX:
        column = reader.find_column(QUANTITIES[field])
        column = column or (None if hours is None else reader.find_column(TEMPERATURE))
        rows.append(reader.read_temperature_c(column, field))
    for quantity, values in zip(QUANTITIES, rows, strict=True):
        if np.isnan(values).all():
            _check_similar_columns(table, source, quantity)
    values = _aggregate_days(days, hours, rows)
    return WeatherTable(
        Weather.from_array(0, 0, values, source.file.name), table.describe_columns()
    )


def _open_table(source: WeatherSource) -> Table:
    assert source.file is not None
    columns = source.columns
    mapped = [getattr(columns, quantity.key) for quantity in (*QUANTITIES, TEMPERATURE)]
    quantity_names = [column.name for column in mapped if column]
    expected = quantity_names or [sum((quantity.names for quantity in QUANTITIES), ())]
    try:
        return read_table(
            source.file,
            expect=[columns.day_of_year or columns.date or DAY_COLUMNS, *expected],
            missing_values=source.missing_values,
        )
    except InputError as error:
        if "no column" not in str(error):
            raise
        # The recognised names of all quantities are too many to list.
        message = re.sub("no column 'precipitation_sum'.*?;", "no weather column;", str(error))
        raise InputError(f"{message}. Name them under the bed's `weather: columns:`") from None


def _parse_days(table: Table, source: WeatherSource, start_date: datetime.date | None) -> IntArray:
    columns = source.columns
    if columns.date is None and columns.day_of_year is None:
        return parse_day_indices(table, start_date, source.date_order)
    if start_date is None:
        raise InputError(f"{table.source}: its rows have dates, so the bed needs a start_date")
    if columns.day_of_year is None:
        dates = table.get_dates(str(columns.date), source.date_order, is_daily=True)
        return np.array([(date - start_date).days for date in dates])
    years = table.get_integers(columns.year or "year")
    table.check((years >= 1800) & (years <= 2300), columns.year or "year", "is not a year")
    day_of_year = table.get_integers(columns.day_of_year)
    table.check((day_of_year >= 1) & (day_of_year <= 366), columns.day_of_year, "is not 1 to 366")
    year_starts = [(datetime.date(year, 1, 1) - start_date).days for year in years.tolist()]
    return year_starts + day_of_year - 1


def _parse_hours(table: Table, source: WeatherSource, days: IntArray) -> FloatArray | None:
    """Return each row's hour of the day if some day has several rows, and otherwise None."""
    if len(np.unique(days)) == len(days):
        return None
    date_column = (
        None if source.columns.day_of_year else source.columns.date or find_date_column(table)
    )
    times = (
        table.get_datetimes(date_column, source.date_order, is_daily=True) if date_column else []
    )
    hours = np.array([time.hour + time.minute / 60 for time in times if time])
    if not hours.any() and table.has_column(("hour", "time")):
        clock_times = [
            re.match(r"(\d\d?)(?::?(\d\d))?", text) for text in table.texts(("hour", "time"))
        ]
        table.check(map(bool, clock_times), ("hour", "time"), "is not a time of day")
        hours = np.array(
            [int(match[1]) + int(match[2] or 0) / 60 for match in clock_times if match]
        )
    if not hours.any():
        table.check_unique(days.tolist(), "day")
    # When the clocks go back, one hour of the day occurs twice.
    keys, counts = np.unique(np.column_stack([days, hours]), axis=0, return_counts=True)
    repeated_hours = np.unique(keys[counts > 1].astype(int), axis=0)
    if len(repeated_hours) > 1 + np.ptp(days) // 365 or counts.max() > 2:
        table.check_unique(zip(days.tolist(), hours.tolist(), strict=True), "time")
    return hours


class _ColumnReader:
    """Reads the weather columns of a table in mm and °C. A missing column is all NaN."""

    def __init__(self, table: Table, source: WeatherSource) -> None:
        self._table = table
        self._source = source
        self._uses_inches = False

    def find_column(self, quantity: Quantity) -> WeatherColumn | None:
        if mapped := getattr(self._source.columns, quantity.key):
            return mapped
        for name in quantity.names:
            if self._table.has_column(name):
                column_name = self._table.get_column_name(name)
                if column_name not in self._source.ignore_columns:
                    return WeatherColumn(name=column_name)
        return None

    def read_depth_mm(self, field: int) -> FloatArray:
        table = self._table
        if (column := self.find_column(QUANTITIES[field])) is None:
            return np.full(len(table), np.nan)
        unit = normalize_column_name(column.unit or "") or table.get_column_unit(column.name)
        if unit is None and field == ET0:
            unitless = table.quantities(column.name, DEPTH_MM, "mm", optional=True)
            unit = "mm" if (unitless > MIN_UNAMBIGUOUS_ET0).any() else None
        if column.unit is None:
            values = table.quantities(column.name, DEPTH_MM, unit, optional=True)
            size_mm = DEPTH_MM.get(unit or "mm", 1)
        elif size_mm := DEPTH_MM.get(unit or "", 0):
            values = table.get_floats(column.name, optional=True) * size_mm
        else:
            raise InputError(f"weather > columns: the unit '{column.unit}' is not mm, cm or in")
        self._uses_inches |= size_mm == DEPTH_MM["in"]
        return self._check_range(
            column, field, self._apply_codes(column, values / size_mm) * size_mm, "mm"
        )

    def read_temperature_c(self, column: WeatherColumn | None, field: int) -> FloatArray:
        """A temperature without a unit is in °F if the table's depths are in inches."""
        if column is None:
            return np.full(len(self._table), np.nan)
        unit_text = normalize_column_name(column.unit or self._table.get_column_name(column.name))
        is_fahrenheit = bool(_FAHRENHEIT.search(unit_text))
        if not (is_fahrenheit or _CELSIUS.search(unit_text)):
            if column.unit:
                raise InputError(f"weather > columns: the unit '{column.unit}' is not C or F")
            is_fahrenheit = self._uses_inches
        values = self._apply_codes(column, self._table.get_floats(column.name, optional=True))
        return self._check_range(
            column, field, (values - 32) / 1.8 if is_fahrenheit else values, "°C"
        )

    def _apply_codes(self, column: WeatherColumn, values: FloatArray) -> FloatArray:
        decoded = values.copy()
        for code, value in column.codes.items():
            decoded[np.isclose(values, code)] = value
        return decoded * column.scale

    def _check_range(
        self, column: WeatherColumn, field: int, values: FloatArray, unit: str
    ) -> FloatArray:
        low, high = VALID_RANGES[field]
        # Hourly ET0 is slightly negative at night, when dew forms.
        tolerance = 0.2 if field == ET0 else 0
        reason = f"is not {low} to {high} {unit}; if it is a code, list it under missing_values"
        self._table.check(~((values < low - tolerance) | (values > high)), column.name, reason)
        return values.clip(low)


def _check_similar_columns(table: Table, source: WeatherSource, quantity: Quantity) -> None:
    for name in table.get_unused_columns():
        is_similar = re.search(quantity.similar_pattern, normalize_column_name(name))
        if is_similar and name not in source.ignore_columns:
            raise InputError(
                f"{table.source}, column '{name}': may be the {quantity.key}, but was not used. "
                f"Under the bed's `weather`, name it in `columns: {{{quantity.key}: ...}}` "
                "or list it in `ignore_columns`"
            )


def _aggregate_days(days: IntArray, hours: FloatArray | None, rows: list[FloatArray]) -> FloatArray:
    """Return [day, field] from day 0: totals of rain and ET0, and the temperature's extremes."""
    values = np.full((days.max() + 1, len(WEATHER_FIELDS)), np.nan)
    for field in RAIN, ET0:
        is_known = ~np.isnan(rows[field])
        values[days[is_known], field] = 0
        np.add.at(values[:, field], days[is_known], rows[field][is_known])
    np.fmin.at(values[:, TMIN], days, rows[TMIN])
    np.fmax.at(values[:, TMAX], days, rows[TMAX])
    if hours is not None:
        first_hour, last_hour = np.full((2, len(values)), np.nan)
        np.fmin.at(first_hour, days, hours)
        np.fmax.at(last_hour, days, hours)
        values[last_hour - first_hour < MIN_COVERED_HOURS, ET0:] = np.nan
    return values
