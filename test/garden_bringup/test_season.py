"""Whole seasons through real nodes."""

import csv
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from garden_bringup.graph import build_season_graph
from garden_bringup.season_runner import run_season, write_results
from garden_core.bed import bed_from_dict, load_bed
from garden_core.records import Day, GardenState, MachineActivity, Plan, Treatment, Truth
from garden_core.storage.season_run import SeasonRun
from garden_policy.evaluation import evaluate
from garden_runtime.process_manager import launch_nodes
from garden_season.node_names import INFERENCE_NODES
from garden_season.results import is_finished
from garden_season.season_setup import prepare_run

DAYS, SEED = 30, 3


def prepare_thesis_run(run_directory, days=DAYS):
    return prepare_run(load_bed("thesis_a"), run_directory, seed=SEED, days=days)


def assert_same_season(run, expected):
    for record_type in GardenState, Plan, Treatment, Truth:
        records = [
            [vars(day) for day in one.store.get_records(record_type)] for one in (run, expected)
        ]
        np.testing.assert_equal(*records, err_msg=record_type.__name__)


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    run = prepare_thesis_run(tmp_path_factory.mktemp("season"))
    run_season(run)
    return run


def test_closed_loop_score_matches_direct_evaluation(season):
    loop_scores = write_results(season)["ppo"]
    direct = evaluate(load_bed("thesis_a").changed(days=DAYS), "ppo", 1, SEED)
    assert loop_scores["mme_sum"] >= 0.95 * direct["mme_sum"][0]
    assert (season.directory / "report.html").is_file()


def test_simulated_water_equals_firmware_output(season):
    dispensed_ml = sum(day.pour_ml.sum() for day in season.store.get_records(MachineActivity))
    reported_ml = sum(day.dose_ml.sum() for day in season.store.get_records(Treatment))
    assert dispensed_ml > 0
    assert season.store.get_latest_record(Truth).water_l * 1000 == pytest.approx(dispensed_ml)
    assert reported_ml == pytest.approx(dispensed_ml, rel=0.01)


def test_estimate_tracks_ground_truth(season):
    state, truth = (
        season.store.get_latest_record(GardenState),
        season.store.get_record(Truth, DAYS - 1),
    )
    assert state.radius_m == pytest.approx(truth.radius_m, abs=0.02)
    assert state.moisture == pytest.approx(truth.moisture, abs=0.04)


def test_killed_node_processes_reproduce_single_process_season(
    season, tmp_path, domain, wait_until
):
    run = prepare_thesis_run(tmp_path)
    kill_schedule = {
        4: ("estimator", "season"),
        12: ("policy", "world"),
        20: ("forecast", "recorder"),
    }

    with launch_nodes(build_season_graph(run)[::-1], domain, processes=True) as group:

        def kill_nodes_and_check_finished():
            group.raise_if_failed()
            day = run.store.get_last_day(Day) or 0
            for due in [due for due in kill_schedule if due <= day]:
                for name in kill_schedule.pop(due):
                    group.nodes[name].process.kill()
            return is_finished(run)

        wait_until(kill_nodes_and_check_finished, 280)
    assert group.nodes["policy"].start_count == 2
    assert_same_season(run, season)


def test_nodes_of_a_killed_shared_process_restart_separately(season, tmp_path, domain, wait_until):
    run = prepare_thesis_run(tmp_path)
    with launch_nodes(
        build_season_graph(run, share_processes=True), domain, processes=True
    ) as group:
        assert group.nodes.keys() == {"supervision", "inference", "gantry"}
        wait_until(lambda: group.raise_if_failed() or (run.store.get_last_day(Day) or 0) >= 5)
        group.nodes["inference"].process.kill()
        wait_until(lambda: group.raise_if_failed() or is_finished(run), 280)
    start_counts = {name: node.start_count for name, node in group.nodes.items()}
    assert start_counts == {"supervision": 1, "gantry": 1} | dict.fromkeys(INFERENCE_NODES, 2)
    assert_same_season(run, season)


def test_season_resumes_after_sigint(season, tmp_path, wait_until, run_cli):
    arguments = ["run", "--bed", "thesis_a", "--seed", SEED, "--days", DAYS, "--out", tmp_path]
    command = [sys.executable, "-m", "garden_bringup", *map(str, arguments), "--day-s", "0.3"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        wait_until(lambda: SeasonRun.is_run_directory(tmp_path))
        run = SeasonRun(tmp_path)
        wait_until(lambda: (run.store.get_last_day(Day) or 0) >= 5)
        assert "another process" in run_cli(*arguments, code=2).stderr
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate()
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert (tmp_path / "report.html").is_file()

    result = run_cli(*arguments, "--json").json
    assert {"mme_sum", "canopy_sum", "coverage", "diversity", "water_l", "prunes"} < result.keys()
    assert_same_season(run, season)


def test_existing_run_directory_is_not_overwritten(season, run_cli):
    result = run_cli("run", "--bed", "thesis_b", "--out", season.directory, code=2)
    assert "choose a new directory" in result.stderr
    assert is_finished(SeasonRun(season.directory))


def test_plant_edits_apply_to_resumed_season(tmp_path, run_cli):
    run_season(prepare_thesis_run(tmp_path, days=8))
    position_options = ("--x", 0.1, "--y", 0.9, "--run", tmp_path)
    run_cli("plant", "add", "Kale", "--radius", 0.05, "--name", "=late", *position_options)
    assert "already there" in run_cli("plant", "add", "kale", *position_options, code=2).stderr
    run_cli("plant", "harvest", "invasive 3", "--run", tmp_path)
    run = prepare_thesis_run(tmp_path, days=14)
    run_season(run)

    for record in run.store.get_latest_record(Truth), run.store.get_latest_record(GardenState):
        assert record.radius_m[2] == 0
        assert record.radius_m[3] > 0.04
    assert write_results(run)["ppo"]["mme_sum"] > 0
    rows = run_cli("export", "--run", tmp_path, "--plant", 4).stdout.splitlines()
    assert rows[-1].startswith("4,'=late,kale,13,")


def test_soil_preset_adds_moisture_baseline(tmp_path):
    run = prepare_run(load_bed("thesis_a").changed(soil="loam"), tmp_path, days=3)
    run_season(run)
    assert list(write_results(run)) == ["ppo", "analytic", "moisture", "water_balance"]


def test_trial_export_has_groups_readings_and_stored_weather(tmp_path, run_cli):
    weather_path = tmp_path / "weather.csv"
    weather_path.write_text("day,rain_mm,et0_mm\n0,0,6\n1,2.5,7\n2,0,6\n")
    plant = {"species": "kale", "y_m": 0.2, "sow_day": -40}
    bed = bed_from_dict(
        {
            "size_m": [0.8, 0.4],
            "soil": "loam",
            "weather": weather_path,
            "groups": {"control": {}, "drip": {"fixed_dose_ml": 150}},
            "plants": [
                plant | {"x_m": 0.2, "group": "control"},
                plant | {"x_m": 0.6, "group": "drip"},
            ],
        }
    )
    run = prepare_run(bed, tmp_path / "run", days=2, policy="water_balance")
    run_season(run)
    weather_path.unlink()
    write_results(run)
    rows = list(csv.DictReader(run_cli("export", "--run", run.directory).stdout.splitlines()))
    row = next(row for row in rows if (row["group"], row["day"]) == ("drip", "1"))
    values = [float(row[name]) for name in ("dose_ml", "rain_mm", "et0_mm", "nearest_probe")]
    assert values == pytest.approx([150, 2.5, 7, 2], abs=0.5)
    assert 0.12 < float(row["raw_reading"]) < 0.3
