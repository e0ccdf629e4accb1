"""Records of what should be, and what was, done to the bed."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from garden_core.arrays import FloatArray, IntArray
from garden_core.records.record import Record

# A full cut leaves this share of a plant's radius.
PRUNE_FACTOR = 0.85


@dataclass
class Plan(Record, type_name="Plan"):
    dose_ml: FloatArray
    cut_radius_m: FloatArray

    @classmethod
    def create_zeros(cls, day: int, plant_count: int) -> Self:
        return cls(day, np.zeros(plant_count), np.zeros(plant_count))


@dataclass
class Treatment(Record, type_name="Treatment"):
    dose_ml: FloatArray
    cut_radius_m: FloatArray
    cut_share: FloatArray
    plan_done: bool = True

    @classmethod
    def create_zeros(cls, day: int, plant_count: int) -> Self:
        return cls(day, np.zeros(plant_count), np.zeros(plant_count), np.zeros(plant_count))


@dataclass
class MachineActivity(Record, type_name="MachineActivity"):
    pour_x_m: FloatArray
    pour_y_m: FloatArray
    pour_ml: FloatArray
    cut_segments_m: FloatArray

    def __post_init__(self) -> None:
        self.cut_segments_m = self.cut_segments_m.reshape(-1, 5)


class GantryState(IntEnum):
    OFFLINE = 0
    IDLE = 1
    WORKING = 2
    STOPPED = 3
    FAULT = 4


@dataclass
class GantryStatus(Record, type_name="GantryStatus"):
    state: GantryState
    detail: str
    firmware: str
    tool: str
    water_today_l: float
    daily_limit_l: float
    lacks: tuple[str, ...]


@dataclass
class PendingCuts(Record, type_name="PendingCuts"):
    cut_id: IntArray
    plant: IntArray
    radius_m: FloatArray
    height_m: FloatArray
    share: FloatArray
    segments_m: FloatArray

    def __post_init__(self) -> None:
        self.segments_m = self.segments_m.reshape(-1, 5)
