"""Runs a prepared survey's node graph, and sends Survey goals until the survey ends."""

import time
from collections.abc import Callable
from typing import Any

from garden_msgs import action
from rclpy.action import ActionClient
from rclpy.node import Node

from garden_core.cli import create_progress_bar
from garden_runtime.dds import check_namespace, reserve_namespace, reserve_private_domain
from garden_runtime.node_container import NodeContainer
from garden_runtime.node_spec import NodeParameters
from garden_runtime.process_manager import launch_nodes
from phenotyping_planner.nodes import topics
from phenotyping_planner.session.graph import build_survey_graph
from phenotyping_planner.session.survey_run import SurveyRun

POLL_INTERVAL_S = 0.1
RESEND_INTERVAL_S = 2.0


class SurveyClient(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("survey_client", **options)
        self._client = ActionClient(self, action.Survey, topics.SURVEY_ACTION)
        self._next_send_time = 0.0

    def send_goal(self) -> None:
        """Send a goal, at most once per RESEND_INTERVAL_S."""
        if self._client.server_is_ready() and time.monotonic() >= self._next_send_time:
            self._next_send_time = time.monotonic() + RESEND_INTERVAL_S
            self._client.send_goal_async(action.Survey.Goal())

    def destroy_node(self) -> None:
        self._client.destroy()
        super().destroy_node()


def run_survey(
    survey: SurveyRun,
    parameters: NodeParameters | None = None,
    processes: bool = False,
    namespace: str = "",
    network: bool = False,
) -> None:
    """Launch the survey's nodes, and block until it has finished, been cancelled or halted."""
    if survey.load_progress().phase == "finished":
        return
    graph = build_survey_graph(survey, parameters)
    on_hardware = survey.config.on_hardware
    check_namespace(namespace)
    with (
        survey.acquire_lock("command"),
        reserve_namespace(namespace) if on_hardware else reserve_private_domain() as domain,
    ):
        survey.update_config(ros_domain=domain, namespace=namespace, ros_network=network)
        with (
            launch_nodes(
                graph,
                domain,
                namespace=namespace,
                network=network,
                processes=processes or on_hardware,
            ) as nodes,
            NodeContainer(domain, namespace, network) as host,
        ):
            wait_until_finished(
                survey, nodes.raise_if_failed, host.add_node(SurveyClient).send_goal
            )


def wait_until_finished(
    survey: SurveyRun,
    check_nodes: Callable[[], None] = lambda: None,
    send_goal: Callable[[], None] = lambda: None,
) -> None:
    """Show a progress bar until the survey ends. Calls `send_goal` while it is not running."""
    initial_progress = survey.load_progress()
    with create_progress_bar(
        survey.config.mission.budget, "step", "Surveying", survey.load_rover_status().step
    ) as bar:
        while True:
            check_nodes()
            current_progress, rover = survey.load_progress(), survey.load_rover_status()
            bar.set_postfix_str(rover.reason, refresh=bar.postfix != rover.reason)
            bar.update(rover.step - bar.n)
            ended = current_progress.phase in ("cancelled", "halted")
            if current_progress.phase == "finished" or (
                ended and current_progress != initial_progress
            ):
                return
            if current_progress.phase != "running":
                send_goal()
            time.sleep(POLL_INTERVAL_S)
