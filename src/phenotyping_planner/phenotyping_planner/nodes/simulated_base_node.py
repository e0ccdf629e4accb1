"""Simulates a mobile base and its localiser.

Simulated time advances only after the rover has responded to the last pose, so CPU load cannot
delay the steering.
"""

from typing import Any

from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.time import Time

from garden_runtime.diagnostics import DiagnosticsPublisher, create_steady_clock
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from phenotyping_planner.field.frame import BASE_FRAME_ID, FIELD_FRAME_ID
from phenotyping_planner.nodes import topics
from phenotyping_planner.nodes.conversions import open_survey, to_pose_message
from phenotyping_planner.rover.route_follower import STATIONARY_SPEED_M_S, ZERO_VELOCITY
from phenotyping_planner.rover.simulated_base import STEP_S, SimulatedBase
from phenotyping_planner.rover.steering import Pose, Velocity
from phenotyping_planner.session.survey_run import SurveyRun

# Without a velocity command the pose is republished at this interval, for a rover that starts late.
REPUBLISH_INTERVAL_S = 0.25


class SimulatedBaseNode(Node):
    NAME = "simulated_base"

    def __init__(self, **options: Any) -> None:
        super().__init__(self.NAME, **options)
        survey = open_survey(self)
        self._speedup = declare_read_only_parameter(
            self, "speedup", 100.0, "At most this many times as fast as a real rover.", (0.1, 1e4)
        )
        stored_status = survey.load_rover_status()
        self.base = self.make_base(
            survey, Pose(stored_status.x_m, stored_status.y_m, stored_status.yaw_rad)
        )
        survey.journal.close()
        self._diagnostics = DiagnosticsPublisher(self, survey.config.survey_id)
        self._time_ns = self.get_clock().now().nanoseconds
        self._command: Velocity | None = ZERO_VELOCITY
        self._odometry = Odometry(child_frame_id=BASE_FRAME_ID)
        self._odometry.header.frame_id = FIELD_FRAME_ID
        self._publisher = self.create_publisher(Odometry, topics.ODOMETRY, 1)
        self._timer = self.create_timer(
            REPUBLISH_INTERVAL_S, self._publish_odometry, clock=create_steady_clock()
        )
        self.create_subscription(Twist, topics.VELOCITY, self._on_command, 1)

    def make_base(self, survey: SurveyRun, pose: Pose) -> Any:
        return SimulatedBase(pose, survey.config.seed)

    def _on_command(self, twist: Twist) -> None:
        self._command = Velocity(twist.linear.x, twist.angular.z)
        resting = (
            self._command == ZERO_VELOCITY
            and abs(self.base.velocity.forward_m_s) < STATIONARY_SPEED_M_S / 2
        )
        self._reschedule_timer(STEP_S if resting else STEP_S / self._speedup)

    def _publish_odometry(self) -> None:
        if self._command is not None:
            self._odometry.pose.pose = to_pose_message(self.base.step(self._command))
            twist = self._odometry.twist.twist
            twist.linear.x, twist.angular.z = self.base.velocity
            self._time_ns += round(STEP_S * 1e9)
            self._odometry.header.stamp = Time(nanoseconds=self._time_ns).to_msg()
            self._command = None
        self._reschedule_timer(REPUBLISH_INTERVAL_S)
        self._publisher.publish(self._odometry)

    def _reschedule_timer(self, seconds: float) -> None:
        self._timer.timer_period_ns = round(seconds * 1e9)
        self._timer.reset()


def main() -> None:
    run_node(SimulatedBaseNode)


if __name__ == "__main__":
    main()
