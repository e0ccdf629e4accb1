import array
import os
import time

import cv2
import numpy as np
import pytest
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from garden_core.errors import InputError
from garden_core.records import Day
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_perception.nodes.camera_node import CameraNode
from garden_perception.nodes.images import to_rgb
from garden_runtime import topics
from garden_runtime.qos import EVENTS, LATCHED, SENSOR
from garden_runtime.season_context import SeasonContext

from test.garden_perception.helpers import make_small_bed, render_photo, save_image

RGB = render_photo()


def make_padded_bgr_message():
    rows = np.pad(RGB[..., ::-1].reshape(180, -1), ((0, 0), (0, 16)))
    data = array.array("B", rows.tobytes())
    return Image(height=180, width=240, encoding="bgr8", step=736, data=data)


def make_compressed_message():
    return CompressedImage(format="png", data=cv2.imencode(".png", RGB[..., ::-1])[1].tobytes())


@pytest.mark.parametrize("message", [make_padded_bgr_message, make_compressed_message])
def test_messages_decode_to_rgb_and_truncated_data_is_rejected(message):
    assert np.array_equal(to_rgb(message()), RGB)
    short = message()
    short.data = short.data[:5000]
    with pytest.raises(InputError):
        to_rgb(short)


def test_unknown_encoding_is_reported():
    with pytest.raises(InputError, match="'mono16'; it must be one of rgb8"):
        to_rgb(Image(encoding="mono16"))


class ImageSubscriberNode(Node):
    def __init__(self, **options):
        super().__init__("season", **options)
        self.season_context = SeasonContext(self)
        self.publish_day = self.season_context.create_publisher(topics.DAY)
        self.photos = []
        self.create_subscription(Image, topics.IMAGE, self.on_image, LATCHED)

    def on_image(self, image):
        self.photos.append(to_rgb(image))


@pytest.fixture
def start(container, tmp_path):
    def start_with_camera(**camera):
        run = SeasonRun.create_directory(
            tmp_path / "run", make_small_bed(camera=camera), SeasonConfig(world="hardware")
        )
        container.add_node(CameraNode, {"run_dir": str(run.directory), "retry_s": 0.05})
        season = container.add_node(ImageSubscriberNode, {"run_dir": str(run.directory)})
        season.publish_day(Day(0))
        return season

    return start_with_camera


def test_each_photo_in_directory_is_published_for_one_day(start, tmp_path, wait_until):
    directory = tmp_path / "photos"
    earlier = time.time() - 60
    os.utime(save_image(directory / "a.png", RGB), (earlier, earlier))
    (directory / "b.png").write_bytes((directory / "a.png").read_bytes()[:2000])
    season = start(folder=str(directory))
    assert np.array_equal(wait_until(lambda: season.photos)[0], RGB)
    assert "b.png: cannot be read" in season.season_context.store.get_alerts()[0].text
    season.publish_day(Day(1))
    wait_until(lambda: season.season_context.store.get_alerts(1))
    save_image(tmp_path / "c.png", RGB // 2).rename(directory / "c.png")
    wait_until(lambda: len(season.photos) == 2)
    assert np.array_equal(season.photos[1], RGB // 2)


@pytest.mark.parametrize(
    ("message", "topic", "qos"),
    [
        (make_padded_bgr_message, topics.IMAGE, EVENTS),
        (make_compressed_message, "webcam/compressed", SENSOR),
    ],
)
def test_frame_is_captured_from_driver_topic(start, wait_until, message, topic, qos):
    season, frame = start(topic=topic), message()
    driver = season.create_publisher(type(frame), topic, qos)
    season.create_timer(0.05, lambda: driver.publish(frame))
    assert np.array_equal(wait_until(lambda: season.photos)[0], RGB)


def test_missing_device_raises_alert_and_is_retried(start, tmp_path, wait_until):
    season = start(device=str(tmp_path / "video.avi"))
    assert "no such camera" in wait_until(season.season_context.store.get_alerts)[0].text
    # OpenCV opens a video file through the same API as a camera.
    video = cv2.VideoWriter(
        str(tmp_path / "new.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (240, 180)
    )
    for frame in RGB * 0, RGB:
        video.write(frame[..., ::-1])
    video.release()
    (tmp_path / "new.avi").rename(tmp_path / "video.avi")
    assert np.abs(wait_until(lambda: season.photos)[0].astype(int) - RGB).mean() < 8
