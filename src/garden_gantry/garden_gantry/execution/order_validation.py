"""Converts an order into stored tasks. Every order passes the limits here, exactly once."""

from dataclasses import replace
from typing import Any

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.dose_limits import NO_PLANT, AlertCallback
from garden_core.errors import InputError
from garden_core.records import GardenState, Level, Plan
from garden_gantry.config import GantryConfig
from garden_gantry.execution.gantry_store import GantryStore, Task
from garden_gantry.execution.order import Order
from garden_gantry.operations.base import Operation, PlanningContext
from garden_gantry.operations.registry import OPERATIONS


def validate_and_enqueue_order(
    order: Order,
    bed: Bed,
    machine: GantryConfig,
    journal: GantryStore,
    state: GardenState | None,
    publish_alert: AlertCallback,
    auto_approve: bool = False,
) -> None:
    """Plan the tasks of every operation, and store them with `order` in one transaction.

    Raises:
        InputError: An extra order has an invalid plan, or an operation rejects its request.
    """
    day = order.plan.day
    try:
        plan = _validate_plan(order.plan, len(bed.plants))
    except InputError as error:
        if not order.daily:
            raise
        # The moisture floor and the fixed dose must still apply when the policy's plan is invalid.
        publish_alert(Level.ERROR, "bad_plan", f"the day's plan is ignored: {error}", NO_PLANT)
        plan = Plan.create_zeros(day, len(bed.plants))
    journal.import_machine_pulses(day)
    context = PlanningContext(
        replace(order, plan=plan), bed, machine, journal, state, publish_alert
    )
    planned_tasks = [
        (operation, tasks, auto_approve or not operation.requires_approval(machine))
        for operation in OPERATIONS
        if (tasks := operation.plan_tasks(context))
    ]
    with journal.store.begin_transaction():
        journal.add_order(order.id, day, order.daily)
        for operation, tasks, approved in planned_tasks:
            operation.save_tasks(context, tasks, approved)
    for operation, tasks, approved in planned_tasks:
        if not approved:
            labels = ", ".join(describe_target(bed, operation, task) for task in tasks)
            message = f"{operation.plural_name} wait for approval: {labels}"
            publish_alert(Level.INFO, f"{operation.plural_name}_pending", message, NO_PLANT)


def describe_target(bed: Bed, operation: Operation[Any], task: Task[Any]) -> str:
    """Return the label of the task's plant, or the task's values if it has none."""
    if task.plant != NO_PLANT:
        return bed.get_plant_label(task.plant)
    values = operation.describe_task(task).items()
    return f"({', '.join(f'{key} {value}' for key, value in values)})"


def get_target_label(bed: Bed, plant: int) -> str:
    """Return the label of a task's plant, or "the bed" for `NO_PLANT`."""
    return "the bed" if plant == NO_PLANT else bed.get_plant_label(plant)


def _validate_plan(plan: Plan, plant_count: int) -> Plan:
    dose_ml = _validate_and_pad("dose_ml", plan.dose_ml, plant_count)
    cut_radius_m = _validate_and_pad("cut_radius_m", plan.cut_radius_m, plant_count)
    return replace(plan, dose_ml=dose_ml, cut_radius_m=cut_radius_m)


def _validate_and_pad(field_name: str, values: FloatArray, plant_count: int) -> FloatArray:
    if len(values) > plant_count:
        raise InputError(f"{field_name} has {len(values)} values for {plant_count} plants")
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{field_name} must be finite and not negative")
    padded = np.zeros(plant_count)
    padded[: len(values)] = values
    return padded
