"""Browser tests with a phone-sized viewport, against running nodes."""

import re
import socket

import numpy as np
import pytest

from garden_bringup.graph import build_season_graph
from garden_core.bed import bed_from_dict
from garden_core.records import Plan, Treatment
from garden_dashboard.report import write_report
from garden_runtime.process_manager import launch_nodes
from garden_season.results import is_finished
from garden_season.season_setup import prepare_run
from phenotyping_planner.planning.problem import PlannerConfig
from phenotyping_planner.session.graph import build_survey_graph
from phenotyping_planner.session.survey_run import SurveyConfig, prepare_survey

from test.garden_dashboard.helpers import (
    find_button,
    make_grid_bed,
    make_populated_run,
    start_nodes,
)

expect = pytest.importorskip("playwright.sync_api").expect

NAME = "<img src=x>{{7*7}}"
TOKEN = "sixteen-letters-or-more"


def make_crowded_bed():
    """Return a bed with two large plants, two small ones and free area."""
    plants = [
        {"species": "kale", "x_m": 0.35, "y_m": 0.35, "transplant_radius_m": 0.3, "name": NAME},
        {"species": "borage", "x_m": 1.0, "y_m": 0.35, "transplant_radius_m": 0.3},
        {"species": "radicchio", "x_m": 1.3, "y_m": 0.85, "transplant_radius_m": 0.04},
        {"species": "cilantro", "x_m": 0.1, "y_m": 0.9, "transplant_radius_m": 0.04},
    ]
    keys = {"name": NAME, "size_m": [1.4, 1.0], "gantry": {"approve_cuts": True}}
    return bed_from_dict(keys | {"plants": plants})


def open_dashboard(page, run_directory, wait_until):
    wait_until((run_directory / "dashboard.url").exists)
    page.goto((run_directory / "dashboard.url").read_text().strip())


def get_plotted_values(page, plot, trace):
    script = "([id, name]) => document.getElementById(id).data?.find(t => t.name === name)?.y"
    return page.wait_for_function(script, arg=[plot, trace]).json_value()


def test_page_updates_pauses_and_shows_past_days(container, page, tmp_path, wait_until):
    run = prepare_run(make_crowded_bed(), tmp_path / "run", policy="moisture", days=6)
    graph = build_season_graph(run, {"dashboard": {"token": TOKEN}})
    start_nodes(container, graph, exclude=["gantry"])
    open_dashboard(page, run.directory, wait_until)
    assert TOKEN not in page.url
    expect(page.locator("h1")).to_have_text(NAME)
    expect(page.locator("#nodes")).to_contain_text(re.compile("estimator running"))
    find_button(page, "Pause").click()
    expect(page.locator("#banners")).to_contain_text("Paused")
    start_nodes(container, [spec for spec in graph if spec.name == "gantry"])
    expect(page.locator("#gantry")).to_contain_text("The gantry is idle")
    expect(page.locator("#status")).to_contain_text("Day 0 of 6")

    find_button(page, "Resume").click()
    expect(page.locator("#status")).to_contain_text("Finished")
    assert is_finished(run)
    expect(page.locator("#day-title")).to_contain_text("Day 5")
    expect(page.locator("#photo")).to_have_attribute("href", "photo?day=5")
    expect(page.locator("#outlook")).to_contain_text("leaves should cover")

    page.locator("#slider").fill("2")
    expect(page.locator("#photo")).to_have_attribute("href", "photo?day=2")
    assert 20 < get_plotted_values(page, "plant-plot", "radius")[0] < 40
    assert page.locator("img").count() == 0


def test_commands_reach_the_gantry_and_survive_restarts(
    container, page, domain, tmp_path, wait_until
):
    run = prepare_run(make_crowded_bed(), tmp_path / "run", policy="moisture")
    # The policy node sends an already stored plan unchanged.
    run.store.save_record(Plan(0, np.full(4, 200.0), np.array([0.25, 0.25, 0, 0])))
    # Unlike the default port, no other run will bind this one while the node is down.
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        port = probe_socket.getsockname()[1]
    graph = build_season_graph(run, {"season": {"day_s": 86400.0}, "dashboard": {"port": port}})
    killable_specs = [spec for spec in graph if spec.name in ("dashboard", "gantry")]

    def kill_node(name):
        nodes.nodes[name].process.kill()
        nodes.nodes[name].process.wait()

    def wait_for_restart(name):
        wait_until(lambda: nodes.raise_if_failed() or nodes.nodes[name].start_count == 2)

    def request_watering(dose_ml):
        page.locator("#dose").fill(str(dose_ml))
        find_button(page, "Water this plant").click()

    def get_treatment():
        return run.store.get_record(Treatment, 0)

    with launch_nodes(killable_specs, domain, processes=True) as nodes:
        start_nodes(container, graph, exclude=["dashboard", "gantry"])
        open_dashboard(page, run.directory, wait_until)
        approvals = page.get_by_role("button", name="Approve")
        expect(approvals).to_have_count(2)
        expect(page.locator("#cuts")).to_contain_text(NAME)
        expect(page.locator("#bed .blade").first).to_be_attached()
        assert not wait_until(get_treatment).cut_share.any()
        approvals.first.dblclick()
        expect(approvals).to_have_count(1)
        wait_until(lambda: get_treatment().cut_share.any())
        find_button(page, "Reject").click()
        expect(approvals).to_have_count(0)

        find_button(page, "I sowed it").click()
        expect(page.locator("#plant option")).to_have_count(5)
        assert run.store.get_bed().plants[4].sow_day == 1

        find_button(page, "Emergency stop").click()
        expect(page.locator("#banners")).to_contain_text("Gantry stopped")
        page.locator("#plant").select_option("2")
        before_ml = get_treatment().dose_ml[2]
        request_watering(100)
        expect(page.locator("#reply.bad")).to_contain_text("a person asked")
        assert get_treatment().dose_ml[2] == before_ml

        kill_node("dashboard")
        expect(page.locator("#offline")).to_be_visible()
        find_button(page, "Emergency stop").click()
        expect(page.locator("#reply")).to_contain_text("NOT delivered")
        wait_for_restart("dashboard")
        expect(page.locator("#offline")).to_be_hidden()
        find_button(page, "Unlock").click()
        expect(page.locator("#banners")).to_be_empty()
        # The page takes no further order until the previous one is answered.
        expect(page.locator("#reply")).to_contain_text("The gantry is unlocked")
        request_watering(250)
        wait_until(lambda: get_treatment().dose_ml[2] > before_ml + 200)
        assert get_treatment().dose_ml[2] <= run.store.get_bed().max_dose_ml

        # A stop pressed while the gantry node is down reaches it when it is back.
        kill_node("gantry")
        find_button(page, "Emergency stop").click()
        expect(page.locator("#reply")).to_contain_text("NOT confirmed")
        expect(page.locator(".headline")).to_have_text("Gantry not answering")
        wait_for_restart("gantry")
        expect(page.locator("#banners")).to_contain_text("Gantry stopped")
        expect(page.locator("#reply.bad")).to_have_count(0)
        assert (get_treatment().cut_share > 0).sum() == 1


def test_survey_is_started_stopped_and_mapped(container, page, tmp_path, wait_until):
    survey = prepare_survey(tmp_path / "survey", SurveyConfig(mission=PlannerConfig(budget=30)))
    graph = build_survey_graph(survey)
    start_nodes(container, graph, exclude=["simulated_base"])
    open_dashboard(page, survey.directory, wait_until)
    expect(page.locator("#nodes")).to_contain_text("planner ready")
    find_button(page, "Drive").click()
    expect(page.locator("#status")).to_contain_text("Running")
    find_button(page, "Emergency stop").click()
    expect(page.locator("#banners")).to_contain_text("a stop was sent")
    start_nodes(container, [spec for spec in graph if spec.name == "simulated_base"])
    assert survey.load_rover_status().state == "halted"
    expect(page.locator("#status")).to_contain_text("Halted")
    find_button(page, "Drive").click()
    expect(page.locator("#status")).to_contain_text("Finished")
    expect(page.locator("#uncertainty-plot .hm image")).to_be_visible()
    assert (
        len(get_plotted_values(page, "map-plot", "driven")) == survey.load_rover_status().step + 1
    )


def test_report_is_self_contained_and_interactive(page, tmp_path):
    run = make_populated_run(tmp_path / "run", bed=make_grid_bed(name=NAME))
    report = write_report(run, {"ppo": {"water_l": 1.8}}).rename(tmp_path / "alone.html")
    page.goto(report.as_uri())
    assert get_plotted_values(page, "water-plot", "litres so far")[-1] == 1.8
    find_button(page, "Play").click()
    expect(page.locator("#day-title")).to_contain_text("Day 5")
    # The third plant is at (0.1, 0.3) m, in a bed 0.6 m square.
    box = page.locator("#bed").bounding_box()
    page.locator("#bed").click(position={"x": box["width"] / 6, "y": box["height"] / 2})
    expect(page.locator("#plant")).to_have_value("2")
    expect(page.locator("#plant-facts")).to_have_text(
        "Day 5: growing, radius 5 cm, soil moisture 20%."
    )
    page.get_by_text("Moisture", exact=True).click()
    expect(page.locator("#marks text")).to_have_text(["20%"] * 3)
