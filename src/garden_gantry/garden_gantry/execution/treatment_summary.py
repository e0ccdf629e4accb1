"""Builds a day's `Treatment` record from the results of all operations."""

from garden_core.records import Day, Treatment
from garden_gantry.execution.gantry_store import GantryStore
from garden_gantry.operations.registry import OPERATIONS


def save_treatment(
    journal: GantryStore, day: int, plant_count: int, plan_done: bool = False
) -> Treatment:
    """Store and return the `Treatment` of `day`. A stored `plan_done` of True is never reset."""
    with journal.store.begin_transaction():
        previous = journal.store.get_record(Treatment, day)
        treatment = Treatment.create_zeros(day, plant_count)
        treatment.plan_done = plan_done or bool(previous and previous.plan_done)
        for operation in OPERATIONS:
            operation.update_treatment(journal, treatment)
        journal.store.save_record(treatment)
    return treatment


def recover_treatment(journal: GantryStore) -> Treatment | None:
    """Rebuild the `Treatment` of the last day with orders, which a crash may have interrupted."""
    if (day := journal.get_last_order_day()) is None:
        return None
    day_record = journal.store.get_record(Day, day)
    bed = journal.store.get_bed(day_record.bed_revision if day_record else None)
    return save_treatment(journal, day, len(bed.plants))
