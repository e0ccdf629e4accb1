"""Reads a user's photos with their plant masks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from garden_core.arrays import BoolArray, UInt8Array
from garden_core.errors import InputError
from garden_perception.camera.photos import find_photos, read_photo
from garden_perception.segmentation.inference import downscale_image

MAX_LABELLED = 50


def read_labelled_photos(directory: Path) -> Iterator[tuple[UInt8Array, BoolArray]]:
    """Yield each photo in `directory` and its mask, at the size that is segmented.

    Raises:
        InputError: A photo or mask is missing or invalid, or there are too many.
    """
    if not ((directory / "images").is_dir() and (directory / "masks").is_dir()):
        raise InputError(f"{directory}: labelled photos need the directories images/ and masks/")
    photos = find_photos([directory / "images"])
    if len(photos) > MAX_LABELLED:
        raise InputError(f"{directory}: {len(photos)} labelled photos; the limit is {MAX_LABELLED}")
    for photo in photos:
        yield _read_labelled_photo(photo, directory / "masks" / f"{photo.stem}.png")


def _read_labelled_photo(photo: Path, mask: Path) -> tuple[UInt8Array, BoolArray]:
    rgb, labels = read_photo(photo), read_photo(mask)
    if labels.shape != rgb.shape:
        raise InputError(f"{mask}: is not the size of {photo.name}")
    # Any colour but black is plant, so class maps and 0/1 masks work too.
    plant = downscale_image(np.asarray(labels.any(axis=-1), np.float32)) > 0.5
    if plant.all():
        raise InputError(f"{mask}: has no black; paint everything that is not plant black")
    return downscale_image(rgb), plant
