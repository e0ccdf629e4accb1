"""Each day's weather record, from a changing file and from a local mock of Open-Meteo."""

import json
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from garden_core.records import Level, Weather
from garden_sim_ros.weather import open_meteo
from garden_sim_ros.weather.daily import update_weather

from test.garden_sim_ros.helpers import make_small_bed

DAILY = {
    "time": ["2030-05-01", "2030-05-02", "2030-05-03"],
    "precipitation_sum": [4.0, None, 1.0],
    "et0_fao_evapotranspiration": [3.0, 4.0, None],
    "temperature_2m_min": [10.0, 11.0, 12.0],
    "temperature_2m_max": [20.0, 22.0, 26.0],
}


class MockHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.queries.append(urllib.parse.parse_qs(urllib.parse.urlsplit(self.path).query))
        status, body = self.server.response
        if status is None:
            self.server.closing.wait()
            return
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHandler) as server:
        server.queries, server.closing = [], threading.Event()
        server.response = 200, json.dumps({"daily": DAILY})
        server.bed = make_small_bed(
            soil="loam",
            start_date="2030-05-01",
            location={"latitude_deg": 50.8, "longitude_deg": 4.4},
            weather={"service": "open-meteo", "url": f"http://127.0.0.1:{server.server_port}/"},
        )
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


def test_service_values_are_used_and_nulls_are_unknown_or_derived(service):
    weather, alerts = update_weather(service.bed, 1, Weather.create_unknown())
    rain_mm, et0_mm, _, tmax_c = weather.get_values(range(3)).T
    np.testing.assert_array_equal(rain_mm, [4, np.nan, 1])
    assert et0_mm[:2].tolist() == [3, 4] and 3.5 < et0_mm[2] < 5
    assert tmax_c.tolist() == [20, 22, 26]
    assert not alerts
    assert service.queries[0]["latitude"] == ["50.8"]


@pytest.mark.parametrize(
    "response",
    [
        (400, '{"error": true, "reason": "Latitude must be in range"}'),
        (429, ""),
        (503, "<html>"),
        (200, "<html>"),
        (200, "{}"),
        (200, json.dumps({"daily": DAILY | {"precipitation_sum": [1.0]}})),
        (200, json.dumps({"daily": {name: [] for name in DAILY}})),
        (None, ""),
    ],
)
def test_failed_request_falls_back_to_the_earlier_forecast(service, response, monkeypatch):
    previous, _ = update_weather(service.bed, 0, Weather.create_unknown())
    service.response = response
    monkeypatch.setattr(open_meteo, "TIMEOUT_S", 0.3)
    weather, alerts = update_weather(service.bed, 1, previous)
    np.testing.assert_array_equal(weather.get_values(range(3)), previous.get_values(range(3)))
    assert [alert[:2] for alert in alerts] == [(Level.WARNING, "weather_stale")]
    assert update_weather(service.bed, 9, weather)[1][0][:2] == (Level.ERROR, "weather_stale")


def test_file_is_read_again_when_it_changes_and_survives_deletion(tmp_path):
    path = tmp_path / "weather.csv"
    bed = make_small_bed(soil="loam", weather=path)
    path.write_text("day,rain_mm,et0_mm\n0,1,4\n")
    weather, _ = update_weather(bed, 0, Weather.create_unknown())
    path.write_text("day,rain_mm,et0_mm\n0,8,4\n1,0,5\n")
    weather, alerts = update_weather(bed, 1, weather)
    assert weather.get_values(range(2))[:, 0].tolist() == [8, 0] and not alerts
    path.unlink()
    weather, alerts = update_weather(bed, 2, weather)
    assert weather.get_values(range(2))[:, 0].tolist() == [8, 0]
    assert "no such weather file" in alerts[0][2]
