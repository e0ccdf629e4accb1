"""Simulates a bed's expected season as the mean of a few gardens with stratified traits."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from garden_core.arrays import FloatArray, UInt8Array
from garden_core.bed import Bed
from garden_core.records import Treatment
from garden_sim_ros.model import Batch, water_demand
from garden_sim_ros.model.initialization import sample_initial_state
from garden_sim_ros.model.state import CELLS_PER_M
from garden_sim_ros.model.traits import get_trait_distributions, set_traits

# The member count gives each species about this many plants, within the limits below.
PLANTS_PER_SPECIES = 12
MIN_MEMBER_COUNT, MAX_MEMBER_COUNT = 2, 8


class MeanTrajectory(NamedTuple):
    """Arrays are [day, plant], at the start of each day."""

    radius_m: FloatArray
    stage: UInt8Array
    deaths: float


def simulate_mean_trajectory(
    bed: Bed,
    past_treatments: Sequence[Treatment],
    days: int,
    min_member_count: int = MIN_MEMBER_COUNT,
) -> MeanTrajectory:
    member_count = -(-PLANTS_PER_SPECIES // np.bincount(bed.species_index).min())
    batch = _create_stratified_batch(
        bed, int(np.clip(member_count, min_member_count, MAX_MEMBER_COUNT))
    )
    radius = np.empty((days, len(bed.plants)))
    stage = np.empty((days, len(bed.plants)), np.uint8)
    for day in water_demand.replay_treatments(batch, past_treatments, range(days)):
        radius[day] = batch.radius_m.sum(axis=0) / len(batch)
        stage[day] = np.sort(batch.stage, axis=0)[len(batch) // 2]
    return MeanTrajectory(radius, stage, batch.members["deaths"].mean())


def simulate_probe_moisture(
    bed: Bed, past_treatments: Sequence[Treatment], radius_m: FloatArray
) -> FloatArray:
    """Return moisture as [day, probe], with the radii fixed at `radius_m[day, plant]`."""
    batch = _create_stratified_batch(bed, 1)
    moisture = np.empty((len(radius_m), batch.state.probes.shape[1]))
    for day in water_demand.replay_treatments(batch, past_treatments, range(len(radius_m))):
        batch.plants["radius"] = radius_m[day] * CELLS_PER_M
        batch.plants["height"] = batch.plants["radius"] * batch.height_per_radius
        batch.plants["stressed_days"] = 0
        moisture[day] = batch.get_probe_moisture()[0]
    return moisture


def stack_series(series: Sequence[Mapping[int, float]]) -> FloatArray:
    """[day, series], with NaN where there is no value."""
    values = np.full((max(map(max, series)) + 1, len(series)), np.nan)
    for column, values_by_day in enumerate(series):
        values[list(values_by_day), column] = list(values_by_day.values())
    return values


def _create_stratified_batch(bed: Bed, member_count: int) -> Batch:
    """Return gardens with stratified traits, which keep the fit's objective smooth."""
    species_index = bed.species_index
    state = sample_initial_state(bed, range(member_count))
    means, sds, lows, highs = get_trait_distributions(bed)
    quantiles = np.empty((member_count, *means.shape))
    rng = np.random.default_rng(0)
    for species, count in enumerate(np.bincount(species_index)):
        strata = np.tile(
            (np.arange(member_count * count) + 0.5) / (member_count * count), (len(means), 1)
        )
        # Latin hypercube: each plant's strata are permuted independently for each trait.
        permuted = rng.permuted(strata.reshape(-1, member_count, count), axis=1)
        quantiles[..., species_index == species] = permuted.swapaxes(0, 1)
    start, stop = ndtr((lows - means) / sds), ndtr((highs - means) / sds)
    set_traits(state.plants, means + sds * ndtri(start + quantiles * (stop - start)))
    state.members["evaporation"] = bed.soil.evaporation
    return Batch.from_initial_state(state)
