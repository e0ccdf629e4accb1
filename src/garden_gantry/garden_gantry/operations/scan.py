"""Photographs the bed on a grid with the camera on the gantry."""

import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from garden_core.bed import Bed
from garden_core.dose_limits import NO_PLANT
from garden_core.errors import InputError
from garden_gantry.config import GantryConfig, Point
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.execution.gantry_store import Task
from garden_gantry.firmware.parameters import Z
from garden_gantry.operations.base import (
    ExecutionContext,
    Operation,
    PlanningContext,
    execute_immediately,
)

MAX_PHOTO_COUNT = 1000
# Called with the tool mount's position, at rest. Returns a JPEG file's bytes.
PhotoCallback = Callable[[Point], bytes]


def plan_scan_positions(bed: Bed, machine: GantryConfig) -> list[Point]:
    """Return the tool mount's reachable positions for a grid of overlapping photos.

    Raises:
        InputError: The bed has no gantry camera, or the grid is too large or too low.
    """
    if (camera := bed.gantry_camera) is None:
        raise InputError("the bed file has no camera > gantry")
    height_m = machine.high_m[Z] - camera.z_m
    if height_m < machine.safe_height_m - 1e-6:
        raise InputError("camera > gantry > z_m: is below the gantry's safe_height_m")
    coordinates = []
    for size_m, view_m, offset_m in zip(bed.size_m, camera.view_m, camera.offset_m, strict=True):
        count = math.ceil(size_m / (view_m * (1 - camera.overlap)))
        coordinates.append((np.arange(count) + 0.5) * size_m / count - offset_m)
    if (photo_count := len(coordinates[0]) * len(coordinates[1])) > MAX_PHOTO_COUNT:
        raise InputError(
            f"a scan would take {photo_count} photos, and the limit is {MAX_PHOTO_COUNT}; "
            "check camera > gantry > pixel_size_m"
        )
    grid = product(*(axis.round(3).tolist() for axis in coordinates))
    return list(dict.fromkeys(machine.clamp_to_workspace((x, y, height_m)) for x, y in grid))


class ScanOperation(Operation[Point]):
    """Takes a photo at each grid position. A photo is safe to repeat, so no task is stored.

    Attributes:
        photos: The photos taken so far, by task id.
    """

    name = "scan"
    plural_name = "photos"

    def __init__(self, take_photo: PhotoCallback) -> None:
        self._take_photo = take_photo
        self.photos: dict[int, bytes] = {}

    def plan_tasks(self, context: PlanningContext) -> list[Task[Point]]:
        return []

    def list_ready_tasks(self, context: ExecutionContext) -> list[Task[Point]]:
        positions = plan_scan_positions(context.bed, context.driver.machine)
        return [Task(NO_PLANT, position, index) for index, position in enumerate(positions)]

    def get_position(self, context: ExecutionContext, task: Task[Point]) -> Point:
        return task.parameters

    def execute_task(self, context: ExecutionContext, task: Task[Point]) -> None:
        context.driver.move_via_safe_height(task.parameters)
        self.photos[task.id] = self._take_photo(task.parameters)


def scan_bed(driver: GantryDriver, take_photo: PhotoCallback) -> Iterator[tuple[Point, bytes]]:
    """Yield the position and the photo of each stop, then park.

    Raises:
        InputError: The bed has no usable gantry camera, or `take_photo` raised it.
    """
    operation = ScanOperation(take_photo)
    for task in execute_immediately(operation, driver):
        yield task.parameters, operation.photos[task.id]
