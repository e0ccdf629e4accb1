"""Downsamples a top view to the model's grid of 1 cm cells, indexed [y, x]."""

from dataclasses import dataclass

import cv2
import numpy as np

from garden_core.arrays import BoolArray, UInt8Array
from garden_perception.segmentation.postprocessing import Segmentation

# Added before the logarithm, so that noise does not dominate the colour of near-black pixels.
LOG_OFFSET = 6
_LOG = np.log(np.arange(256, dtype=np.float32) + LOG_OFFSET)
# From log RGB to brightness and two colour ratios, on which shade has little effect.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0, -1, 1]], np.float32)


@dataclass
class GridObservation:
    plant: np.ndarray  # the fraction of each cell's pixels that is plant
    leaf_features: np.ndarray  # of nearby leaf pixels: brightness, two colour ratios and texture
    colour: np.ndarray  # of all pixels: brightness and two colour ratios
    valid_mask: BoolArray
    embedding: np.ndarray | None = None  # pretrained features, on a coarser grid


def resize_to_grid(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return the mean of a top view's pixels in each of `size` (columns, rows) cells."""
    return cv2.flip(cv2.resize(image, size, interpolation=cv2.INTER_AREA), 0)


def downsample_to_grid(
    rgb: UInt8Array, segmentation: Segmentation, valid_mask: BoolArray, size: tuple[int, int]
) -> GridObservation:
    is_plant = segmentation.leaf_mask
    colour = cv2.transform(cv2.LUT(rgb, _LOG), _OPPONENTS)
    brightness = cv2.extractChannel(colour, 0)
    features = cv2.merge([colour, cv2.absdiff(brightness, cv2.blur(brightness, (3, 3)))])
    plant = resize_to_grid(is_plant.astype(np.float32), size)
    leaves = resize_to_grid(cv2.bitwise_and(features, features, mask=is_plant.view(np.uint8)), size)
    leaves, weight = (cv2.GaussianBlur(layer, (3, 3), 0.6) for layer in (leaves, plant))
    leaf_features = leaves / (weight[..., None] + 1e-6)
    return GridObservation(
        plant,
        leaf_features,
        resize_to_grid(colour, size),
        resize_to_grid(valid_mask.astype(np.float32), size) > 0.99,
        None if segmentation.embedding is None else segmentation.embedding[::-1],
    )
