"""The HTTP routes of a survey's dashboard."""

import threading
from functools import lru_cache

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, JSONResponse

from garden_dashboard.client_activity import ClientActivity
from garden_dashboard.command_routes import create_command_router
from garden_dashboard.controls import SurveyControls
from garden_dashboard.pages import render_page, render_panel
from garden_dashboard.report_route import REPORT_FILENAME, create_report_router
from phenotyping_planner.outputs import figures, report
from phenotyping_planner.session.survey_run import SurveyRun


def create_survey_router(
    survey: SurveyRun,
    controls: SurveyControls | None = None,
    activity: ClientActivity | None = None,
) -> APIRouter:
    """Return the survey's routes. Without `controls` they are read-only."""
    routes = APIRouter()
    config = survey.config
    is_live = controls is not None
    report_path = survey.directory.absolute() / REPORT_FILENAME
    fit_lock = threading.Lock()

    def get_map_version() -> str:
        """The map changes after each leg, and once more when the results are written."""
        estimates = survey.load_map()
        checksum = hash(estimates.predicted.tobytes()) if estimates else 0
        return f"{survey.load_progress().phase}.{checksum}"

    @lru_cache(1)
    def render_genotypes(map_version: str) -> str:
        can_rank = len(survey.field.genotype_names) and survey.load_map()
        ranking = report.rank_genotypes(survey, survey.analyze_readings()) if can_rank else None
        table = report.format_genotype_table(ranking) if ranking else None
        return render_panel("live.html", "render_genotypes", table)

    @routes.get("/")
    def get_index_page() -> HTMLResponse:
        plots = figures.build_plot_index(survey.lanes)
        return HTMLResponse(render_page("survey.html", config=config, live=is_live, plots=plots))

    @routes.get("/api/live")
    def get_live_view() -> JSONResponse:
        is_closing = activity is not None and activity.is_closing
        progress, rover = survey.load_progress(), survey.load_rover_status()
        has_ended = is_closing or progress.phase == "finished"
        has_report = has_ended if is_live else report_path.is_file()
        tiles = {
            "steps driven": f"{rover.step:,} of {config.mission.budget:,}",
            "readings": f"{survey.journal.count_readings():,}",
            "plots": f"{len(survey.field):,}",
        }
        phase = "halted" if is_closing and progress.phase != "finished" else progress.phase
        panels = {
            "status": render_panel("live.html", "render_survey_status", config, phase, is_live),
            "outcome": render_panel(
                "live.html", "render_survey_outcome", phase, progress.reason, has_ended
            ),
            "report": render_panel("live.html", "render_report_link", has_report, report_path),
            "banners": ""
            if has_ended
            else render_panel("live.html", "render_survey_banners", progress, rover, is_live),
            "tiles": render_panel("panels.html", "render_tiles", tiles),
        }
        if controls is not None:
            panels["nodes"] = render_panel("live.html", "render_nodes", controls.get_node_health())
        return JSONResponse(
            {
                "run_id": config.survey_id,
                "map_version": get_map_version(),
                "has_ended": has_ended,
                "is_closing": is_closing,
                "is_stop_confirmed": rover.state == "halted",
                "route": figures.build_route_traces(survey),
                "panels": panels,
            }
        )

    @routes.get("/api/maps")
    def get_maps() -> JSONResponse:
        return JSONResponse(
            {
                "map": figures.build_map_figure(survey),
                "uncertainty": figures.build_uncertainty_figure(survey),
            }
        )

    @routes.get("/api/genotypes")
    def get_genotypes() -> JSONResponse:
        with fit_lock:
            return JSONResponse({"genotypes": render_genotypes(get_map_version())})

    routes.include_router(
        create_report_router(
            survey.directory, (lambda: report.write_survey_results(survey)) if is_live else None
        )
    )
    if controls is not None:
        routes.post("/api/stop")(controls.emergency_stop)
        commands = create_command_router(config.survey_id)
        commands.post("/drive")(controls.resume_survey)
        routes.include_router(commands)
    return routes
