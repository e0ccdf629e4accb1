"""Writes a node's subscriptions to a bag, with periodic commits."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import serialize_message

from garden_bags.writer import BagWriter
from garden_runtime.diagnostics import create_steady_clock

# Upper bound on the duration of data that a crash can lose.
COMMIT_PERIOD_S = 2.0
QUEUE_DEPTH = 10_000


class BagSink:
    """Records messages for a node.

    Args:
        node: Owns the subscriptions and the commit timer.
        directory: The rosbag2 directory.
        on_commit: Called after each commit.
        may_write: Messages are dropped while this returns False.
    """

    def __init__(
        self,
        node: Node,
        directory: Path,
        on_commit: Callable[[], None] = lambda: None,
        may_write: Callable[[], bool] = lambda: True,
    ) -> None:
        self._node = node
        self._directory = directory
        self._on_commit = on_commit
        self._may_write = may_write
        self._writer = BagWriter(directory) if may_write() else None
        self._subscriptions: list[Any] = []
        self._timer = node.create_timer(
            COMMIT_PERIOD_S, self.commit_messages, clock=create_steady_clock(), autostart=False
        )

    def subscribe_topic(
        self, topic: str, message_type: Any, qos: QoSProfile, callback: Callable[[Any], None]
    ) -> None:
        """Subscribe with a queue deep enough to drop no message during a slow write."""
        self._create_subscription(topic, message_type, qos, callback, raw=False)

    def record_topic(self, topic: str, message_type: Any, qos: QoSProfile) -> None:
        """Record a topic's serialized messages unchanged."""
        name = self._node.resolve_topic_name(topic)
        latched = _is_latched(qos)
        self._create_subscription(
            topic,
            message_type,
            qos,
            lambda data: self._write_serialized(name, message_type, data, latched),
            raw=True,
        )

    def write(self, topic: str, message: Any, qos: QoSProfile) -> None:
        name = self._node.resolve_topic_name(topic)
        self._write_serialized(name, type(message), serialize_message(message), _is_latched(qos))

    def commit_messages(self) -> None:
        self._timer.cancel()
        if self._writer and self._may_write():
            self._writer.commit_messages()
            self._on_commit()

    def close(self) -> None:
        """Drain the subscription queues and close the bag. Call after the executor has stopped."""
        for subscription in self._subscriptions:
            while queued := subscription.handle.take_message(
                subscription.msg_type, subscription.raw
            ):
                subscription.callback(queued[0])
        if self._writer:
            self._writer.close()
            self._on_commit()

    def _create_subscription(
        self,
        topic: str,
        message_type: Any,
        qos: QoSProfile,
        callback: Callable[[Any], None],
        raw: bool,
    ) -> None:
        deep_qos = QoSProfile(
            depth=QUEUE_DEPTH, reliability=qos.reliability, durability=qos.durability
        )
        subscription = self._node.create_subscription(
            message_type, topic, callback, deep_qos, raw=raw
        )
        self._subscriptions.append(subscription)

    def _write_serialized(self, name: str, message_type: Any, data: bytes, latched: bool) -> None:
        if not self._may_write():
            return
        self._writer = self._writer or BagWriter(self._directory)
        self._writer.write(name, message_type, data, latched)
        if self._timer.is_canceled():
            self._timer.reset()


def _is_latched(qos: QoSProfile) -> bool:
    return qos.durability == DurabilityPolicy.TRANSIENT_LOCAL
