"""One work cycle: home, execute the day's stored tasks of every operation, and park."""

from collections.abc import Callable
from typing import Any

from garden_core.bed import Bed
from garden_core.dose_limits import NO_PLANT, AlertCallback
from garden_core.records import Level
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.driver.errors import BladeJamError, GantryError, HomingError, StallError
from garden_gantry.driver.sequences import park_gantry, prepare_for_motion
from garden_gantry.execution.gantry_store import Task
from garden_gantry.execution.order_validation import get_target_label
from garden_gantry.operations.base import ExecutionContext, Operation, prepare_tasks
from garden_gantry.operations.registry import OPERATIONS

# Called with the completed and the total task count.
ProgressCallback = Callable[[int, int], None]
MAX_ATTEMPTS = 4


class WorkCycle:
    """Executes the ready tasks of `day`, and retries after a recoverable fault."""

    def __init__(
        self,
        driver: GantryDriver,
        bed: Bed,
        day: int,
        publish_alert: AlertCallback,
        on_progress: ProgressCallback,
    ) -> None:
        self._context = ExecutionContext(driver, bed, day, publish_alert)
        self._on_progress = on_progress
        self._active_operation: Operation[Any] | None = None
        self._active_task: Task[Any] | None = None
        self._completed_count = 0
        self._task_count = sum(
            len(operation.list_ready_tasks(self._context)) for operation in OPERATIONS
        )

    def run(self) -> None:
        """Execute the cycle. Does nothing if there are no tasks and the gantry is parked.

        Raises:
            StallError: An obstacle blocked some tasks. All reachable tasks were executed.
            GantryError: Homing failed, or `MAX_ATTEMPTS` attempts failed.
        """
        context = self._context
        driver = context.driver
        state = driver.journal.state
        home_position = list(driver.machine.home_m)
        is_away = any(list(bound) != home_position for bound in state.position_bounds or ())
        if not (self._task_count or state.tool or is_away):
            return
        stalls: list[StallError] = []
        for remaining_attempts in reversed(range(MAX_ATTEMPTS)):
            self._active_task = None
            try:
                with driver.stop_on_error():
                    prepare_for_motion(driver, was_idle=remaining_attempts == MAX_ATTEMPTS - 1)
                    for operation in OPERATIONS:
                        self._execute_operation(operation)
                    park_gantry(driver)
                break
            except GantryError as error:
                if isinstance(error, BladeJamError):
                    message = f"{error} and was switched off; clear it"
                    context.publish_alert(Level.ERROR, "blade_jammed", message, NO_PLANT)
                if not remaining_attempts or isinstance(error, HomingError):
                    raise
                message = f"{error}; trying again"
                context.publish_alert(Level.WARNING, "gantry_retry", message, NO_PLANT)
                if isinstance(error, StallError):
                    stalls.append(error)
                    if len(stalls) > 1:
                        self._skip_blocked_targets(error)
        if plants := sorted(context.skipped_plants):
            labels = ", ".join(get_target_label(context.bed, plant) for plant in plants)
            raise StallError(f"{stalls[-1]} again, so these were skipped: {labels}")

    def _execute_operation(self, operation: Operation[Any]) -> None:
        if not (tasks := operation.list_ready_tasks(self._context)):
            return
        self._active_operation = operation
        for task in prepare_tasks(operation, self._context, tasks):
            self._active_task = task
            operation.execute_task(self._context, task)
            self._completed_count += 1
            self._on_progress(self._completed_count, max(self._task_count, self._completed_count))
        self._active_task = None

    def _skip_blocked_targets(self, stall: StallError) -> None:
        for operation in OPERATIONS:
            active_task = self._active_task if operation is self._active_operation else None
            operation.skip_blocked_tasks(self._context, stall, active_task)
