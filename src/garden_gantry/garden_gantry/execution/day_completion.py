"""Finds the water that a day's order did not deliver, and queues it again."""

import dataclasses
import time

import numpy as np

from garden_core.bed import Bed
from garden_core.dose_limits import clamp_doses, get_remaining_quota_ml
from garden_core.errors import InputError
from garden_core.records import Day, Treatment
from garden_core.schedule import DaySchedule
from garden_core.storage.season_run import SeasonRun
from garden_gantry.config import GantryConfig
from garden_gantry.driver.errors import format_unlock_advice
from garden_gantry.execution.gantry_store import Dose, GantryStore

# Valve times are whole milliseconds, so a complete dose can leave a remainder below this.
MIN_UNDELIVERED_ML = 1.0
MAX_LISTED_PLANTS = 10


def list_undelivered_doses(journal: GantryStore, day: int) -> list[Dose]:
    """Return the remaining volume of each incomplete dose in the daily order of `day`."""
    order_id = journal.get_daily_order_id(day)
    doses = journal.get_remaining_doses(day, order_id) if order_id else []
    return [dose for dose in doses if dose.ml >= MIN_UNDELIVERED_ML]


def describe_undelivered_doses(bed: Bed, doses: list[Dose]) -> str:
    labels = [bed.get_plant_label(dose.plant) for dose in doses[:MAX_LISTED_PLANTS]]
    if unlisted_count := len(doses) - len(labels):
        labels.append(f"and {unlisted_count} more")
    return f"{sum(dose.ml for dose in doses):.0f} mL were not delivered to {', '.join(labels)}"


def finish_today(run: SeasonRun, journal: GantryStore) -> float:
    """Queue the undelivered water of the current day. The season's gantry node dispenses it.

    Args:
        run: The season, which may be running.
        journal: The result of `open_gantry_store(run)`.

    Returns:
        The queued volume in mL: 0 if nothing is missing, the limits leave no room or the day
        has ended.

    Raises:
        InputError: The gantry is stopped.
    """
    if stop_reason := journal.stop_reason:
        raise InputError(format_unlock_advice(stop_reason))
    if (today := run.store.get_latest_record(Day)) is None:
        return 0
    bed = run.store.get_bed()
    schedule = DaySchedule.from_bed(bed, run.config.start_date)
    if run.config.on_hardware and time.time() >= schedule.get_day_start(today.day + 1):
        return 0
    daily_limit_ml = GantryConfig.from_bed(bed, run.config.on_hardware).daily_limit_ml
    with run.store.begin_transaction():
        queued_ml = reopen_daily_order(journal, bed, today.day, daily_limit_ml)
        if queued_ml and (treatment := run.store.get_record(Treatment, today.day)):
            run.store.save_record(dataclasses.replace(treatment, plan_done=False))
            run.store.save_record(dataclasses.replace(today, finished=False))
    return queued_ml


def reopen_daily_order(journal: GantryStore, bed: Bed, day: int, daily_limit_ml: float) -> float:
    """Reopen the daily order of `day`, reduced to fit the limits. Return its volume in mL."""
    with journal.store.begin_transaction():
        journal.import_machine_pulses(day)
        if not (doses := list_undelivered_doses(journal, day)):
            return 0
        order_id = doses[0].order_id
        journal.set_order_state(order_id, "failed")  # so that its doses do not count as committed
        remaining_ml = np.zeros(len(bed.plants))
        remaining_ml[[dose.plant for dose in doses]] = [dose.ml for dose in doses]
        committed_ml = journal.get_committed_ml(day, len(bed.plants))
        quota_ml = get_remaining_quota_ml(bed, committed_ml, daily_limit_ml)
        allowed_ml = clamp_doses(
            bed, remaining_ml, np.zeros_like(remaining_ml), quota_ml, lambda *_: None
        )
        for dose in journal.get_remaining_doses(day, order_id):
            journal.reduce_dose(dose._replace(ml=dose.ml - allowed_ml[dose.plant]))
        journal.set_order_state(order_id, "open")
        return float(allowed_ml.sum())
