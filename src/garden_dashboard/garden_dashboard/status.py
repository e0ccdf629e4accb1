"""Summarizes a season's present state in one headline, for the dashboard and the MQTT bridge."""

import time
from typing import NamedTuple

from garden_core.records import Level
from garden_core.records.treatment import GantryState
from garden_core.schedule import DaySchedule
from garden_dashboard.controls import LEVEL_STALE, NO_REPORT_YET, SeasonControls
from garden_dashboard.snapshot import SeasonSnapshot
from garden_season.supervision import DAY_START_TIMEOUT_S


class BedStatus(NamedTuple):
    """`code` is a stable identifier; `headline` and `detail` are for people."""

    code: str
    level: Level
    headline: str
    detail: str = ""


def get_bed_status(
    snapshot: SeasonSnapshot, controls: SeasonControls | None, is_closing: bool = False
) -> BedStatus:
    """Return the most urgent fact about the bed.

    Args:
        snapshot: The journal's records.
        controls: The running nodes, or None if only the journal is known.
        is_closing: Whether the nodes are shutting down.
    """
    if snapshot.is_finished:
        level = Level.ERROR if snapshot.log.missing_ml else Level.INFO
        return BedStatus("finished", level, "Season finished")
    if is_closing:
        detail = "Nothing is watered until the run is started again."
        return BedStatus("halted", Level.WARNING, f"Run halted on day {snapshot.day}", detail)
    if controls is None:
        return _get_failure_status(snapshot) or _get_progress_status(snapshot)
    return (
        _get_machine_status(controls)
        or _get_failure_status(snapshot)
        or _get_node_status(controls)
        or _get_progress_status(snapshot)
    )


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def list_silent_nodes(controls: SeasonControls) -> list[str]:
    return [node.name for node in controls.get_node_health() if node.level == LEVEL_STALE]


def _get_machine_status(controls: SeasonControls) -> BedStatus | None:
    if "gantry" in list_silent_nodes(controls):
        detail = "Its state is unknown, and STOP may not reach it."
        return BedStatus("gantry_silent", Level.ERROR, "Gantry not answering", detail)
    if (gantry := controls.gantry) is None:
        return None
    match gantry.state:
        case GantryState.STOPPED:
            return BedStatus("stopped", Level.ERROR, "Gantry stopped")
        case GantryState.FAULT | GantryState.OFFLINE:
            name = gantry.state.name.lower()
            return BedStatus(name, Level.ERROR, f"Gantry {name}", gantry.detail)
        case GantryState.WORKING:
            return BedStatus("moving", Level.WARNING, "Moving", "Keep clear of the gantry.")
    return None


def _get_failure_status(snapshot: SeasonSnapshot) -> BedStatus | None:
    config, log = snapshot.config, snapshot.log
    if snapshot.stop_reason:
        return BedStatus("stopped", Level.ERROR, "Gantry stopped", snapshot.stop_reason)
    if log.is_watering_abandoned:
        headline = f"{format_count(len(log.missing_ml), 'plant')} not watered"
        return BedStatus("not_watered", Level.ERROR, headline)
    if snapshot.is_paused:
        return BedStatus("paused", Level.WARNING, "Paused")
    next_day = snapshot.day + 1 if snapshot.today else 0
    next_start_s = DaySchedule.from_bed(snapshot.bed, config.start_date).get_day_start(next_day)
    if config.on_hardware and snapshot.today and time.time() > next_start_s + DAY_START_TIMEOUT_S:
        detail = f"Day {snapshot.day} is the last one that started."
        return BedStatus("overdue", Level.ERROR, "Not watered today", detail)
    return None


def _get_node_status(controls: SeasonControls) -> BedStatus | None:
    if names := list_silent_nodes(controls):
        return BedStatus("node_silent", Level.ERROR, f"Not answering: {', '.join(names)}")
    if any(node.message == NO_REPORT_YET for node in controls.get_node_health()):
        return BedStatus("checking", Level.WARNING, "Checking the machine…")
    return None


def _get_progress_status(snapshot: SeasonSnapshot) -> BedStatus:
    log = snapshot.log
    alerts = snapshot.list_active_alerts()
    if snapshot.today is None:
        detail = f"Day 0 is {snapshot.config.start_date}."
        return BedStatus("waiting", Level.WARNING, "Not started yet", detail)
    if log.order_state is None or log.missing_ml:
        return BedStatus("waiting", Level.WARNING, "Not watered yet", "The day is under way.")
    watered = (
        f"Watered {snapshot.format_time(log.watered_at_s)}"
        if log.watered_at_s
        else "No watering today"
    )
    if alerts:
        headline = f"{watered}, {format_count(len(alerts), 'alert')}"
        return BedStatus("alert", alerts[0].alert.level, headline)
    if log.pending_operations:
        return BedStatus("approval", Level.WARNING, f"{watered}, work awaits your approval")
    return BedStatus("ok", Level.INFO, f"{watered}, all fine")
