"""Connects a season to Home Assistant through an MQTT broker."""

from typing import Any

from rclpy.node import Node

from garden_core.errors import InputError
from garden_core.records import Level
from garden_core.storage.season_run import SeasonRun
from garden_dashboard.mqtt.bridge import MqttBridge
from garden_dashboard.nodes.season_controls import RosSeasonControls
from garden_runtime.node_container import run_node
from garden_runtime.season_context import SeasonContext


class MqttNode(Node):
    """A failure of the bridge is only a diagnostic: an exit at start would end the season."""

    def __init__(self, **options: Any) -> None:
        super().__init__("mqtt", **options)
        self._season = season = SeasonContext(self)
        if season.bed.mqtt is None:
            raise InputError("mqtt: the bed file has no `mqtt` section")
        self._host = season.bed.mqtt.host
        self._status = ""
        self._bridge: MqttBridge | None = None
        controls = RosSeasonControls(self, season)
        try:
            self._bridge = MqttBridge(
                SeasonRun(season.run.directory), controls, self._report_connection
            )
        except OSError as error:
            self._report_connection(f"password_file cannot be read ({error.strerror})")

    def destroy_node(self) -> None:
        if self._bridge:
            self._bridge.close()
        super().destroy_node()

    def _report_connection(self, failure_reason: str) -> None:
        level = Level.WARNING if failure_reason else Level.INFO
        status = f"broker {self._host}: {failure_reason or 'connected'}"
        if status != self._status:
            self._status = status
            self._season.diagnostics.set_status(level, status)
            self.get_logger().info(status)


def main() -> None:
    run_node(MqttNode)


if __name__ == "__main__":
    main()
