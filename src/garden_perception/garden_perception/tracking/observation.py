"""What a tracker reports about one photo."""

from dataclasses import dataclass

import numpy as np

from garden_core.arrays import BoolArray, FloatArray


@dataclass
class CanopyObservation:
    """Arrays are for each plant, or [y, x] for each cell.

    Attributes:
        crop_mask: The cells that a crop may cover. Vegetation that touches them is no weed.
        clear_fraction: The fraction of each plant's disc that is known to be in the photo and
            unobstructed.
        visible_area_cm2: Each plant's visible area, if the tracker assigns leaves to plants.
        residual_cm2: Otherwise, each plant's observed minus predicted visible area.
        plant_labels: The index of the plant in each cell, or -1, if leaves are assigned.
    """

    crop_mask: BoolArray
    clear_fraction: FloatArray
    visible_area_cm2: FloatArray | None = None
    residual_cm2: FloatArray | None = None
    plant_labels: np.ndarray | None = None
