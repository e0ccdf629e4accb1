"""The `Operation` protocol, and the data that the executor passes to an operation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.dose_limits import NO_PLANT, AlertCallback
from garden_core.records import Day, GardenState, Level, Treatment
from garden_gantry.config import GantryConfig, Point
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.driver.errors import StallError
from garden_gantry.driver.sequences import park_gantry, prepare_for_motion
from garden_gantry.driver.tool_changer import ToolUnavailableError, mount_tool
from garden_gantry.execution.gantry_store import GantryStore, Task
from garden_gantry.execution.order import Order
from garden_gantry.routing import sort_waypoints


@dataclass(frozen=True)
class PlanningContext:
    """The inputs for planning an order. `order.plan` is validated and has one value per plant."""

    order: Order
    bed: Bed
    machine: GantryConfig
    journal: GantryStore
    state: GardenState | None
    publish_alert: AlertCallback


@dataclass(frozen=True)
class ExecutionContext:
    """The state of one work cycle. `skipped_plants` holds the plants blocked by an obstacle."""

    driver: GantryDriver
    bed: Bed
    day: int
    publish_alert: AlertCallback
    skipped_plants: set[int] = field(default_factory=set)


class ReportColumn(NamedTuple):
    """A column of the dry-run table. `values` has one entry per plant; None prints as a dash."""

    header: str
    float_format: str
    values: Sequence[float | None]


class Operation[P](Protocol):
    """One type of gantry work. `P` is the type of a task's parameters.

    A subclass sets the two names and implements `plan_tasks`, `get_position` and `execute_task`.
    The default methods keep its tasks in the gantry store, which gives them approval, expiry,
    cancellation, history and a dry-run column. `P` must then be JSON-serializable.

    Attributes:
        name: Stored identifier in lower snake case. It names the operation's task table and its
            rows in the history, so it must never change.
        plural_name: Used in the alert code `<plural_name>_pending`, the status key
            `pending_<plural_name>` and messages.
    """

    name: str
    plural_name: str

    def plan_tasks(self, context: PlanningContext) -> list[Task[P]]:
        """Return the order's tasks after applying all limits. Must not write to the store.

        Raises:
            InputError: The request is invalid. The whole order is rejected.
        """

    def get_position(self, context: ExecutionContext, task: Task[P]) -> Point:
        """Return where `task` starts, in metres in the bed frame. Routing uses only x and y."""

    def execute_task(self, context: ExecutionContext, task: Task[P]) -> None:
        """Move to the task and execute it. The gantry is homed and the tool is mounted.

        Call `begin_task` on the store before actuating and `set_task_state` afterwards, so that
        a retry or a restart does not repeat the task.

        Raises:
            GantryError: The work cycle stops the machine, homes it and retries the pending tasks.
        """

    def get_tool_name(self, machine: GantryConfig) -> str:
        """Return the key in `machine.tools` of the tool to mount, or "" for an empty mount."""
        return ""

    def requires_approval(self, machine: GantryConfig) -> bool:
        """Return whether each task waits for an operator's approval."""
        return False

    def parse_parameters(self, stored_value: Any) -> P:
        """Convert a task's decoded JSON parameters to `P`."""
        return stored_value

    def describe_task(self, task: Task[P]) -> dict[str, Any]:
        """Return the values that an operator sees before approving `task`."""
        return {}

    def save_tasks(
        self, context: PlanningContext, tasks: Sequence[Task[P]], approved: bool
    ) -> None:
        """Store planned tasks. Runs in the transaction that stores the order."""
        order = context.order
        for task in tasks:
            context.journal.add_task(self.name, order.id, order.plan.day, task, approved)

    def load_tasks(self, journal: GantryStore, state: str) -> list[Task[P]]:
        """Return the stored tasks in `state` that belong to the current bed revision."""
        return [
            Task(task.plant, self.parse_parameters(task.parameters), task.id)
            for task in journal.list_tasks(self.name, state)
        ]

    def is_task_valid(self, task: Task[P], machine: GantryConfig, new_stems_m: FloatArray) -> bool:
        """Return whether a queued task is still safe with stems at these (x, y) positions."""
        return True

    def list_ready_tasks(self, context: ExecutionContext) -> list[Task[P]]:
        """Return the tasks that may be executed now."""
        return self.load_tasks(context.driver.journal, "approved")

    def on_tool_unavailable(
        self, context: ExecutionContext, tasks: Sequence[Task[P]], error: ToolUnavailableError
    ) -> bool:
        """Handle a failed tool mount. Return True to execute `tasks` without the tool."""
        message = f"{error}; the {self.plural_name} are skipped"
        context.publish_alert(Level.WARNING, "no_tool", message, NO_PLANT)
        for task in tasks:
            context.driver.journal.set_task_state(self.name, task.id, "failed")
        return False

    def skip_blocked_tasks(
        self, context: ExecutionContext, stall: StallError, active_task: Task[P] | None
    ) -> None:
        """Drop tasks after a repeated stall, and add their plants to `context.skipped_plants`.

        `active_task` is the task that stalled, if it belongs to this operation.
        """
        for task in self.list_ready_tasks(context):
            context.driver.journal.set_task_state(self.name, task.id, "failed")
            context.skipped_plants.add(task.plant)

    def update_treatment(self, journal: GantryStore, treatment: Treatment) -> None:
        """Write the operation's results for `treatment.day` into `treatment`."""
        return

    def get_report_columns(self, journal: GantryStore, treatment: Treatment) -> list[ReportColumn]:
        """Return the operation's dry-run columns for `treatment.day`."""
        progress = journal.list_task_progress(self.name, treatment.day)
        fractions = {task.plant: fraction for task, fraction in progress}
        values = [fractions.get(plant) for plant in range(len(treatment.dose_ml))]
        return [ReportColumn(self.name, ".2f", values)] if fractions else []


def prepare_tasks[P](
    operation: Operation[P], context: ExecutionContext, tasks: Sequence[Task[P]]
) -> list[Task[P]]:
    """Mount the operation's tool and return the tasks to execute, in route order."""
    machine = context.driver.machine
    try:
        mount_tool(context.driver, operation.get_tool_name(machine))
    except ToolUnavailableError as error:
        if not operation.on_tool_unavailable(context, tasks, error):
            return []
    positions = [operation.get_position(context, task) for task in tasks]
    return [tasks[index] for index in sort_waypoints(machine, positions)]


def execute_immediately[P](operation: Operation[P], driver: GantryDriver) -> Iterator[Task[P]]:
    """Home, execute an operation that no order stores, and park. Yield each completed task."""
    store = driver.journal.store
    context = ExecutionContext(
        driver, store.get_bed(), store.get_last_day(Day) or 0, lambda *_: None
    )
    tasks = operation.list_ready_tasks(context)
    with driver.stop_on_error():
        prepare_for_motion(driver)
        for task in prepare_tasks(operation, context, tasks):
            operation.execute_task(context, task)
            yield task
        park_gantry(driver)
