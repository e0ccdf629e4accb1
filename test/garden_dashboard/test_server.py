import contextlib
import socket
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from garden_core.errors import InputError
from garden_core.storage.season_run import SeasonRun
from garden_dashboard import server as serving
from garden_dashboard.history import HistoryReader
from garden_dashboard.season_routes import create_season_router
from garden_dashboard.server import DashboardServer

from test.garden_dashboard.helpers import (
    RecordingControls,
    add_day,
    make_populated_run,
    send_request,
)

TOKEN = "sixteen-letters-or-more"


@pytest.fixture
def run(tmp_path):
    return make_populated_run(tmp_path)


@pytest.fixture
def recorded_commands():
    return RecordingControls()


@pytest.fixture
def serve(run, recorded_commands):
    with contextlib.ExitStack() as servers:

        def start_server(controls=recorded_commands, **options):
            server = DashboardServer(
                lambda: create_season_router(SeasonRun(run.directory), controls), **options
            )
            server.start_serving()
            return servers.enter_context(contextlib.closing(server))

        yield start_server


def test_api_reflects_new_records(serve, run):
    server = serve()
    before = send_request(server, "api/live").json
    assert before["days"] == [0, 5]
    assert send_request(server, "api/live").json["version"] == before["version"]
    add_day(run, 6)
    assert send_request(server, "api/live").json["version"] != before["version"]
    assert send_request(server, "api/day?day=6&plant=2").json["plants"]["radius_cm"] == [6, 6, 6]
    assert (
        send_request(server, "api/season").json["figures"]["canopy-plot"]["data"][0]["x"][-1] == 6
    )
    assert send_request(server, "photo?day=6").content == run.get_photo_path(6).read_bytes()
    assert send_request(server, "photo?day=7").status == 404


def test_read_only_server_has_no_command_routes(serve):
    server = serve(controls=None)
    assert b"STOP" not in send_request(server).content
    assert "view only" in send_request(server, "api/live").json["panels"]["status"]
    assert (
        send_request(server, "api/sow", {"species": "kale", "x_m": 0.5, "y_m": 0.5}).status == 404
    )


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "["},
    ],
)
def test_cross_origin_requests_are_rejected(serve, recorded_commands, headers):
    server = serve()
    assert send_request(server, "api/unlock", {}, **headers).status in (400, 403)
    assert send_request(server, "api/live", **headers).status in (400, 403)
    assert recorded_commands == []


def test_same_origin_is_accepted_and_framing_is_denied(serve, recorded_commands):
    server = serve()
    for host in f"127.0.0.1:{server.port}", "localhost:9000":
        assert (
            send_request(server, "api/unlock", {}, Host=host, Origin=f"http://{host}").status == 200
        )
    assert recorded_commands == [("unlock",)] * 2
    assert "frame-ancestors 'none'" in send_request(server).headers["Content-Security-Policy"]


def test_token_is_required_on_all_routes(serve, recorded_commands):
    server = serve(token=TOKEN)
    for path in "", "api/live", "photo?day=0", "?token=wrong", "?token=%C3%A9":
        assert send_request(server, path).status == 401
    assert send_request(server, "api/stop", {}).status == 401
    cookie = send_request(server, f"?token={TOKEN}").headers["Set-Cookie"].split(";")[0]
    assert send_request(server, Cookie=cookie, Host="shed.example").status == 200
    assert (
        send_request(server, "api/stop", {}, Cookie=cookie, Origin="http://other.example").status
        == 403
    )
    assert recorded_commands == []
    assert send_request(server, "api/stop", {}, Authorization=f"Bearer {TOKEN}").status == 200


def test_non_loopback_address_generates_persistent_private_token(tmp_path, monkeypatch):
    class WildcardSocketStub(socket.socket):
        """Reports the wildcard address without binding to it."""

        def getsockname(self):
            return "0.0.0.0", 8765

    monkeypatch.setattr(serving, "_bind_socket", lambda *_: WildcardSocketStub())
    url_file = tmp_path / "dashboard.url"
    first, second = (DashboardServer(None, "0.0.0.0", url_file=url_file) for _ in range(2))
    assert len(first.token) >= 32 and second.token == first.token
    assert url_file.read_text().endswith(f":8765/?token={first.token}\n")
    assert stat.S_IMODE(url_file.stat().st_mode) == 0o600
    assert first.token not in first.public_url


def test_weak_token_is_rejected():
    with pytest.raises(InputError, match="at least 16"):
        DashboardServer(None, token="1234")


def test_occupied_port_falls_back_and_persists(serve, tmp_path, monkeypatch):
    url_file = tmp_path / "dashboard.url"
    url_file.write_bytes(b"http://\xff:port")
    with socket.create_server(("127.0.0.1", 0)) as other:
        occupied_port = other.getsockname()[1]
        monkeypatch.setattr(serving, "DEFAULT_PORT", occupied_port)
        with pytest.raises(InputError, match="already in use"):
            serve(port=occupied_port)
        first = DashboardServer(None, url_file=url_file)
        first.start_serving()
        first.close()
    assert first.port != occupied_port and serve(url_file=url_file).port == first.port
    assert url_file.read_text() == f"http://127.0.0.1:{first.port}/\n"


@pytest.mark.parametrize(
    ("name", "body", "expected_error"),
    [
        ("water", {"plant": 0, "dose_ml": -5}, "dose_ml"),
        ("water", {"plant": 0, "dose_ml": float("nan")}, "dose_ml"),
        ("water", {"plant": -1, "dose_ml": 5}, "plant"),
        ("cut", {"cut_id": 1}, "approve"),
        ("cut", {"cut_id": 2**70, "approve": True}, "cut_id"),
        ("pause", {"paused": "maybe"}, "paused"),
        ("sow", {"species": "kael", "x_m": 0.5, "y_m": 0.5}, "did you mean 'kale'"),
        ("sow", {"species": "kale", "x_m": 9, "y_m": 0.5}, "outside the bed"),
    ],
)
def test_invalid_command_returns_reason(serve, recorded_commands, run, name, body, expected_error):
    response = send_request(serve(), f"api/{name}", body)
    assert response.status == 400 and expected_error in response.json["message"]
    assert recorded_commands == [] and run.store.get_bed_revision() == 0


def test_stale_run_id_allows_only_stop(serve, recorded_commands):
    server = serve()
    assert (
        send_request(server, "api/water", {"plant": 0, "dose_ml": 5}, Run_Id="earlier").status
        == 400
    )
    assert send_request(server, "api/stop", {}, Run_Id="earlier").status == 200
    assert recorded_commands == [("stop",)]


def test_stop_is_not_blocked_by_page_requests(serve, recorded_commands, monkeypatch):
    server, reading, release = serve(), threading.Event(), threading.Event()
    read = HistoryReader.read

    def read_blocking(reader):
        with reader._store.begin_transaction():
            reading.set()
            release.wait()
        return read(reader)

    monkeypatch.setattr(HistoryReader, "read", read_blocking)
    # More than the server has worker threads.
    with ThreadPoolExecutor(60) as pool:
        pages = [pool.submit(send_request, server, "api/season") for _ in range(60)]
        try:
            assert reading.wait(120)
            assert send_request(server, "api/stop", {}).json["success"]
            assert recorded_commands == [("stop",)] and not any(page.done() for page in pages)
        finally:
            release.set()


def test_command_serves_run_directory_without_ros(run):
    no_ros = "import sys; sys.modules['rclpy'] = None; from garden_bringup.cli import main; main()"
    command = [sys.executable, "-c", no_ros, "dashboard", run.directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = urlsplit(process.stdout.readline().removeprefix("Dashboard: ").strip())
            assert url.hostname == "127.0.0.1"
            assert send_request(url, "api/live").json["run_id"] == run.config.run_id
        finally:
            process.terminate()
