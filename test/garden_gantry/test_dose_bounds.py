"""The gantry applies the water balance's bounds, whatever the policy asks."""

import pytest

from garden_core.bed import bed_from_dict
from garden_core.irrigation.advisor import get_journal_advice
from garden_core.records import SoilReadings

from test.garden_gantry.helpers import GantryFixture, make_bed_dict, make_order, make_state


@pytest.fixture
def gantry(tmp_path):
    keys = make_bed_dict(fixed_dose_ml=None, daily_limit_l=20)
    del keys["max_dose_ml"]
    return GantryFixture(tmp_path, bed_from_dict(keys | {"probes": [{"x_m": 0.4, "y_m": 0.2}]}))


def test_doses_are_raised_and_lowered_to_the_bounds(gantry):
    gantry.execute_order(make_order([0, 9000, 0]))
    advice = get_journal_advice(gantry.run.store, gantry.bed, 0)
    (first_ml, _, third_ml), second_ml = advice.min_dose_ml[0], advice.max_dose_ml[0, 1]
    assert first_ml > 100 and second_ml < 9000
    assert gantry.get_dispensed_ml() == pytest.approx([first_ml, second_ml, third_ml], abs=2)
    assert "dose_bounds" in gantry.get_alert_codes()


def test_saturated_soil_is_not_watered(gantry):
    x_m, y_m = gantry.bed.probe_positions_m.T
    gantry.run.store.save_record(SoilReadings(0, x_m, y_m, 0 * x_m + 0.42, ("",)))
    gantry.execute_order(make_order([300, 300, 300]), make_state(gantry.bed, moisture=0.42))
    assert gantry.get_dispensed_ml() == [0, 0, 0]
    assert "soil_saturated" in gantry.get_alert_codes()
