import json
import re

import numpy as np
import plotly.graph_objects as go
import pytest

from garden_core.records import Alert, Level, Treatment
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_dashboard import history, report
from garden_dashboard.history import HistoryReader
from garden_dashboard.report import write_report
from garden_season import plant_edits

from test.garden_dashboard.helpers import add_day, make_grid_bed, make_populated_run


def write_and_parse_report(run, scores=None):
    """The report's own HTML, and the data in it."""
    text = write_report(run, scores or {}).read_text("utf-8")
    html, data = text.split('<script id="data" type="application/json">')
    return html, json.loads(data.split("</script>")[0])


def get_traces_by_name(figure):
    return {trace.get("name"): trace for trace in figure["data"]}


def test_report_plots_estimate_truth_water_and_forecast(tmp_path):
    scores = {"ppo": {"water_l": 1.8, "mme_sum": 50.1}, "analytic": {"water_l": 320.0}}
    html, data = write_and_parse_report(make_populated_run(tmp_path), scores)
    assert "1.8 L" in html and "analytic: 320.0 L" in html and "1.0 cm off" in html
    plots = data["season"]["figures"]
    assert get_traces_by_name(plots["radius-plot"])["kale"]["y"] == [0, 1, 2, 3, 4, 5]
    assert get_traces_by_name(plots["radius-plot"])["kale, true"]["y"] == [1, 2, 3, 4, 5, 6]
    assert get_traces_by_name(plots["canopy-plot"])["coverage"]["y"] == [30] * 6
    assert get_traces_by_name(plots["canopy-plot"])["diversity"]["y"] == [100] * 6
    assert get_traces_by_name(plots["water-plot"])["litres so far"]["y"][-1] == 1.8
    assert get_traces_by_name(data["plants"]["0"])["cut"]["x"] == [3]
    interval = data["plants"]["0"]["data"][0]
    assert interval["x"] == [6, 7, 8, 9, 9, 8, 7, 6] and interval["y"] == [2.5] * 4 + [7.5] * 4
    assert "30% of the bed (15 to 45%)" in data["frames"][0]["panels"]["outlook"]
    assert len(set(data["photos"].values())) == 6


def test_figures_follow_plotlys_schema(tmp_path):
    _, data = write_and_parse_report(make_populated_run(tmp_path))
    plots = data["season"]["figures"] | data["frames"][-1]["figures"] | data["plants"]
    for plot in plots.values():
        assert go.Figure(plot).data


def test_real_bed_without_camera_has_no_truth_and_no_unknown_scores(tmp_path):
    run = make_populated_run(tmp_path, world="hardware", photos=False)
    html, data = write_and_parse_report(run, {"ppo": {"water_l": 1.8, "deaths": float("nan")}})
    assert "on the real bed" in html and "Plants lost" not in html and "cm off" not in html
    assert ', true"' not in json.dumps(data) and data["photos"] == {}


def test_report_handles_run_with_no_days(tmp_path):
    _, data = write_and_parse_report(
        SeasonRun.create_directory(tmp_path, make_grid_bed(), SeasonConfig()), {"ppo": {}}
    )
    assert [frame["plants"] for frame in data["frames"]] == [None]


def test_report_starts_at_first_recorded_day(tmp_path):
    run = SeasonRun.create_directory(tmp_path, make_grid_bed(), SeasonConfig(world="hardware"))
    for day in 200, 201:
        add_day(run, day)
    html, data = write_and_parse_report(run)
    assert [frame["day"] for frame in data["frames"]] == [200, 201] and "2 days on" in html


def test_report_handles_missed_days_corrupt_photo_and_new_species(tmp_path):
    run = make_populated_run(tmp_path, days=3)
    plant_edits.add_plant(run, "turnip", 0.5, 0.5)
    add_day(run, 5, photo=False)
    run.get_photo_path(1).write_bytes(b"not a photo")
    _, data = write_and_parse_report(run)
    radii = get_traces_by_name(data["season"]["figures"]["radius-plot"])
    assert radii["kale"]["y"] == [0, 1, 2, None, None, 5]
    assert radii["turnip"]["y"] == [None] * 5 + [5]
    assert data["photos"]["1"] is None and data["frames"][5]["photo_day"] == 2


def test_downsampling_bounds_size_and_preserves_totals(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "MAX_SAMPLES", 10)
    monkeypatch.setattr(report, "MAX_FRAMES", 4)
    monkeypatch.setattr(report, "MAX_PLANT_PLOTS", 5)
    html, data = write_and_parse_report(
        make_populated_run(tmp_path, days=47, bed=make_grid_bed(10))
    )
    water = get_traces_by_name(data["season"]["figures"]["water-plot"])
    assert water["litres a day"]["y"] == [1.0] * 11 and water["litres so far"]["y"][-1] == 47
    assert [frame["day"] for frame in data["frames"]] == [0, 15, 35, 46]
    assert "47.0 L" in data["frames"][-1]["panels"]["tiles"]
    assert len(data["plants"]) == 5 and "plots 5 of the 10 plants" in html


def test_history_reader_sees_updated_records(tmp_path):
    run = make_populated_run(tmp_path)
    reader = HistoryReader(run.store)
    reader.read()
    run.store.save_record(Treatment(5, np.full(3, 250.0), np.zeros(3), np.zeros(3)))
    add_day(run, 6)
    assert reader.read().dose_ml[:, 0].tolist() == [100] * 5 + [250, 100]


def test_names_are_html_escaped(tmp_path):
    name = "</script><img src=x>"
    plant = {"species": "kale", "x_m": 0.1, "y_m": 0.1, "name": name}
    run = make_populated_run(tmp_path, bed=make_grid_bed(1, name=name, plants=[plant]))
    run.store.add_alert(Alert(0, Level.WARNING, "estimator", "dry", name))
    html, data = write_and_parse_report(run, {name: {"water_l": 1}, f"{name}2": {"water_l": 2}})
    panels = [*data["season"]["panels"].values(), *data["frames"][0]["panels"].values()]
    assert not re.search("<img", html + "".join(panels))
    assert data["season"]["plants"]["label"] == [name]


def test_command_regenerates_report(tmp_path, run_cli):
    run = make_populated_run(tmp_path, world="hardware")
    assert run_cli("report", tmp_path, "--json").json == {"report": str(tmp_path / "report.html")}
    assert "1.8 L" in (run.directory / "report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["report", "dashboard"])
def test_commands_reject_non_run_directory(tmp_path, run_cli, name):
    assert "not a run directory" in run_cli(name, tmp_path, code=2).output
