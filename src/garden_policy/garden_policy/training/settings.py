"""Training hyperparameters and presets."""

import math
from dataclasses import dataclass, replace
from typing import Any

from garden_core.errors import InputError
from garden_policy.action_space import DEFAULT_COSTS, ActionCosts, ObservationType
from garden_sim_ros.env.observations import OBSERVATION_VERSION


@dataclass(frozen=True)
class TrainingConfig:
    """Hyperparameters of a training run. The defaults are the `general` preset.

    A row is a plant or, for the thesis's observation, a bed. A step is one day of one row.
    """

    observation: ObservationType = "plant"
    observation_version: int = OBSERVATION_VERSION
    use_lstm: bool = True
    steps: int = 140_000_000
    seed: int = 0
    # None selects each objective's default.
    water_price: float | None = None
    cut_price: float | None = None
    # Each episode's costs, which the network observes, are sampled within this factor of those.
    price_spread: float = 2.0

    # Each update learns from the whole seasons of `tasks` × `rows_per_task` rows.
    tasks: int = 4
    rows_per_task: int = 512
    # Number of rollouts of each garden.
    copies: int = 4
    # Collect the next rollouts during the update.
    overlap: bool = True

    epochs: int = 1
    minibatches: int = 20
    learning_rate: float = 2e-3
    ent_coef: float = 2e-3
    # Decay `learning_rate` and `ent_coef` linearly to zero.
    anneal: bool = True
    gamma: float = 0.995
    gae_lambda: float = 0.9
    clip_coef: float = 0.2
    vf_coef: float = 1.0

    @property
    def costs(self) -> dict[str, ActionCosts]:
        configured = {"water": self.water_price, "cut": self.cut_price}
        overrides = {key: price for key, price in configured.items() if price is not None}
        return {name: costs._replace(**overrides) for name, costs in DEFAULT_COSTS.items()}

    def to_stored_dict(self) -> dict[str, Any]:
        """Return the values by the keys that ONNX metadata and training checkpoints use."""
        return {
            "observation": self.observation,
            "memory": self.use_lstm,
            "steps": self.steps,
            "seed": self.seed,
            "water_price": self.water_price,
            "cut_price": self.cut_price,
            "price_spread": self.price_spread,
            "tasks": self.tasks,
            "rows_per_task": self.rows_per_task,
            "copies": self.copies,
            "overlap": self.overlap,
            "epochs": self.epochs,
            "minibatches": self.minibatches,
            "learning_rate": self.learning_rate,
            "entropy_weight": self.ent_coef,
            "anneal": self.anneal,
            "discount": self.gamma,
            "gae_lambda": self.gae_lambda,
            "clip": self.clip_coef,
            "value_weight": self.vf_coef,
        }


# Table A.2 of the thesis, with minibatches rounded to whole seasons. It does not give the epochs.
_THESIS_A = TrainingConfig(
    observation="thesis",
    steps=240_000,
    water_price=0.2,
    cut_price=0.0,
    price_spread=1.0,
    tasks=1,
    rows_per_task=12,
    copies=1,
    overlap=False,
    epochs=10,
    minibatches=4,
    learning_rate=1e-3,
    ent_coef=1e-3,
    anneal=False,
    gamma=0.99,
    gae_lambda=0.95,
    clip_coef=0.3,
)
_QUICK = TrainingConfig(
    steps=6_000_000, price_spread=1.0, tasks=2, rows_per_task=384, minibatches=12
)

PRESETS = {
    "general": TrainingConfig(),
    "large": TrainingConfig(
        steps=500_000_000,
        tasks=12,
        rows_per_task=896,
        epochs=2,
        minibatches=16,
        learning_rate=1.5e-3,
    ),
    "quick": _QUICK,
    "fine_tune": replace(_QUICK, tasks=4, minibatches=4, learning_rate=2e-4, ent_coef=0.0),
    "thesis_a": _THESIS_A,
    "thesis_b": replace(_THESIS_A, steps=5_000_000, rows_per_task=76, minibatches=15, gamma=0.9),
}


def load_preset(preset: str, **overrides: Any) -> TrainingConfig:
    """Return the preset with every override that is not None applied."""
    provided = {key: value for key, value in overrides.items() if value is not None}
    for key, value in provided.items():
        if isinstance(value, float) and math.isnan(value):
            raise InputError(f"{key.replace('_', ' ')}: should be a number")
    return replace(PRESETS[preset], **provided)
