"""Soil readings with FarmBot's soil sensor tool."""

from collections.abc import Iterator, Sequence

from garden_core.dose_limits import NO_PLANT
from garden_core.errors import InputError
from garden_gantry.config import GantryConfig, Point
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.driver.sequences import park_gantry
from garden_gantry.driver.tool_changer import ToolUnavailableError
from garden_gantry.execution.gantry_store import Task
from garden_gantry.firmware.boards import SOIL_PIN
from garden_gantry.operations.base import (
    ExecutionContext,
    Operation,
    PlanningContext,
    execute_immediately,
)

SAMPLES_PER_READING = 5


class ReadSoilOperation(Operation[Point]):
    """Reads the sensor at `locations_m`. A reading is safe to repeat, so no task is stored.

    Attributes:
        counts: The median ADC count of each location read so far, by index in `locations_m`.
    """

    name = "read_soil"
    plural_name = "soil_readings"

    def __init__(self, locations_m: Sequence[tuple[float, float]]) -> None:
        self._locations_m = locations_m
        self.counts: dict[int, int] = {}

    def plan_tasks(self, context: PlanningContext) -> list[Task[Point]]:
        return []

    def list_ready_tasks(self, context: ExecutionContext) -> list[Task[Point]]:
        machine = context.driver.machine
        if (sensor := machine.section.soil_sensor) is None:
            raise InputError("the bed file has no gantry > soil_sensor")
        positions = [
            machine.get_mount_position("soil_sensor", *location, -sensor.depth_m)
            for location in self._locations_m
        ]
        return [
            Task(NO_PLANT, position, index)
            for index, position in enumerate(positions)
            if machine.is_reachable(position)
        ]

    def get_position(self, context: ExecutionContext, task: Task[Point]) -> Point:
        return task.parameters

    def get_tool_name(self, machine: GantryConfig) -> str:
        return "soil_sensor"

    def on_tool_unavailable(
        self, context: ExecutionContext, tasks: Sequence[Task[Point]], error: ToolUnavailableError
    ) -> bool:
        park_gantry(context.driver)
        raise InputError(str(error)) from None

    def execute_task(self, context: ExecutionContext, task: Task[Point]) -> None:
        driver = context.driver
        driver.move_via_safe_height(task.parameters)
        samples = [driver.read_pin(SOIL_PIN, analog=True) for _ in range(SAMPLES_PER_READING)]
        self.counts[task.id] = sorted(samples)[SAMPLES_PER_READING // 2]


def read_soil(
    driver: GantryDriver, locations_m: Sequence[tuple[float, float]]
) -> Iterator[tuple[int, int]]:
    """Yield the index and the median ADC count of each reachable (x, y) in `locations_m`.

    Raises:
        InputError: The bed has no soil sensor, or the sensor cannot be mounted.
    """
    operation = ReadSoilOperation(locations_m)
    for task in execute_immediately(operation, driver):
        yield task.id, operation.counts[task.id]
