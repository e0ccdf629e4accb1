import re

import numpy as np
import pytest

from garden_core.bed import bed_to_yaml, load_bed
from garden_core.records import Stage
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_core.tables import read_table
from garden_policy import baselines
from garden_policy.names import RULES
from garden_sim_ros.forecasting.forecast import compute_forecast
from garden_sim_ros.forecasting.history_replay import HistoryReplay
from garden_sim_ros.model import Batch, water_demand

from test.garden_sim_ros.helpers import apply_treatment, make_estimate, make_small_bed


def simulate_days(bed, days, seed=0, dose_ml=200):
    batch = Batch.draw(bed, [seed])
    return batch, [apply_treatment(batch, dose_ml) for _ in range(days)]


def test_intervals_have_90_percent_coverage():
    bed, coverage = make_small_bed(), []
    for seed in range(48):
        batch, past_treatments = simulate_days(bed, 14 + 4 * seed % 60, seed)
        result = compute_forecast(bed, make_estimate(batch), 10, seed, past_treatments)
        for _ in range(10):
            batch.step(200)
        truths = (
            batch.radius_m,
            batch.get_moisture(),
            water_demand.compute_water_demand_ml(batch),
            batch.cover(),
        )
        intervals = result.radius_m, result.moisture, result.water_need_ml, result.cover
        coverage.append(
            [
                ((low[-1] <= true) & (true <= high[-1])).mean()
                for true, (low, _, high) in zip(truths, intervals, strict=True)
            ]
        )
    # A sample this small is good to about five points.
    assert np.mean(coverage, axis=0) == pytest.approx(0.9, abs=0.07)
    assert np.mean(coverage) == pytest.approx(0.9, abs=0.05)


def test_shading_is_predicted_within_two_days():
    bed = make_small_bed(("kale", 0.35, 0.35), ("cilantro", 0.55, 0.35))
    batch, past_treatments = simulate_days(bed, 22)
    [warning] = compute_forecast(
        bed, make_estimate(batch), past_treatments=past_treatments
    ).warnings
    predicted_days = int(re.fullmatch(r"kale 1 shades cilantro 2 in (\d+) days", warning)[1])
    while batch.visible_share[0, 1] >= 0.5:
        batch.step(200)
    assert predicted_days == pytest.approx(batch.members["day"][0] - 22, abs=2)


def test_drought_is_predicted_only_without_water():
    bed = make_small_bed(("kale", 0.5, 0.35), soil="sand")
    batch, past_treatments = simulate_days(bed, 30, dose_ml=1500)
    state = make_estimate(batch)
    assert compute_forecast(bed, state, past_treatments=past_treatments).warnings == ()
    wilts, dies = compute_forecast(bed, state, past_treatments=past_treatments, dose_ml=0).warnings
    assert wilts.startswith("kale 1 wilts for lack of water")
    assert dies.startswith("kale 1 dies in")


def test_observed_stage_overrides_schedule():
    bed = make_small_bed()
    batch, _ = simulate_days(bed, 40)
    state = make_estimate(batch)
    state.day, state.stage[1:], state.radius_m[1:] = 200, (Stage.DEAD, Stage.GERMINATING), 0
    tomorrow = compute_forecast(bed, state).radius_m[1, 0]
    assert tomorrow == pytest.approx([state.radius_m[0], 0, 0], abs=0.011)


def test_forecast_is_deterministic_and_accepts_treatments_before_sowing():
    bed = make_small_bed()
    _, past_treatments = simulate_days(bed, 20)
    extended_bed = bed.changed(
        plants=[*bed.plants, {"species": "borage", "x_m": 0.1, "y_m": 0.6, "sow_day": 20}]
    )
    state = make_estimate(simulate_days(extended_bed, 20)[0])
    first, second = (
        compute_forecast(extended_bed, state, past_treatments=past_treatments) for _ in range(2)
    )
    np.testing.assert_array_equal(first.radius_m, second.radius_m)
    assert first.radius_m[1, -1, -1] > 0.02


@pytest.mark.parametrize("rule", RULES)
def test_baseline_on_exact_estimate_matches_ground_truth_actions(rule):
    bed = load_bed("thesis_a")
    batch, _ = simulate_days(bed, 40, dose_ml=100)
    batch.update_light()
    state = make_estimate(batch)
    state.radius_m, state.cover = batch.radius_m[0], batch.cover()[0]
    state.moisture = batch.get_moisture(baselines.SEED_HALF_SIDE)[0]
    plan, (dose, prune) = (
        baselines.BaselinePolicy(rule, bed).compute_plan(state, []),
        baselines.select_actions(batch, rule),
    )
    assert prune.any()
    assert dose.any()
    np.testing.assert_array_equal(plan.dose_ml, dose[0])
    np.testing.assert_allclose(plan.cut_radius_m, prune[0] * 0.85 * state.radius_m)


def test_command_from_a_bed_alone(run_cli, tmp_path):
    out = tmp_path / "days.xlsx"
    result = run_cli("forecast", "--bed", "thesis_a", "--day", 20, "--out", out, "--json").json
    assert result["days"] == list(range(21, 35))
    low, median, high = result["plants"][0]["radius_m"].values()
    assert 0 < low[-1] < median[-1] < high[-1]
    assert read_table(out, ["median_radius_m"]).get_floats("median_radius_m")[-3] == round(
        median[-1], 4
    )
    assert "already exists" in run_cli("forecast", "--out", out, code=2).output


def test_command_from_measurements(run_cli, tmp_path):
    (tmp_path / "bed.yaml").write_text(bed_to_yaml(make_small_bed()))
    table = "Day;Plant;Radius (cm)\n18;kale 1;2,5\n20;kale 1;3\n20;2;0\n10;2;4\n"
    (tmp_path / "radii.csv").write_text(table)
    result = run_cli(
        "forecast", tmp_path / "radii.csv", "--bed", tmp_path / "bed.yaml", "--json"
    ).json
    kale, lost, unmeasured = (plant["radius_m"]["median"] for plant in result["plants"])
    assert result["day"] == 20
    assert 0.03 < kale[0] < 0.042 < kale[-1]
    assert not any(lost)
    assert unmeasured[0] > 0.08
    wrong_bed = run_cli("forecast", tmp_path / "radii.csv", "--bed", "thesis_a", code=2)
    assert "row 2, column 'Plant': unknown plant 'kale 1'" in wrong_bed.output


def test_command_from_a_run(run_cli, tmp_path):
    bed = make_small_bed()
    store = SeasonRun.create_directory(tmp_path, bed, SeasonConfig()).store
    assert "no estimate yet" in run_cli("forecast", "--run", tmp_path, code=2).output
    batch, past_treatments = simulate_days(bed, 22)
    for record in make_estimate(batch), *past_treatments:
        store.save_record(record)
    output = run_cli("forecast", "--run", tmp_path).output
    assert "on day 36, seen from day 22, with care as lately" in output
    assert "shades cilantro 2 in" in output


def test_reused_replay_changes_no_forecast():
    bed, replay = make_small_bed(), HistoryReplay()
    batch, past_treatments = simulate_days(bed, 87)
    for day in range(87, 93):
        if day == 92:
            past_treatments[80].dose_ml[:] = 0
        state = make_estimate(batch)
        reused, fresh = (
            compute_forecast(bed, state, 3, past_treatments=past_treatments, replay=option)
            for option in (replay, None)
        )
        np.testing.assert_equal(vars(reused), vars(fresh))
        past_treatments.append(apply_treatment(batch, 200))
