"""Ensemble forecasts from a state estimate."""

from collections.abc import Sequence

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.records import Forecast, GardenState, Treatment, Weather
from garden_core.records.forecast import QUANTILES
from garden_sim_ros.forecasting.ensemble import sample_ensemble_in_chunks
from garden_sim_ros.forecasting.history_replay import HistoryReplay
from garden_sim_ros.forecasting.treatment_sampler import TreatmentSampler
from garden_sim_ros.forecasting.warnings import list_warnings, observe_conditions
from garden_sim_ros.model import Batch, water_demand
from garden_sim_ros.model.initialization import get_grid_size
from garden_sim_ros.model.state import CHUNK_CELLS

MEMBER_COUNT = 39
# The smallest ensemble whose range is a 90% interval. It is used above LARGE_BED_CELLS.
MIN_MEMBER_COUNT = 19
LARGE_BED_CELLS = 100_000


def get_member_count(bed: Bed) -> int:
    return MEMBER_COUNT if get_grid_size(bed).prod() <= LARGE_BED_CELLS else MIN_MEMBER_COUNT


def compute_forecast(
    bed: Bed,
    state: GardenState,
    horizon_days: int = 14,
    seed: int = 0,
    past_treatments: Sequence[Treatment] = (),
    dose_ml: float | None = None,
    weather: Weather | None = None,
    replay: HistoryReplay | None = None,
) -> Forecast:
    """Predict radius, moisture, water demand and cover for the days after `state.day`.

    Args:
        bed: The bed that `state` describes.
        state: The estimate to start from.
        horizon_days: The number of days to predict.
        seed: The ensemble's random seed.
        past_treatments: The season's treatments so far. Future ones are sampled from the recent
            ones. If it is empty, each plant gets its required dose.
        dose_ml: If set, a constant daily dose per plant in mL, within the bed's limits and without
            pruning.
        weather: Replaces the bed's weather file.
        replay: Passing the same one on consecutive days saves time, and changes no result.

    Returns:
        The median and 90% interval for each day, and warnings.
    """
    past_treatments = [treatment for treatment in past_treatments if treatment.day < state.day]
    chunks = sample_ensemble_in_chunks(
        bed,
        state,
        get_member_count(bed),
        seed,
        past_treatments,
        weather,
        replay or HistoryReplay(),
        chunk_size=max(CHUNK_CELLS // int(get_grid_size(bed).prod()), 1),
    )
    rng = np.random.default_rng([seed, state.day])
    results = [
        _simulate_days(batch, horizon_days, past_treatments, dose_ml, rng) for batch in chunks
    ]
    values, conditions = map(np.concatenate, zip(*results, strict=True))
    # Weibull plotting positions give each quantile its nominal coverage for a new sample.
    quantiles = np.quantile(values, QUANTILES, axis=0, method="weibull")
    radius, moisture, demand, cover = np.split(
        quantiles, np.arange(1, 4) * len(bed.plants), axis=-1
    )
    warnings = list_warnings(bed, conditions)
    return Forecast(state.day, horizon_days, radius, moisture, demand, cover, warnings)


def _simulate_days(
    batch: Batch,
    horizon_days: int,
    past_treatments: Sequence[Treatment],
    dose_ml: float | None,
    rng: np.random.Generator,
) -> tuple[FloatArray, np.ndarray]:
    """Return [member, day, ...]: the predicted values, and the conditions from today on."""
    treatment_sampler = TreatmentSampler(past_treatments, batch, rng) if past_treatments else None
    values, conditions = [], [observe_conditions(batch, 0.0)]
    for _ in range(horizon_days):
        if dose_ml is not None:
            requested_ml = np.where(water_demand.is_in_bed(batch), dose_ml, 0.0)
            batch.step(water_demand.clamp_to_limits(batch, requested_ml))
        elif treatment_sampler:
            batch.step_with_radius_factors(*treatment_sampler.sample_next_day())
        else:
            batch.step(water_demand.compute_required_doses_ml(batch))
        demand_ml = water_demand.compute_water_demand_ml(batch)
        conditions.append(observe_conditions(batch, demand_ml))
        values.append(np.hstack([batch.radius_m, batch.get_moisture(), demand_ml, batch.cover()]))
    return np.stack(values, axis=1), np.stack(conditions, axis=1)
