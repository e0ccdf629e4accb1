"""Times the report and the dashboard, compared with a full read of the same journal."""

import contextlib
import statistics
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from garden_core.cli import print_table
from garden_core.records import Forecast, GardenState, Plan, Treatment, Truth
from garden_core.storage.season_run import SeasonRun
from garden_dashboard.controls import CommandResponse
from garden_dashboard.report import write_report
from garden_dashboard.season_routes import create_season_router
from garden_dashboard.server import DashboardServer
from garden_sim_ros.render import Renderer

sys.path.insert(0, str(Path(__file__).parents[1]))
from test.garden_dashboard.helpers import add_day, make_grid_bed, make_populated_run, send_request

SIZES = ((16, 100), (16, 1000), (160, 100), (2000, 100))


class StubControls:
    gantry = cuts = None

    def get_node_health(self):
        return []

    async def emergency_stop(self):
        return CommandResponse(True, "stopped")

    unlock_gantry = emergency_stop


def measure_cpu_s(function):
    started = time.process_time()
    function()
    return time.process_time() - started


def measure_peak_mb(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure_stop_ms(server):
    """Return the median latency of a stop request during concurrent season requests."""
    times = []
    with ThreadPoolExecutor(1) as client:
        for _ in range(15):
            page = client.submit(send_request, server, "api/season")
            started = time.perf_counter()
            send_request(server, "api/stop", {})
            times.append(time.perf_counter() - started)
            page.result()
    return 1000 * statistics.median(times)


def measure_run(run_directory, plants, days, photo):
    run = make_populated_run(run_directory, days, make_grid_bed(plants), photos=False)
    run.get_photo_path(0).parent.mkdir()
    for day in range(days):
        run.get_photo_path(day).hardlink_to(photo)
    record_types = GardenState, Truth, Forecast, Plan, Treatment
    row = {
        "plants": plants,
        "days": days,
        "read all, s": measure_cpu_s(
            lambda: [len(run.store.get_records(record_type)) for record_type in record_types]
        ),
        "report, s": measure_cpu_s(lambda: write_report(run, {})),
        "peak MB": measure_peak_mb(lambda: write_report(run, {})),
        "file MB": (run_directory / "report.html").stat().st_size / 1e6,
    }
    routes = create_season_router(SeasonRun(run_directory), StubControls())
    with contextlib.closing(DashboardServer(lambda: routes)) as server:
        server.start_serving()
        send_request(server)

        def measure_requests_ms(*paths):
            return 1000 * measure_cpu_s(
                lambda: [send_request(server, f"api/{path}") for path in paths]
            )

        all_paths = "live", "season", f"day?day={days - 1}"
        row["first page, ms"] = measure_requests_ms(*all_paths)
        add_day(run, days, photo=False)
        row["new day, ms"] = measure_requests_ms(*all_paths)
        row["slider, ms"] = measure_requests_ms(f"day?day={days // 2}")
        row["poll, ms"] = measure_requests_ms(*["live"] * 10) / 10
        row["stop, ms"] = measure_stop_ms(server)
    return row


def main():
    with tempfile.TemporaryDirectory() as temporary_directory:
        photo, radius_m = Path(temporary_directory) / "photo.jpg", np.full(49, 0.12)
        image = Renderer(make_grid_bed(49), 0).render_image(
            50, radius_m, radius_m, np.ones(49, np.uint8)
        )
        Image.fromarray(image).save(photo, quality=85)
        rows = [
            measure_run(Path(temporary_directory) / f"{n}x{days}", n, days, photo)
            for n, days in SIZES
        ]
    print_table(rows)


if __name__ == "__main__":
    main()
