"""A rover's reference sensor: measures canopy cover and greenness in its camera's latest frame."""

import time
from typing import Any

from garden_msgs.srv import MeasurePlot
from rclpy.node import Node
from sensor_msgs.msg import Image

from garden_core.errors import InputError
from garden_perception.canopy_traits import measure_canopy_traits
from garden_perception.nodes.images import to_rgb
from garden_runtime.diagnostics import DiagnosticsPublisher
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.qos import SENSOR

MEASURE_SERVICE = "sensor/measure"


class CanopySensorNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("canopy_sensor", **options)
        self._topic = declare_read_only_parameter(
            self, "image_topic", "rover/image_raw", "The topic of a camera that looks down."
        )
        self._max_age_s = declare_read_only_parameter(
            self, "max_age_s", 0.5, "The maximum age of a usable frame.", (0.01, 600.0)
        )
        self._crop_fraction = declare_read_only_parameter(
            self, "crop_fraction", 1.0, "The central part of the frame to measure.", (0.05, 1.0)
        )
        self._diagnostics = DiagnosticsPublisher(self, self._topic)
        self._frame: Image | None = None
        self._frame_time_s = 0.0
        self.create_subscription(Image, self._topic, self._on_frame, SENSOR)
        self.create_service(MeasurePlot, MEASURE_SERVICE, self._on_measure_request)

    def _on_frame(self, frame: Image) -> None:
        self._frame, self._frame_time_s = frame, time.monotonic()

    def _on_measure_request(
        self, _: MeasurePlot.Request, response: MeasurePlot.Response
    ) -> MeasurePlot.Response:
        if self._frame is None or time.monotonic() - self._frame_time_s > self._max_age_s:
            response.message = f"no frame on {self._topic} in the last {self._max_age_s} s"
            return response
        try:
            values = measure_canopy_traits(to_rgb(self._frame), self._crop_fraction)
        except InputError as error:
            response.message = str(error)
            return response
        response.success = True
        response.traits, response.values = list(values), list(values.values())
        return response


def main() -> None:
    run_node(CanopySensorNode)


if __name__ == "__main__":
    main()
