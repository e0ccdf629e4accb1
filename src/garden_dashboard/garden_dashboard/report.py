"""Writes a season's report as one self-contained HTML file."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from garden_core import metrics
from garden_core.cli import to_json_compatible
from garden_core.files import write_atomically
from garden_core.records import Forecast, GardenState, Truth
from garden_core.storage.season_run import SeasonRun
from garden_dashboard import figures, views
from garden_dashboard.history import HistoryReader, SeasonHistory
from garden_dashboard.pages import PLOTLY_JS, STATIC_DIRECTORY, render_page

MAX_FRAMES = 50
MAX_PLANT_PLOTS = 100
MAX_FORECASTS_PER_PLOT = 8
PHOTO_SIDE_PX = 640


def write_report(run: SeasonRun, scores: Mapping[str, Mapping[str, float]]) -> Path:
    """Write report.html in the run directory. `scores` is keyed by policy, the run's first."""
    history = HistoryReader(run.store).read()
    photo_days = views.list_photo_days(run)
    days = _subsample_evenly(history.days, MAX_FRAMES)
    frames = [views.build_day_view(run, history, day, photo_days) for day in days]
    frame_photo_days = {frame["photo_day"] for frame in frames} - {None}
    forecasts = _select_consecutive_forecasts(run)
    plants = _subsample_evenly(np.arange(len(history.bed.plants)), MAX_PLANT_PLOTS)
    soil_fraction = np.nan_to_num(history.estimate.cover[np.isin(history.days, days), -1], nan=1)
    data = {
        "season": views.build_season_view(run, history),
        "frames": frames,
        "fullest_frame": int(soil_fraction.argmin()),
        "photos": {day: _encode_data_url(run.get_photo_path(day)) for day in frame_photo_days},
        "plants": {
            plant: figures.build_plant_figure(history, plant, forecasts) for plant in plants
        },
    }
    html = render_page(
        "report.html",
        bed=history.bed,
        config=run.config,
        day_count=days[-1] - days[0] + 1,
        scored_days=_list_scored_days(run) or days,
        scores=to_json_compatible(scores),
        radius_error_cm=_compute_radius_error_cm(history),
        plotted_plants=len(plants),
        data=data,
        style=(STATIC_DIRECTORY / "page.css").read_text("utf-8"),
        scripts=[
            source.read_text("utf-8")
            for source in (
                PLOTLY_JS,
                STATIC_DIRECTORY / "page.js",
                STATIC_DIRECTORY / "season.js",
                STATIC_DIRECTORY / "report.js",
            )
        ],
    )
    path = run.directory / "report.html"
    write_atomically(path, html)
    return path


def _list_scored_days(run: SeasonRun) -> list[int]:
    """Return the days that `write_scores` averages. A day's truth is stored under the next day."""
    record_type, offset = (GardenState, 0) if run.config.on_hardware else (Truth, 1)
    sql = "SELECT day FROM records WHERE kind = ? AND day >= ? ORDER BY day"
    days = [day - offset for (day,) in run.store.execute_sql(sql, (record_type.type_name, offset))]
    return days[metrics.GROWING_PERIOD] or days


def _subsample_evenly(values: np.ndarray, max_count: int) -> list[int]:
    """Return at most `max_count` evenly spaced values, including the first and the last."""
    indices = np.linspace(0, len(values) - 1, min(max_count, len(values))).round().astype(int)
    return values[indices].tolist()


def _select_consecutive_forecasts(run: SeasonRun) -> list[Forecast]:
    """Return non-overlapping forecasts, including the latest."""
    latest = run.store.get_latest_record(Forecast)
    if latest is None:
        return []
    days = _subsample_evenly(
        np.arange(latest.day, -1, -latest.horizon_days), MAX_FORECASTS_PER_PLOT
    )
    return [forecast for day in days if (forecast := run.store.get_record(Forecast, day))]


def _compute_radius_error_cm(history: SeasonHistory) -> float | None:
    """Return the mean absolute radius error over plants whose true radius is positive."""
    if history.truth is None:
        return None
    errors = abs(history.estimate.radius_m - history.truth.radius_m)[history.truth.radius_m > 0]
    errors = errors[np.isfinite(errors)]
    return 100 * errors.mean() if errors.size else None


def _encode_data_url(path: Path) -> str | None:
    jpeg = io.BytesIO()
    try:
        with Image.open(path) as photo:
            # Scale by area, so that the pixel count is independent of the aspect ratio.
            scale = PHOTO_SIDE_PX / np.sqrt(photo.width * photo.height)
            photo.thumbnail((round(scale * photo.width), round(scale * photo.height)))
            photo.save(jpeg, "JPEG", quality=70)
    except OSError:
        # A corrupt photo is omitted and does not fail the report.
        return None
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
