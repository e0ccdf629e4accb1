"""Forwards the dashboard's commands to the rover node and the planner node."""

import asyncio
import time
from collections.abc import Callable

from garden_msgs import action, msg
from rclpy.action import ActionClient
from rclpy.node import Node
from std_msgs.msg import Bool

from garden_dashboard.controls import CommandResponse
from garden_dashboard.nodes.async_client import ACKNOWLEDGE_TIMEOUT_S, await_future
from garden_dashboard.nodes.diagnostics_monitor import DiagnosticsMonitor
from garden_runtime.qos import LATCHED
from phenotyping_planner.nodes import topics
from phenotyping_planner.rover.route_follower import STOP_ACTIVE_REASON
from phenotyping_planner.session.graph import build_survey_graph
from phenotyping_planner.session.survey_run import SurveyRun

POLL_PERIOD_S = 0.02


class RosSurveyControls:
    """Implements `SurveyControls` with the rover's stop topic and the planner's action."""

    def __init__(self, node: Node, survey: SurveyRun) -> None:
        self._survey_id = survey.config.survey_id
        self._stop_requested = False
        self._rover_status = msg.RoverStatus()
        self.get_node_health = DiagnosticsMonitor(
            node, (spec.name for spec in build_survey_graph(survey))
        ).get_node_health
        # Latched, so that a restarting rover node also receives it.
        self._stop_publisher = node.create_publisher(Bool, topics.STOP, LATCHED)
        self._planner_client = ActionClient(node, action.Survey, topics.SURVEY_ACTION)
        node.create_subscription(msg.RoverStatus, topics.STATUS, self._on_rover_status, LATCHED)

    async def emergency_stop(self) -> CommandResponse:
        self._publish_stop(True)
        if not await _wait_until(lambda: self._rover_status.state == msg.RoverStatus.HALTED):
            return CommandResponse(
                False, "The stop is NOT confirmed. If the rover moves, cut its power."
            )
        return CommandResponse(True, "The rover has stopped.")

    async def resume_survey(self) -> CommandResponse:
        if not self._planner_client.server_is_ready():
            return CommandResponse(False, "Nothing was done: the planner is not running.")
        # Release only a stop that this node requested.
        if self._stop_requested:
            self._publish_stop(False)
            # A goal that arrived before the release would halt the rover again.
            await _wait_until(lambda: self._rover_status.reason != STOP_ACTIVE_REASON)
        try:
            goal = await await_future(self._planner_client.send_goal_async(action.Survey.Goal()))
        except TimeoutError:
            return CommandResponse(
                False, "The planner has not answered; the rover may still start."
            )
        if not goal.accepted:
            return CommandResponse(False, "The planner is still busy with an earlier order.")
        return CommandResponse(True, "The survey goes on.")

    def _publish_stop(self, stop_requested: bool) -> None:
        self._stop_requested = stop_requested
        self._stop_publisher.publish(Bool(data=stop_requested))

    def _on_rover_status(self, status: msg.RoverStatus) -> None:
        if status.survey_id == self._survey_id:
            self._rover_status = status


async def _wait_until(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + ACKNOWLEDGE_TIMEOUT_S
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(POLL_PERIOD_S)
    return condition()
