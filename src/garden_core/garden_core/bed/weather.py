"""The bed file's `location` and `weather` sections."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from garden_core.bed.base_model import BedConfigModel, BedPath, make_validation_error


class Location(BedConfigModel):
    latitude_deg: float = Field(ge=-90, le=90)
    longitude_deg: float | None = Field(None, ge=-180, le=180)


class WeatherColumn(BedConfigModel):
    """A column of the weather file. A bare string is its `name`."""

    name: str
    unit: str | None = None
    # Every value is multiplied by this, for example 0.1 for tenths of the unit.
    scale: float = Field(1.0, gt=0)
    # Codes that stand for a value, such as {-1: 0} for a trace of rain.
    codes: dict[float, float] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _expand_name(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"name": value}


class WeatherColumns(BedConfigModel):
    date: str | None = None
    year: str | None = None
    day_of_year: str | None = None
    rain: WeatherColumn | None = None
    et0: WeatherColumn | None = None
    tmin: WeatherColumn | None = None
    tmax: WeatherColumn | None = None
    temperature: WeatherColumn | None = None


class WeatherSource(BedConfigModel):
    """Where the weather comes from. A bare string is a `file`, or the name `open-meteo`."""

    file: BedPath | None = None
    service: Literal["open-meteo"] | None = None
    url: str = Field("https://api.open-meteo.com/v1/forecast", pattern="^https?://")
    columns: WeatherColumns = WeatherColumns()
    ignore_columns: tuple[str, ...] = ()
    missing_values: tuple[str, ...] = ()
    date_order: Literal["day-first", "month-first"] | None = None
    # False for a greenhouse or a covered bed.
    rain_reaches_bed: bool = True

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, str | Path):
            return value
        return {"service": value} if value == "open-meteo" else {"file": value}

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if (self.file is None) == (self.service is None):
            raise make_validation_error("give either file or service")
        return self
