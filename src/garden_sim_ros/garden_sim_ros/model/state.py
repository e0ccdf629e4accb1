"""The array layouts that the kernels operate on.

Lengths are in cells of 1 cm. A cell's water is the volume above the wilting point in units of
20 mL, which equals its moisture in the thesis's soil (20 cm deep, wilting point 0).

Field names that `Garden.state_dict` or `Batch.get_plant_state_dict` returns are stored in
checkpoints and must not change. Fields that mirror a bed-file key have that key's name.
"""

from typing import NamedTuple

import numpy as np

from garden_core.bed.soil import STANDARD_ET0_MM
from garden_core.records import Stage

CELLS_PER_M = 100
# One unit of water in a cell, as a volume and as a depth.
UNIT_ML = 20.0
UNIT_MM = 200.0
STANDARD_ET0 = STANDARD_ET0_MM / UNIT_MM
# The weather array holds temperatures relative to this, so that zero padding is a warm day.
WARM_DAY_C = 40.0
# A day index or duration that no season reaches, and that can be added to without overflow.
NEVER = 2**30
# Grid rows are padded to a multiple of this width. It is also the bit width of a canopy mask.
STRIP = 32
# The SIMD width: the number of rows or columns that kernels process at a time.
BLOCK = 8
# Large batches are simulated in chunks of about this many cells, which stay in the CPU cache.
CHUNK_CELLS = 2_000_000

GERMINATING, GROWING, REPRODUCTIVE, WILTING, DEAD = map(int, Stage)

PLANT_DTYPE = np.dtype(
    [
        ("x", "i4"),
        ("y", "i4"),
        ("species", "i4"),
        ("sow_day", "i4"),
        ("harvest_day", "i4"),
        ("stage_days", "i4", 5),
        ("transplant_radius", "f8"),  # 0 for a seed
        ("max_radius", "f8"),
        ("efficiency", "f8"),
        ("radius", "f8"),
        ("height", "f8"),
        ("shrink", "f8"),  # daily factor on the radius while wilting
        ("stage", "i4"),
        ("days_left", "i4"),  # in the current stage, excluding days before sowing
        ("stressed_days", "i4"),  # consecutive
        ("max_dose_ml", "f8"),
        ("height_scale", "f8"),  # a factor on the thesis's heights
        ("max_height", "f8"),
        # Only real soils use the fields from here to `saturated_days`.
        ("ground_area", "f8"),
        ("max_root_fraction", "f8"),  # of the soil's depth
        ("crop_coefficient", "f8"),
        ("depletion_fraction", "f8"),
        ("base_temperature_c", "f8"),
        ("frost_limit_c", "f8"),
        ("development", "f8"),  # thermal time, in days, not yet counted by the stage timer
        ("saturated_days", "i4"),  # consecutive
        # The remaining fields describe the latest day, after pruning and before growth.
        ("reach", "i4"),  # maximum squared distance of a covered cell; -1 if there is none
        ("extent", "i4"),  # maximum offset of a covered cell along an axis; -1 if there is none
        ("area", "i4"),  # covered cells
        ("visible", "i4"),  # covered cells in which the plant is the top layer
        ("light", "f8"),  # covered cells, weighted by their light fraction
        ("demand", "f8"),
        ("draw", "f8"),  # uptake per covered cell when water is not limiting
        ("scaled_draw", "i4"),  # demand per covered cell, in fixed point (`DRAW_SCALE`)
        ("supply", "f8"),  # fraction of the demand that the soil met
        ("waterlogged", "?"),
        ("is_seedbed_dry", "?"),
    ],
    align=True,
)

MEMBER_DTYPE = np.dtype(
    [
        ("seed", "i8"),
        ("day", "i4"),
        ("width", "i4"),
        ("length", "i4"),
        ("stride", "i4"),
        ("plant_count", "i4"),
        ("species_count", "i4"),
        ("probe_count", "i4"),
        ("wetted_cells", "i4"),  # half the side of the wetting pattern
        ("wetted_radius", "f8"),
        ("water_per_ml", "f8"),  # water that 1 mL adds to the cell under the nozzle
        ("capacity", "f8"),
        ("wilting_point", "f8"),
        ("moisture_per_unit", "f8"),
        ("evaporation", "f8"),
        ("uptake_share", "f8"),
        ("water_use", "f8"),  # daily use per cell under leaves; 0 selects the thesis's rule
        ("easy_share", "f8"),
        ("drought_share", "f8"),
        ("daily_limit_ml", "f8"),
        ("water_ml", "f8"),
        ("prunes", "i4"),
        ("deaths", "i4"),
        ("is_real_soil", "?"),
        # Only real soils use the remaining fields.
        ("is_frost_fatal", "?"),
        ("evaporable", "f8"),  # the surface layer's total and readily evaporable water
        ("readily_evaporable", "f8"),
        ("drainable", "f8"),  # the water between field capacity and saturation
        ("drainage_fraction", "f8"),
        ("initial_root_fraction", "f8"),
        ("evaporated", "f8"),  # on the latest day, summed over the cells
        ("drained", "f8"),
    ],
    align=True,
)


class BatchState(NamedTuple):
    """The state of a batch. Each array has one row per member, zero-padded to the largest."""

    members: np.ndarray
    plants: np.ndarray
    order: np.ndarray  # plant indices, tallest first
    water: np.ndarray  # flat; cell (x, y) is at y * stride + x
    wetting: np.ndarray  # flat; water added around a 1 mL pour, with BLOCK zeros before each row
    weather: np.ndarray  # [day, (rain, ET0 / standard ET0 - 1, mean and minimum temperature)]
    probes: np.ndarray  # [probe, (x, y)]
    # Like `water`, but empty unless the soil is real. `kernels.real_soil` describes them.
    root_fraction: np.ndarray
    surface: np.ndarray


class ScratchBuffers(NamedTuple):
    """Work buffers for one member's step. The members of a batch reuse them."""

    layers: np.ndarray  # [strip, block of rows, 1 to 3 layers of leaves, row]: a bit per cell
    sums: np.ndarray  # [y from 0 to length inclusive, x in the strip]: prefix sums along y
    rims: np.ndarray  # [block of columns, (start, stop), column]: chord ends, as `sums` indices
    owners: np.ndarray  # the plant index of each block of `rims`

    @classmethod
    def allocate_for_members(cls, members: np.ndarray) -> ScratchBuffers:
        strips = members["stride"] // STRIP
        length = members["length"]
        blocks = members["plant_count"].max() * STRIP // BLOCK
        sizes = (
            3 * (strips * (length + BLOCK)).max(),
            STRIP * (length.max() + 1),
            2 * BLOCK * blocks,
            blocks,
        )
        return cls(*map(_allocate_aligned, sizes))


def _allocate_aligned(size: int) -> np.ndarray:
    """Return int32 zeros on a 64-byte boundary, so that no vector spans two cache lines."""
    padded = np.zeros(size + 16, np.int32)
    return padded[-padded.ctypes.data % 64 // 4 :][:size]
