from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from garden_core.bed import bed_from_dict, load_bed
from garden_core.errors import InputError
from garden_policy.evaluation import evaluate
from garden_policy.onnx_model import load_model
from garden_policy.training import rollout
from garden_policy.training.export import LOGIT_TOLERANCE, compute_export_error
from garden_policy.training.ppo import RolloutBatch, compute_gae, compute_log_prob_and_entropy
from garden_policy.training.settings import PRESETS
from garden_policy.training.trainer import Trainer

from test.garden_policy.helpers import make_plant

TINY_CONFIG = replace(PRESETS["quick"], steps=2400, tasks=1, rows_per_task=24, minibatches=2)


def make_short_bed(**keys):
    plants = [make_plant("kale", 0.2, 0.2, sow_day=-15), make_plant("radish", 0.4, 0.2, sow_day=6)]
    return bed_from_dict({"size_m": [0.6, 0.4], "days": 25, "plants": plants, **keys})


def run_updates(trainer, updates=None):
    with ThreadPoolExecutor(1) as pool:
        return list(islice(trainer.run(pool), updates))


def collect_experience(trainer):
    weights = {name: part.numpy() for name, part in trainer.network.state_dict().items()}
    return rollout.collect_rollout(
        trainer.config, trainer.bed, trainer.shape, weights, (0,)
    ).experience


def test_gae_matches_recursive_definition():
    reward, value = torch.randn(2, 9, 3, generator=torch.Generator().manual_seed(0))
    valid = torch.arange(9)[:, None] < torch.tensor([8, 8, 4])
    expected = torch.zeros(9, 3)
    for day in range(7, -1, -1):
        td_error = reward[day] + TINY_CONFIG.gamma * value[day + 1] - value[day]
        expected[day] = valid[day] * (
            td_error + TINY_CONFIG.gamma * TINY_CONFIG.gae_lambda * expected[day + 1]
        )
    torch.testing.assert_close(compute_gae(reward, value, valid, TINY_CONFIG), expected)


def test_log_prob_matches_torch_and_applies_masks():
    logits = torch.randn(4, 1, 9, generator=torch.Generator().manual_seed(0))
    level, cut = torch.tensor([[0], [3], [7], [1]]), torch.tensor([[1], [0], [1], [0]]).bool()
    can_cut = torch.tensor([[1], [1], [1], [0]]).bool()
    doses = torch.distributions.Categorical(logits=logits[..., :-1])
    cuts = torch.distributions.Bernoulli(logits=logits[..., -1])
    log_prob, entropy = compute_log_prob_and_entropy(
        logits, level, cut, torch.ones_like(cut), can_cut
    )
    expected = doses.log_prob(level) + cuts.log_prob(cut.float()) * can_cut
    torch.testing.assert_close(log_prob, expected[:, 0])
    torch.testing.assert_close(entropy, (doses.entropy() + cuts.entropy() * can_cut)[:, 0])


@pytest.mark.parametrize("bed", [make_short_bed(), None])
def test_learner_log_prob_matches_rollout(tmp_path, bed):
    trainer = Trainer(tmp_path, TINY_CONFIG, bed, load_model("ppo"))
    rollouts = RolloutBatch.from_rollouts([collect_experience(trainer)], torch.device("cpu"))
    logits = trainer.network.compute_logits(trainer.network(rollouts.observation.float()))
    choices = rollouts.dose_level, rollouts.cut, rollouts.can_water, rollouts.can_cut
    error = compute_log_prob_and_entropy(logits, *choices)[0] - rollouts.log_prob
    assert error[rollouts.valid].abs().max() < 0.05


def test_fine_tuning_loads_weights_that_match_onnx(tmp_path):
    model = load_model("ppo")
    trainer = Trainer(tmp_path, TINY_CONFIG, initial_model=model)
    rollouts = collect_experience(trainer)["observation"]
    assert compute_export_error(trainer.network, model, rollouts) < LOGIT_TOLERANCE
    assert compute_export_error(Trainer(tmp_path, TINY_CONFIG).network, model, rollouts) > 1


def test_higher_water_price_reduces_water_use(tmp_path):
    def train_and_get_litres(price):
        config = replace(
            TINY_CONFIG, steps=40_000, rows_per_task=128, minibatches=4, water_price=price
        )
        return run_updates(Trainer(tmp_path / str(price), config, make_short_bed()))[-1][
            "water_l_per_plant"
        ]

    assert train_and_get_litres(3.0) < 0.5 * train_and_get_litres(0.0)


@pytest.mark.parametrize("overlap", [True, False])
def test_resumed_training_equals_uninterrupted_training(tmp_path, overlap):
    config = replace(TINY_CONFIG, overlap=overlap)
    uninterrupted, stopped = (Trainer(tmp_path / name, config, make_short_bed()) for name in "ab")
    run_updates(uninterrupted)
    run_updates(stopped, 2)
    stopped.save_checkpoint()
    resumed = Trainer(tmp_path / "b", config, make_short_bed())
    assert len(run_updates(resumed)) == 2
    torch.testing.assert_close(
        resumed.network.state_dict(), uninterrupted.network.state_dict(), rtol=0, atol=0
    )


@pytest.mark.parametrize(("days", "message"), [(1, "anything to learn"), (401, "at most 400 days")])
def test_unsupported_season_length_is_rejected(tmp_path, days, message):
    with pytest.raises(InputError, match=message):
        Trainer(tmp_path, TINY_CONFIG, make_short_bed(days=days))


def test_incompatible_output_directory_is_rejected(tmp_path):
    (tmp_path / "policy.onnx").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        Trainer(tmp_path, TINY_CONFIG)
    Trainer(tmp_path / "run", TINY_CONFIG).save_checkpoint()
    with pytest.raises(InputError, match="differs in: cut_price"):
        Trainer(tmp_path / "run", replace(TINY_CONFIG, cut_price=1.0))
    checkpoint = tmp_path / "run" / "checkpoint.pt"
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        Trainer(tmp_path / "run", TINY_CONFIG)


@pytest.mark.parametrize("lstm_option", ["--memory", "--no-memory"])
def test_command_trains_layout_specific_thesis_network(tmp_path, run_cli, lstm_option):
    options = "--preset", "thesis_a", "--steps", 1200, "--workers", 1, "--out", tmp_path
    path = run_cli("train", *options, lstm_option, "--json").json["model"]
    curves = EventAccumulator(str(tmp_path)).Reload()
    assert {"mme_sum", "kl", "steps_per_s"} <= set(curves.Tags()["scalars"])
    assert load_model(path).metadata.steps == 1200

    litres = evaluate(load_bed("thesis_a_turnip"), path, 2)["water_l"]
    np.testing.assert_allclose(litres * 5, np.round(litres * 5))
    result = run_cli("evaluate", "--bed", "thesis_b", "--policy", path, code=2)
    assert "policy.onnx: fits only the 3-plant layout of thesis_a" in result.stderr
