"""Watches a season on hardware from outside its nodes, so that their failure is reported too."""

import datetime
import hashlib
import re
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from garden_core.bed.notifications import Notifications
from garden_core.bed.yaml_loader import parse_yaml, read_text
from garden_core.errors import InputError, RunError
from garden_core.files import write_atomically
from garden_core.records import Alert, Day, Level
from garden_core.schedule import HOUR_S, DaySchedule
from garden_core.storage.paths import get_data_home
from garden_core.storage.season_run import SeasonRun
from garden_gantry.execution.day_completion import (
    describe_undelivered_doses,
    list_undelivered_doses,
)
from garden_gantry.execution.gantry_store import GantryStore
from garden_season import notifier
from garden_season.channels import DeliveryError, create_channels, send_heartbeat
from garden_season.notifier import Notifier, PeriodicThread

# How long a due day may fail to start, while the season runs, before that is an error.
DAY_START_TIMEOUT_S = HOUR_S / 2
_NOTIFICATIONS_BLOCK = re.compile(r"^notifications:.*\n?(?:[ \t#\r\n].*\n?)*", re.MULTILINE)


@contextmanager
def supervise_season(run: SeasonRun, settings: Notifications, command: str = "") -> Iterator[None]:
    """Send notifications and heartbeats during the block, and all pending ones at its end.

    Does nothing for a simulation or a dry run.

    Args:
        run: The season.
        settings: The bed file's `notifications`, which the journal does not have.
        command: The value of `season.notify`. The season node runs it while that node is alive.

    Raises:
        InputError: A URL or `command` is invalid.
    """
    if not run.config.on_hardware or run.config.dry_run:
        yield
        return
    if not (channels := create_channels(settings, command)):
        _log_error("To learn of faults while you are away, add `notifications` to the bed file.")
    url_notifier = Notifier(
        channels[: len(settings.urls)], run.store, _log_error, settings.daily_summary
    )
    started_at = time.monotonic()

    def check_and_notify() -> None:
        if time.monotonic() - started_at >= DAY_START_TIMEOUT_S:
            with suppress(sqlite3.Error):
                _check_day_started(run)
        url_notifier.send_pending()

    def try_send_heartbeat() -> None:
        assert settings.heartbeat_url
        try:
            send_heartbeat(settings.heartbeat_url.get_secret_value())
        except DeliveryError as error:
            _log_error(f"{error}.")

    with ExitStack() as stack:
        stack.callback(Notifier(channels[len(settings.urls) :], run.store, _log_error).send_pending)
        stack.callback(url_notifier.send_pending)
        stack.enter_context(closing(PeriodicThread(check_and_notify, notifier.POLL_PERIOD_S)))
        if settings.heartbeat_url:
            stack.enter_context(
                closing(PeriodicThread(try_send_heartbeat, settings.heartbeat_period_s))
            )
        yield


@contextmanager
def report_failure(bed_file: str, command: str = "") -> Iterator[None]:
    """Notify the owner of an exception in the block, and raise it again.

    A service that restarts fails in the same way each time, so a message is sent once a day.

    Args:
        bed_file: The bed file. Only its `notifications` section has to be valid.
        command: The value of `season.notify`.
    """
    try:
        yield
    except Exception as error:
        reason = str(error) if isinstance(error, InputError | RunError | OSError) else repr(error)
        body = f"{bed_file}: the season is not running, so nothing is watered: {reason}\n"
        digest = hashlib.sha256(f"{datetime.date.today()} {body}".encode()).hexdigest()
        marker_path = get_data_home() / ".last_failure"
        if not (marker_path.is_file() and marker_path.read_text() == digest) and _send_failure(
            Path(bed_file), command, body
        ):
            with suppress(OSError):
                write_atomically(marker_path, digest)
        raise


def check_days_watered(run: SeasonRun, day_count: int) -> None:
    """Raise `RunError` if water was not delivered on one of a finished run's last days."""
    journal, bed = GantryStore(run.store), run.store.get_bed()
    last_day = (run.config.days or 0) - 1
    failures = []
    for day in range(last_day - day_count + 1, last_day + 1):
        if not journal.has_daily_order(day):
            failures.append(f"day {day} was missed")
        elif doses := list_undelivered_doses(journal, day):
            failures.append(f"on day {day}, {describe_undelivered_doses(bed, doses)}")
    if failures:
        raise RunError(
            f"{'; '.join(failures)}. To finish today, remove the cause and run this again."
        )


def _check_day_started(run: SeasonRun) -> None:
    today = run.store.get_latest_record(Day)
    schedule = DaySchedule.from_bed(run.store.get_bed(), run.config.start_date)
    checked_time = time.time() - DAY_START_TIMEOUT_S
    due_day = schedule.get_day_index(checked_time)
    due_day -= checked_time < schedule.get_day_start(due_day)
    if due_day > (today.day if today else -1) and not (today and today.paused):
        text = f"Day {due_day} has not started, and nothing was watered."
        run.store.add_alert(Alert(due_day, Level.ERROR, "supervisor", "day_not_started", text))


def _send_failure(bed_path: Path, command: str, body: str) -> bool:
    """Send `body` to every valid channel. Return whether any delivered it."""
    settings = _read_settings(bed_path)
    sources = [(Notifications(urls=(url,)), "") for url in settings.urls] + [
        (Notifications(), command)
    ]
    is_delivered = False
    for source in sources:
        with suppress(InputError, DeliveryError):
            for channel in create_channels(*source):
                channel.send_message("Polygarden is not running", body, True)
                is_delivered = True
    return is_delivered


def _read_settings(bed_path: Path) -> Notifications:
    """Return the `notifications` section of a file whose other lines may be invalid."""
    with suppress(InputError, ValidationError, TypeError, KeyError):
        text = read_text(bed_path)
        block = _NOTIFICATIONS_BLOCK.search(text)
        return Notifications(
            urls=parse_yaml(block[0] if block else text, bed_path)["notifications"]["urls"]
        )
    return Notifications()


def _log_error(message: str) -> None:
    print(message, file=sys.stderr)
