"""Weeding: the rotary tool mows the weeds that photos show to be growing."""

from typing import Any

from garden_core.arrays import FloatArray
from garden_core.dose_limits import NO_PLANT
from garden_core.records import GardenState
from garden_gantry.config import GantryConfig, Point
from garden_gantry.driver.blade import follow_blade_paths
from garden_gantry.execution.gantry_store import Task
from garden_gantry.operations.base import ExecutionContext, Operation, PlanningContext
from garden_gantry.operations.weeding_plan import (
    DETECTION_DAYS,
    MowingPass,
    get_mount_path,
    get_protected_circles,
    get_stem_circles,
    is_pass_clear,
    list_confirmed_weeds,
    plan_mowing_pass,
)

# A plant that an edit adds or moves has no estimate yet, and may be a large transplant.
NEW_PLANT_RADIUS_M = 0.25


class WeedOperation(Operation[MowingPass]):
    """Mows weeds as part of the daily order. An interrupted pass is never resumed."""

    name = "weed"
    plural_name = "weeds"

    def plan_tasks(self, context: PlanningContext) -> list[Task[MowingPass]]:
        machine, state, store = context.machine, context.state, context.journal.store
        weeding, day = machine.section.weeding, context.order.plan.day
        is_enabled = weeding.enabled
        if is_enabled is None:
            is_enabled = not machine.simulated or context.bed.weeds is not None
        if not (is_enabled and context.order.daily and state and len(state.weed_x_m)):
            return []
        first_day = day - DETECTION_DAYS
        earlier_states = store.get_records(GardenState, first_day, day)
        mown = [
            (task_day, self.parse_parameters(task.parameters))
            for task_day, task in context.journal.list_started_tasks(self.name, first_day)
        ]
        # The latest revision includes plants sown today, which `context.bed` does not have yet.
        bed = store.get_bed()
        circles = get_protected_circles(bed, [*earlier_states, state], day)
        tasks = [
            Task(NO_PLANT, mowing_pass)
            for weed in list_confirmed_weeds(state, earlier_states, mown).round(4).tolist()
            if (mowing_pass := plan_mowing_pass(bed, machine, weed, circles))
        ]
        return tasks[: weeding.max_per_day]

    def requires_approval(self, machine: GantryConfig) -> bool:
        approve = machine.section.weeding.approve
        return not machine.simulated if approve is None else approve

    def parse_parameters(self, stored_value: Any) -> MowingPass:
        return MowingPass(*stored_value)

    def describe_task(self, task: Task[MowingPass]) -> dict[str, Any]:
        weed = task.parameters
        return {"x_m": weed.x_m, "y_m": weed.y_m, "radius_m": weed.radius_m}

    def is_task_valid(
        self, task: Task[MowingPass], machine: GantryConfig, new_stems_m: FloatArray
    ) -> bool:
        return is_pass_clear(
            machine, task.parameters, get_stem_circles(new_stems_m, NEW_PLANT_RADIUS_M)
        )

    def get_tool_name(self, machine: GantryConfig) -> str:
        return "cutter"

    def get_position(self, context: ExecutionContext, task: Task[MowingPass]) -> Point:
        return get_mount_path(context.driver.machine, task.parameters)[0]

    def execute_task(self, context: ExecutionContext, task: Task[MowingPass]) -> None:
        driver = context.driver
        if not driver.journal.begin_task(self.name, task.id):
            return
        path = get_mount_path(driver.machine, task.parameters)
        fraction = max(follow_blade_paths(driver, [path]), default=0)
        driver.journal.set_task_state(self.name, task.id, "done", fraction)
