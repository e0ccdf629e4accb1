"""Compares a photo with the expected plants, before it is used as a measurement."""

import cv2
import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_perception.tracking.grid import GridObservation
from garden_sim_ros.model.initialization import to_cell_indices
from garden_sim_ros.model.state import CELLS_PER_M

MIN_COVER_FRACTION = 0.02
STEM_WINDOW_CM = 7
# The part of a plant's radius that is almost certainly leaf.
CORE_FRACTION = 0.8
MIN_EXPECTED_FRACTION = 0.02


def is_older_than_expected(bed: Bed, cells: GridObservation, expected_fraction: float) -> bool:
    """Return whether cover is concentrated at the stems and far exceeds `expected_fraction`."""
    return (
        cells.plant.mean() > 2 * expected_fraction + MIN_COVER_FRACTION
        and _compute_cover_at_stems(bed, cells) > 0.4
    )


def compute_detected_fraction(
    cells: GridObservation, centres_m: FloatArray, radius_cm: FloatArray
) -> float:
    """Return the detected fraction of the expected canopy; 1 if little is expected."""
    discs = np.zeros(cells.plant.shape, np.uint8)
    for centre, radius in zip((centres_m * CELLS_PER_M).astype(int), radius_cm, strict=True):
        cv2.circle(discs, centre.tolist(), int(CORE_FRACTION * radius), (1,), cv2.FILLED)
    expected = (discs > 0) & cells.valid_mask
    return float(cells.plant[expected].mean()) if expected.mean() > MIN_EXPECTED_FRACTION else 1.0


def _compute_cover_at_stems(bed: Bed, cells: GridObservation) -> float:
    x, y = to_cell_indices(bed, bed.positions_m).T
    return float(cv2.blur(cells.plant, (STEM_WINDOW_CM,) * 2)[y, x].mean())
