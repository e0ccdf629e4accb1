"""A season's records as time series, downsampled to at most `MAX_SAMPLES` intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from garden_core.arrays import FloatArray, IntArray
from garden_core.bed import Bed
from garden_core.records import GardenState, Treatment, Truth
from garden_core.storage.season_store import SeasonStore

MAX_SAMPLES = 250


@dataclass(frozen=True)
class BedTimeSeries:
    """Estimated or true values by sample, NaN if missing. `cover` is [sample, species + soil]."""

    radius_m: FloatArray
    moisture: FloatArray
    cover: FloatArray


@dataclass(frozen=True)
class SeasonHistory:
    """Arrays are [sample, plant]. Doses and cuts are totals from one sample to the next."""

    bed: Bed
    days: IntArray
    span_days: IntArray
    species_count: IntArray
    estimate: BedTimeSeries
    truth: BedTimeSeries | None
    dose_ml: FloatArray
    cuts: FloatArray


@dataclass(frozen=True)
class _HistorySample:
    state: GardenState | None
    truth: Truth | None
    dose_ml: FloatArray
    cuts: FloatArray


class HistoryReader:
    """Reads a `History`, caching the samples that can no longer change."""

    def __init__(self, store: SeasonStore) -> None:
        self._store = store
        self._cached_samples: dict[range, _HistorySample] = {}

    def read(self) -> SeasonHistory:
        first, last = get_recorded_day_range(self._store)
        bed = self._store.get_bed()
        count = len(bed.plants)
        starts = [*range(first, last, math.ceil((last - first + 1) / MAX_SAMPLES)), last]
        spans = list(map(range, starts, [*starts[1:], last + 1], strict=False))
        samples = [
            self._cached_samples.get(span) or self._read_sample(span, count) for span in spans
        ]
        # The previous day's treatment can still change after the current day's estimate arrives.
        self._cached_samples = dict(zip(spans[:-2], samples, strict=False))
        states = [sample.state for sample in samples]
        truths = [sample.truth for sample in samples]
        return SeasonHistory(
            bed=bed,
            days=np.array(starts),
            span_days=np.array([len(span) for span in spans]),
            species_count=np.array([len(state.cover) - 1 if state else 1 for state in states]),
            estimate=_build_time_series(states, bed),
            truth=_build_time_series(truths, bed) if any(truths) else None,
            dose_ml=np.array([pad_to_plant_count(sample.dose_ml, count, 0) for sample in samples]),
            cuts=np.array([pad_to_plant_count(sample.cuts, count, 0) for sample in samples]),
        )

    def _read_sample(self, span: range, plant_count: int) -> _HistorySample:
        dose_ml, cuts = np.zeros((2, plant_count))
        for treatment in self._store.get_records(Treatment, span.start, span.stop):
            dose_ml += pad_to_plant_count(treatment.dose_ml, plant_count, 0)
            cuts += pad_to_plant_count(treatment.cut_radius_m, plant_count, 0) > 0
        state, truth = (
            self._store.get_record(GardenState, span.start),
            self._store.get_record(Truth, span.start),
        )
        return _HistorySample(state, truth, dose_ml, cuts)


def get_recorded_day_range(store: SeasonStore) -> tuple[int, int]:
    """Return the first and last day with records. A hardware season can start after day 0."""
    sql = "SELECT min(day), max(day) FROM records WHERE kind IN (?, ?)"
    [(first, last)] = store.execute_sql(sql, (GardenState.type_name, Treatment.type_name))
    return first or 0, last or 0


def pad_to_plant_count(values: np.ndarray, plant_count: int, fill: float = np.nan) -> FloatArray:
    """Pad a record's per-plant values to `plant_count`, for plants that were added later."""
    result = np.full(plant_count, float(fill))
    result[: len(values)] = values[:plant_count]
    return result


def _build_time_series(records: Sequence[GardenState | Truth | None], bed: Bed) -> BedTimeSeries:
    count, species_count = len(bed.plants), len(bed.species_names)
    radius_m, moisture = np.full((2, len(records), count), np.nan)
    cover = np.full((len(records), species_count + 1), np.nan)
    for row, record in enumerate(records):
        if record:
            radius_m[row] = pad_to_plant_count(record.radius_m, count)
            moisture[row] = pad_to_plant_count(record.moisture, count)
            cover[row] = [
                *pad_to_plant_count(record.cover[:-1], species_count, 0),
                record.cover[-1],
            ]
    return BedTimeSeries(radius_m, moisture, cover)
