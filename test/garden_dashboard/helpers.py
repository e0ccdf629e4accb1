"""Run directories populated with deterministic records, and a minimal HTTP client."""

import json
import urllib.error
import urllib.request
from types import SimpleNamespace

import numpy as np
from PIL import Image

from garden_core.bed import bed_from_dict
from garden_core.records import Day, Forecast, GardenState, Plan, Stage, Treatment, Truth
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_dashboard.controls import CommandResponse

HORIZON = 4
SPECIES = ("kale", "radicchio", "cilantro")


def make_grid_bed(count=3, **keys):
    side = int(np.ceil(np.sqrt(count)))
    plants = [
        {"species": SPECIES[i % 3], "x_m": 0.1 + 0.2 * (i % side), "y_m": 0.1 + 0.2 * (i // side)}
        for i in range(count)
    ]
    return bed_from_dict({"size_m": [0.2 * side + 0.2] * 2, "plants": plants} | keys)


def make_populated_run(run_directory, days=6, bed=None, world="sim", photos=True):
    run = SeasonRun.create_directory(
        run_directory, bed or make_grid_bed(), SeasonConfig(world=world, days=days)
    )
    for day in range(days):
        add_day(run, day, photos)
    return run


def add_day(run, day, photo=True):
    """Estimated radii are `day % 20` cm, true ones 1 cm more. Doses are 100 mL; day 3 has a cut."""
    bed = run.store.get_bed()
    ones, species_count = np.ones(len(bed.plants)), len(bed.species_names)
    radius_m, stage = day % 20 / 100 * ones, (Stage.GROWING * ones).astype(np.uint8)
    cover = np.append(np.full(species_count, 0.3 / species_count), 0.7)
    cut_m = np.where((np.arange(len(ones)) == 0) & (day == 3), 0.02, 0)
    quantile_factors = np.array([0.5, 1, 1.5])[:, None, None] * np.ones((HORIZON, 1))
    forecast_cover = np.append(
        quantile_factors * cover[:-1], 1 - 0.3 * quantile_factors[::-1], axis=-1
    )
    records = [
        Day(day),
        GardenState(
            *(day, photo, radius_m, 0.01 * ones, radius_m, stage, 0 * stage, ones),
            *(0.2 * ones, 0.01 * ones, ones > 0, cover),
        ),
        Forecast(
            *(
                day,
                HORIZON,
                quantile_factors * radius_m,
                quantile_factors * 0.2 * ones,
                quantile_factors * 100 * ones,
            ),
            *(forecast_cover, (f"{bed.get_plant_label(0)} shades its neighbour in 2 days",)),
        ),
        Plan(day, 100 * ones, cut_m),
        Treatment(day, 100 * ones, cut_m, 1.0 * (cut_m > 0)),
    ]
    if not run.config.on_hardware:
        records.append(Truth(day, radius_m + 0.01, radius_m, stage, 0.2 * ones, cover, 0.0, 0, 0))
    if photo:
        run.get_photo_path(day).parent.mkdir(exist_ok=True)
        Image.new("RGB", (64, 64), (90, 20 * day % 256, 40)).save(run.get_photo_path(day))
    with run.store.begin_transaction():
        for record in records:
            run.store.save_record(record)


def start_nodes(host, graph, exclude=()):
    for spec in graph:
        if spec.name not in exclude:
            host.add_node(spec.load_node_class(), spec.parameters)


def find_button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


class RecordingControls(list):
    """A stub of a season's or a survey's controls that records each command."""

    gantry = cuts = None
    node_health = ()

    def get_node_health(self):
        return list(self.node_health)

    async def record_command(self, *command):
        self.append(command)
        return CommandResponse(True, "noted")

    async def emergency_stop(self):
        return await self.record_command("stop")

    async def unlock_gantry(self):
        return await self.record_command("unlock")

    async def resume_survey(self):
        return await self.record_command("drive")

    set_paused = decide_cut = water_plant = record_command


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None


def send_request(server, path="", body=None, **headers):
    """GET, or POST `body`, to a server of this test. Header names are given like `Run_Id`."""
    request = urllib.request.Request(
        f"http://127.0.0.1:{server.port}/{path}",
        data=None if body is None else json.dumps(body).encode(),
        headers={"Content-Type": "application/json"}
        | {name.replace("_", "-"): value for name, value in headers.items()},
    )
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({}), _NoRedirects).open(
            request, timeout=120
        )
    except urllib.error.HTTPError as error_response:
        response = error_response
    with response:
        content = response.read()
    is_json = response.headers.get_content_type() == "application/json"
    return SimpleNamespace(
        status=response.status,
        headers=response.headers,
        content=content,
        json=json.loads(content) if is_json else None,
    )
