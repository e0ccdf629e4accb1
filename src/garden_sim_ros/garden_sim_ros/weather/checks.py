"""Checks a bed's weather source and water limits, for `garden doctor` and `garden bed check`."""

import datetime
from collections.abc import Iterator

import numpy as np

from garden_core.bed import Bed
from garden_core.checks import CheckResult
from garden_core.errors import InputError, RunError
from garden_core.irrigation.peak_demand import list_limit_warnings
from garden_core.records import Level, Weather
from garden_core.records.weather import ET0
from garden_core.schedule import get_timezone
from garden_sim_ros.weather.loading import fetch_weather, load_weather
from garden_sim_ros.weather.table import read_weather_table


def check_weather_file(bed: Bed) -> Iterator[CheckResult]:
    """Report the columns that are used, the days that are missing and limits that are too low.

    Raises:
        InputError: The weather file is missing or invalid.
    """
    weather = load_weather(bed)
    if bed.weather and bed.weather.file:
        yield CheckResult(Level.INFO, read_weather_table(bed.weather, bed.start_date).summary)
        values = weather.get_values(range(bed.days))
        is_missing = np.isnan(values).all(axis=1)
        if is_missing.any():
            message = (
                f"The weather file has no values for {is_missing.sum()} of the season's "
                f"{bed.days} days, from day {is_missing.argmax()}."
            )
            yield CheckResult(Level.WARNING, message, "Those days get typical weather and no rain.")
        if np.isnan(values[:, ET0]).all() and not is_missing.all():
            advice = "Add an ET0 column, or give daily temperatures, `location` and `start_date`."
            yield CheckResult(Level.WARNING, "The weather has no ET0.", advice)
    yield from _check_limits(bed, weather)


def check_water_supply(bed: Bed) -> Iterator[CheckResult]:
    """Read the weather as a season would today, and compare the limits with the peak need."""
    today = datetime.datetime.now(get_timezone(bed)).date()
    bed = bed.changed(start_date=bed.start_date or today)
    day = (today - (bed.start_date or today)).days
    try:
        weather = fetch_weather(bed, day)
    except (InputError, RunError) as error:
        yield CheckResult(Level.ERROR, f"{error}.", "Check the bed file's `weather`.")
        weather = Weather.create_unknown()
    else:
        if bed.weather and np.isnan(weather.get_values(range(day - 1, day + 1))).all():
            message = f"{weather.source} has no values for yesterday or today."
            yield CheckResult(Level.WARNING, message, "Watering would assume typical weather.")
        elif bed.weather:
            yield CheckResult(Level.INFO, f"{weather.source} has current weather.")
    yield from _check_limits(bed, weather)


def _check_limits(bed: Bed, weather: Weather) -> Iterator[CheckResult]:
    for warning in list_limit_warnings(bed, weather):
        yield CheckResult(Level.WARNING, f"{warning}.", "Raise it, or plants will lack water.")
