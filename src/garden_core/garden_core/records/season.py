"""Records about the season as a whole."""

from dataclasses import dataclass
from enum import IntEnum

from garden_core.arrays import FloatArray, UInt8Array
from garden_core.records.record import Record


class Level(IntEnum):
    """The same numbers as ROS's diagnostic levels."""

    INFO = 0
    WARNING = 1
    ERROR = 2


@dataclass
class Day(Record, type_name="Day"):
    bed_revision: int = 0
    wait_for_image: bool = True
    wait_for_soil: bool = True
    paused: bool = False
    finished: bool = False
    wait_for_weather: bool = False


@dataclass
class Alert(Record, type_name="Alert"):
    level: Level
    source: str
    code: str
    text: str
    plant: int = -1


@dataclass
class Truth(Record, type_name="Truth"):
    radius_m: FloatArray
    height_m: FloatArray
    stage: UInt8Array
    moisture: FloatArray
    cover: FloatArray
    water_l: float
    prunes: int
    deaths: int
