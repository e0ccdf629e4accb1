"""SIFT keypoints on what cannot grow: soil, stones and the bed's frame."""

from typing import NamedTuple

import cv2
import numpy as np

from garden_core.arrays import BoolArray, IntArray, UInt8Array

DESCRIPTOR_LENGTH = 128
CONTRAST_THRESHOLD = 0.015
# Excess green, 2 G - R - B, as a fraction of R + G + B.
LEAF_EXCESS_GREEN = 0.12
# A keypoint this near to a leaf may be on its edge or shadow.
LEAF_MARGIN_PX = 5
# The nearest descriptor must be this much nearer than the second.
MAX_DISTANCE_RATIO = 0.8


class Keypoints(NamedTuple):
    positions: np.ndarray  # normalised by the image's width and height
    descriptors: np.ndarray


NO_KEYPOINTS = Keypoints(np.zeros((0, 2)), np.zeros((0, DESCRIPTOR_LENGTH), np.uint8))


def detect_keypoints(
    rgb: UInt8Array, max_count: int, is_plant: BoolArray | None = None
) -> Keypoints:
    """Return the strongest keypoints away from green pixels and from `is_plant`."""
    red, green, blue = cv2.split(cv2.blur(rgb, (5, 5)).astype(np.float32))
    is_leaf = 2 * green - red - blue > LEAF_EXCESS_GREEN * (red + green + blue)
    if is_plant is not None:
        is_leaf |= is_plant
    mask = cv2.erode((~is_leaf).view(np.uint8), np.ones((2 * LEAF_MARGIN_PX + 1,) * 2))
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    sift = cv2.SIFT.create(contrastThreshold=CONTRAST_THRESHOLD)
    found = sorted(sift.detect(grey, mask), key=lambda keypoint: -keypoint.response)[:max_count]
    if not found:
        return NO_KEYPOINTS
    for keypoint in found:
        keypoint.angle = 0  # the camera does not turn far, and upright descriptors match better
    found = list({keypoint.pt: keypoint for keypoint in found}.values())
    retained, descriptors = sift.compute(grey, found)
    positions = (np.array([keypoint.pt for keypoint in retained]) + 0.25) / grey.shape[::-1]
    return Keypoints(positions, descriptors.astype(np.uint8))


def match_keypoints(first: np.ndarray, second: np.ndarray) -> IntArray:
    """Return the index pairs of the descriptors that match unambiguously."""
    if min(len(first), len(second)) < 2:
        return np.zeros((0, 2), int)
    nearest = cv2.BFMatcher().knnMatch(first.astype(np.float32), second.astype(np.float32), 2)
    matches = {
        best.trainIdx: (best.queryIdx, best.trainIdx)
        for best, runner_up in nearest
        if best.distance < MAX_DISTANCE_RATIO * runner_up.distance
    }
    return np.array(list(matches.values()), int).reshape(-1, 2)
