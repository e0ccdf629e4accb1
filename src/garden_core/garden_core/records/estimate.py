"""Records of what the robot knows about the bed."""

from dataclasses import dataclass, field
from enum import IntEnum, IntFlag

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, UInt8Array
from garden_core.records.record import Record


class Stage(IntEnum):
    GERMINATING = 0
    GROWING = 1
    REPRODUCTIVE = 2
    WILTING = 3
    DEAD = 4


class PlantFlag(IntFlag):
    FAILED_GERMINATION = 1
    WILTING = 2


@dataclass
class SoilReadings(Record, type_name="SoilReadings"):
    x_m: FloatArray
    y_m: FloatArray
    moisture: FloatArray
    fault: tuple[str, ...]

    @property
    def is_valid(self) -> BoolArray:
        is_fault_free = np.array([not fault for fault in self.fault], bool)
        return is_fault_free & (self.moisture >= 0) & (self.moisture <= 1)


@dataclass
class GardenState(Record, type_name="GardenState"):
    photographed: bool
    radius_m: FloatArray
    radius_sd_m: FloatArray
    height_m: FloatArray
    stage: UInt8Array
    flags: UInt8Array
    visible_share: FloatArray
    moisture: FloatArray
    moisture_sd: FloatArray
    moisture_trusted: BoolArray
    cover: FloatArray
    weed_x_m: FloatArray = field(default_factory=lambda: np.zeros(0))
    weed_y_m: FloatArray = field(default_factory=lambda: np.zeros(0))
    weed_radius_m: FloatArray = field(default_factory=lambda: np.zeros(0))
