"""Browser tests of the present state, plant edits and the end of a run, on prepared journals."""

import contextlib
import re
import threading

import numpy as np
import pytest

from garden_core.records import Alert, Day, Level, Plan, Treatment, Weather
from garden_core.records.treatment import GantryState, GantryStatus
from garden_dashboard.controls import LEVEL_STALE, CommandResponse, NodeHealth
from garden_dashboard.report import write_report
from garden_dashboard.season_routes import create_season_router
from garden_dashboard.server import DashboardServer
from garden_dashboard.survey_routes import create_survey_router
from garden_gantry.execution.gantry_store import Dose, GantryStore, Task
from garden_season.export import build_plant_history_table
from phenotyping_planner.field.lane_graph import NO_INDEX
from phenotyping_planner.field.synthetic import generate_field
from phenotyping_planner.planning.problem import PlannerConfig
from phenotyping_planner.session.coordinator import SurveyCoordinator
from phenotyping_planner.session.survey_run import (
    SurveyConfig,
    SurveyProgress,
    SurveyRun,
    prepare_survey,
)

from test.garden_dashboard.helpers import (
    RecordingControls,
    add_day,
    find_button,
    make_grid_bed,
    make_populated_run,
)

expect = pytest.importorskip("playwright.sync_api").expect

TODAY = 5


@pytest.fixture
def controls():
    controls = RecordingControls()
    set_gantry_state(controls, GantryState.IDLE)
    return controls


@pytest.fixture
def open_page(page, controls):
    with contextlib.ExitStack() as servers:

        def start_server(run, create_router=create_season_router):
            server = DashboardServer(
                lambda: create_router(type(run)(run.directory), controls, server.activity)
            )
            server.start_serving()
            servers.enter_context(contextlib.closing(server))
            page.goto(server.url)
            return server

        yield start_server


def set_gantry_state(controls, state, detail="ready"):
    controls.gantry = GantryStatus(TODAY, state, detail, "", "", 0.3, 3, ())


def make_watered_run(directory, dispensed_ml, order_state, world="sim", **bed_keys):
    """Return a run whose order for `TODAY` has 100 mL for each of three plants."""
    run = make_populated_run(directory, bed=make_grid_bed(max_dose_ml=300, **bed_keys), world=world)
    run.update_config(days=100)
    journal = GantryStore(run.store)
    journal.add_order("daily", TODAY, True, order_state)
    for plant, ml in enumerate(dispensed_ml):
        journal.add_dose(Dose("daily", plant, 100))
        if ml:
            journal.confirm_pulse(journal.begin_pulse(TODAY, Dose("daily", plant, ml)))
    run.store.save_record(Treatment(TODAY, np.array(dispensed_ml, float), *np.zeros((2, 3))))
    return run, journal


def end_run(server, page, headline):
    """End the server as its node does, and check that the page keeps the outcome and the report."""

    def close_server():
        server.activity.wait_until_idle()
        server.close()

    closing_thread = threading.Thread(target=close_server)
    closing_thread.start()
    expect(page.locator("#report a")).to_have_attribute("href", re.compile("^blob:"))
    closing_thread.join()
    expect(page.locator(".headline")).to_contain_text(headline)
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator("#stop:visible, form:visible")).to_have_count(0)
    with page.expect_download() as download:
        page.locator("#report a").click()
    assert b"Plotly" in download.value.path().read_bytes()


@pytest.fixture(autouse=True)
def wait_for_slow_pages(monkeypatch):
    """A loaded machine must not make the closing server give up on the page."""
    monkeypatch.setattr("garden_dashboard.client_activity.CLOSE_TIMEOUT_S", 120)
    monkeypatch.setattr("garden_dashboard.client_activity.IDLE_TIMEOUT_S", 8)


def test_headline_leads_with_the_present_state(page, open_page, controls, tmp_path, capture):
    run, _ = make_watered_run(tmp_path, [100] * 3, "done", world="hardware", soil="loam")
    weather = np.array([[0, 4.2, 11, 24], [6.5, 2, 12, 19]])
    run.store.save_record(Weather.from_array(TODAY, TODAY, weather, "open-meteo"))
    run.store.add_alert(Alert(TODAY - 1, Level.WARNING, "camera", "bad_image", "Skipped a photo"))
    server = open_page(run)
    headline = page.locator(".headline")
    expect(headline).to_have_text(re.compile(r"Watered \d\d:\d\d, all fine"))
    expect(headline).to_be_in_viewport()
    doses = page.locator("#doses")
    expect(doses).to_contain_text("Tomorrow: 12 to 19 °C, 6.5 mm of rain")
    expect(doses.get_by_role("link", name="Weather data by Open-Meteo.com")).to_be_in_viewport()
    expect(doses.locator("tr")).to_contain_text(
        [re.compile(r"kale 1.*(root zone|seedbed).*\s*100 mL")]
    )
    expect(page.locator("#alerts")).to_contain_text(
        re.compile(r"day 4, \d\d:\d\d, camera, cleared")
    )
    capture("healthy")

    set_gantry_state(controls, GantryState.WORKING)
    expect(headline).to_have_text("Moving")
    controls.node_health = [NodeHealth("gantry", LEVEL_STALE, "not answering")]
    expect(headline).to_have_text("Gantry not answering")
    end_run(server, page, "Run halted on day 5")


def test_stop_names_dry_plants_and_alerts_clear(page, open_page, controls, tmp_path, capture):
    run, journal = make_watered_run(tmp_path, [100, 40, 0], "open")
    run.store.save_record(Plan(TODAY, np.full(3, 100.0), np.full(3, 0.04)))
    for plant, state in enumerate(["rejected", "lapsed", "pending"]):
        journal.add_task("cut", "daily", TODAY, Task(plant, []), approved=False)
        journal.set_task_state("cut", plant + 1, state)
    run.store.add_alert(Alert(TODAY, Level.INFO, "gantry", "cuts_pending", "cuts wait"))

    async def fail_to_confirm():
        return CommandResponse(False, "If the gantry moves, cut its power.")

    controls.emergency_stop = fail_to_confirm
    open_page(run)
    expect(page.locator("#plan td:last-child")).to_contain_text(
        ["rejected", "expired", "waits for approval"]
    )
    expect(page.locator("#alerts .level-0")).to_contain_text("cuts wait")
    find_button(page, "Emergency stop").click()
    expect(page.locator("#reply.bad")).to_contain_text("cut its power")
    journal.record_stop("a person asked for it")
    journal.update_state(halted=True)
    run.store.add_alert(Alert(TODAY, Level.ERROR, "gantry", "gantry_stopped", "it is stopped"))
    set_gantry_state(controls, GantryState.STOPPED, "stopped: a person asked for it")
    expect(page.locator("#reply.bad")).to_have_count(0)
    expect(page.locator("#headline")).to_contain_text("radicchio 2 (60 mL), cilantro 3 (100 mL)")
    expect(page.locator("#active-alerts")).to_contain_text("it is stopped")
    capture("failed")

    journal.clear_stop()
    journal.set_task_approval(3, False)
    set_gantry_state(controls, GantryState.IDLE)
    expect(page.locator(".headline")).to_have_text("2 plants not watered")
    expect(page.locator("#active-alerts")).to_be_empty()
    expect(page.locator("#alerts .cleared")).to_have_count(2)
    set_gantry_state(controls, GantryState.FAULT, "the x axis stalled")
    expect(page.locator(".headline")).to_have_text("Gantry fault")
    find_button(page, "Finish today's watering").click()
    expect(page.locator("#reply")).to_contain_text("missing 160 mL")
    assert [dose.ml for dose in journal.get_remaining_doses(TODAY)] == [0, 60, 100]


def test_watering_and_plant_edits(page, open_page, controls, tmp_path):
    plants = [
        {"species": "lettuce", "x_m": 0.1, "y_m": 0.1},
        {"species": "kale", "x_m": 0.3, "y_m": 0.3},
        {"species": "kale", "x_m": 0.34, "y_m": 0.3, "sow_day": 40},
    ]
    run, _ = make_watered_run(tmp_path, [100] * 3, "done", plants=plants, size_m=[1.2, 1.2])
    assert {row["stage"] for row in build_plant_history_table(run, 2)} == {"unsown"}
    open_page(run)
    expect(page.locator("#plant-facts")).to_contain_text("Day 5")
    page.locator("#dose").fill("400")
    find_button(page, "Water this plant").click()
    expect(page.locator("#reply.bad")).to_contain_text("lettuce 1 has 200 mL of today's limit left")
    assert controls == []
    page.locator("#reply").click()
    page.locator("#slider").fill("2")
    expect(find_button(page, "Water this plant")).to_be_disabled()
    expect(page.locator("#earlier-day")).to_be_visible()
    find_button(page, "Latest").click()

    find_button(page, "Harvest").click()
    expect(find_button(page, "Harvest")).to_be_disabled()
    assert run.store.get_bed().plants[0].harvest_day == TODAY + 1
    find_button(page, "Undo").click()
    expect(find_button(page, "Harvest")).to_be_enabled()
    assert run.store.get_bed().plants[0].harvest_day is None

    # The point is on the stem of the unsown plant, and under the second plant's leaves.
    box = page.locator("#bed").bounding_box()
    position = {"x": box["width"] * 0.34 / 1.2, "y": box["height"] * 0.75}
    page.locator("#bed").click(position=position)
    expect(page.locator("#plant")).to_have_value("1")

    find_button(page, "I sowed it").click()
    expect(find_button(page, "I sowed it")).to_be_disabled()
    find_button(page, "Undo sowing").click()
    expect(find_button(page, "I sowed it")).to_be_enabled()
    page.locator("#species").select_option("basil")
    page.locator("#x-cm").fill("100")
    page.locator("#y-cm").fill("20")
    find_button(page, "Add").click()
    expect(page.locator("#plant option")).to_have_count(5)
    bed = run.store.get_bed()
    assert bed.is_in_ground(TODAY + 1).tolist() == [True, True, False, False, True]
    assert (bed.plants[4].species, bed.plants[4].x_m, bed.plants[4].y_m) == ("basil", 1, 0.2)


def test_finished_season_keeps_its_last_day_and_report(page, open_page, tmp_path, capture):
    run = make_populated_run(tmp_path, days=5, world="hardware")
    run.update_config(days=6)
    server = open_page(run)
    expect(page.locator("#day-title")).to_contain_text("Day 4")
    add_day(run, TODAY)
    run.store.save_record(Day(TODAY, finished=True))
    end_run(server, page, "Season finished")
    expect(page.locator("#day-title")).to_contain_text("Day 5")
    capture("finished-season")


def test_report_plays_from_the_start_and_labels_its_means(page, tmp_path):
    run = make_populated_run(tmp_path, days=24, photos=False)
    page.goto(write_report(run, {"ppo": {"coverage": 0.3}}).as_uri())
    expect(page.locator("main")).to_contain_text("means over days 20 to 22")
    page.evaluate("""() => {
        const slider = document.getElementById("slider");
        slider.value = 22;
        document.getElementById("play").click();
        document.getElementById("play").click();
    }""")
    expect(page.locator("#day-title")).to_contain_text("Day 1 ")


def test_finished_survey_has_final_map_search_and_report(page, open_page, tmp_path, capture):
    field, truth = generate_field(10, 9)
    config = SurveyConfig(mission=PlannerConfig(budget=90))
    survey = prepare_survey(tmp_path, config, field, 80 * truth)
    SurveyCoordinator(survey).close()
    route = survey.load_plan().route
    plots = survey.lanes.get_route_plots(route)
    for step in np.flatnonzero(plots != NO_INDEX).tolist():
        plot = int(plots[step])
        survey.journal.add_reading(step, plot, bool(route.stops[step]), 80 * truth[plot])
    server = open_page(survey, create_survey_router)
    expect(page.locator("#map-plot .hm image")).to_be_visible()
    survey.save_progress(SurveyProgress("finished"))
    end_run(server, page, "Survey finished")

    page.locator("#map-plot").evaluate("e => Plotly.Fx.hover(e, {xval: 2, yval: 1})")
    predicted, lower, upper = (values[1] for values in SurveyRun(tmp_path).load_map())
    expect(page.locator("#map-plot .hovertext")).to_have_text(
        f"R1C2row 1, column 2genotype {field.genotypes[1]}height_cm: {predicted:,.0f}"
        f"90% interval: {lower:,.0f} to {upper:,.0f}"
    )
    names = page.locator("#genotypes tbody tr:visible td:first-child")
    expect(names).to_have_count(len(field.genotype_names))
    capture("finished-survey")
    ranked_names = names.all_inner_texts()
    find_button(page, "Rank").click()
    page.locator("#genotypes th").nth(1).click()
    expect(names).to_have_text(ranked_names[::-1])
    page.locator("#search").fill("r1c2")
    expect(names).to_have_text([field.genotypes[1]])
    expect(page.locator("#matches")).to_contain_text("map: 1")
