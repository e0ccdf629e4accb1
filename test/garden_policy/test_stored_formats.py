"""The keys that format-1 models and checkpoints contain."""

from dataclasses import fields

import pytest

from garden_core.bed import load_bed
from garden_policy.onnx_model import ModelMetadata, load_model
from garden_policy.registry import load_policy
from garden_policy.training.settings import TrainingConfig


def test_stored_config_matches_shipped_model_metadata():
    stored = TrainingConfig().to_stored_dict()
    assert stored.keys() == load_model("ppo").metadata.settings.keys()
    # `observation_version` has its own key in the metadata.
    assert len(stored) == len(fields(TrainingConfig)) - 1


def test_model_metadata_keys_are_stable():
    assert set(ModelMetadata.model_fields) == {
        *("format_version", "observation_version", "observation", "features", "prices"),
        *("layout", "trained_on", "steps", "settings"),
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ppo", {"state", "owed", "cuts", "model_checksum"}),
        ("lookahead", {"planned_on", "doses_ml", "since", "rate", "cuts", "done"}),
    ],
)
def test_policy_checkpoint_keys_are_stable(name, expected):
    assert set(load_policy(name, load_bed("thesis_a")).state_dict()) == expected
