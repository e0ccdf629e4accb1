"""The route that downloads a season's or a survey's report."""

import threading
from collections.abc import Callable
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

REPORT_FILENAME = "report.html"


def create_report_router(
    run_directory: Path, write_report: Callable[[], object] | None
) -> APIRouter:
    """Serve the report at /report. Without `write_report`, only an existing file is served."""
    routes = APIRouter()
    write_lock = threading.Lock()

    @routes.get("/report")
    def get_report() -> FileResponse:
        if write_report:
            with write_lock:
                write_report()
        if not (path := run_directory / REPORT_FILENAME).is_file():
            raise HTTPException(404, "There is no report yet; `garden report` writes it.")
        # An attachment, because the dashboard's Content-Security-Policy blocks its inline scripts.
        return FileResponse(path, filename=REPORT_FILENAME)

    return routes
