"""A few days, and a short survey, in the real headless Gazebo."""

import subprocess

import numpy as np
import pytest

from garden_core.bed import load_bed
from garden_core.errors import InputError, RunError
from garden_core.records import GardenState, Truth
from garden_core.storage.season_run import SeasonRun
from garden_gantry.description import build_gantry_urdf
from garden_gantry.nodes.topics import JOINTS
from garden_runtime.gazebo.client import GazeboClient
from garden_runtime.gazebo.installation import PYTHON, build_private_environment, find_gazebo_prefix
from garden_sim_ros.gazebo import scene
from garden_sim_ros.gazebo.camera import with_gazebo_camera
from phenotyping_planner.field.frame import cells_to_metres
from phenotyping_planner.session.survey_run import SurveyRun

from test.garden_bags.helpers import SMALL_BED, decode_bag
from test.garden_bringup.launch_helpers import needs_launch, run_launch_file

LIST_BOUND_ADDRESSES_SCRIPT = """
import os, socket
from gz.transport14 import Node
node = Node()
for number in map(int, os.listdir("/proc/self/fd")):
    if os.path.realpath(f"/proc/self/fd/{number}").rpartition("/")[2].startswith("socket:"):
        own = socket.socket(fileno=os.dup(number))
        if own.family == socket.AF_INET and own.getsockname()[1]:
            device = own.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)
            print(device.decode().strip("\\0") or own.getsockname()[0])
"""


@pytest.fixture
def headless(monkeypatch):
    try:
        find_gazebo_prefix()
    except InputError as error:
        pytest.skip(str(error))
    monkeypatch.delenv("DISPLAY", raising=False)


def test_missing_gazebo_reports_install_command(run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("POLYGARDEN_GAZEBO", str(tmp_path))
    for command in ["run"], ["survey", "run"]:
        result = run_cli(*command, "--world", "gazebo", "--out", tmp_path / "run", code=2)
        assert "make install-gazebo" in result.stderr
        assert not (tmp_path / "run").exists()


def test_gazebo_listens_on_loopback_only(headless):
    command = [find_gazebo_prefix() / PYTHON, "-I", "-c", LIST_BOUND_ADDRESSES_SCRIPT]
    locations = subprocess.check_output(
        command, env=build_private_environment(find_gazebo_prefix()), text=True
    )
    assert set(locations.split()) == {"lo", "127.0.0.1"}


def test_estimator_measures_gazebo_plants(headless, run_cli, tmp_path):
    run_cli("run", "--world", "gazebo", "--bed", SMALL_BED, "--days", 4, "--out", tmp_path)
    store = SeasonRun(tmp_path).store
    states = store.get_records(GardenState)
    assert [state.photographed for state in states] == [True] * 4
    errors = [state.radius_m - store.get_record(Truth, state.day).radius_m for state in states]
    assert np.abs(errors).mean() < 0.02


def test_scene_tracks_joint_states_and_plant_sizes(headless, tmp_path, monkeypatch):
    monkeypatch.setitem(scene.SUBSCRIPTIONS, "/joint_states", "Model")
    bed = with_gazebo_camera(load_bed(SMALL_BED))
    world = scene.BedScene(bed, 0, tmp_path / "a b&c", build_gantry_urdf(bed, on_hardware=False))

    def measure_green_area_m2(day, radius_m):
        sizes = np.array([0, 0, radius_m])
        red, green, _ = world.capture_image(day, sizes, sizes / 10, np.ones(3)).astype(int).T
        return np.count_nonzero(green > red + 8) / scene.compute_pixels_per_m(bed) ** 2

    def is_at_target(model):
        positions = {
            joint["name"]: joint["axis1"].get("position", 0) for joint in model["joint"][1:]
        }
        return positions == pytest.approx(target, abs=0.002)

    try:
        target = dict(zip(JOINTS, (0.46, 0.26, 0.3), strict=True))
        # Gazebo can lose the first messages on a topic; the gantry node keeps sending them too.
        world.gazebo.wait_for_message(
            "/joint_states", is_at_target, lambda: world.move_gantry(target)
        )
        # The gantry now stands over the plant, and must not hide it.
        for day, radius_m in enumerate([0.08, 0.2, 0.12]):
            assert measure_green_area_m2(day, radius_m) == pytest.approx(
                np.pi * radius_m**2, rel=0.08
            )
    finally:
        world.close()


def test_gazebo_exit_raises_run_error(headless, tmp_path):
    (tmp_path / "broken.sdf").write_text("<sdf")
    gazebo = GazeboClient(tmp_path / "broken.sdf", {})
    with pytest.raises(RunError, match=r"Gazebo has ended; see .*broken\.log"):
        gazebo.call_service("control", "WorldControl", pause=False)
    gazebo.close()


def test_rover_stays_within_lanes(headless, run_cli, tmp_path):
    plots = [f"{row},{col},{row + col % 2}" for row in range(1, 5) for col in range(1, 5)]
    (tmp_path / "field.csv").write_text("\n".join(["row,col,height", *plots]))
    options = ["--trait", "height", "--budget", 12, "--plot-length-m", 1, "--out", tmp_path / "out"]
    run_cli("survey", "run", tmp_path / "field.csv", "--world", "gazebo", *options)

    survey = SurveyRun(tmp_path / "out")
    assert survey.load_progress().phase == "finished"
    assert len(survey.load_readings().plots) >= 4
    locations = [
        odometry.pose.pose.position
        for odometry in decode_bag(survey.directory / "bag")["/field_odom"]
    ]
    driven = np.array([(position.x, position.y) for position in locations])
    junctions = cells_to_metres(
        survey.lanes, np.array([(2 * col, row) for col in range(4) for row in (0, 5)])
    )
    off_line_m = np.abs(driven[:, None] - junctions).min(axis=(1, 2))
    assert np.ptp(driven[:, 1]) > 5
    assert off_line_m.max() < 0.1


@needs_launch
def test_launch_file_runs_season(headless, tmp_path):
    run_launch_file("gazebo", tmp_path, bed=SMALL_BED, days=2, gui="false", out=tmp_path / "run")
    assert SeasonRun(tmp_path / "run").store.get_latest_record(GardenState).photographed
