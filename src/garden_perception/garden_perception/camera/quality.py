"""Rejects underexposed, overexposed and blurred images."""

import cv2
import numpy as np

from garden_core.arrays import UInt8Array

# The minimum 90th percentile of the brightest channel, from 0 to 255.
MIN_BRIGHTNESS = 28
MAX_SATURATED_FRACTION = 0.5
# The ratio of the Laplacian's RMS at a fine scale to that at a coarse scale.
MIN_SHARPNESS = 0.22


class UnusableFrameError(Exception):
    """A photo that cannot be measured. `code` is the alert code, and `advice` the remedy."""

    def __init__(self, code: str, message: str, advice: str) -> None:
        super().__init__(message)
        self.code = code
        self.advice = advice


def check_exposure(rgb: UInt8Array) -> None:
    step = max(min(rgb.shape[:2]) // 100, 1)
    sample = rgb[::step, ::step]
    if np.percentile(sample.max(axis=-1), 90) < MIN_BRIGHTNESS:
        advice = "Take the photo in daylight (see day_starts_at), and check that the lens is clear."
        raise UnusableFrameError("dark_frame", "the photo is too dark", advice)
    if (sample.min(axis=-1) > 240).mean() > MAX_SATURATED_FRACTION:
        advice = "Lower the camera's exposure, or shade the lens."
        raise UnusableFrameError("bright_frame", "the photo is overexposed", advice)


def compute_sharpness(rgb: UInt8Array) -> float:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    # Skips the finest scale, where sensor noise makes any photo look sharp.
    half = cv2.pyrDown(grey)
    fine, coarse = (
        np.mean(cv2.Laplacian(level, cv2.CV_32F)[1:-1, 1:-1] ** 2)
        for level in (half, cv2.pyrDown(cv2.pyrDown(half)))
    )
    return float(np.sqrt(fine / coarse)) if coarse > 0.01 else 0.0


def check_focus(rgb: UInt8Array) -> None:
    if min(rgb.shape[:2]) >= 64 and compute_sharpness(rgb) < MIN_SHARPNESS:
        advice = "Wipe the lens, and check its focus and that the camera does not shake."
        raise UnusableFrameError("blurred_frame", "the photo is blurred", advice)
