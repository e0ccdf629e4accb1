"""The schedule on which a real bed's days start."""

import datetime
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import tzlocal

from garden_core.bed import Bed

HOUR_S = 3600
# A day that is more overdue than this, for example after a power cut, is skipped.
MAX_START_DELAY_S = 12 * HOUR_S
# The minimum interval between the starts of two days, even if the clock jumps.
MIN_DAY_DURATION_S = 8 * HOUR_S
# Longer than any calendar day: the clock has been set back, and the bed still needs water.
MAX_DAY_DURATION_S = 26 * HOUR_S


def get_timezone(bed: Bed) -> datetime.tzinfo:
    return ZoneInfo(bed.timezone) if bed.timezone else tzlocal.get_localzone()


def get_default_start_date(bed: Bed, now: float) -> datetime.date:
    """The `start_date` of a season that starts at POSIX time `now`, if the bed file has none."""
    today = datetime.datetime.fromtimestamp(now, get_timezone(bed)).date()
    return today + datetime.timedelta(days=DaySchedule.from_bed(bed, today).get_current_day(now))


@dataclass(frozen=True)
class DaySchedule:
    """Times are POSIX seconds; days follow the local date, so one can last 23 or 25 hours."""

    start_date: datetime.date
    starts_at: datetime.time
    zone: datetime.tzinfo

    @classmethod
    def from_bed(cls, bed: Bed, start_date: datetime.date) -> DaySchedule:
        return cls(start_date, bed.day_starts_at, get_timezone(bed))

    def get_day_start(self, day: int) -> float:
        date = self.start_date + datetime.timedelta(days=day)
        return datetime.datetime.combine(date, self.starts_at, self.zone).timestamp()

    def get_day_index(self, now: float) -> int:
        return (datetime.datetime.fromtimestamp(now, self.zone).date() - self.start_date).days

    def get_current_day(self, now: float) -> int:
        """The day of the local date, or the previous day while that one may still start.

        With a late `starts_at`, the hours after midnight belong to the previous day. Starting
        the date's own day then would leave the bed without water for nearly two days.
        """
        day = self.get_day_index(now)
        is_previous_day_open = now - self.get_day_start(day - 1) <= MAX_START_DELAY_S
        return day - 1 if is_previous_day_open else day

    def get_first_day(self, now: float) -> int | None:
        """The day on which a new season starts at once, or None before its start date."""
        day = self.get_current_day(now)
        return day if day >= 0 else None

    def get_due_day(self, current: int, elapsed_s: float, now: float) -> int | None:
        """The day to start now, if any. `elapsed_s` is how long day `current` has lasted."""
        day = self.get_day_index(now)
        if now < self.get_day_start(day):
            day -= 1
        if day > current:
            on_time = now - self.get_day_start(day) <= MAX_START_DELAY_S
            return day if on_time and elapsed_s >= MIN_DAY_DURATION_S else None
        return current + 1 if day < current and elapsed_s >= MAX_DAY_DURATION_S else None
