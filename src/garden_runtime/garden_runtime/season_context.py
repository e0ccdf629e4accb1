"""Connects a node to its season: the run directory, current day and bed, topics and alerts."""

from collections.abc import Callable
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.node import Node

from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_core.records import Alert, Day, Level, Record
from garden_core.storage import disk_space
from garden_core.storage.season_run import SeasonRun
from garden_runtime import topics
from garden_runtime.conversions import fill_message, to_record
from garden_runtime.diagnostics import DiagnosticsPublisher
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.topics import Topic


class SeasonContext:
    """A node's access to its season.

    Args:
        node: The node, which gets the parameter `run_dir`.
        on_day: Called for every Day message. A day is published again when its flags change and
            after a restart, so it must be idempotent. `bed` is already that day's revision.
    """

    def __init__(self, node: Node, on_day: Callable[[Day], None] | None = None) -> None:
        run_directory = declare_read_only_parameter(
            node, "run_dir", "", "The run directory, made by `garden run` or launch."
        )
        if not run_directory:
            raise InputError(f"{node.get_name()}: the parameter run_dir is not set")
        self._node = node
        self._on_day = on_day
        self.run = SeasonRun(run_directory)
        self.config = self.run.config
        self.store = self.run.store
        self.bed_revision = self.store.get_bed_revision()
        self.bed = self._load_bed(self.bed_revision)
        self.day: Day | None = None
        self.day_stamp = Time()
        self.diagnostics = DiagnosticsPublisher(node, self.bed.name)
        self._send_alert = self.create_publisher(topics.ALERTS)
        self._subscribe_topic(topics.DAY, self.on_day_message)

    def to_message[R: Record](self, topic: Topic[R], record: R) -> Any:
        ros_message = fill_message(topic.message_type(run_id=self.config.run_id), record)
        now = self._node.get_clock().now().to_msg()
        # The /clock message may arrive after the Day message.
        ros_message.header.stamp = now if self.config.on_hardware else self.day_stamp
        ros_message.header.frame_id = "bed"
        return ros_message

    def create_publisher[R: Record](self, topic: Topic[R]) -> Callable[[R], None]:
        events = PublisherEventCallbacks(use_default_callbacks=False)
        ros_publisher = self._node.create_publisher(
            topic.message_type, topic.name, topic.qos, event_callbacks=events
        )
        return lambda record: ros_publisher.publish(self.to_message(topic, record))

    def create_subscription[R: Record](
        self, topic: Topic[R], callback: Callable[[R], None]
    ) -> None:
        def on_message(ros_message: Any) -> None:
            if ros_message.run_id == self.config.run_id:
                callback(to_record(ros_message, topic.record_type))

        self._subscribe_topic(topic, on_message)

    def publish_alert(self, level: Level, code: str, text: str, plant: int = -1) -> None:
        """Store, publish and log an alert; the same one is raised once a day."""
        day = self.day.day if self.day else 0
        record = Alert(day, level, self._node.get_name(), code, text, plant)
        if self.store.add_alert(record):
            self._send_alert(record)
            if level > Level.INFO:
                self._node.get_logger().warning(text)
            elif self.config.on_hardware:  # a simulation would flood the log
                self._node.get_logger().info(text)

    def can_write_optional_files(self) -> bool:
        """Whether photos and the bag may be written. A real bed's journal has priority."""
        return not self.config.on_hardware or disk_space.has_free_space(self.run.directory)

    def is_today(self, record: Record | None) -> bool:
        return record is not None and self.day is not None and record.day == self.day.day

    def on_day_message(self, day_message: Any) -> None:
        if day_message.run_id != self.config.run_id or (
            self.day and day_message.day < self.day.day
        ):
            return
        day = to_record(day_message, Day)
        if day.bed_revision != self.bed_revision:
            self.bed = self._load_bed(day.bed_revision)
            self.bed_revision = day.bed_revision
        self.day_stamp = day_message.header.stamp
        self.day = day
        if self._on_day:
            self._on_day(day)

    def _subscribe_topic(self, topic: Topic[Any], callback: Callable[[Any], None]) -> None:
        # rclpy's handlers for a mismatched QoS slow every wake-up, and both ends use `topic.qos`.
        events = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._node.create_subscription(
            topic.message_type, topic.name, callback, topic.qos, event_callbacks=events
        )

    def _load_bed(self, revision: int) -> Bed:
        """The stored bed, with the run's start date if it needs one and its file gave none."""
        bed = self.store.get_bed(revision)
        needs_date = bed.start_date is None and (bed.weather or bed.location)
        return bed.changed(start_date=self.config.start_date) if needs_date else bed
