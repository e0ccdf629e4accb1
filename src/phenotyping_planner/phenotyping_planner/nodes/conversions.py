"""Helpers shared by the survey nodes: opening the run, and pose conversions."""

import math

from geometry_msgs.msg import Pose as PoseMessage
from rclpy.node import Node
from std_msgs.msg import Header

from garden_core.errors import InputError
from garden_runtime.parameters import declare_read_only_parameter
from phenotyping_planner.field.frame import FIELD_FRAME_ID
from phenotyping_planner.rover.steering import Pose
from phenotyping_planner.session.survey_run import SurveyRun


def open_survey(node: Node) -> SurveyRun:
    run_directory = declare_read_only_parameter(
        node, "run_dir", "", "The survey's directory, made by `garden survey run`."
    )
    if not run_directory:
        raise InputError(f"{node.get_name()}: the parameter run_dir is not set")
    return SurveyRun(run_directory)


def make_header(node: Node) -> Header:
    return Header(stamp=node.get_clock().now().to_msg(), frame_id=FIELD_FRAME_ID)


def to_pose_message(pose: Pose) -> PoseMessage:
    message = PoseMessage()
    message.position.x, message.position.y = pose.x_m, pose.y_m
    message.orientation.z = math.sin(pose.yaw_rad / 2)
    message.orientation.w = math.cos(pose.yaw_rad / 2)
    return message


def to_pose(message: PoseMessage) -> Pose:
    q = message.orientation
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)
    return Pose(message.position.x, message.position.y, yaw)
