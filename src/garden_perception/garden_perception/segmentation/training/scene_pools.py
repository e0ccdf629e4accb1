"""Reads and generates the images that training scenes are composed of."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch.utils.data import DataLoader

from garden_core.arrays import UInt8Array
from garden_perception.camera.photos import find_photos, read_photo
from garden_perception.segmentation.training.canopies import generate_canopy
from garden_perception.segmentation.training.grounds import generate_ground, generate_litter
from garden_perception.segmentation.training.growingsoy import is_held_out, read_labelled_frames
from garden_perception.segmentation.training.scenes import SceneGenerator

# Excess green above the photo's median.
LEAF_EXCESS_GREEN = 22
MAX_LEAF_PIXELS = 20


def create_scene_generator(
    growingsoy: Path, soil_directory: Path, canopy_count: int, side_px: int, workers: int
) -> SceneGenerator:
    photos = [
        np.dstack([read_photo(path), mask])
        for path, mask in read_labelled_frames(growingsoy)
        if not is_held_out(path.name)
    ]
    return SceneGenerator(
        photos,
        list(filter(is_bare_soil, map(read_photo, find_photos([soil_directory])))),
        list(create_loader(generate_ground, range(canopy_count // 2), workers)),
        list(create_loader(generate_litter, range(canopy_count // 4 + 1), workers)),
        list(create_loader(generate_canopy, range(canopy_count), workers)),
        side_px,
    )


def create_loader(make: Callable[[int], UInt8Array], seeds: Any, workers: int) -> DataLoader:
    return DataLoader(
        seeds,
        batch_size=None,
        collate_fn=make,  # type: ignore[arg-type]
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
    )


def is_bare_soil(rgb: UInt8Array) -> bool:
    red, green, blue = cv2.split(cv2.blur(rgb, (7, 7)).astype(np.float32))
    excess_green = green - np.maximum(red, blue) + green - (red + blue) / 2
    median = np.median(excess_green)
    leaf_pixels = (excess_green > median + LEAF_EXCESS_GREEN).sum()
    return bool(leaf_pixels <= MAX_LEAF_PIXELS and median < LEAF_EXCESS_GREEN)
