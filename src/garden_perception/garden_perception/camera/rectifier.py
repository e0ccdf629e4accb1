"""Rectifies a fixed camera's photos, and updates its calibration when the camera moves."""

from dataclasses import dataclass

import cv2
import numpy as np

from garden_core.arrays import BoolArray, FloatArray, StateDict, UInt8Array
from garden_core.bed import Bed
from garden_core.bed.camera import Camera
from garden_perception.camera import motion
from garden_perception.camera.geometry import (
    CameraGeometry,
    check_aspect_ratio,
    find_markers,
    get_bed_corners_m,
)
from garden_perception.camera.keypoints import DESCRIPTOR_LENGTH, NO_KEYPOINTS, Keypoints
from garden_perception.camera.quality import UnusableFrameError, check_exposure, check_focus

MIN_VISIBLE_FRACTION = 0.3
# The reference photo is replaced when it has fewer inliers than this.
MIN_REFERENCE_INLIERS = 80
# As a fraction of the image size.
MARKER_MOTION_THRESHOLD = 0.01
# Black areas of this size are padding, or gaps in a scan.
MAX_PADDING_VALUE, MIN_PADDING_PX = 1, 7
_CALIBRATION_KEYS = {"image_size_px", "corners_px", "markers", "marker_dictionary", "lens"}


@dataclass
class TopView:
    rgb: UInt8Array
    valid_mask: BoolArray
    geometry: CameraGeometry
    drift: FloatArray
    moved: bool
    recognised: bool  # markers or keypoints confirm the camera's pose
    is_whole_photo: bool  # `rgb` is the photo, only resized
    calibration: StateDict  # the rectifier's state after `update_reference` with this view


class ImageRectifier:
    """Warps photos to top views. With `can_move`, it also follows a camera that is knocked.

    A displaced photo is corrected at once, but the calibration changes only if the next photo is
    displaced too. So one bad photo cannot shift the rest of a season.
    """

    def __init__(
        self, bed: Bed, state_dict: StateDict | None = None, can_move: bool = True
    ) -> None:
        self._can_move = can_move and bed.gantry_camera is None
        self._bed = bed
        self._camera = bed.camera or Camera()
        settings = np.array(self._camera.model_dump_json(include=_CALIBRATION_KEYS))
        # These keys are stored in the estimator's checkpoint.
        self._calibration: StateDict = {
            "camera_settings": settings,
            "photo_size": np.array(self._camera.image_size_px or (), float),
            "anchors": np.zeros((0, 4)),
            "drift": np.eye(3),
            "landmark_places": NO_KEYPOINTS.positions,
            "landmark_descriptors": NO_KEYPOINTS.descriptors,
            "landmarks_confirmed": np.array(True),
            "was_displaced": np.array(False),
        }
        # A changed calibration in the bed file invalidates the checkpoint.
        if state_dict is not None and state_dict["camera_settings"] == settings:
            keys = self._calibration.keys() & state_dict.keys()
            if state_dict["landmark_descriptors"].shape[1] != DESCRIPTOR_LENGTH:
                keys -= {"landmark_places", "landmark_descriptors"}
            self._calibration |= {key: state_dict[key] for key in keys}

    def state_dict(self) -> StateDict:
        return dict(self._calibration)

    def rectify_image(self, rgb: UInt8Array) -> TopView:
        """Rectify `rgb`, or raise UnusableFrameError. Only `update_reference` changes the state."""
        check_exposure(rgb)
        size = rgb.shape[1], rgb.shape[0]
        calibration = dict(self._calibration)
        moved, has_markers = self._update_anchors(rgb, size, calibration)
        drift, recognised = calibration["drift"], True
        if self._can_move:
            drift, shifted, recognised = self._register_photo(rgb, calibration, has_markers)
            moved |= shifted
        geometry = CameraGeometry(self._bed, calibration["anchors"], size)
        view, valid_mask = geometry.warp_to_top_view(rgb, drift)
        is_black = cv2.inRange(view, np.zeros(3), np.full(3, float(MAX_PADDING_VALUE)))
        valid_mask &= (
            cv2.morphologyEx(is_black, cv2.MORPH_OPEN, np.ones((MIN_PADDING_PX,) * 2)) == 0
        )
        if valid_mask.mean() < MIN_VISIBLE_FRACTION:
            advice = "Point the camera at the bed, and check camera.corners_px in the bed file."
            message = f"the photo shows only {valid_mask.mean():.0%} of the bed"
            raise UnusableFrameError("bed_out_of_view", message, advice)
        check_focus(view)
        is_calibrated = self._camera.markers or self._camera.corners_px or self._camera.lens
        is_whole_photo = not is_calibrated and np.array_equal(drift, np.eye(3))
        return TopView(
            view, valid_mask, geometry, drift, moved, recognised, is_whole_photo, calibration
        )

    def update_reference(self, view: TopView) -> None:
        self._calibration = view.calibration

    def _register_photo(
        self, rgb: UInt8Array, calibration: StateDict, has_markers: bool
    ) -> tuple[FloatArray, bool, bool]:
        """Update `calibration`. Return (the photo's drift, camera moved, pose confirmed)."""
        landmarks = motion.detect_landmarks(rgb)
        earlier = Keypoints(calibration["landmark_places"], calibration["landmark_descriptors"])
        match = motion.estimate_motion(
            NO_KEYPOINTS if has_markers else earlier, landmarks, (rgb.shape[1], rgb.shape[0])
        )
        if match.motion is not None and not calibration["landmarks_confirmed"]:
            match = motion.MotionEstimate(0)  # the reference may be the displaced photo
        recognised = has_markers or match.inlier_count > 0 or not len(earlier.positions)
        drift, moved = calibration["drift"], False
        if match.motion is not None:
            drift, moved = match.motion @ drift, bool(calibration["was_displaced"])
        calibration["was_displaced"] = np.array(match.motion is not None and not moved)
        calibration["landmarks_confirmed"] = np.array(recognised)
        if moved or (match.motion is None and match.inlier_count < MIN_REFERENCE_INLIERS):
            calibration["landmark_places"], calibration["landmark_descriptors"] = landmarks
            calibration["drift"] = drift
        return drift, moved, recognised

    def _update_anchors(
        self, rgb: UInt8Array, size: tuple[int, int], calibration: StateDict
    ) -> tuple[bool, bool]:
        """Set `calibration["anchors"]`. Return (markers moved, four or more markers detected)."""
        camera = self._camera
        corners_m = get_bed_corners_m(self._bed)
        if not (camera.markers or camera.corners_px):
            check_aspect_ratio(self._bed, size, None)
            calibration["anchors"] = np.hstack([corners_m, [(0, 1), (1, 1), (1, 0), (0, 0)]])
            return False, False
        detected = find_markers(rgb, camera) if camera.markers else {}
        if not len(calibration["photo_size"]) or (len(detected) >= 4 and camera.lens is None):
            calibration["photo_size"] = np.array(size, float)
        check_aspect_ratio(self._bed, size, calibration["photo_size"])
        if camera.corners_px:
            image_points = np.add(camera.corners_px, 0.5) / calibration["photo_size"]
            calibration["anchors"] = np.hstack([corners_m, image_points])
        elif len(detected) >= 4:
            detected_markers = [marker for marker in camera.markers or () if marker.id in detected]
            anchors = np.array(
                [(marker.x_m, marker.y_m, *detected[marker.id]) for marker in detected_markers]
            )
            earlier = {(x, y): image_point for x, y, *image_point in calibration["anchors"]}
            shifts = [
                np.subtract(earlier.get((x, y), image_point), image_point)
                for x, y, *image_point in anchors
            ]
            calibration["anchors"] = anchors
            calibration["drift"] = np.eye(3)
            return bool(np.abs(shifts).max() > MARKER_MOTION_THRESHOLD), True
        elif not len(calibration["anchors"]):
            missing = [
                str(marker.id) for marker in camera.markers or () if marker.id not in detected
            ]
            message = f"the photo shows fewer than four markers (missing: {', '.join(missing)})"
            advice = "Uncover them or print them larger, and check camera.marker_dictionary."
            raise UnusableFrameError("markers_missing", message, advice)
        return False, False
