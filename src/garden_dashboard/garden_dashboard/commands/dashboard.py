"""`garden dashboard`: serve a run directory read-only, without ROS."""

import contextlib
import threading
from pathlib import Path

import click


@click.command()
@click.argument("run_directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--address",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback requires the token.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    help="The TCP port.  [default: 8765, if free]",
)
@click.option(
    "--token",
    envvar="POLYGARDEN_DASHBOARD_TOKEN",
    show_envvar=True,
    default="",
    help="The access token.  [default: none on loopback, else random]",
)
def command(run_directory: Path, address: str, port: int, token: str) -> None:
    """Show the season or survey in DIR in a browser. The page is read-only."""
    from garden_core.storage.season_run import SeasonRun
    from garden_dashboard.season_routes import create_season_router
    from garden_dashboard.server import DashboardServer
    from garden_dashboard.survey_routes import create_survey_router
    from phenotyping_planner.session.survey_run import SurveyRun

    if SurveyRun.is_run_directory(run_directory):
        routes = create_survey_router(SurveyRun(run_directory))
    else:
        routes = create_season_router(SeasonRun(run_directory))
    with contextlib.closing(DashboardServer(lambda: routes, address, port, token)) as server:
        server.start_serving(lazily=False)
        click.echo(f"Dashboard: {server.url}")
        click.echo("Ctrl-C ends it.", err=True)
        with contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()
