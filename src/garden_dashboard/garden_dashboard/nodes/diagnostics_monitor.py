"""Tracks node diagnostics, subscribing only while a dashboard page polls."""

import threading
import time
from collections.abc import Iterable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from garden_dashboard.controls import LEVEL_STALE, LEVEL_WARN, NO_REPORT_YET, NodeHealth
from garden_runtime.diagnostics import DIAGNOSTICS_TOPIC
from garden_runtime.qos import EVENTS

STALE_TIMEOUT_S = 6.0
IDLE_TIMEOUT_S = 30.0


class DiagnosticsMonitor:
    """Reports each node's health. Nodes in `expected` become stale even if they never publish."""

    def __init__(self, node: Node, expected: Iterable[str]) -> None:
        self._node = node
        self._expected = tuple(expected)
        self._lock = threading.Lock()
        self._subscription: Any = None
        self._last_request_at = 0.0
        self._latest: dict[str, tuple[float, NodeHealth]] = {}

    def get_node_health(self) -> list[NodeHealth]:
        with self._lock:
            now = self._last_request_at = time.monotonic()
            if self._subscription is None:
                self._latest = {
                    name: (now, NodeHealth(name, LEVEL_WARN, NO_REPORT_YET))
                    for name in self._expected
                }
                self._subscription = self._node.create_subscription(
                    DiagnosticArray, DIAGNOSTICS_TOPIC, self._on_diagnostics, EVENTS
                )
            return [
                health
                if now - received_at < STALE_TIMEOUT_S
                else NodeHealth(name, LEVEL_STALE, "not answering")
                for name, (received_at, health) in sorted(self._latest.items())
            ]

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        with self._lock:
            now = time.monotonic()
            for status in message.status:
                namespace, _, name = status.name.rpartition("/")
                # /diagnostics is global: ignore other namespaces and third-party drivers.
                if status.name.startswith("/") and (namespace or "/") == self._node.get_namespace():
                    self._latest[name] = now, NodeHealth(name, ord(status.level), status.message)
            if now - self._last_request_at > IDLE_TIMEOUT_S:
                self._node.destroy_subscription(self._subscription)
                self._subscription = None
