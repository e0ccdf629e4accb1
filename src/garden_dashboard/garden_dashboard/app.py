"""Creates the FastAPI application for a season's or a survey's routes."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from garden_core.errors import InputError
from garden_dashboard.auth import AccessPolicy
from garden_dashboard.client_activity import ClientActivity
from garden_dashboard.pages import PLOTLY_JS, STATIC_DIRECTORY


def create_app(routes: APIRouter, access_policy: AccessPolicy, activity: ClientActivity) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})

    @app.middleware("http")
    async def track_request(
        request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        with activity.track_request():
            return await call_next(request)

    app.middleware("http")(access_policy)
    app.include_router(routes)
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))

    @app.get("/plotly.js")
    def get_plotly_script() -> FileResponse:
        return FileResponse(str(PLOTLY_JS))

    @app.exception_handler(InputError)
    async def handle_input_error(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"success": False, "message": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(
        request: Request, error: RequestValidationError
    ) -> JSONResponse:
        first = error.errors()[0]
        return await handle_input_error(request, InputError(f"{first['loc'][-1]}: {first['msg']}"))

    return app
