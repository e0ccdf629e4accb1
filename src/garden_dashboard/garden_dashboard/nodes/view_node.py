"""Shows a run in RViz: the gantry's URDF and frames, the bed, its plants and today's route."""

from collections import deque
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

from geometry_msgs.msg import TransformStamped
from rclpy.clock import Clock
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from garden_core.records import GardenState
from garden_dashboard.nodes.markers import build_bed_markers, build_route_marker
from garden_gantry.description import LINKS, build_gantry_urdf
from garden_gantry.nodes.topics import JOINT_STATES
from garden_runtime import topics
from garden_runtime.node_container import run_node
from garden_runtime.qos import EVENTS, LATCHED, SENSOR
from garden_runtime.season_context import SeasonContext

MAX_ROUTE_POINTS = 500


class ViewNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("view", **options)
        self.season = season = SeasonContext(self)
        self._bed_publisher = self.create_publisher(MarkerArray, "markers/bed", LATCHED)
        self._route_publisher = self.create_publisher(MarkerArray, "markers/route", LATCHED)
        self._route_points: deque[tuple[float, ...]] = deque(maxlen=MAX_ROUTE_POINTS)
        description = self.create_publisher(String, "robot_description", LATCHED)
        description.publish(String(data=build_gantry_urdf(season.bed, season.config.on_hardware)))
        self._tf_publisher = None
        # The ROS wheels include neither tf2_msgs nor RViz.
        if find_spec("tf2_msgs"):
            from tf2_msgs.msg import TFMessage

            self._tf_publisher = self.create_publisher(TFMessage, "tf", EVENTS)
            static_transforms = TFMessage(transforms=[_make_transform("world", LINKS[0])])
            self.create_publisher(TFMessage, "tf_static", LATCHED).publish(static_transforms)
        self._publish_bed_markers(None)
        season.create_subscription(topics.STATE, self._publish_bed_markers)
        self.create_subscription(JointState, JOINT_STATES, self._on_joint_state, SENSOR)

    def _publish_bed_markers(self, state: GardenState | None) -> None:
        self._bed_publisher.publish(MarkerArray(markers=build_bed_markers(self.season.bed, state)))
        self._route_points.clear()

    def _on_joint_state(self, joints: JointState) -> None:
        point = tuple(joints.position)
        if not self._route_points or point != self._route_points[-1]:
            self._route_points.append(point)
            if len(self._route_points) > 1:
                self._route_publisher.publish(
                    MarkerArray(markers=[build_route_marker(self._route_points)])
                )
        if self._tf_publisher:
            transforms = [_make_transform(*links) for links in pairwise(LINKS)]
            for transform, axis, position in zip(transforms, "xyz", point, strict=True):
                # Simulated time is constant within a day, and TF drops repeated stamps.
                transform.header.stamp = Clock().now().to_msg()
                setattr(transform.transform.translation, axis, position)
            self._tf_publisher.publish(self._tf_publisher.msg_type(transforms=transforms))


def _make_transform(parent: str, child: str) -> TransformStamped:
    transform = TransformStamped(child_frame_id=child)
    transform.header.frame_id = parent
    return transform


def main() -> None:
    run_node(ViewNode)


if __name__ == "__main__":
    main()
