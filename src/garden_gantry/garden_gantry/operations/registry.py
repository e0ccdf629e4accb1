"""The operations that an order can request."""

from typing import Any

from garden_gantry.operations.base import Operation
from garden_gantry.operations.prune import PruneOperation
from garden_gantry.operations.sow import SowOperation
from garden_gantry.operations.water import WaterOperation
from garden_gantry.operations.weed import WeedOperation

# In execution order. Soil readings and scans are not listed: a service call starts them.
OPERATIONS: list[Operation[Any]] = [
    WaterOperation(),
    SowOperation(),
    PruneOperation(),
    WeedOperation(),
]
