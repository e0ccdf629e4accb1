"""The record of what is expected to happen."""

from dataclasses import dataclass

from garden_core.arrays import FloatArray
from garden_core.records.record import Record

QUANTILES = (0.05, 0.5, 0.95)


@dataclass
class Forecast(Record, type_name="Forecast"):
    """Arrays are [quantile, days ahead from 1, plant]; `cover` ends in species, then soil."""

    horizon_days: int
    radius_m: FloatArray
    moisture: FloatArray
    water_need_ml: FloatArray
    cover: FloatArray
    warnings: tuple[str, ...]

    def __post_init__(self) -> None:
        for name in ("radius_m", "moisture", "water_need_ml", "cover"):
            setattr(self, name, getattr(self, name).reshape(len(QUANTILES), self.horizon_days, -1))
