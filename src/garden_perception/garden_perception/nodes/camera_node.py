"""Publishes one photo a day from a USB camera, a directory or another node's image stream."""

from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from garden_core.arrays import UInt8Array
from garden_core.bed.camera import Camera
from garden_core.errors import InputError
from garden_core.records import Day, GardenState, Level
from garden_perception.camera.geometry import get_lens_model, limit_image_size
from garden_perception.camera.sources import capture_frame, read_newest_photo
from garden_perception.nodes.images import to_rgb
from garden_runtime import topics
from garden_runtime.conversions import to_image_message
from garden_runtime.diagnostics import create_steady_clock
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.qos import LATCHED
from garden_runtime.season_context import SeasonContext

CHECKPOINT_KEY = "camera"


class CameraNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("camera", **options)
        retry_s = declare_read_only_parameter(
            self, "retry_s", 5.0, "The delay between photo attempts.", (0.01, 3600.0)
        )
        self._season = SeasonContext(self, self._on_day)
        self._images = self.create_publisher(Image, topics.IMAGE, LATCHED)
        self._infos = self.create_publisher(CameraInfo, topics.CAMERA_INFO, LATCHED)
        self._retry_timer = self.create_timer(
            retry_s, self._try_capture, clock=create_steady_clock(), autostart=False
        )
        self._subscription: Subscription | None = None
        self._day = self._published_day = -1

    @property
    def _camera(self) -> Camera:
        return self._season.bed.camera or Camera()

    def _on_day(self, day: Day) -> None:
        self._day = day.day
        too_late = day.finished or self._season.store.get_record(GardenState, day.day) is not None
        if too_late or not day.wait_for_image or self._published_day == day.day:
            self._stop_capture()
        else:
            self._retry_timer.reset()
            self._try_capture()

    def _try_capture(self) -> None:
        camera = self._camera
        try:
            if camera.device is not None:
                self._publish_image(capture_frame(camera.device, camera.image_size_px))
            elif camera.topic is not None:
                self._subscribe_to_stream(camera.topic)
            elif camera.folder is None:
                raise InputError("the bed file's camera section has no device, topic or folder")
            elif newest := read_newest_photo(
                camera.folder, self._report_bad_image, self._get_last_used_mtime()
            ):
                used = np.array([self._get_last_used_mtime(), newest[1], self._day])
                self._season.store.save_checkpoint(CHECKPOINT_KEY, self._day, {"used": used})
                self._publish_image(newest[0])
            else:
                self._season.diagnostics.set_status(
                    Level.WARNING, f"waiting for a new photo in {camera.folder}"
                )
        except InputError as error:
            self._season.publish_alert(Level.WARNING, "camera_fault", f"No photo yet: {error}")
            self._season.diagnostics.set_status(Level.WARNING, str(error))

    def _get_last_used_mtime(self) -> float:
        """Return the mtime of the latest photo file that was published for an earlier day."""
        checkpoint = self._season.store.load_checkpoint(CHECKPOINT_KEY)
        before, latest, day = (0, 0, -1) if checkpoint is None else checkpoint["used"]
        return before if day == self._day else latest

    def _subscribe_to_stream(self, topic: str) -> None:
        """Subscribe with the driver's message type and reliability, until one frame arrives."""
        drivers = [
            publisher
            for publisher in self.get_publishers_info_by_topic(self.resolve_topic_name(topic))
            if (publisher.node_name, publisher.node_namespace)
            != (self.get_name(), self.get_namespace())
        ]
        if not drivers:
            self._season.diagnostics.set_status(Level.WARNING, f"nothing publishes {topic}")
        elif self._subscription is None:
            message_type = (
                CompressedImage if drivers[0].topic_type.endswith("CompressedImage") else Image
            )
            # With best-effort delivery, large frames often lose a fragment.
            reliable = drivers[0].qos_profile.reliability == ReliabilityPolicy.RELIABLE
            policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
            qos = QoSProfile(depth=1, reliability=policy)
            self._subscription = self.create_subscription(message_type, topic, self._on_frame, qos)

    def _on_frame(self, message: Image | CompressedImage) -> None:
        try:
            if self._subscription is not None:
                self._publish_image(to_rgb(message))
        except InputError as error:
            self._report_bad_image(error)

    def _report_bad_image(self, error: InputError) -> None:
        self._season.publish_alert(Level.WARNING, "bad_image", f"Skipped a photo: {error}")

    def _publish_image(self, rgb: UInt8Array) -> None:
        self._stop_capture()
        camera = self._camera
        image = to_image_message(limit_image_size(rgb, camera), self._season.day_stamp)
        self._infos.publish(_make_camera_info(camera, image))
        self._images.publish(image)
        self._published_day = self._day
        self._season.diagnostics.set_status(Level.INFO, f"photographed day {self._day}")

    def _stop_capture(self) -> None:
        self._retry_timer.cancel()
        if self._subscription is not None:
            self.destroy_subscription(self._subscription)
            self._subscription = None


def _make_camera_info(camera: Camera, image: Image) -> CameraInfo:
    """With no lens in the bed file, the matrices are zero, which means uncalibrated."""
    info = CameraInfo(header=image.header, width=image.width, height=image.height)
    if camera.lens:
        matrix, distortion = get_lens_model(camera)
        matrix = np.array([[image.width, 0, -0.5], [0, image.height, -0.5], [0, 0, 1]]) @ matrix
        info.distortion_model, info.d = "plumb_bob", distortion.tolist()
        info.k, info.r = matrix.ravel(), np.eye(3).ravel()
        info.p = np.column_stack([matrix, np.zeros(3)]).ravel()
    return info


def main() -> None:
    run_node(CameraNode)


if __name__ == "__main__":
    main()
