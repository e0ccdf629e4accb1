from xml.etree import ElementTree

import pytest
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from garden_core.bed import load_bed
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_dashboard.nodes.view_node import ViewNode
from garden_gantry.nodes.topics import JOINT_STATES, JOINTS
from garden_runtime import topics
from garden_runtime.qos import EVENTS, LATCHED
from garden_runtime.season_context import SeasonContext

from test.garden_gantry.helpers import make_state

BED = load_bed("thesis_a")


class Viewer(Node):
    """Stands where RViz, the estimator and the gantry would."""

    def __init__(self, **options):
        super().__init__("viewer", **options)
        self.messages = {}
        self.publish_state = SeasonContext(self).create_publisher(topics.STATE)
        self._joints = self.create_publisher(JointState, JOINT_STATES, EVENTS)

    def subscribe_topic(self, topic, message_type, qos=LATCHED):
        self.create_subscription(
            message_type, topic, lambda new: self.messages.update({topic: new}), qos
        )

    def publish_position(self, *position):
        self._joints.publish(JointState(name=JOINTS, position=position))


@pytest.fixture
def viewer(tmp_path, container):
    parameters = {
        "run_dir": str(SeasonRun.create_directory(tmp_path, BED, SeasonConfig()).directory)
    }
    container.add_node(ViewNode, parameters)
    return container.add_node(Viewer, parameters)


def test_plants_are_drawn_at_their_estimated_size(viewer, wait_until):
    viewer.subscribe_topic("markers/bed", MarkerArray)
    viewer.publish_state(make_state(BED, radius_m=0.1))

    def get_plant_markers():
        markers = viewer.messages.get("markers/bed", MarkerArray()).markers
        return [marker for marker in markers if marker.ns == "plants" and marker.scale.x == 0.2]

    positions = [
        [marker.pose.position.x, marker.pose.position.y] for marker in wait_until(get_plant_markers)
    ]
    assert positions == BED.positions_m.tolist()


def test_the_route_follows_the_tool(viewer, wait_until):
    viewer.subscribe_topic("markers/route", MarkerArray)
    wait_until(
        lambda: (
            viewer.publish_position(0.1, 0.2, 0.3)
            or viewer.publish_position(0.4, 0.2, 0.3)
            or viewer.messages
        )
    )
    [route] = viewer.messages["markers/route"].markers
    assert {(point.x, point.y, point.z) for point in route.points} == {
        (0.1, 0.2, 0.3),
        (0.4, 0.2, 0.3),
    }


def test_the_urdf_has_the_gantrys_joints_and_travel(viewer, wait_until):
    viewer.subscribe_topic("robot_description", String)
    robot = ElementTree.fromstring(
        wait_until(lambda: viewer.messages.get("robot_description")).data
    )
    joints = robot.findall("joint[@type='prismatic']")
    assert tuple(joint.get("name") for joint in joints) == JOINTS
    reach_m = [float(joint.find("limit").get("upper")) for joint in joints[:2]]
    assert reach_m == pytest.approx(BED.size_m, abs=0.01)


def test_the_frames_put_the_tool_where_it_is(viewer, wait_until):
    viewer.subscribe_topic("tf", pytest.importorskip("tf2_msgs.msg").TFMessage, EVENTS)
    frames = wait_until(
        lambda: viewer.publish_position(0.1, 0.2, 0.3) or viewer.messages.get("tf")
    ).transforms
    assert (frames[0].header.frame_id, frames[-1].child_frame_id) == ("bed", "tool_mount")
    shifts = [frame.transform.translation for frame in frames]
    assert [sum(getattr(shift, axis) for shift in shifts) for axis in "xyz"] == [0.1, 0.2, 0.3]
