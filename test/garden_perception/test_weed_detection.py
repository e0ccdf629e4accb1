import cv2
import numpy as np
import pytest

from garden_perception.segmentation.postprocessing import SMALL_NETWORK_THRESHOLDS, Segmentation
from garden_perception.tracking.grid import downsample_to_grid
from garden_perception.tracking.weed_detection import find_weeds
from garden_sim_ros.render.ground import paint_soil

SHAPE_PX, GRID_SIZE = (200, 300), (60, 40)


@pytest.mark.parametrize("white_balance", [(1, 1, 1), (0.9, 1.1, 0.9)])
def test_seedling_is_found_by_colour_but_green_plastic_and_crop_are_not(white_balance):
    rgb = (255 * paint_soil(SHAPE_PX, 500, np.random.default_rng(0))).astype(np.uint8)
    weed_leaves_px, crop_px = [(97, 50), (103, 50)], (200, 150)
    for centre_px in (*weed_leaves_px, crop_px):
        cv2.circle(rgb, centre_px, 2, (80, 140, 50), cv2.FILLED)
    rgb[100:190, 10:30] = 70, 105, 90
    rgb = cv2.multiply(rgb, (*white_balance, 0))
    no_plants = Segmentation(np.full(SHAPE_PX, -8.0), SMALL_NETWORK_THRESHOLDS)
    cells = downsample_to_grid(rgb, no_plants, np.ones(SHAPE_PX, bool), GRID_SIZE)
    weeds = find_weeds(rgb, cells, np.zeros_like(cells.valid_mask), np.array([[0.42, 0.1]]))
    assert weeds == pytest.approx(np.array([[0.2, 0.3, 0.006]]), abs=0.003)
