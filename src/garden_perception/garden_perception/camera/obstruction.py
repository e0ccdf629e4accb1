"""Finds the gantry in a top view: a long straight band that is neither plant nor soil."""

import cv2
import numpy as np

from garden_core.arrays import BoolArray, FloatArray
from garden_perception.tracking.grid import GridObservation

# The tolerated deviation from the soil's log brightness and two log colour ratios.
SOIL_RANGE = np.array([0.6, 0.22, 0.22], np.float32)
MIN_WIDTH_CM, MAX_WIDTH_CM = 3, 45
# A band's minimum length relative to the bed's shorter side, and its minimum bounding-box fill.
MIN_LENGTH_FRACTION, MIN_FILL_FRACTION = 0.6, 0.6
MARGIN_CM = 2
MIN_BARE_FRACTION = 0.4
SOIL_SAMPLE_SIZE = 5000


def estimate_soil_colour(cells: GridObservation) -> FloatArray | None:
    """Return the median soil colour, or None if too little is bare to exclude the gantry."""
    bare = (cells.plant < 0.1) & cells.valid_mask
    if bare.mean() <= MIN_BARE_FRACTION:
        return None
    indices = np.flatnonzero(bare)
    sample = indices[:: len(indices) // SOIL_SAMPLE_SIZE + 1]
    return np.median(cells.colour.reshape(-1, 3)[sample], axis=0)


def find_gantry(cells: GridObservation, soil: FloatArray) -> BoolArray:
    offsets = (cells.colour - soil.astype(np.float32)) / SOIL_RANGE
    is_outlier = (
        (np.einsum("...c,...c", offsets, offsets) > 1) & (cells.plant < 0.5) & cells.valid_mask
    )
    mask = is_outlier.astype(np.uint8)
    for operation in cv2.MORPH_CLOSE, cv2.MORPH_OPEN:
        mask = cv2.morphologyEx(mask, operation, np.ones((MIN_WIDTH_CM,) * 2, np.uint8))
    hidden = np.zeros_like(mask)
    for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        centre, sides, angle = cv2.minAreaRect(outline)
        width, length = sorted(sides)
        is_band = (
            length > max(MIN_LENGTH_FRACTION * min(mask.shape), 3 * width) and width < MAX_WIDTH_CM
        )
        if is_band and cv2.contourArea(outline) > MIN_FILL_FRACTION * width * length:
            box = cv2.boxPoints((centre, [side + 2 * MARGIN_CM for side in sides], angle))
            cv2.fillConvexPoly(hidden, np.rint(box).astype(np.int32), (1,))
    return hidden > 0
