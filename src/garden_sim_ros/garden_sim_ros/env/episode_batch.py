"""Parallel episodes: the implementation of both the single and the vector environment."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from garden_core import metrics
from garden_core.arrays import FloatArray, UInt8Array
from garden_core.irrigation.scheduling import FORECAST_DAYS
from garden_sim_ros.env.config import EnvConfig
from garden_sim_ros.env.domain_randomization import randomize_dynamics
from garden_sim_ros.env.irrigation_tracker import IrrigationTracker
from garden_sim_ros.env.observations import (
    FEATURE_LIMIT,
    ActionHistory,
    EstimatedState,
    Observation,
    PlantFeatureExtractor,
    compute_thesis_observation,
)
from garden_sim_ros.model import Batch
from garden_sim_ros.model.bed_arrays import BedArrays
from garden_sim_ros.sensing import sense

if TYPE_CHECKING:
    from garden_sim_ros.render import Renderer

# Separates the randomisation's random stream from that of the garden with the same seed.
RANDOMISATION_STREAM = 7


class EpisodeBatch:
    """Runs `count` episodes of the task that `config` defines, in lockstep."""

    def __init__(self, config: EnvConfig, count: int) -> None:
        self.config = config
        bed = config.bed
        self._set_bed_arrays(BedArrays.from_beds([bed], count))
        plants = len(bed.plants)
        if config.observation == "thesis":
            self.observation_space = spaces.Box(0, 1, (len(bed.species_names) + plants,))
        else:
            shape = (plants, len(self.feature_extractor.names))
            self.observation_space = spaces.Box(-FEATURE_LIMIT, FEATURE_LIMIT, shape)
        self.action_space: spaces.Space = spaces.Box(-1, 1, (2 * plants,))
        if config.action == "binary":
            self.action_space = spaces.MultiDiscrete([2] * 2 * plants)
        self.day: int | None = None

    @property
    def is_terminated(self) -> bool:
        return self.day == self.config.bed.days

    def reset(self, seeds: Sequence[int]) -> Observation:
        bed = self.config.bed
        randomise = self.config.randomise
        self._beds = [bed] * len(seeds)
        if randomise.changes_bed or randomise.dynamics:
            gardens = []
            for index, seed in enumerate(seeds):
                rng = np.random.default_rng([seed, RANDOMISATION_STREAM])
                self._beds[index] = randomise.randomise_bed(bed, rng)
                garden = Batch.draw(self._beds[index], [seed])
                gardens.append(
                    randomize_dynamics(garden, rng, bed.days) if randomise.dynamics else garden
                )
            self.batch = Batch.join(gardens)
        else:
            self.batch = Batch.draw(bed, seeds)
        if randomise.changes_bed:
            self._set_bed_arrays(BedArrays.from_beds(self._beds))
        self.day = 0
        self._tracker = None
        uses_weather = self.config.observation == "plants" and self.config.observation_version > 1
        if uses_weather and self._bed_arrays.is_real_soil.any():
            weather = self.batch.get_weather_values(bed.days + FORECAST_DAYS)
            self._tracker = IrrigationTracker(self._beds, 1, weather)
        self._action_history = ActionHistory.create_zeros(self._bed_arrays)
        self._renderers: dict[int, Renderer] = {}
        return self._compute_observation(self.day)

    def step(self, actions: ArrayLike) -> tuple[Observation, FloatArray, dict[str, np.ndarray]]:
        if self.day is None or self.is_terminated:
            raise RuntimeError("call reset() before the first step and after the last")
        config = self.config
        bed_arrays = self._bed_arrays
        members = self.batch.members
        dose_ml, cut = self._decode_actions(np.asarray(actions, float))
        self.batch.step(dose_ml, cut)
        if self._tracker:
            self._tracker.advance_day(dose_ml)
        self.day += 1
        self._action_history = self._action_history.append_actions(dose_ml, cut * 1.0)
        cover = self.batch.cover()
        objective = bed_arrays.compute_objective(cover[:, None])[:, 0]
        cost = config.water_price * dose_ml / bed_arrays.standard_dose_ml + config.cut_price * cut
        reward = objective - cost.sum(axis=1) / cost.shape[1]
        if config.least_reward is not None:
            reward = np.maximum(reward, config.least_reward)
        info = {
            "objective": objective,
            "coverage": metrics.compute_coverage(cover),
            "water_l": members["water_ml"] / 1000,
            **{key: members[key].copy() for key in ("prunes", "deaths")},
        }
        return self._compute_observation(self.day), reward, info

    def render_frame(self, index: int) -> UInt8Array:
        from garden_sim_ros.render import Renderer

        if self.day is None:
            raise RuntimeError("call reset() before render()")
        batch = self.batch
        if index not in self._renderers:
            self._renderers[index] = Renderer(self._beds[index], int(batch.members["seed"][index]))
        plants = batch.radius_m[index], batch.height_m[index], batch.stage[index]
        return self._renderers[index].render_image(self.day, *plants)

    def _set_bed_arrays(self, bed_arrays: BedArrays) -> None:
        self._bed_arrays = bed_arrays
        self.feature_extractor = PlantFeatureExtractor(bed_arrays, self.config.observation_version)

    def _decode_actions(self, actions: FloatArray) -> tuple[FloatArray, np.ndarray]:
        count, plants = self.batch.plants.shape
        if actions.shape != (count, 2 * plants) or np.isnan(actions).any():
            raise ValueError(f"an action is {2 * plants} numbers: each plant's dose, then its cut")
        water = actions[:, :plants]
        cut = actions[:, plants:] > 0
        max_dose_ml = self.batch.plants["max_dose_ml"]
        if self.config.action == "binary":
            return (water > 0) * np.minimum(self._bed_arrays.standard_dose_ml, max_dose_ml), cut
        return (water.clip(-1, 1) + 1) / 2 * max_dose_ml, cut

    def _compute_observation(self, day: int) -> Observation:
        noise = self.config.noise
        readings = sense(self.batch, noise)
        estimate = EstimatedState.from_readings(self._bed_arrays, day, readings, noise)
        if self._tracker:
            estimate = self._tracker.complete_estimate(estimate, readings.probe_moisture)
        if self.config.observation == "thesis":
            return np.minimum(compute_thesis_observation(estimate), 1)
        return self.feature_extractor(estimate, self._action_history)
