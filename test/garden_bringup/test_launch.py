"""Each launch file under the real `ros2 launch`. Gazebo's is in test/gazebo."""

import os
import re
import signal
from contextlib import closing

import numpy as np
import pytest

from garden_bringup.season_runner import run_season
from garden_core.bed import bed_from_dict, bed_to_yaml, load_bed
from garden_core.records import Day, Forecast, GardenState, Treatment
from garden_core.storage.season_run import SeasonRun
from garden_gantry.config import GantryConfig
from garden_gantry.emulator.activity_log import create_mechanical_model
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.ports import PtyServer
from garden_season.season_setup import prepare_run
from phenotyping_planner.session.survey_run import SurveyRun

from test.garden_bags.helpers import SMALL_BED, decode_bag
from test.garden_bringup.launch_helpers import needs_launch, run_launch_file, start_launch_file
from test.garden_gantry.helpers import make_bed_dict

pytestmark = needs_launch
DAYS = 8
PARAMETERS = """
/**/forecast: {ros__parameters: {horizon_days: 5}}
/**/season: {ros__parameters: {day_s: 0.3}}
"""


def has_reached_day(directory, day):
    return (
        SeasonRun.is_run_directory(directory)
        and (SeasonRun(directory).store.get_last_day(Day) or 0) >= day
    )


def test_a_season_survives_a_kill_equals_one_process_and_replays(tmp_path, wait_until):
    out, log, parameters = tmp_path / "launched", tmp_path / "log", tmp_path / "parameters.yaml"
    parameters.write_text(PARAMETERS)
    arguments = {"bed": SMALL_BED, "days": DAYS, "namespace": "bed_2", "params_file": parameters}
    with start_launch_file("sim", log, out=out, **arguments) as process:
        wait_until(lambda: process.poll() is not None or has_reached_day(out, 2))
        started = re.search(r"\[estimator-\d+\]: process started with pid \[(\d+)", log.read_text())
        os.kill(int(started[1]), signal.SIGKILL)
        assert process.wait() == 0, log.read_text()
    assert (out / "report.html").is_file()
    assert "/bed_2/plan" in decode_bag(out / "bag")

    single_process_run = prepare_run(load_bed(SMALL_BED), tmp_path / "alone", days=DAYS)
    run_season(single_process_run, {"forecast": {"horizon_days": 5}})
    for record_type in GardenState, Forecast, Treatment:
        seasons = [
            [vars(day) for day in run.store.get_records(record_type)]
            for run in (SeasonRun(out), single_process_run)
        ]
        np.testing.assert_equal(*seasons)

    assert "the same as recorded" in run_launch_file(
        "replay", tmp_path, bag=out, out=tmp_path / "replay"
    )


def test_ctrl_c_stops_every_node_and_leaves_a_report(tmp_path, wait_until):
    out, log = tmp_path / "run", tmp_path / "log"
    with start_launch_file("sim", log, out=out, bed=SMALL_BED, days=3000) as process:
        wait_until(lambda: process.poll() is not None or has_reached_day(out, 2))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    text = log.read_text()
    assert text.count("process has finished cleanly") == text.count("process started"), text
    assert (out / "report.html").is_file()


@pytest.mark.parametrize("kills_process", [False, True])
def test_hardware_waters_through_the_serial_port(
    tmp_path, domain, monkeypatch, wait_until, kills_process
):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
    bed = bed_from_dict(make_bed_dict(port=tmp_path / "tty", cutter=None, fixed_dose_ml=100))
    (tmp_path / "bed.yaml").write_text(bed_to_yaml(bed))
    mechanics = create_mechanical_model(GantryConfig.from_bed(bed, on_hardware=True))
    server = PtyServer(FirmwareEmulator(mechanics), tmp_path / "tty", 1000)
    log = tmp_path / "log"
    with (
        closing(server),
        start_launch_file("hardware", log, bed=tmp_path / "bed.yaml", days=1) as process,
    ):
        if kills_process:
            pattern = r"\[supervision-\d+\]: process started with pid \[(\d+)"
            os.kill(int(wait_until(lambda: re.search(pattern, log.read_text()))[1]), signal.SIGKILL)
        assert process.wait() == 0, log.read_text()
    assert ("[policy-" in log.read_text()) == kills_process
    assert sum(
        pour.seconds for pour in mechanics.watering_events
    ) * bed.gantry.flow_ml_per_s == pytest.approx(300)


def test_a_survey_runs_to_its_end(tmp_path):
    run_launch_file("survey", tmp_path, out=tmp_path / "survey", budget=20, namespace="rover_1")
    assert SurveyRun(tmp_path / "survey").load_progress().phase == "finished"
    assert "/rover_1/field_odom" in decode_bag(tmp_path / "survey" / "bag")


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("sim", {"bed": "absent.yaml"}, "absent.yaml: no such bed file"),
        ("sim", {"days": "many"}, "days:=many: should be a whole number"),
        ("sim", {"params_file": SMALL_BED}, "ros__parameters"),
        ("hardware", {"bed": "thesis_a", "use_sim_time": "true"}, "a real bed keeps real time"),
        ("survey", {"options": "--budgte 3"}, "No such option"),
    ],
)
def test_bad_arguments_start_nothing(tmp_path, name, arguments, reason):
    text = run_launch_file(name, tmp_path, exit_code=1, out=tmp_path / "run", **arguments)
    assert reason in text
    assert not (tmp_path / "run").exists()
