"""The MQTT bridge with running nodes and a Mosquitto broker on loopback."""

import getpass
import json
import os
import shutil
import socket
import subprocess
from contextlib import closing

import pytest
from paho.mqtt import client as paho

from garden_bringup.graph import make_node_spec
from garden_core.errors import InputError
from garden_core.records import Day
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_dashboard.mqtt.bridge import MqttBridge
from garden_gantry.port_registry import open_gantry_store
from garden_season.node_names import list_node_names
from garden_season.season_setup import prepare_run

from test.garden_dashboard.helpers import (
    RecordingControls,
    make_grid_bed,
    make_populated_run,
    start_nodes,
)

USERNAME, PASSWORD = "gardener", "a test password"
DISCOVERY = "homeassistant/device/polygarden_K_xfcche/config"
PREFIX = "polygarden/K_xfcche"
SILENT_NODES = "dashboard, estimator, forecast, policy, recorder, world"


class Broker:
    """Mosquitto without persistence, and a client that keeps each topic's latest payload."""

    def __init__(self, directory, wait_until):
        self.executable = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        if self.executable is None:
            pytest.skip("the MQTT tests need mosquitto")
        self.wait_until = wait_until
        with socket.create_server(("127.0.0.1", 0)) as probe_socket:
            self.port = probe_socket.getsockname()[1]
        accounts = directory / "accounts"
        subprocess.run(["mosquitto_passwd", "-b", "-c", accounts, USERNAME, PASSWORD], check=True)
        self.config = directory / "mosquitto.conf"
        self.config.write_text(
            f"listener {self.port} 127.0.0.1\npassword_file {accounts}\nuser {getpass.getuser()}\n"
        )
        self.password_file = directory / "password"
        self.password_file.write_text(f"{PASSWORD}\r\n")

    def start_process(self):
        self.process = subprocess.Popen([self.executable, "-c", self.config])
        self.payloads = {}
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.client.username_pw_set(USERNAME, PASSWORD)
        self.client.on_connect = lambda client, *_: client.subscribe("#")
        self.client.on_message = lambda _, __, message: self.payloads.update(
            {message.topic: message.payload}
        )
        self.client.connect_async("127.0.0.1", self.port)
        self.client.loop_start()
        self.wait_until(self.client.is_connected)

    def stop_process(self):
        self.client.disconnect()
        self.client.loop_stop()
        self.process.kill()
        self.process.wait()

    def publish_message(self, topic, payload, retain=False):
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(120)

    def wait_for_json(self, topic, **expected):
        def get_match():
            message = json.loads(self.payloads.get(topic, "{}"))
            return all(message.get(key) == value for key, value in expected.items()) and message

        return self.wait_until(get_match)

    def wait_for_availability(self, payload):
        self.wait_until(lambda: self.payloads.get(f"{PREFIX}/availability") == payload)

    def wait_until_delivered(self):
        """Return once the bridge has handled every earlier message, since it answers this one."""
        del self.payloads[f"{PREFIX}/availability"]
        self.publish_message("homeassistant/status", "online")
        self.wait_for_availability(b"online")

    def make_bed(self, **keys):
        mqtt = {"host": "127.0.0.1", "port": self.port, "username": USERNAME}
        return make_grid_bed(
            name="Küche", mqtt=mqtt | {"password_file": str(self.password_file)} | keys
        )


@pytest.fixture
def broker(tmp_path, wait_until):
    broker = Broker(tmp_path, wait_until)
    broker.start_process()
    yield broker
    broker.stop_process()


def test_state_is_discovered_and_survives_broker_restart(broker, tmp_path, wait_until):
    run = make_populated_run(tmp_path / "run", bed=broker.make_bed())
    controls = RecordingControls()
    bridge = MqttBridge(run, controls, print)
    try:
        for is_restarted in False, True:
            if is_restarted:
                broker.stop_process()
                broker.start_process()
            components = broker.wait_for_json(DISCOVERY)["components"]
            assert components["stop"] == {"platform": "button"}
            assert components["moisture_3"]["name"] == "cilantro 3 moisture"
            state = broker.wait_for_json(components["status"]["state_topic"], water_today_l=0.3)
            assert state["plant_moisture"] == [20] * 3 and state["moisture"] == 20
            photo = wait_until(lambda: broker.payloads.get(f"{PREFIX}/photo"))
            assert photo == run.get_photo_path(5).read_bytes()
            broker.wait_for_availability(b"online")
        broker.publish_message(f"{PREFIX}/stop", "PRESS")
        broker.wait_until_delivered()
    finally:
        bridge.close()
    broker.wait_for_availability(b"offline")
    assert controls == []
    assert PASSWORD not in run.store.get_bed().model_dump_json()


def test_commands_reach_the_nodes_unless_retained(broker, container, tmp_path, wait_until):
    run = prepare_run(broker.make_bed(allow_commands=True), tmp_path / "run", policy="moisture")
    names = "emulator", "gantry", "season", "mqtt"
    graph = [make_node_spec(name, {"run_dir": str(run.directory)}) for name in names]
    broker.publish_message(f"{PREFIX}/stop", "PRESS", retain=True)
    start_nodes(container, graph)
    components = broker.wait_for_json(DISCOVERY)["components"]
    stop_topic, pause_topic = (components[key]["command_topic"] for key in ("stop", "pause"))
    broker.wait_for_json(f"{PREFIX}/state", paused="OFF", status="Not answering: " + SILENT_NODES)

    broker.publish_message(stop_topic, "PRESS", retain=True)
    broker.publish_message(stop_topic, b"\xff")
    broker.publish_message(pause_topic, "ON")
    broker.wait_for_json(f"{PREFIX}/state", paused="ON", status="Paused")
    assert run.store.get_latest_record(Day).paused and not open_gantry_store(run).stop_reason

    broker.stop_process()
    broker.start_process()
    broker.wait_for_availability(b"online")
    broker.publish_message(stop_topic, "PRESS")
    broker.wait_for_json(f"{PREFIX}/state", code="stopped", problem="ON", alert_count=1)
    assert open_gantry_store(run).stop_reason
    wait_until(lambda: b"gantry_stopped" in broker.payloads[f"{PREFIX}/alerts"])


def test_wrong_password_is_reported(broker, tmp_path, wait_until):
    broker.password_file.write_text("another password")
    reasons = []
    run = make_populated_run(tmp_path / "run", days=1, bed=broker.make_bed())
    bridge = MqttBridge(run, RecordingControls(), reasons.append)
    try:
        assert "Not authorized" in wait_until(lambda: reasons)[0]
    finally:
        bridge.close()


@pytest.mark.parametrize(
    ("keys", "config", "is_started"),
    [
        ({}, {"world": "hardware"}, False),
        ({"mqtt": {"host": "127.0.0.1"}}, {"world": "sim"}, False),
        ({"mqtt": {"host": "127.0.0.1"}}, {"world": "hardware", "dry_run": True}, False),
        ({"mqtt": {"host": "127.0.0.1"}}, {"world": "hardware"}, True),
    ],
)
def test_only_a_real_bed_with_the_section_has_the_node(tmp_path, keys, config, is_started):
    run = SeasonRun.create_directory(tmp_path, make_grid_bed(**keys), SeasonConfig(**config))
    assert ("mqtt" in list_node_names(run)) == is_started


@pytest.mark.parametrize(
    ("keys", "expected_error"),
    [
        ({"host": "127.0.0.1:1883"}, "`port` is a key"),
        ({"host": "127.0.0.1", "password_file": "secret"}, "needs a username"),
        ({"host": "127.0.0.1", "device_id": "a/#"}, "device_id"),
    ],
)
def test_invalid_section_is_rejected(keys, expected_error):
    with pytest.raises(InputError, match=expected_error):
        make_grid_bed(mqtt=keys)


def test_only_a_stop_is_delivered_after_a_disconnection(broker, tmp_path, wait_until):
    run = make_populated_run(tmp_path / "run", bed=broker.make_bed(allow_commands=True))
    controls = RecordingControls()
    with closing(MqttBridge(run, controls, print)):
        broker.wait_for_availability(b"online")
    broker.wait_for_availability(b"offline")
    broker.publish_message(f"{PREFIX}/pause", "OFF")
    broker.publish_message(f"{PREFIX}/stop", "PRESS")
    with closing(MqttBridge(run, controls, print)):
        wait_until(lambda: f"{PREFIX}/reply" in broker.payloads)
    assert controls == [("stop",)]
