"""A node's status on /diagnostics, which also serves as its heartbeat."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.node import Node

from garden_core.records import Level
from garden_runtime.qos import EVENTS

DIAGNOSTICS_TOPIC = "/diagnostics"
PERIOD_S = 1.0


def create_steady_clock() -> Clock:
    """A clock for timeouts and heartbeats, which must run while simulated time is paused."""
    return Clock(clock_type=ClockType.STEADY_TIME)


class DiagnosticsPublisher:
    """Publishes only while there is a subscriber: each executor wake-up costs a millisecond."""

    def __init__(self, node: Node, hardware_id: str) -> None:
        self._node = node
        self._hardware_id = hardware_id
        self.set_status(Level.INFO, "running")
        self._timer = node.create_timer(
            PERIOD_S, self._publish_status, clock=create_steady_clock(), autostart=False
        )
        events = PublisherEventCallbacks(
            matched=self._on_subscribers_changed, use_default_callbacks=False
        )
        self._publisher = node.create_publisher(
            DiagnosticArray, DIAGNOSTICS_TOPIC, EVENTS, event_callbacks=events
        )

    def set_status(self, level: Level, text: str, **values: object) -> None:
        self._status = DiagnosticStatus(
            level=bytes([level]),
            name=self._node.get_fully_qualified_name(),
            message=text,
            hardware_id=self._hardware_id,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )

    def _on_subscribers_changed(self, matched: Any) -> None:
        if not matched.current_count:
            self._timer.cancel()
        elif self._timer.is_canceled():
            self._timer.reset()

    def _publish_status(self) -> None:
        message = DiagnosticArray(status=[self._status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
