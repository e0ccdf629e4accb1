import datetime
from zoneinfo import ZoneInfo

import pytest

from garden_core.bed import load_bed
from garden_core.schedule import HOUR_S, DaySchedule, get_default_start_date

BERLIN = ZoneInfo("Europe/Berlin")


def make_schedule(start, at=datetime.time(8)):
    return DaySchedule(datetime.date.fromisoformat(start), at, BERLIN)


@pytest.mark.parametrize("start", ["2027-03-25", "2027-10-28"])
@pytest.mark.parametrize("at", [datetime.time(8), datetime.time(2, 30)])
def test_each_date_begins_once_through_a_clock_change(start, at):
    schedule = make_schedule(start, at)
    current, began, beginnings = 0, schedule.get_day_start(0), []
    for now in range(int(began), int(began) + 6 * 24 * HOUR_S + 2 * HOUR_S, 600):
        if (day := schedule.get_due_day(current, now - began, now)) is not None:
            current, began = day, now
            beginnings.append((day, now))
    assert beginnings == [(day, schedule.get_day_start(day)) for day in range(1, 7)]


def test_missed_days_are_skipped():
    schedule = make_schedule("2027-05-01")
    assert schedule.get_due_day(2, 100 * HOUR_S, schedule.get_day_start(6) + HOUR_S) == 6


def test_a_long_overdue_day_is_skipped():
    schedule = make_schedule("2027-05-01")
    assert schedule.get_due_day(2, 100 * HOUR_S, schedule.get_day_start(6) + 20 * HOUR_S) is None


def test_a_clock_that_jumps_ahead_does_not_start_two_days_in_a_row():
    schedule = make_schedule("2027-05-01")
    assert schedule.get_due_day(2, 60, schedule.get_day_start(5) + HOUR_S) is None


def test_a_clock_set_back_neither_repeats_a_day_nor_stops_the_watering():
    schedule = make_schedule("2027-05-01")
    assert schedule.get_due_day(40, 5 * HOUR_S, schedule.get_day_start(3)) is None
    assert schedule.get_due_day(40, 27 * HOUR_S, schedule.get_day_start(4)) == 41


def test_a_season_waits_for_its_start_date():
    schedule = make_schedule("2027-05-01")
    assert schedule.get_first_day(schedule.get_day_start(-1)) is None
    assert schedule.get_first_day(schedule.get_day_start(9)) == 9


@pytest.mark.parametrize("start_hour", [0, 8, 13, 18, 23])
@pytest.mark.parametrize("launch_hour", [0, 1, 7, 12, 19, 23])
def test_second_day_starts_within_36_hours_of_any_launch(start_hour, launch_hour):
    bed = load_bed("thesis_a").changed(timezone="Europe/Berlin", day_starts_at=f"{start_hour}:00")
    now = datetime.datetime(2027, 5, 10, launch_hour, 30, tzinfo=BERLIN).timestamp()
    schedule = DaySchedule.from_bed(bed, get_default_start_date(bed, now))
    assert schedule.get_first_day(now) == 0
    assert 0 < schedule.get_day_start(1) - now <= 36 * HOUR_S


def test_hours_after_midnight_belong_to_a_late_day():
    schedule = make_schedule("2027-05-01", datetime.time(23, 30))
    assert schedule.get_first_day(schedule.get_day_start(0) + HOUR_S) == 0
