"""Turns the day's photo and soil readings into the garden's state."""

from typing import Any

import cv2
from rclpy.node import Node
from sensor_msgs.msg import Image

from garden_core.arrays import UInt8Array
from garden_core.errors import InputError
from garden_core.files import write_atomically
from garden_core.records import Level, SoilReadings, Treatment, Weather
from garden_perception.estimator import Estimator
from garden_perception.nodes.images import to_rgb
from garden_runtime import topics
from garden_runtime.conversions import to_nanoseconds
from garden_runtime.node_container import run_node
from garden_runtime.persistent_publisher import PersistentPublisher
from garden_runtime.qos import LATCHED
from garden_runtime.season_context import SeasonContext

JPEG_QUALITY = 85


class EstimatorNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("estimator", **options)
        self.season = SeasonContext(self, lambda _: self._update_estimate())
        self.season.create_subscription(topics.SOIL, self._on_soil)
        self.season.create_subscription(topics.WEATHER, lambda _: self._update_estimate())
        self.create_subscription(Image, topics.IMAGE, self._on_image, LATCHED)
        self._output = PersistentPublisher(self.season, topics.STATE)
        self._image: Image | None = None
        self._soil: SoilReadings | None = None
        self._revision = -1

    def _on_soil(self, soil: SoilReadings) -> None:
        self._soil = soil
        self._update_estimate()

    def _on_image(self, image: Image) -> None:
        self._image = image
        self._update_estimate()

    def _update_estimate(self) -> None:
        season = self.season
        today = season.day
        if today is None or today.finished or self._output.republish_if_stored(today.day):
            return
        soil = self._soil if season.is_today(self._soil) else None
        has_image = self._image is not None and (
            to_nanoseconds(self._image.header.stamp) >= to_nanoseconds(season.day_stamp)
        )
        if (today.wait_for_image and not has_image) or (today.wait_for_soil and soil is None):
            return
        if today.wait_for_weather and season.store.get_last_day(Weather) != today.day:
            return
        if self._revision != season.bed_revision:
            checkpoint = self._output.load_checkpoint()
            self._estimator = Estimator(season.bed, checkpoint, real_bed=season.config.is_real_bed)
            self._revision = season.bed_revision
        past_treatments = season.store.get_records(
            Treatment, self._output.get_last_day(), today.day
        )
        state = self._estimator.update_state(
            today.day,
            self._decode_image() if has_image else None,
            soil,
            past_treatments,
            season.store.get_weather(today.day),
        )
        if (view := self._estimator.top_view) is not None and season.can_write_optional_files():
            self._save_image(today.day, view)
        for alert in self._estimator.alerts:
            season.publish_alert(alert.level, alert.code, alert.text, alert.plant)
        self._output.save_and_publish(state, self._estimator.state_dict())

    def _decode_image(self) -> UInt8Array | None:
        try:
            return to_rgb(self._image)
        except InputError as error:
            self.season.publish_alert(
                Level.WARNING, "bad_image", f"Skipped the day's photo: {error}"
            )
            return None

    def _save_image(self, day: int, rgb: UInt8Array) -> None:
        bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        write_atomically(self.season.run.get_photo_path(day), jpeg.tobytes())


def main() -> None:
    run_node(EstimatorNode)


if __name__ == "__main__":
    main()
