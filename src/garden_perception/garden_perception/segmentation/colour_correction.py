"""Corrections of a network's logits that depend only on each pixel's colour."""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from garden_core.arrays import BoolArray, UInt8Array

# Hue, saturation and brightness.
BINS = (30, 8, 6)
_BIN_OF = np.dstack([np.arange(256) * count // 256 for count in BINS]).astype(np.uint8)
MAX_OFFSET = 12.0
# Damps the Newton step for colours on less than about this fraction of the pixels.
DAMPING = 2e-4
COLOUR_PRIOR_WEIGHT = 1.5
SUBSAMPLE = np.s_[::2, ::2]
NEWTON_ITERATIONS = 12


def fit_colour_offsets(photos: Iterable[tuple[UInt8Array, np.ndarray, BoolArray]]) -> np.ndarray:
    """Return a logit offset for each colour bin, given each photo's RGB, logits and plant mask."""
    samples = [
        [layer[SUBSAMPLE].ravel() for layer in (compute_colour_bins(rgb), logits, is_plant)]
        for rgb, logits, is_plant in photos
    ]
    bins, logits, is_plant = map(np.concatenate, zip(*samples, strict=True))
    offsets = np.zeros(BINS, np.float32)
    for _ in range(NEWTON_ITERATIONS):
        step = _compute_newton_step(bins, logits + offsets.take(bins), is_plant)
        offsets = np.clip(offsets + step, -MAX_OFFSET, MAX_OFFSET)
    return offsets


def compute_colour_prior(rgb: UInt8Array, network_logits: np.ndarray) -> np.ndarray:
    """Return each pixel's prior logit, from the predictions for its colour in the whole image.

    A network has a limited receptive field, so adding the prior suppresses isolated errors.
    """
    bins = compute_colour_bins(rgb)
    sample = bins[SUBSAMPLE].ravel()
    logits = network_logits
    total_counts = _compute_histogram(sample, np.ones(len(sample)))
    for _ in range(2):
        plant_fraction = (_compute_histogram(sample, logits[SUBSAMPLE].ravel() > 0) + 0.5) / (
            total_counts + 1
        )
        plant_fraction = cv2.blur(plant_fraction.astype(np.float32).take(bins), (5, 5))
        prior_logits = COLOUR_PRIOR_WEIGHT * np.log(
            (plant_fraction + 0.01) / (1.01 - plant_fraction)
        )
        logits = network_logits + prior_logits
    # Dilate the prior, so that the mixed colours at leaf edges are not penalised.
    return cv2.dilate(prior_logits, np.ones((3, 3)))


def _compute_histogram(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted colour histogram, smoothed over neighbouring bins."""
    counts = np.bincount(bins, weights, np.prod(BINS)).reshape(BINS)
    return gaussian_filter(counts, 0.5, mode=("wrap", "nearest", "nearest"))


def compute_colour_bins(rgb: UInt8Array) -> np.ndarray:
    bins = cv2.LUT(cv2.cvtColor(cv2.blur(rgb, (3, 3)), cv2.COLOR_RGB2HSV_FULL), _BIN_OF).astype(
        np.uint16
    )
    return (bins[..., 0] * BINS[1] + bins[..., 1]) * BINS[2] + bins[..., 2]


def _compute_newton_step(bins: np.ndarray, logits: np.ndarray, plant: BoolArray) -> np.ndarray:
    """Return a damped, diagonal Newton step for the logistic regression of the offsets."""
    probability = expit(logits)
    gradient = _compute_histogram(bins, plant - probability) / len(bins)
    curvature = _compute_histogram(bins, probability * (1 - probability)) / len(bins)
    return np.clip(gradient / (curvature + DAMPING), -1.5, 1.5).astype(np.float32)
