"""Notifications and heartbeats, against an HTTP server on the loopback interface."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from garden_core.bed import bed_from_dict, bed_to_yaml
from garden_core.records import Alert, Level, Treatment
from garden_season import supervision
from garden_season.season_setup import prepare_run
from garden_season.supervision import supervise_season

from test.garden_gantry.helpers import make_bed_dict

SECRET = "s3cr3t-token"


class MockHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.heartbeat_count += 1
        self.send_empty_response(200)

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
        if not (is_failing := self.path in self.server.failing_paths):
            self.server.messages.append((self.path.split("/")[1], message))
        self.send_empty_response(500 if is_failing else 200)

    def send_empty_response(self, status):
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), MockHandler) as server:
        server.messages, server.failing_paths, server.heartbeat_count = [], set(), 0
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def make_notifying_bed_dict(server, names=("phone",), **keys):
    urls = [f"json://{server.address}/{name}/{SECRET}" for name in names]
    return make_bed_dict() | {"timezone": "UTC", "notifications": {"urls": urls, **keys}}


def start_season(bed_dict):
    bed = bed_from_dict(bed_dict)
    return prepare_run(bed, world="hardware"), bed.notifications


def test_urgent_alerts_reach_each_url_once_and_are_flushed_at_exit(server, capsys):
    run, settings = start_season(make_notifying_bed_dict(server, ("phone", "mail")))
    server.failing_paths = {f"/mail/{SECRET}"}
    with supervise_season(run, settings):
        run.store.add_alert(Alert(0, Level.WARNING, "estimator", "wilting", "kale 1 wilts"))
        run.store.add_alert(Alert(0, Level.WARNING, "gantry", "gantry_retry", "trying again"))
        run.store.add_alert(Alert(0, Level.ERROR, "weather", "frost", "Frost tonight"))
    server.failing_paths = set()
    with supervise_season(run, settings):
        pass

    for name in "phone", "mail":
        text = "\n".join(message for path, message in server.messages if path == name)
        assert (text.count("wilts"), text.count("Frost"), text.count("trying")) == (1, 1, 0)
    errors = capsys.readouterr().err
    assert "item 2 did not accept" in errors and SECRET not in errors


def test_summary_and_heartbeat_leave_no_secret_in_run_directory(server):
    heartbeat_url = f"http://{server.address}/{SECRET}"
    bed_dict = make_notifying_bed_dict(server, daily_summary=True, heartbeat_url=heartbeat_url)
    run, settings = start_season(bed_dict)
    run.store.save_record(Treatment(0, np.array([100.0, 0, 150]), np.zeros(3), np.zeros(3)))
    with supervise_season(run, settings):
        pass

    assert server.heartbeat_count == 1
    assert [text.strip() for _, text in server.messages] == [
        "bed, day 0: 0.25 L for 2 plants, 0 cuts, 0 alerts."
    ]
    assert SECRET not in bed_to_yaml(bed_from_dict(bed_dict)) + repr(settings)
    assert not any(SECRET.encode() in path.read_bytes() for path in run.directory.iterdir())


def test_day_that_does_not_start_is_reported(server, monkeypatch):
    run, settings = start_season(make_notifying_bed_dict(server) | {"start_date": "2030-05-01"})
    monkeypatch.setattr(supervision, "DAY_START_TIMEOUT_S", 0)
    monkeypatch.setattr(time, "time", lambda: 1903953600 + 9 * 3600)  # 2030-05-02 21:00 UTC
    with supervise_season(run, settings):
        pass
    assert "Day 1 has not started" in server.messages[0][1]


def test_failure_to_start_is_sent_once_even_from_invalid_yaml(server, run_cli, tmp_path):
    (path := tmp_path / "bed.yaml").write_text(
        f"size_m: [1, 1\nnotifications:\n  urls:\n    - json://{server.address}/phone\nplants:\n"
    )
    for _ in range(2):
        run_cli("run", "--world", "hardware", "--bed", path, code=2)
    [(_, message)] = server.messages
    assert "nothing is watered" in message and "not valid YAML" in message


def test_doctor_sends_test_message_and_hides_invalid_url(server, run_cli, tmp_path):
    bed_dict = make_notifying_bed_dict(server)
    bed_dict["notifications"]["urls"].append(f"no-such-service://{SECRET}")
    (path := tmp_path / "bed.yaml").write_text(json.dumps(bed_dict))
    output = run_cli("doctor", "--bed", path, code=1).output
    assert "will arrive here" in server.messages[0][1]
    assert "item 2: is not an Apprise URL" in output and SECRET not in output
