"""Serves the emulated board on a pty in a simulated world."""

from typing import Any

from rclpy.node import Node

from garden_core.errors import InputError
from garden_core.records import Day
from garden_gantry.config import GantryConfig
from garden_gantry.emulator.activity_log import ActivityLog, create_mechanical_model
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.ports import PtyServer
from garden_runtime import topics
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.season_context import SeasonContext


class EmulatorNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("emulator", **options)
        speed = declare_read_only_parameter(
            self, "speed", 0.0, "A multiple of real time; 0 is instant.", (0, 1000)
        )
        self.season_context = SeasonContext(self, self._publish_previous_day)
        if self.season_context.config.on_hardware:
            raise InputError("emulator: a run on hardware has a real board")
        machine = GantryConfig.from_bed(self.season_context.bed, on_hardware=False)
        mechanics = create_mechanical_model(machine)
        self._activity_log = ActivityLog(self.season_context.store, machine, mechanics)
        self._publish_activity = self.season_context.create_publisher(topics.ACTIVITY)
        self._published_day = -1
        self._server = PtyServer(
            FirmwareEmulator(mechanics),
            self.season_context.run.emulator_port,
            speed,
            self._activity_log.save_state,
        )

    def destroy_node(self) -> None:
        self._server.close()
        super().destroy_node()

    def _publish_previous_day(self, day: Day) -> None:
        if day.day - 1 > self._published_day:
            self._published_day = day.day - 1
            self._publish_activity(self._activity_log.close_day(day.day - 1))


def main() -> None:
    run_node(EmulatorNode)


if __name__ == "__main__":
    main()
