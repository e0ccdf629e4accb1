"""Builds each day's weather record, and the alerts that go with it."""

from collections.abc import Iterator

import numpy as np

from garden_core.bed import Bed
from garden_core.errors import InputError, RunError
from garden_core.records import Level, Weather
from garden_core.records.weather import ET0, TMIN
from garden_sim_ros.weather.loading import fetch_weather

# A record covers the days that a forecast replays, and those that it looks ahead by default.
PAST_DAYS = 60
FUTURE_DAYS = 16
FROST_WARNING_DAYS = 3
# Leaves are colder than the air at screen height on a clear night.
FROST_MARGIN_C = 2.0
MAX_LISTED_SPECIES = 6

type WeatherAlert = tuple[Level, str, str]


def update_weather(bed: Bed, day: int, previous: Weather) -> tuple[Weather, list[WeatherAlert]]:
    """Read the bed's source. Values that it lacks, or all if it fails, come from `previous`.

    Returns:
        The record for `day`, and alerts as (level, code, message).
    """
    days = range(max(day - PAST_DAYS, -1), day + FUTURE_DAYS)
    values = previous.get_values(days)
    source = previous.source
    reason = None
    try:
        fetched = fetch_weather(bed, day)
    except (InputError, RunError) as error:
        reason = str(error)
    else:
        source = fetched.source
        new_values = fetched.get_values(days)
        np.copyto(values, new_values, where=~np.isnan(new_values))
        if np.isnan(fetched.get_values(range(day - 1, day + 1))).all():
            reason = f"{source} has no values for yesterday or today"
    weather = Weather.from_array(day, days.start, values, source)
    alerts = list(generate_frost_alerts(bed, weather))
    if reason:
        has_forecast = not np.isnan(weather.get_values(range(day, day + 1))[0, ET0])
        fallback = "an earlier forecast" if has_forecast else "typical weather and no rain"
        message = f"No current weather: {reason}. Watering goes on with {fallback}."
        alerts.append((Level.WARNING if has_forecast else Level.ERROR, "weather_stale", message))
    return weather, alerts


def generate_frost_alerts(bed: Bed, weather: Weather) -> Iterator[WeatherAlert]:
    days = range(weather.day, weather.day + FROST_WARNING_DAYS)
    limits_c = bed.get_trait_array("frost_limit_c") + FROST_MARGIN_C
    for day, tmin_c in zip(days, weather.get_values(days)[:, TMIN], strict=True):
        at_risk = np.flatnonzero(bed.is_in_ground(day) & (tmin_c <= limits_c))
        if len(at_risk):
            species = dict.fromkeys(bed.plants[plant].species for plant in at_risk)
            names = ", ".join(list(species)[:MAX_LISTED_SPECIES]).replace("_", " ")
            when = ("today", "tomorrow", "in two days")[day - weather.day]
            yield Level.ERROR, "frost", f"A low of {tmin_c:.0f} °C {when} may damage: {names}."
            return
