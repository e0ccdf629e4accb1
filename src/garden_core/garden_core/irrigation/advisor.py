"""The water balance of one bed, driven by a season's records."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.irrigation.balance import SoilWaterBalance
from garden_core.irrigation.scheduling import IrrigationAdvice, compute_advice, get_weather_window
from garden_core.records import Day, GardenState, SoilReadings, Treatment, Weather
from garden_core.storage.season_store import SeasonStore

# A reading belongs to the probe of the bed file that is this near.
PROBE_POSITION_TOLERANCE_M = 1e-3
# The records that `get_journal_advice` reads.
JOURNAL_INPUTS = (Day, Weather, Treatment, GardenState, SoilReadings)


class IrrigationAdvisor:
    """Gives each day's advice, as arrays of [1, plant].

    Args:
        bed: The bed. Until the first call, its plants are taken to have been watered well.
    """

    def __init__(self, bed: Bed) -> None:
        self._bed = bed
        self._balance = SoilWaterBalance([bed])
        self._advice: IrrigationAdvice | None = None

    @property
    def last_day(self) -> int | None:
        """The day of the latest advice."""
        return None if self._advice is None else self._balance.day

    def update_advice(
        self,
        day: int,
        weather: Weather,
        past_treatments: Sequence[Treatment],
        state: GardenState | None,
        soil: SoilReadings | None,
    ) -> IrrigationAdvice:
        """Advance to the morning of `day`. A repeated call for a day returns the same advice.

        Args:
            day: The day index, not before `last_day`.
            weather: The weather since the previous call, and the forecast.
            past_treatments: The treatments since the previous call.
            state: Today's estimate. Only radii that a photo measured are used.
            soil: Today's probe readings.
        """
        balance = self._balance
        if self._advice is not None and day <= balance.day:
            return self._advice
        doses_ml = {treatment.day: treatment.dose_ml for treatment in past_treatments}
        for past_day in range(balance.day, day):
            window = get_weather_window(weather, past_day)[None]
            if self._advice is None:
                dose_ml = compute_advice(balance, window).dose_ml
            else:
                dose_ml = self._pad_to_plants(doses_ml.get(past_day, np.zeros(0)), 0)
            balance.advance_day(dose_ml, window[:, 1])
        radius_m = state.radius_m if state is not None and state.photographed else np.zeros(0)
        balance.assimilate_measurements(
            self._pad_to_plants(radius_m, np.nan), self._get_probe_moisture(soil)
        )
        self._advice = compute_advice(balance, get_weather_window(weather, day)[None])
        return self._advice

    def _pad_to_plants(self, values: FloatArray, fill_value: float) -> FloatArray:
        padded = np.full((1, len(self._bed.plants)), fill_value, float)
        padded[0, : len(values)] = values[: padded.shape[1]]
        return padded

    def _get_probe_moisture(self, soil: SoilReadings | None) -> FloatArray:
        """Return [1, probe], with NaN for a faulty probe and one that the bed file has moved."""
        positions_m = self._bed.probe_positions_m
        moisture = np.full((1, len(positions_m)), np.nan)
        if soil is not None and (count := min(len(soil.moisture), len(positions_m))):
            offset_m = np.column_stack([soil.x_m, soil.y_m])[:count] - positions_m[:count]
            is_usable = (np.abs(offset_m).max(axis=1) < PROBE_POSITION_TOLERANCE_M) & soil.is_valid[
                :count
            ]
            moisture[0, :count] = np.where(is_usable, soil.moisture[:count], np.nan)
        return moisture


def get_journal_advice(store: SeasonStore, bed: Bed, day: int) -> IrrigationAdvice:
    """Return the advice for `day` from the records in a season's journal.

    The balance has no checkpoint. After a restart or a change to the bed it replays the season, so
    every node that asks gets the same advice.
    """
    advisor = _get_advisor(store, bed.model_dump_json(exclude_unset=True))
    first_day = 0 if advisor.last_day is None else advisor.last_day + 1
    started_days = [record.day for record in store.get_records(Day, first_day, day)]
    for started_day in [*started_days, day]:
        advice = advisor.update_advice(
            started_day,
            store.get_weather(started_day),
            store.get_records(Treatment, advisor.last_day or 0, started_day),
            store.get_record(GardenState, started_day),
            store.get_record(SoilReadings, started_day),
        )
    return advice


@lru_cache(maxsize=4)
def _get_advisor(store: SeasonStore, bed_json: str) -> IrrigationAdvisor:
    return IrrigationAdvisor(Bed.model_validate_json(bed_json))
