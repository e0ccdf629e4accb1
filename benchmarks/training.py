"""Training speed against sb3-contrib, and the time to pass the analytic policy from scratch.

Needs `pip install sb3-contrib`. Both run on one thread, and are timed in CPU seconds.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from garden_core.bed import load_bed
from garden_core.cli import print_table
from garden_policy.evaluation import evaluate
from garden_policy.training.networks import HIDDEN_SIZE, LSTM_SIZE
from garden_policy.training.settings import PRESETS
from garden_policy.training.trainer import Trainer
from garden_sim_ros.env.polyculture import PolycultureEnv

BED = load_bed("thesis_b")
THESIS_ACTORS, THESIS_BATCH, THESIS_MINIBATCH = 14, 7600, 513


class TwoTanhLayers(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, HIDDEN_SIZE)
        self.layers = nn.Sequential(
            nn.Linear(space.shape[0], HIDDEN_SIZE),
            nn.Tanh(),
            nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
            nn.Tanh(),
        )

    def forward(self, observation):
        return self.layers(observation)


def measure_sb3_steps_per_s():
    config = PRESETS["thesis_b"]
    options = {"bed": BED, "action": "binary", "least_reward": 0}
    model = RecurrentPPO(
        "MlpLstmPolicy",
        make_vec_env(PolycultureEnv, THESIS_ACTORS, env_kwargs=options),
        learning_rate=config.learning_rate,
        n_steps=round(THESIS_BATCH / THESIS_ACTORS),
        batch_size=THESIS_MINIBATCH,
        n_epochs=config.epochs,
        gamma=config.gamma,
        gae_lambda=config.gae_lambda,
        clip_range=config.clip_coef,
        ent_coef=config.ent_coef,
        vf_coef=config.vf_coef,
        policy_kwargs={
            "features_extractor_class": TwoTanhLayers,
            "lstm_hidden_size": LSTM_SIZE,
            "shared_lstm": True,
            "enable_critic_lstm": False,
            "net_arch": [LSTM_SIZE],
            "activation_fn": nn.Identity,
        },
        device="cpu",
    )
    model.env.reset()
    model.env.step(np.zeros((THESIS_ACTORS, 2 * len(BED.plants))))  # loads the compiled kernels
    started = time.process_time()
    model.learn(THESIS_BATCH)
    return model.num_timesteps / (time.process_time() - started)


def measure_polygarden_steps_per_s(output_directory, pool):
    trainer = Trainer(output_directory, PRESETS["thesis_b"], BED)
    updates = trainer.run(pool)
    next(updates)
    started, before = time.process_time(), trainer.steps
    for _ in range(3):
        next(updates)
    return (trainer.steps - before) / (time.process_time() - started)


def train_until_above_analytic(output_directory, pool):
    """The `quick` preset on the bed, scored every ten updates; scoring is not timed."""
    target_score = evaluate(BED, "analytic", 100)["mme_sum"].mean()
    trainer, elapsed_s = Trainer(output_directory, PRESETS["quick"], BED), 0.0
    updates = trainer.run(pool)
    while trainer.steps < trainer.config.steps:
        started = time.process_time()
        list(zip(range(10), updates, strict=False))
        elapsed_s += time.process_time() - started
        scores = evaluate(BED, trainer.export_model(), 100)
        score, water_l = scores["mme_sum"].mean(), scores["water_l"].mean()
        yield {
            "steps": trainer.steps,
            "CPU s": elapsed_s,
            "mme_sum": score,
            "L": water_l,
            "goal": target_score,
        }
        if score > target_score:
            return


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as temporary_directory, ThreadPoolExecutor(1) as executor:
        sb3_rate, polygarden_rate = (
            measure_sb3_steps_per_s(),
            measure_polygarden_steps_per_s(Path(temporary_directory, "speed"), executor),
        )
        print_table(
            [
                {
                    "sb3-contrib steps/s": sb3_rate,
                    "ours": polygarden_rate,
                    "ratio": polygarden_rate / sb3_rate,
                }
            ]
        )
        print_table(list(train_until_above_analytic(Path(temporary_directory, "race"), executor)))
