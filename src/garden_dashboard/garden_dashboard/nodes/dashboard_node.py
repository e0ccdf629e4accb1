"""Serves the live dashboard of a season or survey, and forwards its commands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rclpy.node import Node

from garden_core.storage.season_run import SeasonRun
from garden_dashboard.nodes.season_controls import RosSeasonControls
from garden_dashboard.server import ANY_PORT, DEFAULT_PORT, LOOPBACK, DashboardServer
from garden_runtime.diagnostics import DiagnosticsPublisher
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.season_context import SeasonContext

if TYPE_CHECKING:
    from fastapi import APIRouter

URL_FILE = "dashboard.url"
# The router factory, and whether its routes control real hardware.
RouterSetup = tuple[Callable[[], "APIRouter"], bool]


class DashboardNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("dashboard", **options)
        # Declared only to read it: the season context or the survey declares it permanently.
        run_directory = self.declare_parameter("run_dir", "").value
        self.undeclare_parameter("run_dir")
        address = declare_read_only_parameter(
            self, "address", LOOPBACK, "The listening address; 0.0.0.0 for all."
        )
        port = declare_read_only_parameter(
            self, "port", ANY_PORT, f"0 selects {DEFAULT_PORT}, or else a free port.", (0, 65535)
        )
        token = declare_read_only_parameter(
            self, "token", "", "The access token. Off loopback, one is generated."
        )
        create_router, on_hardware = (
            self._connect_season()
            if SeasonRun.is_run_directory(run_directory)
            else self._connect_survey()
        )
        url_file = Path(run_directory) / URL_FILE
        self.server = DashboardServer(create_router, address, port, token, url_file)
        # On hardware, start eagerly so that the first emergency stop is not delayed by imports.
        self.server.start_serving(lazily=not on_hardware)
        # The token is never logged.
        hint = f" (the link with its token is in {url_file})" if self.server.token else ""
        self.get_logger().info(f"Dashboard: {self.server.public_url}{hint}")

    def destroy_node(self) -> None:
        # Not in `interrupt`, where the wait would delay the other nodes' shutdown.
        self.server.activity.wait_until_idle()
        self.server.close()
        super().destroy_node()

    def _connect_season(self) -> RouterSetup:
        season = SeasonContext(self)
        controls = RosSeasonControls(self, season)

        def create_router() -> APIRouter:
            from garden_dashboard.season_routes import create_season_router

            # A separate database connection keeps slow requests from blocking this node.
            return create_season_router(
                SeasonRun(season.run.directory), controls, self.server.activity
            )

        return create_router, season.config.on_hardware

    def _connect_survey(self) -> RouterSetup:
        from garden_dashboard.nodes.survey_controls import RosSurveyControls
        from phenotyping_planner.nodes.conversions import open_survey

        survey = open_survey(self)
        DiagnosticsPublisher(self, survey.config.survey_id)
        controls = RosSurveyControls(self, survey)

        def create_router() -> APIRouter:
            from garden_dashboard.survey_routes import create_survey_router

            return create_survey_router(survey, controls, self.server.activity)

        return create_router, survey.config.on_hardware


def main() -> None:
    run_node(DashboardNode)


if __name__ == "__main__":
    main()
