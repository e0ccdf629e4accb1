"""Forwards the alerts that endanger plants, and the daily summary, from a season's journal."""

import sqlite3
import threading
from collections.abc import Callable, Sequence

import numpy as np

from garden_core.records import Day, Level, Treatment
from garden_core.storage.season_store import SeasonStore
from garden_season.channels import Channel, DeliveryError

# Checkpoint keys: the row id of the last delivered alert, and the day of the last summary.
LAST_ROW_ID_KEY = "told"
LAST_SUMMARY_KEY = "summarized_day"
POLL_PERIOD_S = 60.0
MAX_LINES = 20
# Every error is sent, and so are the warnings with these codes.
URGENT_WARNING_CODES = {
    "daily_limit",
    "dose_limit",
    "missed_days",
    "no_tool",
    "not_sown",
    "out_of_reach",
    "resow_offer",
    "plant_gone",
    "starts_paused",
    "tall_plants",
    "wilting",
}


class PeriodicThread:
    """Calls `action` from a thread now and then every `period_s`, until `close`."""

    def __init__(self, action: Callable[[], None], period_s: float) -> None:
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=self._repeat_action, args=(action, period_s), daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _repeat_action(self, action: Callable[[], None], period_s: float) -> None:
        action()
        while not self._closing.wait(period_s):
            action()


class Notifier:
    """Delivers each urgent alert once to each channel. A failed delivery stays pending.

    Args:
        channels: The destinations.
        store: The season's journal, which also records what each channel has delivered.
        log_error: Receives a message for each failed delivery.
        daily_summary: Also send a summary when a day's treatment is done.
    """

    def __init__(
        self,
        channels: Sequence[Channel],
        store: SeasonStore,
        log_error: Callable[[str], object],
        daily_summary: bool = False,
    ) -> None:
        self._channels = channels
        self._store = store
        self._log_error = log_error
        self._daily_summary = daily_summary
        # What was delivered but could not be recorded, for example on a full disk.
        self._unsaved_progress: dict[str, dict[str, int]] = {}

    def send_pending(self) -> None:
        for channel in self._channels:
            try:
                self._send_alerts(channel)
                if self._daily_summary:
                    self._send_summary(channel)
            except (DeliveryError, sqlite3.Error) as error:
                self._log_error(f"{error}; the notification will be sent again.")

    def _send_alerts(self, channel: Channel) -> None:
        last_row_id = self._load_progress(channel).get(LAST_ROW_ID_KEY)
        # A channel that is added during a season does not get the season's whole history.
        first_day = (self._store.get_last_day(Day) or 0) - 1 if last_row_id is None else 0
        sql = "SELECT rowid, day, level, code, text FROM alerts WHERE rowid > ? ORDER BY rowid"
        rows = self._store.execute_sql(sql, (last_row_id or 0,))
        if last_row_id is None:
            earlier_row_ids = (row_id for row_id, day, *_ in rows if 0 < day < first_day)
            last_row_id = max(earlier_row_ids, default=0)
            self._save_progress(channel, LAST_ROW_ID_KEY, last_row_id)
        alerts = [
            (day, text)
            for row_id, day, level, code, text in rows
            if row_id > last_row_id
            and (level == Level.ERROR or (level == Level.WARNING and code in URGENT_WARNING_CODES))
        ]
        if alerts:
            name = self._store.get_bed().name
            lines = [f"{name}, day {day}: {text}\n" for day, text in alerts[-MAX_LINES:]]
            if unlisted_count := len(alerts) - len(lines):
                lines.append(f"{name}: {unlisted_count} earlier alerts are on the dashboard.\n")
            channel.send_message(f"Polygarden: {name} needs attention", "".join(lines), True)
            self._save_progress(channel, LAST_ROW_ID_KEY, rows[-1][0])

    def _send_summary(self, channel: Channel) -> None:
        treatment = self._store.get_latest_record(Treatment)
        last_day = self._load_progress(channel).get(LAST_SUMMARY_KEY, -1)
        if treatment is None or not treatment.plan_done or treatment.day <= last_day:
            return
        name = self._store.get_bed().name
        alerts = self._store.get_alerts(treatment.day)
        texts = [
            alert.text
            for alert in alerts
            if alert.level > Level.INFO or alert.code.endswith("_pending")
        ]
        headline = (
            f"{name}, day {treatment.day}: {treatment.dose_ml.sum() / 1000:.2f} L for "
            f"{np.count_nonzero(treatment.dose_ml)} plants, "
            f"{np.count_nonzero(treatment.cut_share)} cuts, {len(texts)} alerts."
        )
        body = "".join(f"{line}\n" for line in (headline, *texts[:MAX_LINES]))
        channel.send_message(f"Polygarden: {name}, day {treatment.day}", body, False)
        self._save_progress(channel, LAST_SUMMARY_KEY, treatment.day)

    def _load_progress(self, channel: Channel) -> dict[str, int]:
        checkpoint = self._store.load_checkpoint(channel.checkpoint_owner) or {}
        stored = {key: int(value) for key, value in checkpoint.items()}
        return stored | self._unsaved_progress.get(channel.checkpoint_owner, {})

    def _save_progress(self, channel: Channel, key: str, value: int) -> None:
        owner = channel.checkpoint_owner
        progress = self._unsaved_progress[owner] = self._load_progress(channel) | {key: value}
        self._store.save_checkpoint(
            owner, 0, {name: np.array(number) for name, number in progress.items()}
        )
        del self._unsaved_progress[owner]
