"""Paints bare soil: clods, damp patches, stones and bits of straw."""

import colorsys

import cv2
import numpy as np
from numpy.typing import NDArray

FloatImage = NDArray[np.float32]


def generate_smooth_noise(
    shape: tuple[int, int], grain_px: float, rng: np.random.Generator
) -> FloatImage:
    """Noise of about unit variance, with blobs about `grain_px` across."""
    coarse = rng.standard_normal([int(side / max(grain_px, 1)) + 2 for side in shape], np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def paint_soil(shape: tuple[int, int], pixels_per_m: float, rng: np.random.Generator) -> FloatImage:
    cm = pixels_per_m / 100
    colour = colorsys.hsv_to_rgb(*rng.uniform((0.055, 0.25, 0.26), (0.1, 0.52, 0.48)))
    relief = sum(generate_smooth_noise(shape, size * cm, rng) * size**0.6 for size in (0.4, 0.9, 2))
    slope = cm * np.gradient(relief, axis=0)
    damp = generate_smooth_noise(shape, 25 * cm, rng) + 0.5 * generate_smooth_noise(
        shape, 7 * cm, rng
    )
    light = np.exp(rng.uniform(0.04, 0.08) * (relief + 0.7 * slope) + 0.07 * damp)
    soil = np.clip(255 * light[..., None] * colour, 0, 255).astype(np.uint8)
    area_m2 = shape[0] * shape[1] / pixels_per_m**2
    for _ in range(int(area_m2 * rng.uniform(20, 120))):
        centre = rng.uniform((0, 0), shape[::-1])
        if rng.random() < 0.6:
            size = rng.uniform(0.5, 1.8) * cm * rng.uniform(0.7, 1.3, 2)
            paint = rng.uniform(85, 165) * np.array([1, 0.95, 0.87])
        else:
            size = np.array([rng.uniform(2, 7), 0.25]) * cm
            paint = rng.uniform(130, 200) * np.array([1, 0.86, 0.6])
        angle = rng.uniform(0, 180)
        for offset, tone in (0.25 * cm, 0.25), (0, 1):
            box = (tuple(centre + offset), tuple(size), angle)
            cv2.ellipse(soil, box, (tone * paint).tolist(), -1, cv2.LINE_AA)
    return soil.astype(np.float32) / 255
