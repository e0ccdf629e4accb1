"""Reads the GrowingSoy data set (Steinmetz et al., MIT licence)."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from garden_core.arrays import UInt8Array

# One video of each date is never trained on.
HELD_OUT_VIDEOS = ("GX010015", "GX010110", "GX010163", "GX010189", "GX010220", "GX010233")


def is_held_out(name: str) -> bool:
    return any(video in name for video in HELD_OUT_VIDEOS)


def read_labelled_frames(directory: Path) -> Iterator[tuple[Path, UInt8Array]]:
    """Yield each frame in the data set's `labeled` directory, with a mask of 255 for plant."""
    for path in sorted(directory.rglob("_annotations.coco.json")):
        coco = json.loads(path.read_text())
        outlines: dict[int, list[list[float]]] = defaultdict(list)
        for annotation in coco["annotations"]:
            outlines[annotation["image_id"]] += annotation["segmentation"]
        for image in coco["images"]:
            mask = np.zeros((image["height"], image["width"]), np.uint8)
            for outline in outlines[image["id"]]:
                cv2.fillPoly(mask, [np.reshape(outline, (-1, 2)).round().astype(np.int32)], (255,))
            yield path.with_name(image["file_name"]), mask
