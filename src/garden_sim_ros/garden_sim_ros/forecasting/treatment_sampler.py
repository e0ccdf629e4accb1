"""Samples future treatments from recent ones, without knowledge of the policy.

The constants were tuned so that forecast intervals have their nominal coverage in simulated
seasons under the baselines and the shipped policy.
"""

from collections.abc import Sequence

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.records import Treatment
from garden_sim_ros.model import Batch, water_demand
from garden_sim_ros.model.state import WILTING

# Each member resamples days from a recent window of one of these lengths.
HISTORY_WINDOWS_DAYS = (3, 7, 14)
# The daily probability that a species switches to another plant's treatment history.
SWITCH_PROBABILITY = 0.1
# The SD of the daily log trend in doses. It is scaled down when the doses' coefficient of
# variation is below FULL_TREND_VARIATION.
DOSE_TREND_SD = 0.18
FULL_TREND_VARIATION = 0.25
MAX_TREND_FACTOR = 16
# The probability that a day repeats the previous day's cuts.
CUT_REPEAT_PROBABILITY = 0.6
# Below this multiple of its drought threshold, a plant gets at least its recent maximum dose.
DROUGHT_MARGIN = 1.7
# A short history is uninformative, so up to this fraction of members uses the required doses.
DEMAND_BASED_FRACTION = 0.6


class TreatmentSampler:
    """Bootstraps daily treatments, with a spread that grows with the history's variability."""

    def __init__(
        self, past_treatments: Sequence[Treatment], batch: Batch, rng: np.random.Generator
    ) -> None:
        count, plant_count = batch.plants.shape
        today = int(batch.members["day"][0])
        days = range(
            max(
                today - max(HISTORY_WINDOWS_DAYS),
                min(treatment.day for treatment in past_treatments),
            ),
            today,
        )
        # Both are [days ago, plant].
        self._doses, self._cuts = water_demand.stack_treatments(past_treatments, days, plant_count)[
            :, ::-1
        ]
        self._window_days = np.minimum(rng.choice(HISTORY_WINDOWS_DAYS, count), len(days))
        self._cut_lag = np.asarray(rng.integers(self._window_days))
        self._is_new = batch.plants["sow_day"][0] >= today
        self._established = np.flatnonzero(water_demand.is_in_bed(batch)[0] & ~self._is_new)
        self._source_plant = np.tile(np.arange(plant_count), (count, 1))
        variation = self._doses.std(axis=0).sum() / max(self._doses.mean(axis=0).sum(), 1)
        trend_sd = DOSE_TREND_SD * min(variation / FULL_TREND_VARIATION, 1)
        self._trend = rng.lognormal(0, trend_sd, (count, 1))
        self._scale = np.ones((count, 1))
        demand_based_fraction = DEMAND_BASED_FRACTION * (1 - len(days) / max(HISTORY_WINDOWS_DAYS))
        strata = (np.arange(count) + rng.random()) / count
        self._uses_demand = self._is_new | (strata < demand_based_fraction)[:, None]
        self._batch = batch
        self._rng = rng

    def sample_next_day(self) -> tuple[FloatArray, FloatArray]:
        """Return doses in mL and radius factors. A plant without history gets its required dose."""
        batch = self._batch
        rng = self._rng
        self._apply_drift()
        days_ago = np.asarray(rng.integers(self._window_days))
        self._cut_lag = np.where(
            rng.random(len(batch)) < CUT_REPEAT_PROBABILITY, self._cut_lag, days_ago
        )
        cuts = self._cuts[self._cut_lag[:, None], self._source_plant] * ~self._is_new
        dose_ml = self._doses[days_ago[:, None], self._source_plant] * self._scale
        dose_ml = np.clip(dose_ml, self._compute_min_doses_ml(), self._compute_max_dose_ml())
        if self._uses_demand.any():
            dose_ml = np.where(
                self._uses_demand, water_demand.compute_required_doses_ml(batch), dose_ml
            )
        return dose_ml * water_demand.is_in_bed(batch), water_demand.to_radius_factors(cuts)

    def _apply_drift(self) -> None:
        self._scale = np.clip(self._scale * self._trend, 1 / MAX_TREND_FACTOR, MAX_TREND_FACTOR)
        if len(self._established):
            species = self._batch.plants["species"][0]
            shape = (len(self._batch), species.max() + 1)
            changes = self._rng.random(shape) < SWITCH_PROBABILITY
            source_plants = self._rng.choice(self._established, shape)
            self._source_plant = np.where(
                changes[:, species], source_plants[:, species], self._source_plant
            )

    def _compute_min_doses_ml(self) -> FloatArray:
        """Return a lower bound on the doses: the recent maximum for plants near drought, else 0."""
        plants, members = self._batch.plants, self._batch.members[:, None]
        near_drought = plants["supply"] < DROUGHT_MARGIN * members["drought_share"]
        near_drought &= (plants["demand"] > 0) & (plants["stage"] < WILTING)
        return near_drought * self._doses[: min(HISTORY_WINDOWS_DAYS)].max(axis=0)

    def _compute_max_dose_ml(self) -> FloatArray:
        return np.maximum(self._batch.plants["max_dose_ml"], self._doses.max())
