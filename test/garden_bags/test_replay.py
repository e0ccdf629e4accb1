import datetime
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from rclpy.action import ActionClient
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from garden_bags.nodes.recording import Recording
from garden_bags.records import ReplaySource
from garden_bags.replay import prepare_replay
from garden_bringup.graph import build_replay_graph, build_season_graph
from garden_bringup.season_runner import run_season
from garden_core.bed import bed_from_dict, load_bed
from garden_core.records import Day, Plan
from garden_gantry.config import GantryConfig
from garden_gantry.emulator.activity_log import create_mechanical_model
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.ports import PtyServer
from garden_runtime.process_manager import launch_nodes
from garden_season.plant_edits import add_plant
from garden_season.results import is_finished
from garden_season.season_setup import prepare_run
from garden_sim_ros.render import Renderer

from test.garden_bags.helpers import SMALL_BED, decode_bag
from test.garden_gantry.helpers import make_bed_dict

DAYS, DAY_S = 6, 86400
NOON_S = datetime.datetime(2026, 5, 1, 12).timestamp()
RADIUS_M = np.array([0.07, 0.05, 0.1])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A season in a namespace, stopped halfway to add a plant."""
    directory = tmp_path_factory.mktemp("run")
    run = prepare_run(load_bed(SMALL_BED), directory, days=DAYS // 2)
    run_season(run, namespace="bed_1")
    add_plant(run, "kale", 0.6, 0.06, transplant_radius_m=0.04)
    run.update_config(days=DAYS)
    run_season(run, namespace="bed_1")
    return run


def convert_to_sqlite(bag, target, rename=lambda topic: topic, change=lambda topic, data: data):
    """A copy of the bag in SQLite, written by another tool. Topics renamed to None are dropped."""
    with AnyReader([bag]) as reader, Writer(target, version=8) as writer:
        copies = {
            item.topic: writer.add_connection(name, item.msgtype, typestore=reader.typestore)
            for item in reader.connections
            if (name := rename(item.topic))
        }
        for item, time_ns, data in reader.messages():
            if item.topic in copies:
                writer.write(copies[item.topic], time_ns, change(item.topic, data))
    return target


def write_photo_bag(directory, times_s, topics=("/usb_cam/image",), encoding="bgr8"):
    """Raw images alone, written by another tool."""
    types = get_typestore(Stores.ROS2_JAZZY)
    message_types = types.types
    rgb = Renderer(load_bed(SMALL_BED), 0).render_image(0, RADIUS_M, RADIUS_M, np.ones(3, np.uint8))
    rows, columns, _ = rgb.shape
    with Writer(directory, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        for topic in topics:
            connection = writer.add_connection(topic, "sensor_msgs/msg/Image", typestore=types)
            for time_s in times_s:
                stamp = message_types["builtin_interfaces/msg/Time"](int(time_s), 0)
                header = message_types["std_msgs/msg/Header"](stamp, "camera")
                image = message_types[connection.msgtype](
                    header, rows, columns, encoding, 0, 3 * columns, rgb[..., ::-1].ravel()
                )
                writer.write(connection, 1, types.serialize_cdr(image, connection.msgtype))
    return directory


def test_bag_contains_every_day_and_embeds_schemas(run):
    messages = decode_bag(run.directory / "bag")
    for topic in "soil", "state", "forecast", "plan", "world/activity":
        assert [message.day for message in messages[f"/bed_1/{topic}"]] == [*range(DAYS)], topic
    assert len(messages["/bed_1/camera/image_raw/compressed"]) == DAYS
    assert messages["/bed_1/plan"][-1].dose_ml == run.store.get_latest_record(Plan).dose_ml.tolist()
    assert "kale" in messages["/bed_1/run_info"][-1].bed_file


def test_replay_reproduces_treatments(run, run_cli):
    result = run_cli("replay", run.directory, "--check", "--json").json
    assert (result["days"], result["same"], result["same_treatments"]) == (DAYS, True, True)
    recorded = [plan.dose_ml.tolist() for plan in run.store.get_records(Plan)]
    assert [day["dose_ml"] for day in result["daily"]] == recorded


def test_replay_reports_differences(run, run_cli):
    text = run_cli(
        "replay", run.directory / "bag", "--policy", "analytic", "--check", code=1
    ).stdout
    assert "dose_ml" in text
    assert "The treatments differ" in text
    assert "state" not in text


def test_sqlite_bag_replays_with_remapped_topic(run, run_cli, tmp_path):
    bag = convert_to_sqlite(
        run.directory / "bag", tmp_path / "db", lambda name: name.replace("soil", "probes")
    )
    [file] = bag.glob("*.db3")
    assert run_cli("replay", file, "--remap", "/bed_1/probes:=soil", "--json").json["same"]


def test_missing_photos_are_reported(run, run_cli, tmp_path):
    bag = convert_to_sqlite(
        run.directory / "bag", tmp_path / "db", lambda name: "camera" not in name and name
    )
    result = run_cli("replay", bag, "--json").json
    assert result["same"] is False
    assert result["notes"] == [f"The photos of {DAYS} day(s) are not in the bag."]


def test_newer_format_version_is_rejected(run, run_cli, tmp_path):
    def set_format_version(topic, data):
        return bytes(data[:4]) + b"\x63" + bytes(data[5:]) if "run_info" in topic else data

    bag = convert_to_sqlite(run.directory / "bag", tmp_path / "db", change=set_format_version)
    assert "bag format 99" in run_cli("replay", bag, code=2).stderr


def test_replay_graph_has_no_action_client(run, tmp_path, container):
    source = ReplaySource(str(run.directory))
    recording = Recording(source)
    replay = prepare_replay(source, recording, tmp_path)
    nodes = [
        container.add_node(spec.load_node_class(), spec.parameters)
        for spec in build_replay_graph(replay, recording, {})
    ]
    assert {node.get_name() for node in nodes} == {"estimator", "forecast", "policy", "player"}
    assert not any(isinstance(item, ActionClient) for node in nodes for item in node.waitables)


def test_image_only_bag_yields_one_estimate_per_day(run_cli, tmp_path):
    times_s = [NOON_S, NOON_S + 3600, NOON_S + DAY_S, NOON_S + 3 * DAY_S]
    bag = write_photo_bag(tmp_path / "bag", times_s)
    result = run_cli("replay", bag, "--bed", SMALL_BED, "--first-day", 2, "--json").json
    assert [day["day"] for day in result["daily"]] == [2, 3, 5]
    assert result["daily"][-1]["radius_m"] == pytest.approx(RADIUS_M, abs=0.025)
    assert result["same"] is None
    assert "Skipped 1 of 4 photos" in result["notes"][0]


def test_unsupported_image_encoding_is_skipped(run_cli, tmp_path):
    bag = write_photo_bag(tmp_path / "bag", [1, 2], encoding="16UC1")
    text = run_cli("replay", bag, "--bed", SMALL_BED, "--each-photo").stdout
    assert "Day 1: Skipped the day's photo" in text
    assert "Replayed 2 day(s)" in text


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ([], "give --bed"),
        (["--bed", SMALL_BED], "choose one with --remap /left:=camera/image_raw"),
        (["--remap", "/lefd:=camera/image_raw"], "did you mean '/left'"),
        (["--remap", "/left"], "write it like"),
    ],
)
def test_ambiguous_bag_is_rejected(run_cli, tmp_path, arguments, expected_error):
    bag = write_photo_bag(tmp_path / "bag", [NOON_S], topics=("/left", "/right"))
    assert expected_error in run_cli("replay", bag, *arguments, code=2).stderr


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.txt", "metadata.yaml"])
@pytest.mark.parametrize("content", [b"", b"not a bag" * 200])
def test_invalid_bag_path_is_rejected(run_cli, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    for path in tmp_path, tmp_path / name, tmp_path / "absent":
        assert str(path) in run_cli("replay", path, "--bed", SMALL_BED, code=2).stderr


def test_hardware_recording_replays_identically(tmp_path, domain, wait_until, run_cli):
    (tmp_path / "photos").mkdir()
    keys = make_bed_dict(port=tmp_path / "tty", cutter=None, fixed_dose_ml=50)
    bed = bed_from_dict(keys | {"camera": {"folder": tmp_path / "photos"}})
    run = prepare_run(bed, tmp_path / "run", world="hardware", days=1)
    photo = Renderer(bed, 0).render_image(0, RADIUS_M, RADIUS_M, np.ones(3, np.uint8))
    Image.fromarray(photo).save(tmp_path / "photos" / "today.jpg")
    firmware_server = PtyServer(
        FirmwareEmulator(create_mechanical_model(GantryConfig.from_bed(bed, True))),
        tmp_path / "tty",
        1000,
    )
    with closing(firmware_server), launch_nodes(build_season_graph(run), domain) as nodes:
        wait_until(lambda: nodes.raise_if_failed() or is_finished(run))
    [day] = run_cli("replay", run.directory, "--check", "--json").json["daily"]
    assert day["photographed"]


def test_bag_is_complete_after_recorder_sigkill(tmp_path, domain, wait_until, run_cli):
    run = prepare_run(load_bed(SMALL_BED), tmp_path, days=6)
    recorder, *others = build_season_graph(run)
    with (
        launch_nodes([recorder], domain, processes=True) as group,
        launch_nodes(others, domain) as other_nodes,
    ):

        def check_and_evaluate(condition):
            group.raise_if_failed()
            other_nodes.raise_if_failed()
            return condition()

        wait_until(lambda: check_and_evaluate(lambda: (run.store.get_last_day(Day) or 0) >= 1))
        group.nodes["recorder"].process.kill()
        wait_until(lambda: check_and_evaluate(lambda: is_finished(run)))
    assert run_cli("replay", tmp_path, "--check", "--json").json["days"] == 6
