"""The request that the executor accepts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from garden_core.records import Plan


@dataclass
class Order:
    """A request for gantry work on one day.

    Attributes:
        id: Idempotency key. An order whose `id` is already stored is not enqueued again.
        plan: The day index, and each plant's dose and cut radius.
        daily: True for the policy's daily plan, False for an extra order.
        requests: Input for operations that `plan` has no field for, by `Operation.name`.
    """

    id: str
    plan: Plan
    daily: bool
    requests: Mapping[str, Any] = field(default_factory=dict)
