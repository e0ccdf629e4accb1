"""Lists the vegetation that belongs to no crop, from the seedling stage on."""

import cv2
import numpy as np

from garden_core.arrays import BoolArray, FloatArray, UInt8Array
from garden_perception.tracking.grid import GridObservation, resize_to_grid
from garden_sim_ros.model.state import CELLS_PER_M

MIN_WEED_AREA_CM2, MIN_SEEDLING_AREA_CM2 = 2.0, 0.25
# Colour overestimates the area, so a larger weed is measured by the segmentation alone.
MAX_SEEDLING_AREA_CM2 = 7.0
MAX_WEEDS = 500
# A seedling may emerge this far from its sowing position.
SOWING_TOLERANCE_CM = 4
# A cell joins a patch if these fractions of it are segmented as plant, or are seedling.
MIN_PLANT_FRACTION, MIN_SEEDLING_FRACTION = 0.3, 0.1
# Excess green over the soil's: of a seedling's pixel, and of a cell of any greenish surface.
SEEDLING_EXCESS_GREEN, SURFACE_EXCESS_GREEN = 0.1, 0.04
# Green pixels on a greenish surface of more cells, such as plastic or algae, are no seedling.
MAX_SURFACE_CELLS = 80
# Added to R + G + B, so that noise does not dominate the colour of dark pixels.
BRIGHTNESS_OFFSET = 30


def find_weeds(
    rgb: UInt8Array, cells: GridObservation, crop_mask: BoolArray, stems_m: FloatArray
) -> FloatArray:
    """Return rows of x, y and radius in m, largest first, of vegetation that touches no crop.

    Args:
        rgb: The top view from which `cells` was computed.
        cells: The segmentation on the grid.
        crop_mask: The cells that a crop may cover.
        stems_m: The sowing positions of the plants in the bed.
    """
    plant = cells.plant * cells.valid_mask
    seedling = _compute_seedling_fraction(rgb, cells) * cells.valid_mask
    labels = _label_patches((plant > MIN_PLANT_FRACTION) | (seedling > MIN_SEEDLING_FRACTION))

    def sum_by_patch(values: np.ndarray) -> FloatArray:
        return np.bincount(labels.ravel(), values.ravel())[1:]

    crop = crop_mask.astype(np.uint8)
    for stem in (stems_m * CELLS_PER_M).astype(int).tolist():
        cv2.circle(crop, stem, SOWING_TOLERANCE_CM, (1,), cv2.FILLED)
    plant_area, seedling_area = sum_by_patch(plant), sum_by_patch(seedling)
    is_weed = (sum_by_patch(crop) == 0) & (
        (plant_area >= MIN_WEED_AREA_CM2) | (seedling_area >= MIN_SEEDLING_AREA_CM2)
    )
    area = np.maximum(plant_area, np.minimum(seedling_area, MAX_SEEDLING_AREA_CM2))[is_weed]
    cover = np.maximum(plant, seedling)
    y, x = (
        sum_by_patch(cover * (axis + 0.5))[is_weed] / sum_by_patch(cover)[is_weed]
        for axis in np.indices(cover.shape)
    )
    weeds = np.column_stack([x, y, np.sqrt(area / np.pi)]) / CELLS_PER_M
    return weeds[np.argsort(-area, kind="stable")[:MAX_WEEDS]]


def _compute_seedling_fraction(rgb: UInt8Array, cells: GridObservation) -> np.ndarray:
    """Return the fraction of each cell's pixels that are green, in small isolated patches only.

    The segmentation networks miss leaves that are a few pixels wide, but their colour is distinct.
    """
    is_soil = cells.valid_mask & (cells.plant == 0)
    if not is_soil.any():
        return np.zeros_like(cells.plant)
    size = cells.plant.shape[1], cells.plant.shape[0]
    red, green, blue = cv2.split(cv2.blur(rgb, (3, 3)).astype(np.float32))
    excess_green = (2 * green - red - blue) / (red + green + blue + BRIGHTNESS_OFFSET)
    cell_excess_green = resize_to_grid(excess_green, size)
    soil_excess_green = np.median(cell_excess_green[is_soil])
    is_green = excess_green > soil_excess_green + SEEDLING_EXCESS_GREEN
    surfaces = _label_patches(cell_excess_green > soil_excess_green + SURFACE_EXCESS_GREEN)
    is_large = (surfaces > 0) & (np.bincount(surfaces.ravel())[surfaces] > MAX_SURFACE_CELLS)
    return np.where(is_large, 0, resize_to_grid(is_green.astype(np.float32), size))


def _label_patches(mask: BoolArray) -> np.ndarray:
    """Label the connected components after a dilation, which joins a seedling's two leaves."""
    return cv2.connectedComponents(cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)))[1]
