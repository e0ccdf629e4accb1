"""Homing after a push by hand, and finishing a day that failed."""

import pytest

from garden_gantry.driver.sequences import prepare_for_motion
from garden_gantry.execution.day_completion import list_undelivered_doses, reopen_daily_order
from garden_gantry.execution.order_executor import ErrorCode
from garden_gantry.firmware.parameters import X, Y, Z

from test.garden_gantry.helpers import GantryFixture, make_order

pytestmark = pytest.mark.usefixtures("wide_dose_bounds")

DOSES_ML = [150, 100, 220]


@pytest.fixture
def gantry(tmp_path):
    """A gantry that was left away from home, at the safe height."""
    gantry = GantryFixture(tmp_path)
    prepare_for_motion(gantry.driver)
    gantry.driver.move_via_safe_height((0.6, 0.3, gantry.machine.safe_height_m))
    gantry.driver.save_position()
    gantry.driver.close_connection()
    return gantry


@pytest.mark.parametrize("position_mm", [(0, 0, 0), (300, 100, 60), (900, 20, 10)])
def test_pushed_gantry_homes_at_first_attempt(gantry, position_mm):
    gantry.mechanics.position_mm = position_mm
    assert gantry.execute_order(make_order(DOSES_ML)).code == ErrorCode.NONE
    assert gantry.get_dispensed_ml() == DOSES_ML and "gantry_retry" not in gantry.get_alert_codes()


@pytest.mark.parametrize(("axis", "obstacle_mm"), [(X, 400), (X, 60), (Y, 150), (Z, 40)])
def test_obstacle_is_not_mistaken_for_pushed_gantry(gantry, axis, obstacle_mm):
    intervals_mm = gantry.mechanics.free_intervals_mm
    intervals_mm[axis] = (obstacle_mm, intervals_mm[axis][1])
    for day in range(2):
        assert gantry.execute_order(make_order(DOSES_ML, day=day)).code != ErrorCode.NONE
    assert not gantry.mechanics.watering_events


@pytest.mark.parametrize(
    ("daily_limit_ml", "expected_ml"), [(1200, DOSES_ML), (310, [150, 50, 110])]
)
def test_failed_day_is_finished_within_limits(gantry, daily_limit_ml, expected_ml):
    gantry.execute_order(make_order(name="park"))
    intervals_mm = gantry.mechanics.free_intervals_mm
    unobstructed_interval, intervals_mm[X] = intervals_mm[X], (0, 500)
    gantry.execute_order(make_order(DOSES_ML))
    assert "320 mL were not delivered to kale 2, kale 3" in gantry.alerts[-1][2]

    intervals_mm[X] = unobstructed_interval
    for _ in range(2):
        reopen_daily_order(gantry.journal, gantry.bed, 0, daily_limit_ml)
        gantry.executor.execute_pending_tasks(0, gantry.bed)
    assert gantry.get_dispensed_ml() == expected_ml
    assert not list_undelivered_doses(gantry.journal, 0)
