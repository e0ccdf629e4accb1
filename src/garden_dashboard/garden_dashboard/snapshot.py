"""The present state of a season, as its journal records it."""

import datetime
from dataclasses import dataclass

from garden_core.bed import Bed
from garden_core.records import Alert, Day, GardenState, Level, PlantFlag, Treatment
from garden_core.schedule import get_timezone
from garden_core.storage.season_run import SeasonRun
from garden_dashboard.day_log import find_gantry_tables, read_day_log
from garden_gantry.operations.registry import OPERATIONS
from garden_season.results import is_finished

PLANT_FLAGS_BY_ALERT_CODE = {str(flag.name).lower(): flag for flag in PlantFlag}
# Of several alerts with one of these codes, only the latest describes the present.
SUPERSEDED_ALERT_SUFFIXES = ("gantry_stopped", "gantry_fault", "water_not_delivered", "_pending")


@dataclass(frozen=True)
class AlertRow:
    """`time` is the local time of day, or "" for an alert of a release that stored none."""

    alert: Alert
    time: str
    is_active: bool


class SeasonSnapshot:
    """Reads the latest day's records once.

    Attributes:
        day: The current day's index; 0 before the season starts.
        alerts: Every alert, newest first.
    """

    def __init__(self, run: SeasonRun, bed: Bed) -> None:
        store = run.store
        self.config = run.config
        self.bed = bed
        self.today = store.get_latest_record(Day)
        self.day = self.today.day if self.today else 0
        self.is_finished = is_finished(run)
        self.state = store.get_latest_record(GardenState)
        self.treatment = store.get_record(Treatment, self.day)
        self.log = read_day_log(store, self.day)
        journal = find_gantry_tables(store)
        self.stop_reason = journal.stop_reason if journal else ""
        self._zone = get_timezone(bed)
        self._in_ground = bed.is_in_ground(self.day + 1)
        self.alerts = self._build_alert_rows(store.get_timed_alerts())

    @property
    def is_paused(self) -> bool:
        return self.today is not None and self.today.paused

    def format_time(self, time_s: float) -> str:
        return f"{datetime.datetime.fromtimestamp(time_s, self._zone):%H:%M}"

    def _build_alert_rows(self, timed_alerts: list[tuple[Alert, float | None]]) -> list[AlertRow]:
        rows = []
        seen_keys = set()
        for alert, time_s in reversed(timed_alerts):
            is_replaceable = alert.code.endswith(SUPERSEDED_ALERT_SUFFIXES)
            key = alert.code, alert.plant, "" if is_replaceable else alert.text
            is_active = key not in seen_keys and not self.is_finished and self._has_cause(alert)
            seen_keys.add(key)
            rows.append(AlertRow(alert, self.format_time(time_s) if time_s else "", is_active))
        return rows

    def _has_cause(self, alert: Alert) -> bool:
        """Return whether `alert` still holds. One with no condition here lasts for its day."""
        is_today = alert.day >= self.day
        log = self.log
        match alert.code:
            case "gantry_stopped":
                return bool(self.stop_reason)
            case "water_not_delivered":
                return is_today and bool(log.missing_ml)
            case "gantry_fault" | "gantry_retry" | "not_treated" | "stalled":
                # The gantry's own status reports a fault that outlasts the day's order.
                return is_today and log.order_state != "done"
            case "day_not_started":
                return self.today is None or alert.day > self.day
            case "paused" | "starts_paused":
                return self.is_paused
            case code if code in PLANT_FLAGS_BY_ALERT_CODE:
                return self._has_flag(alert.plant, PLANT_FLAGS_BY_ALERT_CODE[code])
            case code if code.endswith("_pending"):
                return is_today and any(
                    code == f"{operation.plural_name}_pending"
                    for operation in OPERATIONS
                    if operation.name in log.pending_operations
                )
        return is_today

    def _has_flag(self, plant: int, flag: PlantFlag) -> bool:
        flags = self.state.flags if self.state else ()
        return 0 <= plant < len(flags) and bool(self._in_ground[plant] and int(flags[plant]) & flag)

    def list_active_alerts(self) -> list[AlertRow]:
        """Return the warnings and errors that still hold, the most severe first."""
        rows = [row for row in self.alerts if row.is_active and row.alert.level > Level.INFO]
        return sorted(rows, key=lambda row: -row.alert.level)


def get_journal_version(run: SeasonRun) -> str:
    """Return a value that changes with each write to the journal, by this connection or another."""
    sql = "SELECT data_version, total_changes() FROM pragma_data_version"
    return "{}.{}".format(*run.store.execute_sql(sql)[0])
