"""What the emulated seeder and blade did. It is stored in the journal, and has no ROS message."""

from dataclasses import dataclass

from garden_core.arrays import FloatArray
from garden_core.records.record import Record


@dataclass
class ToolActivity(Record, type_name="ToolActivity"):
    seed_positions_m: FloatArray  # rows of x, y and height over the soil at release
    seed_species: tuple[str, ...]
    blade_segments_m: FloatArray  # rows of the centre's x0, y0, x1, y1, its height and the radius

    def __post_init__(self) -> None:
        self.seed_positions_m = self.seed_positions_m.reshape(-1, 3)
        self.blade_segments_m = self.blade_segments_m.reshape(-1, 6)
