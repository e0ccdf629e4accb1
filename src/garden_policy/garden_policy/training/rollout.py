"""Collects rollouts with a network's current weights, locally or on Ray."""

from typing import NamedTuple

import numpy as np
import torch

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.irrigation.scheduling import FORECAST_DAYS
from garden_core.records import Weather
from garden_policy.action_space import PolicyInterface, compute_action_masks, get_action_costs
from garden_policy.training import rewards
from garden_policy.training.fault_injection import FaultInjector
from garden_policy.training.networks import ActorCritic, NetworkShape, RecurrentStep, build_network
from garden_policy.training.ppo import compute_log_prob_and_entropy
from garden_policy.training.settings import TrainingConfig
from garden_sim_ros.env.domain_randomization import (
    randomize_dynamics,
    sample_bed,
    sample_log_uniform,
)
from garden_sim_ros.env.irrigation_tracker import IrrigationTracker
from garden_sim_ros.env.observations import ActionHistory, EstimatedState
from garden_sim_ros.model import Batch
from garden_sim_ros.model.bed_arrays import BedArrays
from garden_sim_ros.model.water_demand import to_radius_factors
from garden_sim_ros.sensing import sense
from garden_sim_ros.weather.climates import generate_weather

RANDOM_BED_DAYS = 100
MAX_RANDOM_PLANTS = 64
REAL_SOIL_TASK_PROBABILITY = 0.4
RECORDED_WEATHER_PROBABILITY = 0.5
# Lower seeds are reserved for evaluation.
FIRST_SEED = 2**31

Arrays = dict[str, np.ndarray]


class RolloutResult(NamedTuple):
    # Keyed by the field names of `RolloutBatch`.
    experience: Arrays
    # One value per episode, for the learning curves.
    metrics: Arrays


def get_network_shape(config: TrainingConfig, bed: Bed | None) -> NetworkShape:
    layout = BedArrays.from_beds([bed or sample_bed(np.random.default_rng(0), 1)])
    interface = PolicyInterface(
        config.observation,
        layout,
        get_action_costs(layout, config.costs),
        config.observation_version,
    )
    return NetworkShape(
        interface.features, interface.slot_count, interface.level_count, rewards.CRITIC_FEATURES
    )


def collect_rollout(
    config: TrainingConfig,
    bed: Bed | None,
    shape: NetworkShape,
    weights: Arrays,
    key: tuple[int, ...],
    recorded_seasons: FloatArray | None = None,
) -> RolloutResult:
    """Collect one task's episodes, on `bed` or random beds. Deterministic in the arguments.

    `recorded_seasons[season, day, field]` supplies part of the real soils' weather.
    """
    torch.set_num_threads(1)
    network = build_network(config.observation, shape, config.use_lstm, weights)
    rng = np.random.default_rng([config.seed, *key])
    with torch.inference_mode():
        return _RolloutCollector(config, bed, rng, recorded_seasons).run_episodes(network)


class _RolloutCollector:
    def __init__(
        self,
        config: TrainingConfig,
        bed: Bed | None,
        rng: np.random.Generator,
        recorded_seasons: FloatArray | None,
    ) -> None:
        self.config = config
        self.rng = rng
        self.days = bed.days if bed else RANDOM_BED_DAYS
        self.per_plant = config.observation == "plant"
        copies = config.copies
        plant_count = len(bed.plants) if bed else _sample_plant_count(rng)
        count = max(config.rows_per_task // (copies * (plant_count if self.per_plant else 1)), 1)
        seeds = rng.integers(FIRST_SEED, 2 * FIRST_SEED, count)
        if bed:
            beds = [bed] * count
        else:
            # One kind of soil for the whole task: only real soils need the water balance.
            real_soil = rng.random() < REAL_SOIL_TASK_PROBABILITY
            beds = [sample_bed(rng, plant_count, self.days, real_soil) for _ in seeds]
        batch = Batch.join(
            [
                Batch.draw(drawn_bed, [seed], self._sample_weather(drawn_bed, recorded_seasons))
                for drawn_bed, seed in zip(beds, seeds, strict=True)
            ]
        )
        self.layout = (
            BedArrays.from_beds([bed], count * copies) if bed else BedArrays.from_beds(beds, copies)
        )

        self.costs = get_action_costs(self.layout, config.costs)
        self.faults = None
        if self.per_plant:
            batch = randomize_dynamics(batch, rng, self.days)
            self.faults = FaultInjector(self.layout, rng, copies)
            spread = config.price_spread
            self.costs *= sample_log_uniform(rng, 1 / spread, spread, (count, 2)).repeat(
                copies, axis=0
            )
        self.batch = batch.take(np.arange(count).repeat(copies))
        self.interface = PolicyInterface(
            config.observation, self.layout, self.costs, config.observation_version
        )
        self.tracker = None
        if self.faults and self.interface.uses_advice.any():
            weather = self.batch.get_weather_values(self.days + FORECAST_DAYS)
            self.tracker = IrrigationTracker(beds, copies, *self.faults.perturb_weather(weather))

    def _sample_weather(self, bed: Bed, recorded_seasons: FloatArray | None) -> Weather | None:
        """Return a season for a real soil that has no weather file of its own."""
        if not (self.per_plant and bed.soil.is_real) or bed.weather_file:
            return None
        if recorded_seasons is not None and self.rng.random() < RECORDED_WEATHER_PROBABILITY:
            values = self.rng.choice(recorded_seasons).astype(float)
        else:
            values = generate_weather(self.rng, self.days + FORECAST_DAYS)
        return Weather.from_array(0, 0, values)

    def run_episodes(self, network: ActorCritic) -> RolloutResult:
        batch, interface, layout = self.batch, self.interface, self.layout
        step = RecurrentStep(network)
        state = step.create_initial_state(interface.row_count)
        first_day = interface.get_first_days()
        action_history = ActionHistory.create_zeros(layout)
        statistics = [rewards.StepStatistics.from_batch(batch)]
        days = []
        requested_actions = []
        for day in range(self.days):
            estimate = self._observe_state(day)
            observation = torch.from_numpy(interface.build_observation(estimate, action_history))
            state[first_day == day] = 0
            logits, state = step(observation, state)
            can_water, can_cut = compute_action_masks(layout, estimate)
            level, cut = _sample_actions(logits.numpy().reshape(*can_cut.shape, -1), self.rng)
            dose_ml = (
                np.take_along_axis(interface.get_doses_ml(estimate), level[..., None], -1)[..., 0]
                * can_water
            )
            cut = cut & can_cut
            encoded_actions = torch.from_numpy(np.array([level, cut, can_water, can_cut], np.int8))
            days.append((observation.half(), logits, encoded_actions))
            requested_actions.append((dose_ml, cut, self._compute_water_use(dose_ml, estimate)))

            dose_ml, cut_fraction = (
                self.faults.perturb_action(dose_ml, cut) if self.faults else (dose_ml, cut)
            )
            batch.step_with_radius_factors(dose_ml, to_radius_factors(cut_fraction))
            if self.tracker:
                self.tracker.advance_day(dose_ml)
            action_history = action_history.append_actions(dose_ml, cut_fraction)
            statistics.append(rewards.StepStatistics.from_batch(batch))

        season = rewards.StepStatistics(*map(np.stack, zip(*statistics, strict=True)))
        reward, privileged_features = self._compute_rewards(
            season, *map(np.stack, zip(*requested_actions, strict=True))
        )
        observation, logits, encoded_actions = map(torch.stack, zip(*days, strict=True))
        choices = encoded_actions.view(self.days, 4, interface.row_count, -1).unbind(1)
        actions = [choices[0], *(flag.bool() for flag in choices[1:])]
        experience = dict(zip(("dose_level", "cut", "can_water", "can_cut"), actions, strict=True))
        experience |= {
            "observation": observation,
            "privileged_features": torch.from_numpy(privileged_features)
            .half()
            .reshape(self.days, interface.row_count, -1),
            "log_prob": compute_log_prob_and_entropy(logits, *actions)[0],
            "reward": torch.from_numpy(reward).float().reshape(self.days, -1),
        }
        return RolloutResult(
            _align_to_first_day(experience, first_day), self._compute_metrics(season)
        )

    def _observe_state(self, day: int) -> EstimatedState:
        noise = self.faults.noise[:, 0] if self.faults else 1.0
        readings = sense(self.batch, noise)
        estimate = EstimatedState.from_readings(self.layout, day, readings, noise)
        if self.faults:
            estimate = self.faults.perturb_observation(estimate, readings.visible_share)
            if self.tracker:
                probe_moisture = self.faults.perturb_probes(readings.probe_moisture, estimate)
                estimate = self.tracker.complete_estimate(estimate, probe_moisture)
        return estimate

    def _compute_water_use(self, dose_ml: FloatArray, estimate: EstimatedState) -> FloatArray:
        """Return the number of standard doses that each plant is charged for."""
        if estimate.irrigation is None:
            return dose_ml / self.layout.standard_dose_ml
        return rewards.compute_real_soil_water_use(dose_ml, estimate.irrigation.advice, self.layout)

    def _compute_rewards(
        self,
        season: rewards.StepStatistics,
        dose_ml: np.ndarray,
        cut: np.ndarray,
        water_use: FloatArray,
    ) -> tuple[np.ndarray, np.ndarray]:
        config, layout = self.config, self.layout
        if self.per_plant:
            return rewards.compute_plant_rewards(
                layout, season, water_use, cut, self.costs, config.copies
            )
        reward = rewards.compute_thesis_rewards(layout, season, dose_ml, cut, config.costs["mme"])
        return reward, np.zeros((*reward.shape, 1))

    def _compute_metrics(self, season: rewards.StepStatistics) -> Arrays:
        layout, totals = self.layout, self.batch.members
        score = layout.compute_objective(season.cover[1:, :, None]).sum(axis=0)[:, 0]
        uses_mme, plants = layout.uses_mme[:, 0], layout.plant_count[:, 0]
        return {
            "mme_sum": score[uses_mme],
            "canopy_sum": score[~uses_mme],
            "water_l_per_plant": totals["water_ml"] / 1000 / plants,
            "cuts_per_plant": totals["prunes"] / plants,
            "deaths_per_plant": totals["deaths"] / plants,
        }


def _sample_plant_count(rng: np.random.Generator) -> int:
    return 1 if rng.random() < 0.01 else int(sample_log_uniform(rng, 2.5, MAX_RANDOM_PLANTS))


def _sample_actions(logits: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Sample a dose level and a cut for each plant, by the Gumbel-max trick."""
    noisy = logits[..., :-1] - np.log(rng.standard_exponential(logits[..., :-1].shape) + 1e-30)
    return noisy.argmax(axis=-1), logits[..., -1] > rng.logistic(size=logits.shape[:-1])


def _align_to_first_day(experience: dict[str, torch.Tensor], first_day: np.ndarray) -> Arrays:
    """Shift each row to start at its state reset, so that one LSTM call evaluates all rows."""
    days, rows = experience["reward"].shape
    day = np.arange(days)[:, None] + first_day
    source = torch.from_numpy((day % days * rows + np.arange(rows)).ravel())
    shifted = {
        name: values.flatten(0, 1).index_select(0, source).view_as(values).numpy()
        for name, values in experience.items()
    }
    return shifted | {"valid": day < days - 1}
