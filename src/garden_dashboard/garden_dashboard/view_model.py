"""Builds the parts of a season's dashboard that show the present."""

import math
import threading
import time
from functools import lru_cache

from garden_core.bed import Bed
from garden_core.records import Day, GardenState
from garden_core.records.treatment import GantryState
from garden_core.storage.season_run import SeasonRun
from garden_dashboard import dose_reasons, views
from garden_dashboard.charts import to_rounded_list
from garden_dashboard.controls import SeasonControls
from garden_dashboard.history import HistoryReader, SeasonHistory, get_recorded_day_range
from garden_dashboard.pages import render_panel
from garden_dashboard.report_route import REPORT_FILENAME
from garden_dashboard.snapshot import SeasonSnapshot, get_journal_version
from garden_dashboard.status import get_bed_status
from garden_design.suggestions import SowingSuggestion, suggest_sowing
from garden_gantry.port_registry import open_gantry_store
from garden_season.bed_revisions import DUPLICATE_DISTANCE_M, has_ended

OPEN_METEO_SOURCE = "open-meteo"


class SeasonViewModel:
    """Builds the views of a run, and caches them until the journal changes."""

    def __init__(self, run: SeasonRun) -> None:
        self.run = run
        self._reader = HistoryReader(run.store)
        self._started = time.time_ns()
        self._read_lock = threading.Lock()
        self._history_at = lru_cache(1)(lambda _: self._reader.read())
        self._bed_at = lru_cache(1)(run.store.get_bed)
        self._today_at = lru_cache(1)(lambda _: self._read_today())
        self._sowings_at = lru_cache(1)(self._suggest_sowings)
        self._open_gantry_store = lru_cache(1)(lambda: open_gantry_store(run))

    def get_version(self) -> str:
        return f"{self._started}.{get_journal_version(self.run)}"

    def get_history(self) -> SeasonHistory:
        with self._read_lock:
            return self._history_at(self.get_version())

    def build_live_view(self, controls: SeasonControls | None, is_closing: bool) -> views.ViewData:
        config, version = self.run.config, self.get_version()
        with self._read_lock:
            snapshot, doses_html = self._today_at(version)
        is_live = controls is not None
        is_over = snapshot.is_finished or is_closing
        status = get_bed_status(snapshot, controls, is_closing)
        # After a stall, the gantry reports a fault until another work cycle succeeds.
        can_finish = (
            is_live
            and status.code in ("not_watered", "fault")
            and snapshot.log.is_watering_abandoned
        )
        report_path = self.run.directory.absolute() / REPORT_FILENAME
        panels = {
            "status": render_panel(
                "live.html", "render_status", config, snapshot.today, snapshot.is_finished, is_live
            ),
            "headline": render_panel("today.html", "render_headline", status, snapshot, can_finish),
            "active-alerts": render_panel(
                "today.html", "render_active_alerts", snapshot.list_active_alerts()
            ),
            "report": render_panel(
                "live.html",
                "render_report_link",
                is_over and (is_live or report_path.is_file()),
                report_path,
            ),
            "doses": doses_html,
        }
        view: views.ViewData = {
            "run_id": config.run_id,
            "version": version,
            "days": get_recorded_day_range(self.run.store),
            "has_ended": is_over,
            "is_closing": is_closing,
            "panels": panels,
        }
        if controls is not None:
            controls_view = self._build_controls_view(controls, snapshot, is_over)
            view |= controls_view | {"panels": panels | controls_view["panels"]}
        return view

    def _build_controls_view(
        self, controls: SeasonControls, snapshot: SeasonSnapshot, is_over: bool
    ) -> views.ViewData:
        today, gantry, cuts = snapshot.today, controls.gantry, controls.cuts
        if is_over or (cuts and cuts.day != snapshot.day):
            cuts = None
        sowings = []
        if snapshot.state and not is_over:
            sowings = self._sowings_at(snapshot.state.day)
        sown_plants = [_find_sown_plant(snapshot.bed, sowing, snapshot.day) for sowing in sowings]
        is_stopped = gantry is not None and gantry.state == GantryState.STOPPED
        banners = render_panel(
            "live.html", "render_banners", today, gantry, bool(snapshot.log.missing_ml)
        )
        return {
            "is_stop_confirmed": is_stopped and bool(self._open_gantry_store().state.halted),
            "cut_paths_cm": to_rounded_list(100 * cuts.segments_m[:, 1:]) if cuts else [],
            "sowings_cm": to_rounded_list(
                [(100 * sowing.x_m, 100 * sowing.y_m) for sowing in sowings]
            ),
            "panels": {
                "pause": render_panel("live.html", "render_pause_button", today),
                "banners": "" if is_over else banners,
                "cuts": render_panel("live.html", "render_cuts", snapshot.bed, cuts),
                "sowings": render_panel("live.html", "render_sowings", sowings, sown_plants),
                "gantry": render_panel("live.html", "render_gantry", gantry),
                "nodes": render_panel("live.html", "render_nodes", controls.get_node_health()),
            },
        }

    def _read_today(self) -> tuple[SeasonSnapshot, str]:
        """Return the journal's snapshot, and the HTML of its weather and doses."""
        store = self.run.store
        snapshot = SeasonSnapshot(self.run, self._bed_at(store.get_bed_revision()))
        if snapshot.is_finished:
            return snapshot, ""
        weather = store.get_weather(snapshot.day)
        return snapshot, render_panel(
            "today.html",
            "render_doses",
            dose_reasons.describe_weather(weather, snapshot.day),
            weather.source == OPEN_METEO_SOURCE,
            dose_reasons.build_dose_rows(store, snapshot),
            views.MAX_PLAN_ROWS,
        )

    def _suggest_sowings(self, day: int) -> list[SowingSuggestion]:
        """Use the bed as it was that morning, so that a confirmed suggestion keeps its row."""
        store, days = self.run.store, self.run.config.days
        state, day_record = store.get_record(GardenState, day), store.get_record(Day, day)
        if state is None or day_record is None:
            return []
        bed = store.get_bed(day_record.bed_revision)
        return suggest_sowing(bed, state, days_left=None if days is None else days - day)


def _find_sown_plant(bed: Bed, sowing: SowingSuggestion, day: int) -> int | None:
    """Return the index of a plant that was added at `sowing`'s position on `day` or just before."""
    indices = (
        index
        for index, plant in enumerate(bed.plants)
        if plant.sow_day >= day
        and not has_ended(plant, day + 1)
        and math.dist((plant.x_m, plant.y_m), (sowing.x_m, sowing.y_m)) < DUPLICATE_DISTANCE_M
    )
    return next(indices, None)
