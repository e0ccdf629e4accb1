"""Records a season into the bag in its run directory.

The daily topics are copied from the journal, where each record is stored before it is published.
The bag is therefore complete even if this node starts late or is killed.
"""

import array
from typing import Any

import numpy as np
from garden_msgs.msg import RecorderProgress, RunInfo
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, JointState

from garden_bags.nodes.bag_sink import BagSink
from garden_bags.nodes.topics import FORMAT_VERSION, PHOTO, RUN_INFO
from garden_core.bed import bed_to_yaml
from garden_core.errors import InputError
from garden_core.records import Record
from garden_core.schedule import DaySchedule
from garden_gantry.nodes.topics import PENDING_CUTS, STATUS
from garden_runtime import topics
from garden_runtime.conversions import to_nanoseconds
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.qos import EVENTS, LATCHED
from garden_runtime.season_context import SeasonContext
from garden_runtime.topics import Topic

CHECKPOINT_OWNER = "recorder"
DAILY_TOPICS: tuple[Topic[Any], ...] = (
    topics.DAY,
    topics.ACTIVITY,
    topics.TRUTH,
    topics.WEATHER,
    topics.SOIL,
    topics.STATE,
    topics.FORECAST,
    topics.PLAN,
    topics.TREATMENT,
)
# The current day's record of these topics can still change.
MUTABLE_TOPICS = (topics.DAY.name, topics.TREATMENT.name)


class RecorderNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("recorder", **options)
        description = "0 keeps photos as PNG, so that a replay is exact; 1 to 100 as smaller JPEG."
        self._jpeg_quality = declare_read_only_parameter(
            self, "jpeg_quality", 0, description, (0, 100)
        )
        self.season = season = SeasonContext(self, lambda _: self._copy_journal())
        self._schedule = DaySchedule.from_bed(season.bed, season.config.start_date)
        # Checkpoint keys: each daily topic's name (its next day), "run_info" (the next bed
        # revision), "photo_day" and "photo_ns" (the day and stamp of the last photo).
        self._progress = {
            name: int(value)
            for name, value in (season.store.load_checkpoint(CHECKPOINT_OWNER) or {}).items()
        }
        self._progress.setdefault("photo_day", -1)
        self._progress_publisher = self.create_publisher(
            RecorderProgress, topics.RECORDER_PROGRESS, LATCHED
        )
        self._published_photo_day: int | None = None
        self._publish_progress()
        self._last_written: dict[str, Any] = {}
        self._bag = bag = BagSink(
            self,
            season.run.directory / "bag",
            self._save_checkpoint,
            season.can_write_optional_files,
        )
        season.create_subscription(topics.TREATMENT, lambda _: self._copy_journal())
        bag.subscribe_topic(topics.IMAGE, Image, LATCHED, self._on_image)
        bag.subscribe_topic("joint_states", JointState, EVENTS, self._on_joint_state)
        bag.record_topic(topics.CAMERA_INFO, CameraInfo, LATCHED)
        for topic in topics.ALERTS, STATUS, PENDING_CUTS:
            bag.record_topic(topic.name, topic.message_type, topic.qos)

    def destroy_node(self) -> None:
        self._copy_journal(closing=True)
        self._bag.close()
        super().destroy_node()

    def _copy_journal(self, closing: bool = False) -> None:
        if not self.season.can_write_optional_files():
            return  # the records stay in the journal until writing is allowed again
        store = self.season.store
        current_day = self.season.day
        today = (
            (store.get_last_day(topics.DAY.record_type) or 0)
            if closing or not current_day
            else current_day.day
        )
        for revision in range(self._progress.get(RUN_INFO, 0), store.get_bed_revision() + 1):
            self._bag.write(RUN_INFO, self._build_run_info(revision), LATCHED)
            self._progress[RUN_INFO] = revision + 1
        for topic in DAILY_TOPICS:
            for record in store.get_records(
                topic.record_type, self._progress.get(topic.name, 0), today + 1
            ):
                self._write_if_new(topic, record)
                final = record.day < today or topic.name not in MUTABLE_TOPICS
                self._progress[topic.name] = record.day + final
        self._update_photo_day()

    def _write_if_new(self, topic: Topic[Any], record: Record) -> None:
        content = [np.asarray(value).tobytes() for value in vars(record).values()]
        if content != self._last_written.get(topic.name):
            self._last_written[topic.name] = content
            message = self.season.to_message(topic, record)
            message.header.stamp = self._get_day_stamp(record.day)
            self._bag.write(topic.name, message, topic.qos)

    def _get_day_stamp(self, day: int) -> Any:
        if self.season.day and self.season.day.day == day:
            return self.season.day_stamp
        return Time(nanoseconds=int(self._schedule.get_day_start(day) * 1e9)).to_msg()

    def _build_run_info(self, revision: int) -> RunInfo:
        config = self.season.config
        return RunInfo(
            format_version=FORMAT_VERSION,
            run_id=config.run_id,
            world=config.world,
            policy=config.policy,
            seed=config.seed,
            start_date=config.start_date.isoformat(),
            bed_revision=revision,
            bed_file=bed_to_yaml(self.season.store.get_bed(revision)),
        )

    def _on_image(self, image: Image) -> None:
        stamp_ns = to_nanoseconds(image.header.stamp)
        if stamp_ns == self._progress.get("photo_ns"):
            return
        try:
            self._bag.write(PHOTO, _compress_image(image, self._jpeg_quality), LATCHED)
        except InputError as error:
            self.get_logger().warning(f"Left a photo out of the bag: {error}")
        self._progress["photo_ns"] = stamp_ns
        self._update_photo_day()

    def _update_photo_day(self) -> None:
        """Commit once the current day's photo is written, which advances `photo_day`."""
        today = self.season.day
        photo_ns = self._progress.get("photo_ns", -1)
        has_photo = photo_ns >= to_nanoseconds(self.season.day_stamp)
        if today and has_photo and self._progress["photo_day"] < today.day:
            self._progress["photo_day"] = today.day
            self._bag.commit_messages()

    def _on_joint_state(self, joints: JointState) -> None:
        if joints.position != self._last_written.get("joint_states"):
            self._last_written["joint_states"] = joints.position
            self._bag.write("joint_states", joints, EVENTS)

    def _save_checkpoint(self) -> None:
        checkpoint = {name: np.array(value) for name, value in self._progress.items()}
        self.season.store.save_checkpoint(CHECKPOINT_OWNER, self._progress["photo_day"], checkpoint)
        self._publish_progress()

    def _publish_progress(self) -> None:
        """Publish the committed `photo_day`. A simulated season waits for it before each day."""
        photo_day = self._progress["photo_day"]
        # The last commit can follow the context's shutdown.
        if photo_day != self._published_photo_day and self.context.ok():
            self._published_photo_day = photo_day
            self._progress_publisher.publish(
                RecorderProgress(run_id=self.season.config.run_id, photo_day=photo_day)
            )


def _compress_image(image: Image, jpeg_quality: int) -> CompressedImage:
    # A bed without a camera does not need OpenCV's memory.
    import cv2

    from garden_perception.nodes.images import to_rgb

    codec = "jpeg" if jpeg_quality else "png"
    options = [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality] if jpeg_quality else []
    _, encoded = cv2.imencode(f".{codec}", cv2.cvtColor(to_rgb(image), cv2.COLOR_RGB2BGR), options)
    message = CompressedImage(header=image.header, format=f"rgb8; {codec} compressed bgr8")
    message.data = array.array("B", encoded.tobytes())
    return message


def main() -> None:
    run_node(RecorderNode)


if __name__ == "__main__":
    main()
