"""The record of measured and forecast weather."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.records.record import Record

# The columns of a weather array.
WEATHER_FIELDS = ("rain_mm", "et0_mm", "tmin_c", "tmax_c")
RAIN, ET0, TMIN, TMAX = range(len(WEATHER_FIELDS))
VALID_RANGES = ((0, 2000), (0, 25), (-90, 60), (-90, 60))


@dataclass
class Weather(Record, type_name="Weather"):
    """Consecutive days from `first_day`, as known on `day`. An unknown value is NaN."""

    first_day: int
    rain_mm: FloatArray
    et0_mm: FloatArray
    tmin_c: FloatArray
    tmax_c: FloatArray
    source: str = ""

    @classmethod
    def from_array(cls, day: int, first_day: int, values: FloatArray, source: str = "") -> Self:
        """Build from `values[day, field]`, with the fields of `WEATHER_FIELDS`."""
        rain_mm, et0_mm, tmin_c, tmax_c = values.T.copy()
        return cls(day, first_day, rain_mm, et0_mm, tmin_c, tmax_c, source)

    @classmethod
    def create_unknown(cls, day: int = 0) -> Self:
        return cls.from_array(day, day, np.zeros((0, len(WEATHER_FIELDS))))

    @classmethod
    def merge_records(cls, records: Iterable[Weather]) -> Weather:
        """Combine records into one from day 0. A later record's known values win."""
        records = list(records) or [cls.create_unknown()]
        stop_day = max(max(record.stop_day for record in records), 0)
        values = np.full((stop_day, len(WEATHER_FIELDS)), np.nan)
        for record in records:
            days = range(max(record.first_day, 0), max(record.stop_day, 0))
            new_values = record.get_values(days)
            np.copyto(values[days.start : days.stop], new_values, where=~np.isnan(new_values))
        return cls.from_array(records[-1].day, 0, values, records[-1].source)

    @property
    def stop_day(self) -> int:
        return self.first_day + len(self.rain_mm)

    def get_values(self, days: range) -> FloatArray:
        """Return [day, field] for `days`, with NaN outside this record."""
        values = np.full((len(days), len(WEATHER_FIELDS)), np.nan)
        indices = np.arange(days.start, days.stop) - self.first_day
        is_covered = (indices >= 0) & (indices < len(self.rain_mm))
        for column, name in enumerate(WEATHER_FIELDS):
            values[is_covered, column] = getattr(self, name)[indices[is_covered]]
        return values
