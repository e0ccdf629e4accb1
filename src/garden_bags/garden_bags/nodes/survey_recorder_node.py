"""Records a survey into a bag."""

from pathlib import Path
from typing import Any

from garden_msgs import msg
from geometry_msgs.msg import Twist
from nav_msgs import msg as nav
from rclpy.node import Node
from std_msgs.msg import Bool

from garden_bags.nodes.bag_sink import BagSink
from garden_core.errors import InputError
from garden_runtime.diagnostics import DiagnosticsPublisher
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.qos import EVENTS, LATCHED, SENSOR
from phenotyping_planner.nodes import topics

RECORDED_TOPICS = (
    (topics.ROUTE, msg.SurveyRoute, LATCHED),
    (topics.PATH, nav.Path, LATCHED),
    (topics.MAP, msg.FieldMap, LATCHED),
    (topics.STATUS, msg.RoverStatus, LATCHED),
    (topics.MEASUREMENT, msg.PlotMeasurement, EVENTS),
    (topics.STOP, Bool, SENSOR),
    (topics.VELOCITY, Twist, SENSOR),
    (topics.ODOMETRY, nav.Odometry, SENSOR),
)


class SurveyRecorderNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("survey_recorder", **options)
        bag_directory = declare_read_only_parameter(
            self, "bag", "", "The bag's directory. An existing bag is appended to."
        )
        if not bag_directory:
            raise InputError("survey_recorder: the parameter bag is not set")
        self._diagnostics = DiagnosticsPublisher(self, bag_directory)
        self._bag = BagSink(self, Path(bag_directory))
        for topic in RECORDED_TOPICS:
            self._bag.record_topic(*topic)

    def destroy_node(self) -> None:
        self._bag.close()
        super().destroy_node()


def main() -> None:
    run_node(SurveyRecorderNode)


if __name__ == "__main__":
    main()
