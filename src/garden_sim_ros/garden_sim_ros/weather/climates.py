"""Seasons of weather for training: generated, or drawn from station records."""

import datetime
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from garden_core.arrays import FloatArray
from garden_core.bed.weather import WeatherSource
from garden_core.errors import InputError
from garden_core.records.weather import ET0, RAIN, TMIN
from garden_sim_ros.weather.table import read_weather_table

# Station records are read from this date on.
FIRST_RECORD_DATE = datetime.date(1950, 1, 1)
# A recorded season is used only if its nights stay above this, as a grower would choose it.
MIN_SEASON_TEMPERATURE_C = 1.0
SEASON_START_STEP_DAYS = 10


def generate_weather(rng: np.random.Generator, day_count: int) -> FloatArray:
    """Return [day, field] of a random climate, from cool and wet to hot and dry."""
    days = np.arange(day_count)
    season = np.cos(2 * np.pi * (days - rng.uniform(-30, day_count + 30)) / 365) - 1
    anomaly = lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], rng.standard_normal(day_count))
    # Wet days follow a Markov chain, so that they come in spells.
    start_probability = 0.35 * rng.random() ** 2
    persistence = rng.uniform(0.3, 0.7)
    is_wet = np.zeros(day_count, bool)
    for day, draw in enumerate(rng.random(day_count)):
        is_wet[day] = draw < (persistence if is_wet[day - 1] else start_probability)
    rain_mm = is_wet * rng.gamma(0.7, rng.uniform(3, 18) / 0.7, day_count)
    warmth = rng.random()
    mean_c = 15 + 15 * warmth + rng.uniform(2, 9) * season + 2.5 * anomaly
    range_c = rng.uniform(7, 16) * (1 - 0.35 * is_wet)
    peak_et0_mm = 2.5 + 3.5 * warmth + rng.uniform(0, 2.5)
    et0_mm = peak_et0_mm * np.exp(0.6 * season + 0.18 * anomaly) * (1 - 0.35 * is_wet)
    return np.column_stack([rain_mm, et0_mm, mean_c - range_c / 2, mean_c + range_c / 2])


def load_recorded_seasons(paths: Sequence[Path], day_count: int) -> FloatArray:
    """Return [season, day, field]: the complete, frost-free stretches in these weather tables.

    Raises:
        InputError: A table is invalid, or none has such a stretch.
    """
    seasons = []
    for path in paths:
        weather = read_weather_table(WeatherSource(file=path), FIRST_RECORD_DATE).weather
        values = weather.get_values(range(weather.stop_day))
        for start in range(0, len(values) - day_count + 1, SEASON_START_STEP_DAYS):
            season = values[start : start + day_count]
            if np.isfinite(season).all() and season[:, TMIN].min() > MIN_SEASON_TEMPERATURE_C:
                seasons.append(season)
    if not seasons:
        names = ", ".join(map(str, paths))
        raise InputError(
            f"{names}: no {day_count} consecutive frost-free days with rain, ET0 and temperatures"
        )
    return np.array(seasons, np.float32)


def sample_forecast(rng: np.random.Generator, weather: FloatArray) -> FloatArray:
    """Return `weather[bed, day, field]` with the errors of a forecast of random skill per bed."""
    shape = weather.shape[:2]
    error = rng.random((len(weather), 1))
    forecast = weather.copy()
    is_missed = rng.random(shape) < 0.4 * error
    false_alarm_mm = (rng.random(shape) < 0.12 * error) * rng.exponential(5, shape)
    rain_mm = weather[..., RAIN] * np.exp(0.8 * error * rng.standard_normal(shape))
    forecast[..., RAIN] = rain_mm * ~is_missed + false_alarm_mm
    forecast[..., ET0] *= np.exp(0.25 * error * rng.standard_normal(shape))
    forecast[..., TMIN:] += (2 * error * rng.standard_normal(shape))[..., None]
    return forecast
