"""Detects camera motion by matching keypoints off the plants with a reference photo."""

from typing import NamedTuple

import cv2
import numpy as np

from garden_core.arrays import FloatArray, UInt8Array
from garden_perception.camera.keypoints import Keypoints, detect_keypoints, match_keypoints
from garden_perception.segmentation.inference import downscale_image, predict_logits

SEARCH_PIXELS = 500_000
MAX_KEYPOINTS = 2000
INLIER_THRESHOLD_PX = 2.0
MIN_MATCHES = 15
# Objects in the bed also move, so inliers must span this fraction of the image.
MIN_INLIER_SPREAD = 0.15
# A knock rotates, shifts and slightly scales the image. The rest of a homography may move the
# image's corners by at most this fraction of its diagonal.
MAX_DISTORTION_FRACTION = 0.03
MAX_ZOOM = 1.25


class MotionEstimate(NamedTuple):
    inlier_count: int  # 0 if the photos do not match
    motion: FloatArray | None = None  # homography from the earlier photo, if the camera moved


def detect_landmarks(rgb: UInt8Array) -> Keypoints:
    """Return keypoints off the plants, whose growth and sway would resemble camera motion."""
    rgb = downscale_image(rgb, SEARCH_PIXELS)
    return detect_keypoints(rgb, MAX_KEYPOINTS, predict_logits(rgb) > 0)


def estimate_motion(
    earlier: Keypoints, later: Keypoints, size_px: tuple[int, int]
) -> MotionEstimate:
    """Estimate the camera motion from `earlier` to `later`, in photos of `size_px`."""
    matches = match_keypoints(earlier.descriptors, later.descriptors)
    scale = np.array(size_px) * min(np.sqrt(SEARCH_PIXELS / np.prod(size_px)), 1.0)
    before, after = earlier.positions[matches[:, 0]] * scale, later.positions[matches[:, 1]] * scale
    stationary_count = int((np.linalg.norm(after - before, axis=1) < INLIER_THRESHOLD_PX).sum())
    unmoved = MotionEstimate(stationary_count if stationary_count >= MIN_MATCHES else 0)
    if len(matches) < MIN_MATCHES or 4 * stationary_count > len(matches):
        return unmoved
    motion, inliers = cv2.findHomography(before, after, cv2.RANSAC, INLIER_THRESHOLD_PX)
    if motion is None or inliers.sum() < max(2 * MIN_MATCHES, 4 * stationary_count):
        return unmoved
    # Percentiles keep a few distant false matches from inflating the spread.
    before = before[inliers.ravel() > 0]
    percentiles = np.percentile(before / scale, (10, 90), axis=0)
    if np.diff(percentiles, axis=0).prod() < MIN_INLIER_SPREAD * 0.8**2:
        return unmoved
    if not _is_plausible_motion(motion, scale):
        return unmoved
    stretch = np.diag([*scale, 1])
    return MotionEstimate(int(inliers.sum()), np.linalg.inv(stretch) @ motion @ stretch)


def _is_plausible_motion(motion: FloatArray, size_px: FloatArray) -> bool:
    """Return whether the homography `motion` is close to a similarity with little zoom."""
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size_px
    start, end = corners @ (1, 1j), cv2.perspectiveTransform(corners[None], motion)[0] @ (1, 1j)
    start, end = start - start.mean(), end - end.mean()
    similarity = np.vdot(start, end) / np.vdot(start, start)
    distortion = np.abs(end - similarity * start).max() / np.hypot(*size_px)
    return bool(1 / MAX_ZOOM < abs(similarity) < MAX_ZOOM and distortion < MAX_DISTORTION_FRACTION)
