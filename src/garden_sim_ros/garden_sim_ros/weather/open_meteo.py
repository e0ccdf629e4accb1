"""A client for Open-Meteo's forecast API."""

import datetime
import http.client
import urllib.parse
import urllib.request
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from garden_core.bed import Bed
from garden_core.errors import RunError, format_validation_error
from garden_core.records import Weather
from garden_core.records.weather import VALID_RANGES, WEATHER_FIELDS

SOURCE_NAME = "open-meteo"
PAST_DAYS = 7
FORECAST_DAYS = 7
TIMEOUT_S = 15.0
MAX_RESPONSE_BYTES = 100_000
# The service's name for each of `WEATHER_FIELDS`. `precipitation_sum` includes showers and snow.
VARIABLES = (
    "precipitation_sum",
    "et0_fao_evapotranspiration",
    "temperature_2m_min",
    "temperature_2m_max",
)

type DailyValues = Annotated[list[float | None], Field(max_length=400)]


class _DailyBlock(BaseModel):
    time: list[datetime.date]
    precipitation_sum: DailyValues
    et0_fao_evapotranspiration: DailyValues
    temperature_2m_min: DailyValues
    temperature_2m_max: DailyValues


class _ForecastResponse(BaseModel):
    daily: _DailyBlock


def fetch_open_meteo(bed: Bed, day: int) -> Weather:
    """Request the days around today for the bed's location. The bed needs a `start_date`.

    Raises:
        RunError: The request failed or timed out, or the response is invalid.
    """
    assert bed.weather and bed.location and bed.start_date, "the schema and the run provide these"
    query = {
        "latitude": bed.location.latitude_deg,
        "longitude": bed.location.longitude_deg,
        "daily": ",".join(VARIABLES),
        "timezone": bed.timezone or "auto",
        "past_days": PAST_DAYS,
        "forecast_days": FORECAST_DAYS,
    }
    try:
        url = f"{bed.weather.url}?{urllib.parse.urlencode(query)}"
        with urllib.request.urlopen(url, timeout=TIMEOUT_S) as response:
            daily = _ForecastResponse.model_validate_json(response.read(MAX_RESPONSE_BYTES)).daily
    except (OSError, http.client.HTTPException) as error:
        raise RunError(f"Open-Meteo did not answer: {error}") from None
    except ValidationError as error:
        raise RunError(
            f"Open-Meteo's answer is invalid: {format_validation_error(error)}"
        ) from None
    columns = [getattr(daily, variable) for variable in VARIABLES]
    if any(len(column) != len(daily.time) for column in columns):
        raise RunError("Open-Meteo's answer is invalid: its daily arrays differ in length")
    # The service's today may differ from the bed's by a day.
    days = range(day - PAST_DAYS - 1, day + FORECAST_DAYS + 1)
    values = np.full((len(days), len(WEATHER_FIELDS)), np.nan)
    for date, row in zip(daily.time, zip(*columns, strict=True), strict=True):
        if (index := (date - bed.start_date).days) in days:
            values[days.index(index)] = np.array(row, float)
    low, high = np.transpose(VALID_RANGES)
    values[(values < low) | (values > high)] = np.nan
    return Weather.from_array(day, days.start, values, SOURCE_NAME)
