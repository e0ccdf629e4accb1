"""The HTTP routes of a season's dashboard."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse

from garden_core.bed.species import get_catalogue
from garden_core.errors import InputError
from garden_core.storage.season_run import SeasonRun
from garden_dashboard import figures, views
from garden_dashboard.client_activity import ClientActivity
from garden_dashboard.controls import SeasonControls
from garden_dashboard.pages import render_page, render_panel
from garden_dashboard.report import write_report
from garden_dashboard.report_route import create_report_router
from garden_dashboard.season_commands import create_season_command_router
from garden_dashboard.view_model import SeasonViewModel
from garden_season.bed_revisions import get_next_day, has_ended
from garden_season.results import write_scores

DayNumber = Annotated[int, Query(ge=0, le=10**5)]


def create_season_router(
    run: SeasonRun, controls: SeasonControls | None = None, activity: ClientActivity | None = None
) -> APIRouter:
    """Return the season's routes. Without `controls` they are read-only."""
    view_model = SeasonViewModel(run)
    routes = APIRouter()
    is_live = controls is not None

    @routes.get("/")
    def get_index_page() -> HTMLResponse:
        bed = run.store.get_bed()
        species = dict.fromkeys([*bed.species_names, *sorted(get_catalogue())])
        return HTMLResponse(
            render_page(
                "dashboard.html", bed=bed, run_id=run.config.run_id, live=is_live, species=species
            )
        )

    @routes.get("/api/live")
    def get_live_view() -> JSONResponse:
        is_closing = activity is not None and activity.is_closing
        return JSONResponse(view_model.build_live_view(controls, is_closing))

    @routes.get("/api/season")
    def get_season_view() -> JSONResponse:
        return JSONResponse(views.build_season_view(run, view_model.get_history()))

    @routes.get("/api/day")
    def get_day_view(day: DayNumber, plant: Annotated[int, Query(ge=0)] = 0) -> JSONResponse:
        history = view_model.get_history()
        bed = history.bed
        forecast = views.get_forecast(run, day)
        if plant >= len(bed.plants):
            raise InputError(f"the bed has no plant {plant + 1}")
        view = views.build_day_view(run, history, day, views.list_photo_days(run))
        plot = figures.build_plant_figure(history, plant, [forecast] if forecast else [])
        view["figures"] = {"plant-plot": plot} | view["figures"]
        if is_live:
            is_removed = has_ended(bed.plants[plant], get_next_day(run))
            view["panels"]["plant-edits"] = render_panel(
                "live.html", "render_plant_edits", plant, is_removed
            )
        return JSONResponse(view)

    @routes.get("/photo")
    def get_photo(day: DayNumber) -> FileResponse:
        if not run.get_photo_path(day).is_file():
            raise HTTPException(404)
        return FileResponse(run.get_photo_path(day))

    routes.include_router(
        create_report_router(
            run.directory, (lambda: write_report(run, write_scores(run))) if is_live else None
        )
    )
    if controls is not None:
        # An async handler with no journal access never waits for a worker thread or a lock.
        routes.post("/api/stop")(controls.emergency_stop)
        routes.include_router(create_season_command_router(run, controls))
    return routes
