"""Serves the Survey action, and publishes the route and the map as they change."""

import array
from typing import Any

import numpy as np
from garden_msgs import action, msg
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from garden_core.records import Level
from garden_runtime.diagnostics import DiagnosticsPublisher, create_steady_clock
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.qos import LATCHED
from phenotyping_planner.field.frame import cells_to_metres, get_start_pose
from phenotyping_planner.field.route import Route
from phenotyping_planner.nodes import topics
from phenotyping_planner.nodes.conversions import make_header, open_survey, to_pose_message
from phenotyping_planner.rover.steering import Pose
from phenotyping_planner.session.coordinator import SurveyCoordinator

# How long a cancellation waits for the rover to report that it has stopped.
STOP_TIMEOUT_S = 5.0
Result = action.Survey.Result


class PlannerNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("planner", **options)
        self._survey = survey = open_survey(self)
        autostart = declare_read_only_parameter(
            self, "autostart", False, "Drive without a goal, unless cancelled or halted before."
        )
        self._coordinator = SurveyCoordinator(survey, autostart)
        self._diagnostics = DiagnosticsPublisher(self, survey.config.survey_id)
        self._route_publisher = self.create_publisher(msg.SurveyRoute, topics.ROUTE, LATCHED)
        self._path_publisher = self.create_publisher(Path, topics.PATH, LATCHED)
        self._map_publisher = self.create_publisher(msg.FieldMap, topics.MAP, LATCHED)
        self._publish_state()

        self._busy = False
        self._goal: ServerGoalHandle | None = None
        self._goal_ended = Future()
        self._stop_timer = self.create_timer(
            STOP_TIMEOUT_S, self._end_goal, clock=create_steady_clock(), autostart=False
        )
        self.create_subscription(msg.RoverStatus, topics.STATUS, self._on_status, LATCHED)
        self._server = ActionServer(
            self,
            action.Survey,
            topics.SURVEY_ACTION,
            self._execute_goal,
            goal_callback=self._on_goal,
            cancel_callback=self._on_cancel,
            callback_group=ReentrantCallbackGroup(),
        )

    def destroy_node(self) -> None:
        if self._coordinator.is_running:
            self._publish_route(active=False)
        self._server.destroy()
        self._coordinator.close()
        self._survey.journal.close()
        super().destroy_node()

    def _on_goal(self, _: action.Survey.Goal) -> GoalResponse:
        if self._busy:
            return GoalResponse.REJECT
        self._busy = True
        self._goal_ended = Future()
        self._coordinator.start_survey()
        self._publish_state()
        return GoalResponse.ACCEPT

    def _on_cancel(self, _: ServerGoalHandle) -> CancelResponse:
        if not self._coordinator.is_running:
            return CancelResponse.REJECT
        self._coordinator.cancel_survey()
        self._publish_state()
        self._stop_timer.reset()
        return CancelResponse.ACCEPT

    async def _execute_goal(self, goal: ServerGoalHandle) -> action.Survey.Result:
        self._goal = goal
        if self._coordinator.is_running or goal.is_cancel_requested:
            await self._goal_ended
        progress = self._coordinator.progress
        result = Result(message=progress.reason, **self._get_counts())
        if progress.phase == "finished":
            goal.succeed()
        elif progress.phase == "cancelled":
            result.error_code = Result.CANCELLED
            goal.canceled()
        else:
            result.error_code = Result.HALTED
            goal.abort()
        self._busy = False
        self._goal = None
        return result

    def _on_status(self, message: msg.RoverStatus) -> None:
        if message.survey_id != self._survey.config.survey_id:
            return
        if self._coordinator.on_rover_status(self._survey.load_rover_status()):
            self._publish_state()
        if self._coordinator.is_running:
            if self._goal:
                planned = self._coordinator.plan.route.length
                feedback = action.Survey.Feedback(planned_distance=planned, **self._get_counts())
                self._goal.publish_feedback(feedback)
        elif self._coordinator.progress.phase != "cancelled" or message.state in ("idle", "halted"):
            self._end_goal()

    def _end_goal(self) -> None:
        self._stop_timer.cancel()
        if not self._goal_ended.done():
            self._goal_ended.set_result(None)

    def _get_counts(self) -> dict[str, int]:
        return {
            "distance": self._survey.load_rover_status().step,
            "readings": self._survey.journal.count_readings(),
        }

    def _publish_state(self) -> None:
        progress = self._coordinator.progress
        field = self._survey.field
        level = Level.ERROR if progress.phase == "halted" else Level.INFO
        self._diagnostics.set_status(level, progress.reason or progress.phase)
        self._publish_route(self._coordinator.is_running)
        self._path_publisher.publish(self._build_path_message(self._coordinator.plan.route))
        if estimates := self._survey.load_map():
            self._map_publisher.publish(
                msg.FieldMap(
                    header=make_header(self),
                    survey_id=self._survey.config.survey_id,
                    trait=self._survey.config.trait,
                    row=array.array("i", field.row.tolist()),
                    col=array.array("i", field.col.tolist()),
                    predicted=array.array("d", estimates.predicted),
                    lower=array.array("d", estimates.lower),
                    upper=array.array("d", estimates.upper),
                )
            )

    def _publish_route(self, active: bool) -> None:
        route, committed_step = self._coordinator.plan
        across, along = route.cells.T.tolist()
        self._route_publisher.publish(
            msg.SurveyRoute(
                header=make_header(self),
                survey_id=self._survey.config.survey_id,
                attempt=self._coordinator.progress.attempt,
                active=active,
                across=across,
                along=along,
                stop=route.stops.tolist(),
                firm=committed_step,
            )
        )

    def _build_path_message(self, route: Route) -> Path:
        """Return one pose per step, oriented in the direction of arrival."""
        points = cells_to_metres(self._survey.lanes, route.cells)
        east, north = np.diff(points, axis=0).T
        yaws = np.r_[get_start_pose(self._survey.lanes)[2], np.arctan2(north, east)]
        stamped_header = make_header(self)
        poses = [to_pose_message(Pose(*values)) for values in np.c_[points, yaws].tolist()]
        return Path(
            header=stamped_header, poses=[PoseStamped(header=stamped_header, pose=p) for p in poses]
        )


def main() -> None:
    run_node(PlannerNode)


if __name__ == "__main__":
    main()
