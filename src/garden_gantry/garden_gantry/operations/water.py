"""Watering. A task is one plant's dose; the store records each valve pulse against it."""

import math
from collections.abc import Sequence

import numpy as np

from garden_core.bed import Bed
from garden_core.dose_limits import (
    NO_PLANT,
    bound_daily_doses,
    clamp_doses,
    get_remaining_quota_ml,
)
from garden_core.irrigation.advisor import get_journal_advice
from garden_core.irrigation.bounds import is_bounded_in_simulation
from garden_core.records import Level, Treatment
from garden_gantry.config import GantryConfig, Point
from garden_gantry.driver.driver import compute_valve_time_ms
from garden_gantry.driver.errors import StallError
from garden_gantry.driver.tool_changer import ToolUnavailableError
from garden_gantry.execution.gantry_store import Dose, GantryStore, Task
from garden_gantry.firmware.parameters import Z
from garden_gantry.operations.base import ExecutionContext, Operation, PlanningContext, ReportColumn

# Water dispensed within this distance of a stem is attributed to that plant.
WATERING_RADIUS_M = 0.05
# Targets this far in front of a stall position also count as blocked.
OBSTACLE_MARGIN_M = 0.02


class WaterOperation(Operation[Dose]):
    """Dispenses `Plan.dose_ml`, within the dose limits. A partial dose is resumed on retry."""

    name = "water"
    plural_name = "doses"

    def plan_tasks(self, context: PlanningContext) -> list[Task[Dose]]:
        order, bed, machine = context.order, context.bed, context.machine
        day = order.plan.day
        dose_ml = order.plan.dose_ml.copy()
        minimum_dose_ml = np.zeros(len(bed.plants))
        if order.daily:
            is_bounded = not machine.simulated or is_bounded_in_simulation(bed)
            advice = get_journal_advice(context.journal.store, bed, day) if is_bounded else None
            dose_ml, minimum_dose_ml = bound_daily_doses(
                bed, day, dose_ml, advice, context.state, context.publish_alert
            )
            imported_ml = context.journal.get_imported_daily_ml(day, len(bed.plants))
            dose_ml = np.maximum(dose_ml - imported_ml, 0)
        for plant in np.flatnonzero(dose_ml).tolist():
            if get_watering_position(bed, machine, plant) is None:
                dose_ml[plant] = 0
                message = f"{bed.get_plant_label(plant)} is out of reach"
                context.publish_alert(Level.WARNING, "out_of_reach", message, plant)
        committed_ml = context.journal.get_committed_ml(day, len(bed.plants))
        quota_ml = get_remaining_quota_ml(bed, committed_ml, machine.daily_limit_ml)
        dose_ml = clamp_doses(bed, dose_ml, minimum_dose_ml, quota_ml, context.publish_alert)
        return [
            Task(plant, Dose(order.id, plant, ml))
            for plant, ml in enumerate(dose_ml.tolist())
            if ml > 0
        ]

    def save_tasks(
        self, context: PlanningContext, tasks: Sequence[Task[Dose]], approved: bool
    ) -> None:
        for task in tasks:
            context.journal.add_dose(task.parameters)

    def list_ready_tasks(self, context: ExecutionContext) -> list[Task[Dose]]:
        machine = context.driver.machine
        return [
            Task(dose.plant, dose)
            for dose in context.driver.journal.get_remaining_doses(context.day)
            if compute_valve_time_ms(dose.ml, machine.flow_ml_per_s) > 0
            and dose.plant not in context.skipped_plants
            and get_watering_position(context.bed, machine, dose.plant)
        ]

    def get_position(self, context: ExecutionContext, task: Task[Dose]) -> Point:
        position = get_watering_position(context.bed, context.driver.machine, task.plant)
        assert position is not None, "list_ready_tasks returns only reachable plants"
        return position

    def get_tool_name(self, machine: GantryConfig) -> str:
        return "nozzle" if "nozzle" in machine.tools else ""

    def on_tool_unavailable(
        self, context: ExecutionContext, tasks: Sequence[Task[Dose]], error: ToolUnavailableError
    ) -> bool:
        context.publish_alert(Level.WARNING, "no_tool", f"{error}; watering without it", NO_PLANT)
        return True

    def execute_task(self, context: ExecutionContext, task: Task[Dose]) -> None:
        context.driver.move_via_safe_height(self.get_position(context, task))
        context.driver.dispense_water(context.day, task.parameters)

    def skip_blocked_tasks(
        self, context: ExecutionContext, stall: StallError, active_task: Task[Dose] | None
    ) -> None:
        """Skip the stalled plant and all plants beyond the obstacle on the stalled axis."""
        if active_task is None:
            return
        if stall.axis is not None and stall.axis != Z and stall.position_m is not None:
            limit_m = stall.position_m - OBSTACLE_MARGIN_M
            for task in self.list_ready_tasks(context):
                if self.get_position(context, task)[stall.axis] > limit_m:
                    context.skipped_plants.add(task.plant)
        context.skipped_plants.add(active_task.plant)

    def update_treatment(self, journal: GantryStore, treatment: Treatment) -> None:
        treatment.dose_ml = journal.get_dispensed_ml(treatment.day, len(treatment.dose_ml))[
            :NO_PLANT
        ]

    def get_report_columns(self, journal: GantryStore, treatment: Treatment) -> list[ReportColumn]:
        return [ReportColumn("water (mL)", ".0f", treatment.dose_ml.tolist())]


def get_watering_position(bed: Bed, machine: GantryConfig, plant: int) -> Point | None:
    """Return the tool mount's position for watering `plant`, or None if it is unreachable."""
    stem = (bed.plants[plant].x_m, bed.plants[plant].y_m)
    position = machine.clamp_to_workspace(
        machine.get_nozzle_mount_position(*stem, machine.water_height_m)
    )
    distance_m = math.dist(machine.get_nozzle_location(position), stem)
    return position if distance_m <= WATERING_RADIUS_M else None
