"""The `Policy` protocol, and policy lookup by name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from garden_core.arrays import StateDict
from garden_core.bed import Bed
from garden_core.errors import InputError, format_unknown_name_error
from garden_core.records import GardenState, Plan, Treatment
from garden_policy.baselines import BaselinePolicy
from garden_policy.conditions import DailyConditions
from garden_policy.names import POLICY_NAMES, RULES
from garden_policy.onnx_model import OnnxModel, load_model
from garden_policy.onnx_policy import OnnxPolicy
from garden_policy.water_balance import WaterBalancePolicy


class Policy(Protocol):
    """Plans the treatments of one bed, one day at a time."""

    def compute_plan(
        self,
        state: GardenState,
        past_treatments: Sequence[Treatment],
        conditions: DailyConditions | None = None,
    ) -> Plan:
        """Return the plan for `state.day`.

        Args:
            state: The current estimate.
            past_treatments: The treatments executed since the previous call.
            conditions: The day's weather and irrigation advice. A real soil needs them.
        """

    def state_dict(self) -> StateDict:
        """Return the arrays that `load_policy` needs to resume. The keys are a stored format."""


def resolve_policy(policy: str | Path) -> str | OnnxModel:
    """Return the model that `policy` identifies, or the name of a policy that needs no model."""
    name = str(policy).lower()
    if name in POLICY_NAMES:
        return load_model(name) if name == "ppo" else name
    if name.endswith(".onnx") or Path(policy).is_file():
        return load_model(policy)
    raise InputError(
        f"{format_unknown_name_error('policy', str(policy), POLICY_NAMES)} (or give an .onnx file)"
    )


def load_policy(
    name_or_path: str | Path, bed: Bed, seed: int = 0, state_dict: StateDict | None = None
) -> Policy:
    """Create a policy for `bed`.

    Args:
        name_or_path: One of `POLICY_NAMES`, or the path of an .onnx file.
        bed: The current bed revision.
        seed: Random seed, for policies that sample.
        state_dict: The result of an earlier `Policy.state_dict`, to resume from.

    Raises:
        InputError: The name is unknown, or the model is invalid or incompatible with `bed`.
    """
    policy = resolve_policy(name_or_path)
    bed = bed.changed(weather=None)  # a policy gets its weather with each day's conditions
    if isinstance(policy, OnnxModel):
        return OnnxPolicy(policy, bed, state_dict)
    if policy == "water_balance":
        return WaterBalancePolicy()
    if policy in RULES:
        return BaselinePolicy(policy, bed)
    from garden_policy.lookahead import Lookahead  # needs SciPy, which is slow to import

    return Lookahead(bed, seed, state_dict)
