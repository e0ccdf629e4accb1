"""Samples an ensemble of gardens that is consistent with a state estimate."""

from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np
from scipy.spatial import KDTree

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.records import GardenState, PlantFlag, Treatment, Weather
from garden_sim_ros.forecasting.history_replay import HistoryReplay
from garden_sim_ros.model import Batch
from garden_sim_ros.model.kernels.growth import WILTED_RADIUS
from garden_sim_ros.model.state import (
    CELLS_PER_M,
    DEAD,
    GERMINATING,
    GROWING,
    REPRODUCTIVE,
    WILTING,
)
from garden_sim_ros.model.traits import MAX_RADIUS_DEVIATION

# An overhead camera does not measure heights directly.
HEIGHT_SD_FRACTION = 0.12
# Added in quadrature to every radius SD, because the estimator's errors have heavy tails.
MIN_RADIUS_SD_M = 0.004
# The estimator may report the onset of wilting this many days early or late.
STAGE_LAG_DAYS = 2
# The soil is corrected in square blocks of this side.
BLOCK_CELLS = 4


def sample_ensemble(
    bed: Bed,
    state: GardenState,
    members: int,
    seed: int = 0,
    past_treatments: Sequence[Treatment] = (),
    weather: Weather | None = None,
) -> Batch:
    """Sample gardens at the start of `state.day` from the estimate's uncertainty.

    Each member replays the season with its own traits, which supplies the unobserved state: the
    soil water between probes and each plant's maximum radius. The estimate then corrects it.

    Args:
        bed: The bed that `state` describes.
        state: The estimate. A NaN radius or moisture leaves the replayed value unchanged.
        members: The ensemble size.
        seed: The random seed.
        past_treatments: The treatments to replay. If empty, plants get their required doses.
        weather: Replaces the bed's weather file.

    Returns:
        A batch of `members` gardens.
    """
    arguments = bed, state, members, seed, past_treatments, weather
    [batch] = sample_ensemble_in_chunks(*arguments, HistoryReplay(), chunk_size=members)
    return batch


def sample_ensemble_in_chunks(
    bed: Bed,
    state: GardenState,
    members: int,
    seed: int,
    past_treatments: Sequence[Treatment],
    weather: Weather | None,
    replay: HistoryReplay,
    chunk_size: int,
) -> Iterator[Batch]:
    """Like `sample_ensemble`, but yield batches of at most `chunk_size` members."""
    rng = np.random.default_rng([seed, state.day, members])
    batch, unstressed_plants = replay.replay_until(
        bed, state.day, members, seed, past_treatments, weather
    )
    scheduled_plants = _sample_stages(unstressed_plants, state, rng)
    unobserved = np.isnan(state.radius_m)
    replayed_plants = batch.plants[:, unobserved]
    _correct_plants(batch, bed, state, scheduled_plants, rng)
    batch.plants[:, unobserved] = replayed_plants
    nearest_plants = _find_nearest_plants(batch)
    for indices in batched(range(members), chunk_size, strict=False):
        chunk = batch.take(indices)
        _correct_soil(chunk, state, nearest_plants, rng)
        chunk.update_light()
        yield chunk


def _sample_stages(plants: np.ndarray, state: GardenState, rng: np.random.Generator) -> np.ndarray:
    """Return `plants`, resampled where their scheduled stage differs from the estimated one."""
    stage, days_left = plants["stage"], plants["days_left"]
    failed = state.flags & PlantFlag.FAILED_GERMINATION > 0
    observed = np.where(failed, DEAD, state.stage)
    in_leaf = (observed == GROWING) | (observed == REPRODUCTIVE)
    just_wilted = (stage == WILTING) & (
        plants["stage_days"][..., WILTING] - days_left < STAGE_LAG_DAYS
    )
    about_to_wilt = (stage == REPRODUCTIVE) & (days_left < STAGE_LAG_DAYS)
    matches = stage == observed
    matches |= in_leaf & ((stage == GROWING) | (stage == REPRODUCTIVE) | just_wilted)
    matches |= (observed == WILTING) & about_to_wilt

    match_count = matches.sum(axis=0)
    matches_first = np.argsort(~matches, axis=0, kind="stable")
    parent_indices = np.take_along_axis(
        matches_first, (rng.random(stage.shape) * match_count).astype(int), 0
    )
    plants = np.where(
        matches | (match_count == 0), plants, np.take_along_axis(plants, parent_indices, 0)
    )

    # If no member agrees, force the observed stage. A plant past its life span stays reproductive.
    forced = np.where(in_leaf & (stage > REPRODUCTIVE), REPRODUCTIVE, observed)
    length = np.take_along_axis(plants["stage_days"], forced[..., None], -1)[..., 0]
    length = np.where(forced < stage, rng.integers(length + 1), length)
    plants["stage"] = np.where(match_count == 0, forced, plants["stage"])
    plants["days_left"] = np.where(match_count == 0, length, plants["days_left"])
    return plants


def _correct_plants(
    batch: Batch,
    bed: Bed,
    state: GardenState,
    scheduled_plants: np.ndarray,
    rng: np.random.Generator,
) -> None:
    plants = batch.plants
    stage = scheduled_plants["stage"]
    has_canopy = (stage > GERMINATING) & (stage < DEAD)
    radius_sd_m = np.hypot(state.radius_sd_m, MIN_RADIUS_SD_M)
    radius = np.maximum(_sample_normal(state.radius_m, radius_sd_m, batch, rng) * CELLS_PER_M, 1)
    height = (
        _sample_normal(state.height_m, state.height_m * HEIGHT_SD_FRACTION, batch, rng)
        * CELLS_PER_M
    )

    # Regress maximum radius on radius over the members, and apply it to the radius correction.
    replayed = plants["radius"] - plants["radius"].mean(axis=0)
    slope = (replayed * plants["max_radius"]).mean(axis=0) / ((replayed**2).mean(axis=0) + 1e-3)
    max_radius = plants["max_radius"] + np.clip(slope, 0, 1) * (radius - plants["radius"])
    nominal = bed.get_trait_array("max_radius_m") * CELLS_PER_M
    max_radius = np.clip(
        max_radius, np.maximum(nominal - MAX_RADIUS_DEVIATION, 1), nominal + MAX_RADIUS_DEVIATION
    )

    plants["max_radius"] = np.maximum(max_radius, radius)
    plants["radius"] = radius * has_canopy
    plants["height"] = np.maximum(height, 1) * has_canopy
    for key in "stage", "stage_days", "days_left":
        plants[key] = scheduled_plants[key]
    plants["shrink"] = np.minimum(WILTED_RADIUS / radius, 1) ** (
        1 / np.maximum(plants["days_left"], 1)
    )


def _correct_soil(
    batch: Batch, state: GardenState, nearest_plants: np.ndarray, rng: np.random.Generator
) -> None:
    """Scale the water around each stem to match the estimated moisture."""
    member = batch.members[0]
    replayed = batch.get_moisture()
    observed = _sample_normal(state.moisture, state.moisture_sd, batch, rng)
    replayed, observed = (
        np.clip((moisture - member["wilting_point"]) / member["moisture_per_unit"], 0, None)
        for moisture in (replayed, np.where(np.isnan(observed), replayed, observed))
    )
    # The offset lets a multiplicative correction add water to dry cells.
    offset = 0.02 * float(member["capacity"])
    factors = ((observed + offset) / (replayed + offset)).astype(np.float32)
    saturation = float(member["capacity"] + member["drainable"])
    for water, factor in zip(batch.state.water, factors, strict=True):
        grid = water.reshape(member["length"], -1)
        grid += offset
        grid *= factor[nearest_plants].repeat(BLOCK_CELLS, 1).repeat(BLOCK_CELLS, 0)[: len(grid)]
        grid -= offset
        grid.clip(0, saturation, out=grid)


def _find_nearest_plants(batch: Batch) -> np.ndarray:
    """Return the index of the plant nearest to each [y, x] block of cells."""
    member, plants = batch.members[0], batch.plants[0]
    x, y = (
        np.arange(0, member[side], BLOCK_CELLS) + BLOCK_CELLS // 2 for side in ("stride", "length")
    )
    tree = KDTree(np.stack([plants["x"], plants["y"]], axis=1))
    return tree.query(np.stack(np.meshgrid(x, y), axis=-1))[1]


def _sample_normal(
    mean: FloatArray, sd: FloatArray, batch: Batch, rng: np.random.Generator
) -> FloatArray:
    return mean + sd * rng.standard_normal(batch.plants.shape)
