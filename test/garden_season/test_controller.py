"""`Controller` in weather and with readings that endanger a real bed."""

import datetime

import numpy as np
import pandas as pd
import pytest

from garden_core.bed import bed_from_dict
from garden_core.errors import InputError
from garden_season import Controller
from garden_sim_ros.weather.climates import generate_weather

from test.reference import fao56_benchmark
from test.reference.controller_adapter import IrrigationAdapter

START_DATE = datetime.date(2030, 7, 1)
HOT_DAY = {"rain_mm": 0, "et0_mm": 7, "tmin_c": 19, "tmax_c": 34}
PROBES = [{"x_m": 0.5, "y_m": 0.5}]

pytestmark = pytest.mark.parametrize("policy", ["ppo", "water_balance"])


def make_bed(species="tomato", count=2, sow_day=-70, groups=(None,), **keys):
    coordinates = ((np.arange(count) + 0.5) / count).tolist()
    plants = [
        {"species": species, "x_m": x, "y_m": y, "sow_day": sow_day}
        | {"group": groups[column % len(groups)]}
        for column, x in enumerate(coordinates)
        for y in coordinates
    ]
    bed = {"size_m": [1, 1], "soil": "loam", "start_date": START_DATE, "plants": plants}
    if trial := keys.pop("trial", None):
        keys["groups"] = trial
    return bed_from_dict(bed | {"location": {"latitude_deg": 37}} | keys)


def run_days(controller, day_count, weather=HOT_DAY, moisture=None):
    """Return the doses [day, plant] in constant weather, and the alert codes."""
    doses_ml, codes = [], set()
    for day in range(day_count):
        dates = [START_DATE + datetime.timedelta(days=day + offset) for offset in range(-1, 3)]
        days = [{"date": date, **weather} for date in dates] if weather else []
        doses_ml.append(controller.plan_day(dates[1], days[:1], days[1:], moisture).dose_ml)
        codes |= {alert.code for alert in controller.alerts}
    return np.array(doses_ml), codes


def test_grown_tomatoes_get_their_evapotranspiration(policy):
    doses_ml, _ = run_days(Controller(make_bed(), policy), 20)
    assert 7.3 < doses_ml.sum() / 1000 / 20 < 9.5


def test_overlapping_plants_share_their_water(policy):
    sparse_ml, dense_ml = (
        run_days(Controller(make_bed(count=count), policy), 20)[0].sum() for count in (2, 6)
    )
    assert dense_ml == pytest.approx(sparse_ml, rel=0.1)


def test_no_water_in_a_freezing_storm(policy):
    storm = {"rain_mm": 30, "et0_mm": 0.3, "tmin_c": -6, "tmax_c": 1}
    bed = make_bed(probes=PROBES, gantry={"fixed_dose_ml": 300})
    doses_ml, codes = run_days(Controller(bed, policy), 5, storm, [0.13])
    assert not doses_ml.any()
    assert {"frozen_soil", "frost"} <= codes


def test_wet_probe_is_believed_and_raises_an_alert(policy):
    doses_ml, codes = run_days(Controller(make_bed(probes=PROBES), policy), 10, moisture=[0.42])
    assert not doses_ml.any()
    assert "soil_saturated" in codes


@pytest.mark.parametrize("rain_reaches_bed", [True, False])
def test_month_of_rain_replaces_watering_unless_the_bed_is_covered(policy, rain_reaches_bed):
    bed = make_bed(weather={"file": "unused.csv", "rain_reaches_bed": rain_reaches_bed})
    wet_day = {"rain_mm": 25, "et0_mm": 2, "tmin_c": 14, "tmax_c": 20}
    total_l = run_days(Controller(bed, policy), 30, wet_day)[0].sum() / 1000
    assert total_l == 0 if rain_reaches_bed else 50 < total_l < 90


def test_carrot_seed_is_kept_moist_in_july(policy):
    doses_ml, _ = run_days(Controller(make_bed("carrot", 6, sow_day=0), policy), 14)
    is_watered = doses_ml > 0
    assert (is_watered[:-1] | is_watered[1:]).all()
    assert doses_ml.sum() / 1000 / 14 < 9


def test_watering_continues_without_weather_or_readings(policy):
    controller = Controller(make_bed(probes=PROBES), policy)
    doses_ml, _ = run_days(controller, 20, weather=None, moisture=[np.nan])
    assert 4 < doses_ml.sum() / 1000 / 20 < 9


def test_fixed_dose_and_caps_of_the_user_hold(policy):
    fixed_ml, _ = run_days(Controller(make_bed(gantry={"fixed_dose_ml": 300}), policy), 5)
    assert (fixed_ml == 300).all()
    capped_ml, codes = run_days(Controller(make_bed(max_dose_ml=400), policy), 8)
    assert capped_ml.max() == 400 and "dose_limit" in codes
    limited_ml, codes = run_days(Controller(make_bed(gantry={"daily_limit_l": 2}), policy), 8)
    assert limited_ml.sum(axis=1).max() == pytest.approx(2000) and "daily_limit" in codes


def test_trial_groups_keep_their_treatment_all_season(policy):
    trial = {"control": {}, "deficit": {"dose_factor": 0.5}, "fixed": {"fixed_dose_ml": 150}}
    bed = make_bed(count=3, groups=list(trial), trial=trial)
    doses_ml = run_days(Controller(bed, policy), 30)[0].reshape(30, 3, 3)
    control_ml, deficit_ml, _ = doses_ml.sum(axis=(0, 2))
    assert deficit_ml / control_ml == pytest.approx(0.5, abs=0.06)
    assert (doses_ml[:, 2] == 150).all()


def test_water_that_was_not_applied_is_made_up(policy):
    doses_ml = []
    for applied_ml in None, np.zeros(4):
        controller = Controller(make_bed(), policy)
        assert run_days(controller, 1)[0].all()
        date = START_DATE + datetime.timedelta(days=1)
        doses_ml.append(controller.plan_day(date, applied_ml=applied_ml).dose_ml.sum())
    assert doses_ml[1] > doses_ml[0] + 5000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"date": "2030-06-30"}, "before the bed's start_date"),
        ({"date": "2030-07-01"}, "was planned already"),
        ({"moisture": [25]}, "not in m³/m³"),
        ({"moisture": [0.2, 0.2]}, "has 2 values, but needs 1"),
        ({"applied_ml": [-1, 0, 0, 0]}, "not negative"),
        ({"weather": [{"date": "2030-07-01", "rain": 3}]}, "rain_mm"),
        ({"forecast": [{"date": "2030-07-02", "et0_mm": -999}]}, "is not 0 to 25"),
    ],
)
def test_invalid_argument_leaves_the_controller_unchanged(policy, arguments, message):
    controller, reference = (Controller(make_bed(probes=PROBES), policy) for _ in range(2))
    controller.plan_day(START_DATE)
    reference.plan_day(START_DATE)
    with pytest.raises(InputError, match=message):
        controller.plan_day(**{"date": "2030-07-02"} | arguments)
    np.testing.assert_array_equal(
        controller.plan_day("2030-07-02").dose_ml, reference.plan_day("2030-07-02").dose_ml
    )


@pytest.mark.parametrize(("species", "has_probe"), [("bush_bean", True), ("lettuce", False)])
def test_crop_stays_healthy_in_pyfao56(policy, species, has_probe):
    day_count = sum(fao56_benchmark.CROPS[species].stage_days)
    weather = pd.DataFrame(
        generate_weather(np.random.default_rng(4), day_count).round(1),
        pd.date_range("2030-05-01", periods=day_count),
        ["rain_mm", "et0_mm", "tmin_c", "tmax_c"],
    )[["tmin_c", "tmax_c", "rain_mm", "et0_mm"]]
    case = fao56_benchmark.Case(species, "generated", 40, weather)
    oracle = fao56_benchmark.run_case(case, fao56_benchmark.make_oracle(case))
    adapter = IrrigationAdapter.from_case(case, policy, True, has_probe)
    result = fao56_benchmark.run_case(case, adapter)
    assert result.is_healthy
    assert result.irrigation_mm < 1.25 * oracle.irrigation_mm
