"""Pruning: the cutter follows arcs around a plant."""

from typing import Any

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.records import Level, Treatment
from garden_gantry.config import GantryConfig, Point
from garden_gantry.driver.blade import follow_blade_paths
from garden_gantry.execution.gantry_store import GantryStore, Task
from garden_gantry.operations.base import ExecutionContext, Operation, PlanningContext, ReportColumn
from garden_gantry.operations.pruning_path import (
    CutPath,
    InfeasiblePathError,
    is_path_clear,
    plan_cut_path,
)


class PruneOperation(Operation[CutPath]):
    """Cuts plants back to `Plan.cut_radius_m`. An interrupted cut is never resumed."""

    name = "cut"
    plural_name = "cuts"

    def plan_tasks(self, context: PlanningContext) -> list[Task[CutPath]]:
        order, machine, state = context.order, context.machine, context.state
        radius_m = order.plan.cut_radius_m
        if not radius_m.any():
            return []
        # The latest revision includes plants sown today, which `context.bed` does not have yet.
        latest_bed = context.journal.store.get_bed()
        tasks = []
        for plant in np.flatnonzero(radius_m).tolist():
            try:
                if order.daily and not machine.simulated and not (state and state.photographed):
                    raise InfeasiblePathError("no photo shows its size today")
                path = plan_cut_path(
                    latest_bed, machine, plant, radius_m[plant], state, order.plan.day
                )
                tasks.append(Task(plant, path))
            except InfeasiblePathError as error:
                message = f"{context.bed.get_plant_label(plant)} is not cut: {error}"
                context.publish_alert(Level.INFO, "not_cut", message, plant)
        return tasks

    def requires_approval(self, machine: GantryConfig) -> bool:
        return machine.requires_cut_approval

    def parse_parameters(self, stored_value: Any) -> CutPath:
        return CutPath(*stored_value)

    def describe_task(self, task: Task[CutPath]) -> dict[str, Any]:
        path = task.parameters
        return {
            "radius_m": path.radius_m,
            "height_m": path.height_m,
            "share_of_ring": path.fraction,
        }

    def is_task_valid(
        self, task: Task[CutPath], machine: GantryConfig, new_stems_m: FloatArray
    ) -> bool:
        cutter = machine.section.cutter
        return cutter is not None and is_path_clear(task.parameters, cutter, new_stems_m)

    def get_position(self, context: ExecutionContext, task: Task[CutPath]) -> Point:
        path = task.parameters
        x_m, y_m = path.arcs[0][0]
        return context.driver.machine.get_mount_position("cutter", x_m, y_m, path.height_m)

    def get_tool_name(self, machine: GantryConfig) -> str:
        return "cutter"

    def execute_task(self, context: ExecutionContext, task: Task[CutPath]) -> None:
        driver = context.driver
        machine, journal = driver.machine, driver.journal
        path: CutPath = task.parameters
        arcs = [
            [machine.get_mount_position("cutter", x, y, path.height_m) for x, y in arc]
            for arc in path.arcs
        ]
        if not journal.begin_task(self.name, task.id):
            return
        fraction = 0.0
        for path_fraction in follow_blade_paths(driver, arcs):
            fraction = path.fraction * path_fraction
            journal.set_task_state(self.name, task.id, "unfinished", fraction)
        journal.set_task_state(self.name, task.id, "done", fraction)

    def update_treatment(self, journal: GantryStore, treatment: Treatment) -> None:
        """Record each plant's most complete cut."""
        for task, fraction in journal.list_task_progress(self.name, treatment.day):
            treatment.cut_radius_m[task.plant] = self.parse_parameters(task.parameters).radius_m
            treatment.cut_share[task.plant] = min(round(fraction, 9), 1)

    def get_report_columns(self, journal: GantryStore, treatment: Treatment) -> list[ReportColumn]:
        return [
            ReportColumn("cut to (m)", ".3f", [value or None for value in treatment.cut_radius_m]),
            ReportColumn("share of ring", ".2f", [value or None for value in treatment.cut_share]),
        ]
