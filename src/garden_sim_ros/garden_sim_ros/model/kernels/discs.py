"""The cells that a plant's disc, or a square, covers."""

import math
from typing import Any

import numpy as np

from garden_sim_ros.model.kernels.jit import jit_inline
from garden_sim_ros.model.kernels.simd import make_iota, sqrt, to_float, to_int


@jit_inline
def set_reach(plant: Any) -> None:
    """Set `reach` and `extent`. A cell is covered if its float32 distance is below the radius."""
    reach = int(plant.radius * plant.radius)
    while reach >= 0 and np.sqrt(np.float32(reach)) >= np.float32(plant.radius):
        reach -= 1
    plant.reach = reach
    plant.extent = int(math.sqrt(reach)) if reach >= 0 else -1


@jit_inline
def clip_range(centre: int, half_side: int, size: int) -> tuple[int, int]:
    """Return the half-open range within `half_side` of `centre`, clipped to 0 and `size`."""
    return max(centre - half_side, 0), min(centre + half_side + 1, size)


@jit_inline
def compute_half_chords(reach: int, centre: int, first_line: int, size: int) -> Any:
    """Return the disc's half chords on `BLOCK` lines; -1 on lines outside the disc or the bed."""
    offset = to_float(make_iota(first_line - centre))
    squared_half_chord = offset * offset * -1 + reach
    return (
        to_int(sqrt(max(squared_half_chord, 0)))
        | (to_int(squared_half_chord) < 0)
        | (make_iota(first_line) >= size)
    )
