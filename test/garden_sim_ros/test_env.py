import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from garden_core import metrics
from garden_sim_ros.garden import Garden

from test.garden_sim_ros.helpers import make_small_bed

ENV_ID = "garden_sim_ros.env.registration:Polyculture-v0"
BED = make_small_bed(days=30, objective="mme")
VARIANTS = [
    {},
    {"action": "binary", "randomise": {"positions": True, "soil": {"evaporation": (0.02, 0.08)}}},
    {"observation": "plants", "randomise": {"bed": True, "dynamics": True}},
]


@pytest.mark.parametrize("options", VARIANTS)
def test_passes_gymnasiums_checks(options):
    check_env(gymnasium.make(ENV_ID, bed=BED, **options).unwrapped)


@pytest.mark.parametrize("options", VARIANTS)
def test_vector_env_matches_single_envs_across_episodes(options):
    native, singles = (
        gymnasium.make_vec(ENV_ID, 3, vectorization_mode=mode, bed=BED, **options)
        for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_allclose(native.reset(seed=5)[0], singles.reset(seed=5)[0], atol=1e-6)
    native.action_space.seed(0)
    ends = 0
    for _ in range(70):
        actions = native.action_space.sample()
        (*actual, info), (*reference, expected) = native.step(actions), singles.step(actions)
        assert info.keys() == expected.keys()
        assert actual[0] in native.observation_space
        for a, b in (*zip(actual, reference, strict=True), *((info[k], expected[k]) for k in info)):
            np.testing.assert_allclose(a, b, atol=1e-6)
        ends += actual[2].all()
    assert ends == 2


def test_seeded_episode_matches_garden_and_thesis_reward():
    env = gymnasium.make(ENV_ID, bed=BED, action="binary", least_reward=0, noise=0)
    garden = Garden(BED, 4)
    env.reset(seed=4)
    rewards = []
    for day in range(BED.days):
        cut = [day == 25, False, False]
        observation, reward, terminated, truncated, info = env.step([1, 1, 0, *cut])
        garden.step([200, 200, 0], cut)
        rewards.append(reward)
        assert reward == pytest.approx(max(metrics.compute_mme(garden.cover(), 3) - 0.2 * 2 / 3, 0))
        assert (terminated, truncated) == (day == BED.days - 1, False)
    assert rewards[0] == 0 < rewards[-1]
    np.testing.assert_allclose(
        observation, [*garden.cover()[:3], *garden.get_ground_truth().moisture], 1e-5
    )
    assert (info["water_l"], info["prunes"]) == (12, 1)


def test_rendering_shows_the_plants_growing():
    env = gymnasium.make(ENV_ID, bed=BED, render_mode="rgb_array")
    env.reset(seed=0)
    bare = env.render()
    for _ in range(BED.days):
        env.step(np.float32([0, 0, 0, -1, -1, -1]))
    green_fractions = [(frame[..., 1] > frame[..., 0]).mean() for frame in (bare, env.render())]
    assert bare.dtype == np.uint8
    assert green_fractions[1] > green_fractions[0] + 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observations": "plants"}, "did you mean 'observation'"),
        ({"randomise": {"bed": True}}, 'need observation="plants"'),
        ({"randomise": {"soil": {"evaporation": (0, 5)}}}, "less than or equal to 0.5"),
        ({"bed": "nowhere.yaml"}, "no such bed file"),
    ],
)
def test_invalid_options_are_reported(options, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make(ENV_ID, **options)


@pytest.mark.parametrize("action", [np.zeros(5), np.full(6, np.nan)])
def test_invalid_action_is_rejected(action):
    env = gymnasium.make(ENV_ID, bed=BED).unwrapped
    env.reset(seed=0)
    with pytest.raises(ValueError, match="an action is 6 numbers"):
        env.step(action)


def test_stable_baselines3_trains_on_env():
    sb3 = pytest.importorskip("stable_baselines3")
    env = gymnasium.make(ENV_ID, bed=BED)
    model = sb3.PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0, device="cpu").learn(128)
    assert [episode["l"] for episode in model.ep_info_buffer] == [BED.days] * 4


def test_import_registers_env_without_ros_or_torch():
    script = (
        "import sys, garden_sim_ros, gymnasium\n"
        "env = gymnasium.make('Polyculture-v0'); env.reset(); env.step(env.action_space.sample())\n"
        "assert not {'rclpy', 'garden_msgs', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
