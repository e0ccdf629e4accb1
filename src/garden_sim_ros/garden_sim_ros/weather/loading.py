"""Loads a bed's weather from its source, and completes it."""

import datetime
from functools import lru_cache

import numpy as np

from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_core.irrigation.et0 import estimate_et0_mm
from garden_core.records import Weather
from garden_core.records.weather import ET0, RAIN, TMAX, TMIN


def load_weather(bed: Bed) -> Weather:
    """Return the weather in the bed's file, from day 0. Without a file it is unknown.

    Raises:
        InputError: The file is missing or invalid.
    """
    if bed.weather is None or bed.weather.file is None:
        return Weather.create_unknown()
    if not bed.weather.file.is_file():
        raise InputError(f"{bed.weather.file}: no such weather file")
    status = bed.weather.file.stat()
    source_json = bed.weather.model_dump_json()
    weather = _read_cached(source_json, bed.start_date, (status.st_mtime_ns, status.st_size))
    return complete_weather(bed, weather)


def fetch_weather(bed: Bed, day: int) -> Weather:
    """Return what the bed's file or service has on `day`. Only this function uses the network.

    Raises:
        InputError: The file is missing or invalid.
        RunError: The service did not answer, or its answer is invalid.
    """
    if bed.weather is None or bed.weather.service is None:
        return load_weather(bed)
    from garden_sim_ros.weather.open_meteo import fetch_open_meteo

    return complete_weather(bed, fetch_open_meteo(bed, day))


def complete_weather(bed: Bed, weather: Weather) -> Weather:
    """Derive missing ET0 from the temperatures, and remove rain that does not reach the bed."""
    values = weather.get_values(range(weather.first_day, weather.stop_day))
    is_missing = np.isnan(values[:, ET0])
    if bed.location and bed.start_date and is_missing.any():
        first_date = bed.start_date + datetime.timedelta(days=weather.first_day)
        latitude_deg = bed.location.latitude_deg
        derived_mm = estimate_et0_mm(first_date, values[:, TMIN], values[:, TMAX], latitude_deg)
        values[is_missing, ET0] = derived_mm[is_missing]
    if bed.weather and not bed.weather.rain_reaches_bed:
        values[:, RAIN] = 0
    return Weather.from_array(weather.day, weather.first_day, values, weather.source)


@lru_cache(maxsize=8)
def _read_cached(
    source_json: str, start_date: datetime.date | None, file_version: tuple[int, int]
) -> Weather:
    from garden_core.bed.weather import WeatherSource
    from garden_sim_ros.weather.table import read_weather_table

    return read_weather_table(WeatherSource.model_validate_json(source_json), start_date).weather
