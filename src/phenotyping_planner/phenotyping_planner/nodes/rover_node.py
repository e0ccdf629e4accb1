"""Follows the planner's route with `cmd_vel`, and stores each reading as it arrives."""

import math
from typing import Any

import numpy as np
from garden_msgs import msg, srv
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.task import Future
from std_msgs.msg import Bool, Header

from garden_core.records import Level
from garden_runtime.conversions import to_nanoseconds
from garden_runtime.diagnostics import DiagnosticsPublisher, create_steady_clock
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.qos import EVENTS, LATCHED, SENSOR
from phenotyping_planner.field.frame import BASE_FRAME_ID, FIELD_FRAME_ID
from phenotyping_planner.field.route import Route
from phenotyping_planner.nodes import topics
from phenotyping_planner.nodes.conversions import make_header, open_survey, to_pose
from phenotyping_planner.planning.problem import RoutePlan
from phenotyping_planner.rover.route_follower import (
    ZERO_VELOCITY,
    MeasurementRequest,
    RouteFollower,
    RoverStatus,
)
from phenotyping_planner.rover.steering import RoverLimits, Velocity

# Depth 1, so that the rover never steers by a queued, outdated pose.
LATEST_ONLY_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
LEVELS = {"paused": Level.WARNING, "halted": Level.ERROR}


class RoverNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("rover", **options)
        self._survey = survey = open_survey(self)
        self._lock = survey.acquire_lock("rover").lock
        limits = RoverLimits(
            declare_read_only_parameter(
                self, "speed_m_s", RoverLimits.speed_m_s, "Top speed.", (0.05, 2.0)
            ),
            declare_read_only_parameter(
                self, "turn_rad_s", RoverLimits.turn_rad_s, "Top rate of turn.", (0.1, 2.0)
            ),
            declare_read_only_parameter(
                self,
                "lane_tolerance_m",
                min(RoverLimits.lane_tolerance_m, survey.config.site.lane_spacing_m / 3),
                "It halts this far from the middle of its lane or alley.",
                (0.01, 2.0),
            ),
        )
        self._stale_s = declare_read_only_parameter(
            self, "stale_s", 0.5, "The timeout for a pose.", (0.05, 5.0)
        )
        response_timeout_s = declare_read_only_parameter(
            self, "answer_s", 30.0, "A reading fails after this long.", (0.1, 600.0)
        )
        stamped_topic = declare_read_only_parameter(
            self,
            "stamped_velocity_topic",
            topics.STAMPED_VELOCITY,
            "The topic of the TwistStamped commands. If it is cmd_vel, no Twist is sent.",
        )

        self._diagnostics = DiagnosticsPublisher(self, survey.config.survey_id)
        self._stamped_publisher = self.create_publisher(TwistStamped, stamped_topic, 1)
        # A topic has one type.
        self._velocity_publisher = (
            None
            if self._stamped_publisher.topic_name == self.resolve_topic_name(topics.VELOCITY)
            else self.create_publisher(Twist, topics.VELOCITY, 1)
        )
        self._status_publisher = self.create_publisher(msg.RoverStatus, topics.STATUS, LATCHED)
        self._reading_publisher = self.create_publisher(
            msg.PlotMeasurement, topics.MEASUREMENT, EVENTS
        )
        self._sensor_client = self.create_client(srv.MeasurePlot, topics.MEASURE_SERVICE)
        self._response_future: Future | None = None
        self._last_stamp: int | None = None
        self._last_fault = "no pose has arrived"
        self._follower = RouteFollower(
            survey.lanes,
            limits,
            survey.load_rover_status(),
            survey.journal.get_measured_steps(),
            survey.measurable,
            self._request_measurement,
            self._publish_status,
        )
        self._publish_status(self._follower.status)

        clock = create_steady_clock()
        self._watchdog = self.create_timer(self._stale_s, self._on_stale, clock=clock)
        self._response_timer = self.create_timer(
            response_timeout_s, self._on_measurement_timeout, clock=clock, autostart=False
        )
        self.create_subscription(msg.SurveyRoute, topics.ROUTE, self._on_route, LATCHED)
        self.create_subscription(Odometry, topics.ODOMETRY, self._on_odometry, LATEST_ONLY_QOS)
        # Together these match every publisher QoS, and receive a stop latched before startup.
        for qos in (SENSOR, EVENTS, LATCHED):
            event_callbacks = SubscriptionEventCallbacks(use_default_callbacks=False)
            self.create_subscription(
                Bool, topics.STOP, self._on_stop, qos, event_callbacks=event_callbacks
            )

    def destroy_node(self) -> None:
        self._publish_velocity(ZERO_VELOCITY)
        self._survey.journal.close()
        self._lock.release()
        super().destroy_node()

    def _on_route(self, message: msg.SurveyRoute) -> None:
        if message.survey_id != self._survey.config.survey_id:
            return
        route = Route(np.c_[message.across, message.along].astype(np.int64), np.array(message.stop))
        self._follower.follow_plan(
            RoutePlan(route, message.firm) if message.active else None, message.attempt
        )
        if message.active:
            self._watchdog.reset()
        else:
            self._publish_velocity(ZERO_VELOCITY)

    def _on_stop(self, message: Bool) -> None:
        if message.data:
            self._publish_velocity(ZERO_VELOCITY)
        self._follower.set_stop_active(message.data)

    def _on_odometry(self, message: Odometry) -> None:
        stamp = to_nanoseconds(message.header.stamp)
        pose = to_pose(message.pose.pose)
        speed_m_s = message.twist.twist.linear.x
        age_s = (self.get_clock().now().nanoseconds - stamp) / 1e9
        if message.header.frame_id != FIELD_FRAME_ID:
            self._last_fault = (
                f"poses are in the frame '{message.header.frame_id}', not '{FIELD_FRAME_ID}'"
            )
        elif not all(map(math.isfinite, (*pose, speed_m_s))):
            self._last_fault = "poses are not numbers"
        elif self._survey.config.on_hardware and abs(age_s) > self._stale_s:
            self._last_fault = "poses are stale, or stamped by another clock"
        elif stamp != self._last_stamp and self._follower.is_active:
            self._last_stamp = stamp
            self._last_fault = "the pose is stale"
            self._watchdog.reset()
            if self._sensor_client.service_is_ready():
                self._publish_velocity(self._follower.compute_velocity(pose, speed_m_s))
            else:
                self._pause_rover(f"nothing serves {topics.MEASURE_SERVICE}")

    def _on_stale(self) -> None:
        self._pause_rover(self._last_fault)

    def _pause_rover(self, reason: str) -> None:
        if self._follower.is_active:
            self._publish_velocity(ZERO_VELOCITY)
            self._follower.report_paused(reason)

    def _publish_velocity(self, velocity: Velocity) -> None:
        twist = Twist()
        twist.linear.x, twist.angular.z = velocity
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=BASE_FRAME_ID)
        self._stamped_publisher.publish(TwistStamped(header=header, twist=twist))
        if self._velocity_publisher:
            self._velocity_publisher.publish(twist)

    def _request_measurement(self, request: MeasurementRequest) -> None:
        plot_id = str(self._survey.field.ids[request.plot])
        service_request = srv.MeasurePlot.Request(plot_id=plot_id, stationary=request.stationary)
        self._response_future = self._sensor_client.call_async(service_request)
        self._response_future.add_done_callback(
            lambda future: self._on_measurement_response(request, plot_id, future)
        )
        self._response_timer.reset()

    def _on_measurement_response(
        self, request: MeasurementRequest, plot_id: str, future: Future
    ) -> None:
        if self._response_future is None or future is not self._response_future:
            return
        self._response_timer.cancel()
        response = future.result()
        config = self._survey.config
        named_values = dict(zip(response.traits, response.values, strict=False))
        named_values = named_values or {config.trait: response.value}
        values = [named_values.get(trait, math.nan) for trait in config.traits]
        # On the move, a survey with auxiliary traits needs only the first of those.
        required_trait = (
            config.auxiliary_traits[0]
            if config.auxiliary_traits and not request.stationary
            else config.trait
        )
        if not (response.success and math.isfinite(named_values.get(required_trait, math.nan))):
            cause = response.message or f"no value of {required_trait}"
            self._report_failed_measurement(f"plot {plot_id}: {cause}")
            return
        for trait_index, value in enumerate(values):
            if math.isfinite(value):
                self._survey.journal.add_reading(*request, value, trait_index)
        if math.isfinite(values[0]):
            self._reading_publisher.publish(
                msg.PlotMeasurement(
                    header=make_header(self),
                    survey_id=config.survey_id,
                    step=request.step,
                    plot_id=plot_id,
                    stationary=request.stationary,
                    value=values[0],
                )
            )
        self._follower.on_measurement_result()

    def _on_measurement_timeout(self) -> None:
        self._response_timer.cancel()
        self._sensor_client.remove_pending_request(self._response_future)
        self._response_future = None
        self._report_failed_measurement("the sensor did not answer")

    def _report_failed_measurement(self, reason: str) -> None:
        self.get_logger().warning(f"A reading is missing: {reason}")
        self._follower.on_measurement_result(reason)

    def _publish_status(self, status: RoverStatus) -> None:
        if status.state == "halted":
            self._publish_velocity(ZERO_VELOCITY)
        self._survey.journal.save_arrays("rover", status.to_dict())
        self._diagnostics.set_status(
            LEVELS.get(status.state, Level.INFO), status.reason or status.state
        )
        metadata = {"header": make_header(self), "survey_id": self._survey.config.survey_id}
        self._status_publisher.publish(msg.RoverStatus(**metadata, **status.to_dict()))


def main() -> None:
    run_node(RoverNode)


if __name__ == "__main__":
    main()
