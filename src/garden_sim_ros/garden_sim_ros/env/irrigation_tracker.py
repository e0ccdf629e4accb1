"""The water balance of a batch of simulated seasons."""

from collections.abc import Sequence

import numpy as np

from garden_core.arrays import FloatArray, stack_padded
from garden_core.bed import Bed
from garden_core.irrigation.balance import SoilWaterBalance
from garden_core.irrigation.scheduling import FORECAST_DAYS, compute_advice
from garden_core.records import Weather
from garden_sim_ros.env.irrigation_features import IrrigationState
from garden_sim_ros.env.observations import EstimatedState


class IrrigationTracker:
    """Runs the water balance beside a batch of simulated seasons.

    Args:
        beds: The beds.
        repeats: The number of consecutive rows for each bed.
        measured: [row, day, field]: the weather as it is reported after each day.
        forecast: The same as it is forecast; by default `measured`.
    """

    def __init__(
        self,
        beds: Sequence[Bed],
        repeats: int,
        measured: FloatArray,
        forecast: FloatArray | None = None,
    ) -> None:
        self._balance = SoilWaterBalance(beds, repeats)
        padding = ((0, 0), (1, FORECAST_DAYS), (0, 0))
        # Both start one day before day 0.
        self._measured = np.pad(measured, padding, constant_values=np.nan)
        forecast = measured if forecast is None else forecast
        self._forecast = np.pad(forecast, padding, constant_values=np.nan)

    def complete_estimate(
        self, estimate: EstimatedState, probe_moisture: FloatArray
    ) -> EstimatedState:
        """Assimilate today's measurements, and add today's advice to `estimate`.

        A bed without a photo today gets the balance's radii in place of measured ones.
        """
        balance = self._balance
        day = balance.day
        measured_radius_m = np.where(estimate.photographed, estimate.radius_m, np.nan)
        balance.assimilate_measurements(measured_radius_m, probe_moisture)
        yesterday = self._measured[:, day : day + 1]
        weather = np.hstack([yesterday, self._forecast[:, day + 1 : day + 1 + FORECAST_DAYS]])
        return estimate._replace(
            radius_m=np.where(estimate.photographed, estimate.radius_m, balance.canopy.radius_m),
            irrigation=IrrigationState(compute_advice(balance, weather), weather),
        )

    def advance_day(self, dose_ml: FloatArray) -> None:
        self._balance.advance_day(dose_ml, self._measured[:, self._balance.day + 1])


def stack_weather(weathers: Sequence[Weather], day_count: int, repeats: int = 1) -> FloatArray:
    """Return [row, day, field] for `IrrigationTracker`."""
    arrays = [weather.get_values(range(day_count))[None] for weather in weathers]
    return stack_padded(arrays).repeat(repeats, axis=0)
