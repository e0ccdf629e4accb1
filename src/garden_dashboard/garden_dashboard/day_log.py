"""What the gantry did, and has left to do, on one day."""

import datetime
from collections import Counter
from dataclasses import dataclass, field

from garden_core.storage.season_store import SeasonStore
from garden_gantry.execution.day_completion import MIN_UNDELIVERED_ML, list_undelivered_doses
from garden_gantry.execution.gantry_store import IMPORTED_DAILY_ORDER_ID, GantryStore


@dataclass
class DayLog:
    """The dictionaries are keyed by plant index.

    Attributes:
        order_state: The daily order's state, or None if the gantry has not received it.
        watered_at_s: The POSIX time of the last valve pulse.
        missing_ml: The part of the daily dose that no order has delivered.
        manual_ml: The water of orders other than the daily one.
        cut_states: The state of each plant's latest cut.
        pending_operations: The names of the operations that have a task awaiting approval.
        sowing_states: The state of each plant's sowing.
        weed_counts: The number of mowing passes in each state.
    """

    order_state: str | None = None
    watered_at_s: float | None = None
    missing_ml: dict[int, float] = field(default_factory=dict)
    manual_ml: dict[int, float] = field(default_factory=dict)
    cut_states: dict[int, str] = field(default_factory=dict)
    pending_operations: set[str] = field(default_factory=set)
    sowing_states: dict[int, str] = field(default_factory=dict)
    weed_counts: Counter[str] = field(default_factory=Counter)

    @property
    def is_watering_abandoned(self) -> bool:
        """Whether water is missing that the gantry will not retry by itself."""
        return bool(self.missing_ml) and self.order_state != "open"


def find_gantry_tables(store: SeasonStore) -> GantryStore | None:
    """Return the run's own gantry records without creating them; None if no gantry has run."""
    return GantryStore(store) if store.has_table("gantry_state") else None


def read_day_log(store: SeasonStore, day: int) -> DayLog:
    log = DayLog()
    if (journal := find_gantry_tables(store)) is None:
        return log
    order_id = journal.get_daily_order_id(day)
    log.order_state = journal.get_order_state(order_id) if order_id else None
    for entry in journal.get_history(range(day, day + 1)):
        plant = entry["plant"]
        if entry["action"] == "water":
            log.watered_at_s = datetime.datetime.fromisoformat(entry["time"]).timestamp()
            if entry["order"] not in (order_id, IMPORTED_DAILY_ORDER_ID):
                log.manual_ml[plant] = log.manual_ml.get(plant, 0) + entry["amount"]
        elif entry["action"] == "cut":
            log.cut_states[plant] = entry["state"]
        elif entry["action"] == "sow":
            log.sowing_states[plant] = entry["state"]
        elif entry["action"] == "weed":
            log.weed_counts[entry["state"]] += 1
        if entry["state"] == "pending":
            log.pending_operations.add(entry["action"])
    log.missing_ml = {
        dose.plant: missing_ml
        for dose in list_undelivered_doses(journal, day)
        if (missing_ml := dose.ml - log.manual_ml.get(dose.plant, 0)) >= MIN_UNDELIVERED_ML
    }
    return log
