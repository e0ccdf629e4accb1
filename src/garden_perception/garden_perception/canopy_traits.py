"""Canopy cover and greenness of a field plot, from one photo that looks down on it."""

import numpy as np

from garden_core.arrays import UInt8Array
from garden_perception.segmentation.inference import downscale_image, predict_logits

# Small enough to segment between two plots on a rover's computer.
MAX_PIXELS = 250_000


def measure_canopy_traits(rgb: UInt8Array, crop_fraction: float = 1.0) -> dict[str, float]:
    """Measure the centre of a photo.

    Args:
        rgb: The photo.
        crop_fraction: The fraction of its width and height that shows only the plot.

    Returns:
        `canopy_cover`, the fraction of pixels that are plant, and `greenness`, the green chromatic
        coordinate G / (R + G + B) of those pixels, which is NaN if there are none.
    """
    top, left = (int(size * (1 - crop_fraction) / 2) for size in rgb.shape[:2])
    rgb = downscale_image(rgb[top : rgb.shape[0] - top, left : rgb.shape[1] - left], MAX_PIXELS)
    is_plant = predict_logits(np.ascontiguousarray(rgb)) > 0
    totals = rgb[is_plant].sum(axis=0, dtype=float)
    greenness = totals[1] / totals.sum() if totals.any() else np.nan
    return {"canopy_cover": float(is_plant.mean()), "greenness": float(greenness)}
