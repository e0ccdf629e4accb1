"""Runs the small plant/soil network, which needs no pretrained weights."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from garden_core.arrays import UInt8Array
from garden_core.onnx_session import create_onnx_session

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

MODEL_PATH = Path(__file__).with_name("plants.onnx")
# Larger photos are segmented at this size, which bounds time and memory.
WORKING_PIXELS = 750_000
STRIDE = 16
THREADS = 2


@cache
def _get_session() -> InferenceSession:
    return create_onnx_session(MODEL_PATH.read_bytes(), THREADS)


def downscale_image(image: np.ndarray, max_pixels: float = WORKING_PIXELS) -> np.ndarray:
    """Return `image`, or a downscaled copy if it has more than `max_pixels`."""
    rows, columns = image.shape[:2]
    scale = (max_pixels / (rows * columns)) ** 0.5
    if scale >= 1:
        return image
    size = max(round(columns * scale), 1), max(round(rows * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def predict_logits(rgb: UInt8Array) -> np.ndarray:
    """Return the network's logit for each pixel. Positive values are plant."""
    rows, columns = rgb.shape[:2]
    padded = cv2.copyMakeBorder(rgb, 0, -rows % STRIDE, 0, -columns % STRIDE, cv2.BORDER_REFLECT)
    batch = cv2.dnn.blobFromImage(padded, 1 / 255)
    [logits] = _get_session().run(None, {"rgb": batch})
    return logits[0, 0, :rows, :columns]
