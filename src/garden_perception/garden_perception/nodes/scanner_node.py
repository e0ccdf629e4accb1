"""Publishes one top view a day, stitched from a scan with the camera on the gantry."""

import io
from typing import Any

from garden_msgs.srv import Scan, TakePhoto
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import Image

from garden_core.errors import InputError
from garden_core.records import Day, GardenState, Level
from garden_perception.camera.photos import decode_image
from garden_perception.camera.sources import capture_frame
from garden_perception.camera.stitching import MAX_PHOTO_PIXELS, GantryPhoto, Stitcher
from garden_perception.segmentation.inference import downscale_image
from garden_runtime import topics
from garden_runtime.conversions import to_image_message, to_jpeg_array
from garden_runtime.diagnostics import create_steady_clock
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.qos import LATCHED
from garden_runtime.season_context import SeasonContext

CHECKPOINT_KEY = "scanner"
# A failed scan has moved the gantry, so it is not repeated without limit.
MAX_ATTEMPTS_PER_DAY = 3


class ScannerNode(Node):
    """Requests the scan. On hardware it also takes the photos, which a simulated world renders."""

    def __init__(self, **options: Any) -> None:
        super().__init__("scanner", **options)
        retry_s = declare_read_only_parameter(
            self, "retry_s", 5.0, "The delay between scan attempts.", (0.01, 3600.0)
        )
        self._season = SeasonContext(self, self._on_day)
        self._images = self.create_publisher(Image, topics.IMAGE, LATCHED)
        self._gantry = self.create_client(Scan, topics.SCAN)
        if self._season.config.on_hardware:
            self.create_service(TakePhoto, topics.TAKE_PHOTO, self._on_photo_request)
        self.create_timer(retry_s, self._request_scan, clock=create_steady_clock())
        self._pending_scan: Future | None = None
        self._day = self._published_day = -1
        self._attempt_count = 0

    def _on_day(self, day: Day) -> None:
        if day.day != self._day:
            self._day, self._attempt_count = day.day, 0
        self._request_scan()

    def _request_scan(self) -> None:
        season, today = self._season, self._season.day
        if not self._gantry.service_is_ready():
            if self._pending_scan is not None:  # the gantry node has ended, and will not respond
                self._gantry.remove_pending_request(self._pending_scan)
                self._pending_scan = None
            return
        if (
            today is None
            or today.finished
            or not today.wait_for_image
            or (today.paused and season.config.on_hardware)
            or today.day == self._published_day
            or self._pending_scan is not None
            or self._attempt_count >= MAX_ATTEMPTS_PER_DAY
            or season.store.get_record(GardenState, today.day) is not None
        ):
            return
        self._attempt_count += 1
        self._pending_scan = self._gantry.call_async(Scan.Request(run_id=season.config.run_id))
        self._pending_scan.add_done_callback(lambda scan: self._on_scan(today.day, scan.result()))

    def _on_scan(self, day: int, response: Scan.Response) -> None:
        self._pending_scan = None
        try:
            if response.message:
                raise InputError(response.message)
            if day == self._day:
                self._publish_top_view(response)
        except InputError as error:
            self._season.publish_alert(Level.WARNING, "camera_fault", f"No scan yet: {error}")
            self._season.diagnostics.set_status(Level.WARNING, str(error))

    def _publish_top_view(self, response: Scan.Response) -> None:
        season = self._season
        if (camera := season.bed.gantry_camera) is None:
            raise InputError("the bed file has no camera > gantry")
        photos = [
            GantryPhoto((photo.x_m, photo.y_m), decode_image(io.BytesIO(photo.jpeg), "a photo"))
            for photo in response.photos
        ]
        stitcher = Stitcher(camera, season.bed.size_m, season.store.load_checkpoint(CHECKPOINT_KEY))
        top_view = stitcher.stitch_photos(photos)
        season.store.save_checkpoint(CHECKPOINT_KEY, self._day, stitcher.state_dict())
        self._images.publish(to_image_message(top_view, season.day_stamp))
        self._published_day = self._day
        season.diagnostics.set_status(Level.INFO, f"scanned day {self._day}: {len(photos)} photos")

    def _on_photo_request(
        self, _: TakePhoto.Request, response: TakePhoto.Response
    ) -> TakePhoto.Response:
        camera = self._season.bed.camera
        try:
            if camera is None or camera.device is None or camera.gantry is None:
                raise InputError("the bed file's camera section needs both device and gantry")
            rgb = capture_frame(camera.device, camera.gantry.image_size_px)
            response.jpeg = to_jpeg_array(downscale_image(rgb, MAX_PHOTO_PIXELS))
        except InputError as error:
            response.message = str(error)
        return response


def main() -> None:
    run_node(ScannerNode)


if __name__ == "__main__":
    main()
