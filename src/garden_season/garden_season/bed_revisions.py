"""Stores a change to a season's bed, and keeps the gantry's queued tasks that it leaves safe."""

from collections.abc import Callable
from typing import Any

import numpy as np

from garden_core.bed import Bed, Plant, bed_from_dict
from garden_core.errors import InputError
from garden_core.records import Alert, Day, Level
from garden_core.storage.season_run import SeasonRun
from garden_gantry.config import GantryConfig
from garden_gantry.execution.gantry_store import GantryStore, Task
from garden_gantry.execution.order_validation import get_target_label
from garden_gantry.operations.base import Operation
from garden_gantry.operations.registry import OPERATIONS

# A plant closer than this to another is at the same position.
DUPLICATE_DISTANCE_M = 0.02
CANCELLED_TASK_ALERT_CODE = "task_cancelled"

# An operation and one of its tasks.
type QueuedTask = tuple[Operation[Any], Task[Any]]


def get_next_day(run: SeasonRun) -> int:
    """Return the index of the first day to which a new revision applies."""
    today = run.store.get_last_day(Day)
    return 0 if today is None else today + 1


def has_ended(plant: Plant, day: int) -> bool:
    """Return whether `plant` is out of the ground from `day` on, or will never be in it."""
    return plant.harvest_day is not None and plant.harvest_day <= max(day, plant.sow_day)


def get_removal_keys(plant: Plant, day: int) -> dict[str, Any]:
    """Return the keys that take `plant` out of the ground from `day` on."""
    return {} if has_ended(plant, day) else {"harvest_day": max(day, plant.sow_day)}


def replace_plants(bed: Bed, plants: list[Plant | dict[str, Any]], source: str) -> Bed:
    """Return `bed` with `plants`. An `InputError` for an invalid one starts with `source`."""
    keys = {key: getattr(bed, key) for key in bed.model_fields_set}
    return bed_from_dict(keys | {"plants": plants}, source)


def revise_bed(run: SeasonRun, change: Callable[[Bed], Bed]) -> Bed:
    """Store `change` of the latest bed as a new revision, unless it changes nothing.

    A queued task that the change makes unsafe expires, with an alert.

    Raises:
        InputError: `change` raised it, or a simulated garden cannot follow the change.
    """
    store = run.store
    with store.begin_transaction():
        old_bed = store.get_bed()
        new_bed = change(old_bed).with_inlined_species()
        if new_bed.model_dump() == old_bed.model_dump():
            return old_bed
        if not run.config.is_real_bed:
            _check_simulated_change(old_bed, new_bed, get_next_day(run))
        journal = GantryStore(store)
        queued_tasks = [
            (operation, task)
            for operation in OPERATIONS
            for state in ("pending", "approved")
            for task in operation.load_tasks(journal, state)
        ]
        store.add_bed_revision(lambda _: new_bed)
        if queued_tasks:
            _revalidate_tasks(run, journal, queued_tasks, old_bed, new_bed)
    return new_bed


def _check_simulated_change(old_bed: Bed, new_bed: Bed, day: int) -> None:
    for index, (old, new) in enumerate(zip(old_bed.plants, new_bed.plants, strict=False)):
        is_revived = has_ended(old, day - 1) and new.harvest_day != old.harvest_day
        if day > 0 and (is_revived or old.sow_day != new.sow_day):
            raise InputError(
                f"{old_bed.get_plant_label(index)}: a simulation cannot change a sowing date "
                "or a past harvest; remove the plant and add a new one"
            )


def _revalidate_tasks(
    run: SeasonRun, journal: GantryStore, queued_tasks: list[QueuedTask], old_bed: Bed, new_bed: Bed
) -> None:
    day = get_next_day(run)
    changed_indices = [
        index
        for index, plant in enumerate(new_bed.plants)
        if index >= len(old_bed.plants)
        or (plant.x_m, plant.y_m, has_ended(plant, day))
        != (*old_bed.positions_m[index], has_ended(old_bed.plants[index], day))
    ]
    stem_indices = [index for index in changed_indices if not has_ended(new_bed.plants[index], day)]
    new_stems_m = np.reshape(new_bed.positions_m[stem_indices], (-1, 2))
    is_same_machine = (old_bed.gantry, old_bed.probes) == (new_bed.gantry, new_bed.probes)
    machine = GantryConfig.from_bed(new_bed, run.config.on_hardware)
    for operation, task in queued_tasks:
        if (
            is_same_machine
            and task.plant not in changed_indices
            and operation.is_task_valid(task, machine, new_stems_m)
        ):
            journal.keep_task(operation.name, task.id, run.store.get_bed_revision())
            continue
        journal.set_task_state(operation.name, task.id, "lapsed")
        label = get_target_label(new_bed, task.plant)
        text = f"The waiting {operation.name} of {label} is cancelled: the bed has changed there."
        run.store.add_alert(
            Alert(
                max(day - 1, 0),
                Level.WARNING,
                "season",
                CANCELLED_TASK_ALERT_CODE,
                text,
                task.plant,
            )
        )
