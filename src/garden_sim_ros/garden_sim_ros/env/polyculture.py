"""The single and vector Gymnasium environments."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from garden_core.arrays import BoolArray, FloatArray, UInt8Array
from garden_sim_ros.env.config import EnvConfig
from garden_sim_ros.env.episode_batch import EpisodeBatch
from garden_sim_ros.env.observations import Observation

Info = dict[str, Any]
_METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}


class PolycultureEnv(gymnasium.Env):
    """Irrigate and prune a mixed-species bed for a season, one day per step.

    Action: for P plants, P doses and then P cuts. With `action="continuous"` each lies in
    [-1, 1]: a dose ranges from 0 to the bed's `max_dose_ml`, and a cut is made above 0. With
    `"binary"` each is 0 or 1, and a dose is the standard one (200 mL in the thesis's soil).

    Observation: with `observation="thesis"`, each species' cover and then each plant's soil
    moisture. With `"plants"`, a row of features per plant, named by `feature_names`. Both come
    from noisy sensors, scaled by `noise`.

    Reward: the bed's objective that day, less `water_price` times the mean dose in standard
    doses and `cut_price` times the fraction of plants cut; at least `least_reward`.

    Episode end: it terminates after the bed's `days`, and is never truncated. `reset(seed=s)`
    samples the same garden as `garden evaluate` and `garden run` with that seed.

    Versions: v0 is the first.

    Args:
        render_mode: None, or "rgb_array" for an overhead image.
        **options: The fields of `EnvConfig`: `bed`, `observation`, `action`, `noise`,
            `water_price`, `cut_price`, `least_reward` and `randomise`.

    Raises:
        ValueError: An option is unknown or invalid.
    """

    metadata = _METADATA

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.render_mode = render_mode
        self.episodes = EpisodeBatch(EnvConfig(**options), 1)
        self.observation_space = self.episodes.observation_space
        self.action_space = self.episodes.action_space

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.episodes.feature_extractor.names

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        return self.episodes.reset([_resolve_seed(seed, self.np_random)])[0], {}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, Info]:
        observations, rewards, infos = self.episodes.step(np.asarray(action)[None])
        info = {key: values.item() for key, values in infos.items()}
        return observations[0], rewards.item(), self.episodes.is_terminated, False, info

    def render(self) -> Any:
        return self.episodes.render_frame(0) if self.render_mode == "rgb_array" else None


class PolycultureVectorEnv(VectorEnv):
    """`num_envs` copies of `PolycultureEnv`, advanced by one compiled call per step.

    All episodes end together. The next step ignores its actions and resets them all.

    Args:
        num_envs: The number of environments.
        render_mode: None, or "rgb_array" for one overhead image per environment.
        **options: As for `PolycultureEnv`.

    Raises:
        ValueError: An option is unknown or invalid.
    """

    metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **options: Any) -> None:
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.episodes = EpisodeBatch(EnvConfig(**options), num_envs)
        self.single_observation_space = self.episodes.observation_space
        self.single_action_space = self.episodes.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._rngs = [seeding.np_random()[0] for _ in range(num_envs)]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        if options and not np.all(options.get("reset_mask", True)):
            raise ValueError("reset_mask must select every environment: episodes reset together")
        seeds: Sequence[int | None] = [None] * self.num_envs
        if isinstance(seed, int):
            super().reset(seed=seed)
            seeds = range(seed, seed + self.num_envs)
        elif seed is not None:
            seeds = seed
        if len(seeds) != self.num_envs:
            raise ValueError(f"seed must be an int or have {self.num_envs} items, got {len(seeds)}")
        self._rngs = [
            rng if env_seed is None else seeding.np_random(env_seed)[0]
            for env_seed, rng in zip(seeds, self._rngs, strict=True)
        ]
        return self.episodes.reset(list(map(_resolve_seed, seeds, self._rngs, strict=True))), {}

    def step(
        self, actions: np.ndarray
    ) -> tuple[Observation, FloatArray, BoolArray, BoolArray, Info]:
        if self.episodes.is_terminated:
            observations, infos = self.reset()
            rewards = np.zeros(self.num_envs)
        else:
            observations, rewards, infos = self.episodes.step(actions)
            infos |= {f"_{key}": np.ones(self.num_envs, bool) for key in infos}
        terminated = np.full(self.num_envs, self.episodes.is_terminated)
        return observations, rewards, terminated, np.zeros_like(terminated), infos

    def render(self) -> tuple[UInt8Array, ...] | None:
        if self.render_mode != "rgb_array":
            return None
        return tuple(map(self.episodes.render_frame, range(self.num_envs)))


def _resolve_seed(seed: int | None, rng: np.random.Generator) -> int:
    return int(rng.integers(2**31)) if seed is None else seed
