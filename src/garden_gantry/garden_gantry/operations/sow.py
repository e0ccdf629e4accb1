"""Sowing with the vacuum seeder. A seed that may have been placed is never placed again."""

import math
from typing import Any, NamedTuple

import numpy as np

from garden_core.bed import Bed
from garden_core.bed.gantry import Seeder
from garden_core.records import Day, Level, PlantFlag, Treatment
from garden_gantry.config import SEEDER_APPROACH_M, GantryConfig, Point
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.driver.errors import GantryError
from garden_gantry.execution.gantry_store import GantryStore, Task
from garden_gantry.firmware.parameters import X, Z
from garden_gantry.operations.base import ExecutionContext, Operation, PlanningContext, ReportColumn
from garden_gantry.seed_containers import get_pickup_position

# A sowing that a stop or a fault prevented is attempted for this many more days.
MAX_DELAY_DAYS = 7
PROBE_CLEARANCE_M = 0.02
DEFAULT_DEPTH_M = 0.006
# Customary depths of the species whose seed is larger or needs light.
SPECIES_DEPTHS_M = {
    **dict.fromkeys(("celery", "green_lettuce", "red_lettuce", "romaine"), 0.003),
    **dict.fromkeys(("marjoram", "mint", "oregano", "thyme"), 0.002),
    **dict.fromkeys(("beet", "borage", "cilantro", "radish", "spinach", "swiss_chard"), 0.012),
    **dict.fromkeys(("bush_bean", "cucumber", "pea", "sweet_corn", "zucchini"), 0.025),
}


class Sowing(NamedTuple):
    """One seed. It is stored as a JSON array, so the field order is part of the format."""

    x_m: float
    y_m: float
    depth_m: float
    species: str


class SowOperation(Operation[Sowing]):
    """Sows the plants whose `sow_day` has come, as part of the daily order."""

    name = "sow"
    plural_name = "sowings"

    def plan_tasks(self, context: PlanningContext) -> list[Task[Sowing]]:
        seeder = context.machine.section.seeder
        if seeder is None or not context.order.daily:
            return []
        _offer_resowing(context, seeder)
        # The latest revision has the edits that were made since the day began.
        bed, day = context.journal.store.get_bed(), context.order.plan.day
        started_plants = {task.plant for _, task in context.journal.list_started_tasks(self.name)}
        tasks: list[Task[Sowing]] = []
        for index in np.flatnonzero(bed.is_in_ground(day)[: len(context.bed.plants)]).tolist():
            if index in started_plants or not _is_due(context.journal, bed, index, day):
                continue
            plant = bed.plants[index]
            depth_m = seeder.seeds[plant.species].sowing_depth_m
            if depth_m is None:
                depth_m = SPECIES_DEPTHS_M.get(plant.species, DEFAULT_DEPTH_M)
            sowing = Sowing(plant.x_m, plant.y_m, depth_m, plant.species)
            reason = _find_obstruction(bed, context.machine, sowing)
            if context.journal.was_sown_by_other_run(bed, index, day):
                reason = "an earlier run has sown it"
            if not reason and len(tasks) == seeder.max_per_day:
                reason = f"max_per_day is {seeder.max_per_day}"
            if reason:
                message = f"{bed.get_plant_label(index)} is not sown today: {reason}"
                context.publish_alert(Level.WARNING, "not_sown", message, index)
            else:
                tasks.append(Task(index, sowing))
        return tasks

    def parse_parameters(self, stored_value: Any) -> Sowing:
        return Sowing(*stored_value)

    def get_tool_name(self, machine: GantryConfig) -> str:
        return "seeder"

    def get_position(self, context: ExecutionContext, task: Task[Sowing]) -> Point:
        return _get_positions(context.driver.machine, task.parameters)[1]

    def execute_task(self, context: ExecutionContext, task: Task[Sowing]) -> None:
        driver, sowing = context.driver, task.parameters
        machine, journal = driver.machine, driver.journal
        pickup, target = _get_positions(machine, sowing)
        vacuum_pin = driver.ensure_connected()[1].vacuum_pin
        # The tool bay and the troughs may be higher than the safe height.
        top_m = machine.high_m[Z]
        driver.move_via_safe_height(_get_approach_position(machine, pickup), top_m)
        driver.switch_on_guarded_pin(vacuum_pin)
        driver.move_to(pickup, machine.seeder_speeds)
        if not journal.begin_task(self.name, task.id):
            driver.switch_off_pin(vacuum_pin)
            return
        try:
            journal.log_sowing(context.day, sowing.x_m, sowing.y_m, sowing.species)
            approach = _get_approach_position(machine, target, sowing.depth_m)
            driver.move_via_safe_height(approach, top_m)
            _release_seed(driver, target, vacuum_pin)
        except Exception:
            message = (
                f"the sowing of {context.bed.get_plant_label(task.plant)} was interrupted and is "
                f"not repeated; `garden plant resow {task.plant + 1}` sows it again"
            )
            driver.disable_outputs()
            context.publish_alert(Level.WARNING, "not_sown", message, task.plant)
            raise
        journal.set_task_state(self.name, task.id, "done", 1)

    def get_report_columns(self, journal: GantryStore, treatment: Treatment) -> list[ReportColumn]:
        depths_m = {
            task.plant: self.parse_parameters(task.parameters).depth_m
            for task, _ in journal.list_task_progress(self.name, treatment.day)
        }
        values = [depths_m.get(plant) for plant in range(len(treatment.dose_ml))]
        return [ReportColumn("sow at depth (m)", ".3f", values)] if depths_m else []


def _is_due(journal: GantryStore, bed: Bed, index: int, day: int) -> bool:
    sow_day = bed.plants[index].sow_day
    if not bed.is_machine_sown(index) or day > sow_day + MAX_DELAY_DAYS:
        return False
    if day == sow_day:
        return True
    # If the seeder was not responsible for the plant on its sow_day, a person may have sown it.
    earlier_days = journal.store.get_records(Day, 0, sow_day + 1)
    old_bed = journal.store.get_bed(earlier_days[-1].bed_revision) if earlier_days else None
    return old_bed is not None and index < len(old_bed.plants) and old_bed.is_machine_sown(index)


def _offer_resowing(context: PlanningContext, seeder: Seeder) -> None:
    if context.state is None:
        return
    bed = context.bed
    for index in np.flatnonzero(context.state.flags & PlantFlag.FAILED_GERMINATION).tolist():
        if bed.plants[index].species in seeder.seeds:
            message = (
                f"{bed.get_plant_label(index)} has not germinated; "
                f"`garden plant resow {index + 1}` sows it again"
            )
            context.publish_alert(Level.WARNING, "resow_offer", message, index)


def _find_obstruction(bed: Bed, machine: GantryConfig, sowing: Sowing) -> str:
    """Return why `sowing` is impossible, or ""."""
    pickup, target = _get_positions(machine, sowing)
    if not machine.is_reachable(pickup):
        return "its seed container is beyond travel_m"
    if not machine.is_reachable(target):
        return "the needle cannot reach its position and depth"
    if any(
        math.dist((probe.x_m, probe.y_m), (sowing.x_m, sowing.y_m)) < PROBE_CLEARANCE_M
        for probe in bed.probes or ()
    ):
        return "a probe is at its position"
    return ""


def _get_positions(machine: GantryConfig, sowing: Sowing) -> tuple[Point, Point]:
    """Return the mount's positions for picking the seed up and for releasing it."""
    seeder = machine.section.seeder
    assert seeder is not None, "tasks expire when the gantry section changes"
    target = machine.get_mount_position("seeder", sowing.x_m, sowing.y_m, -sowing.depth_m)
    return get_pickup_position(machine, seeder.seeds[sowing.species], target[X]), target


def _get_approach_position(machine: GantryConfig, position: Point, depth_m: float = 0) -> Point:
    return machine.clamp_to_workspace((*position[:Z], position[Z] + depth_m + SEEDER_APPROACH_M))


def _release_seed(driver: GantryDriver, target: Point, vacuum_pin: int) -> None:
    driver.move_to(target, driver.machine.seeder_speeds)
    if not driver.read_pin(vacuum_pin):
        raise GantryError("the vacuum's pin guard tripped before the seed was placed")
    driver.switch_off_pin(vacuum_pin)
