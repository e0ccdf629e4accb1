"""The mapping between bed coordinates and image coordinates.

Image coordinates are normalised by width and height, so a calibration is valid at any resolution
with the same aspect ratio.
"""

import cv2
import numpy as np

from garden_core.arrays import BoolArray, FloatArray, UInt8Array
from garden_core.bed import Bed
from garden_core.bed.camera import Camera
from garden_perception.camera.quality import UnusableFrameError
from garden_perception.segmentation.inference import WORKING_PIXELS, downscale_image

MIN_PIXELS_PER_M = 100
# The allowed factor between a photo's aspect ratio and its calibration's or, if none, the bed's.
CALIBRATED_ASPECT_TOLERANCE, UNCALIBRATED_ASPECT_TOLERANCE = 1.02, 1.15
MAX_WORKING_PIXELS = 4e6
MAX_MARKER_ERROR_M = 0.03
# Plant heights are clamped to this fraction of the camera's height.
MAX_HEIGHT_FRACTION = 0.7


def get_bed_corners_m(bed: Bed) -> FloatArray:
    return np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * np.array(bed.size_m)


def limit_image_size(rgb: UInt8Array, camera: Camera | None) -> UInt8Array:
    """Halve the image's resolution until it has at most `MAX_WORKING_PIXELS`."""
    # Without `image_size_px`, `corners_px` refers to the original resolution.
    if camera and camera.corners_px and not camera.image_size_px:
        return rgb
    while rgb.size > 3 * MAX_WORKING_PIXELS and min(rgb.shape[:2]) > 1:
        rgb = np.asarray(
            cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8
        )
    return rgb


def apply_parallax(
    stems_m: FloatArray, height_m: FloatArray, viewpoint_m: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """Return each plant's apparent position on the soil plane, and its magnification."""
    if viewpoint_m is None:
        return stems_m, np.ones(len(stems_m))
    camera_xy = viewpoint_m[:2]
    zoom = 1 / (1 - np.minimum(height_m / viewpoint_m[2], MAX_HEIGHT_FRACTION))
    return camera_xy + zoom[:, None] * (stems_m - camera_xy), zoom


def find_markers(rgb: UInt8Array, camera: Camera) -> dict[int, FloatArray]:
    """Return the normalised centre of each configured ArUco marker that is detected once."""
    name = f"DICT_{camera.marker_dictionary.upper()}_1000"
    detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name)))
    grey = downscale_image(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), MAX_WORKING_PIXELS)
    outlines, ids, _ = detector.detectMarkers(grey)
    marker_ids = [] if ids is None else ids.ravel().tolist()
    expected_ids = {marker.id for marker in camera.markers or ()}
    return {
        int(marker_id): (outline.reshape(4, 2).mean(axis=0) + 0.5) / grey.shape[::-1]
        for marker_id, outline in zip(marker_ids, outlines, strict=True)
        if marker_id in expected_ids and marker_ids.count(marker_id) == 1
    }


def check_aspect_ratio(
    bed: Bed, size_px: tuple[int, int], calibrated_px: FloatArray | None
) -> None:
    width, height = bed.size_m if calibrated_px is None else calibrated_px
    stretch = size_px[0] / size_px[1] * height / width
    if max(stretch, 1 / stretch) > (
        UNCALIBRATED_ASPECT_TOLERANCE if calibrated_px is None else CALIBRATED_ASPECT_TOLERANCE
    ):
        reference = (
            "the bed" if calibrated_px is None else f"its calibration ({width:g} × {height:g})"
        )
        message = f"the photo ({size_px[0]} × {size_px[1]}) is not the shape of {reference}"
        advice = "Give camera.corners_px or camera.markers for photos like this in the bed file."
        raise UnusableFrameError("wrong_shape", message, advice)


class CameraGeometry:
    """A homography and lens model. `anchors` has rows of x_m, y_m and normalised image x, y."""

    def __init__(self, bed: Bed, anchors: FloatArray, size_px: tuple[int, int]) -> None:
        camera = bed.camera or Camera()
        self._size_m = np.array(bed.size_m)
        self._lens, self._distortion = get_lens_model(camera)
        points_m = np.ascontiguousarray(anchors[:, :2])
        image_points = np.ascontiguousarray(anchors[:, None, 2:])
        rays = cv2.undistortPoints(image_points, self._lens, self._distortion)
        self._to_bed = cv2.findHomography(rays, points_m)[0]
        if self._to_bed is None or np.abs(
            cv2.perspectiveTransform(rays, self._to_bed)[:, 0] - points_m
        ).max() > MAX_MARKER_ERROR_M or not self._is_homography_valid(bed):  # fmt: skip
            advice = "Check each marker's id and position in the bed file."
            message = "the markers are not where the bed file says"
            raise UnusableFrameError("markers_misplaced", message, advice)
        self.viewpoint_m = None if camera.position_m is None else np.array(camera.position_m)
        if camera.lens and self.viewpoint_m is None:
            self.viewpoint_m = _estimate_camera_position(points_m, rays)
        area_m2 = self._size_m.prod()
        corners = cv2.perspectiveTransform(
            get_bed_corners_m(bed)[None], np.linalg.inv(self._to_bed)
        )
        area = cv2.contourArea(corners.astype(np.float32)) * np.linalg.det(self._lens)
        self.photo_pixels_per_m = np.sqrt(area * np.prod(size_px) / area_m2)
        max_resolution = min(self.photo_pixels_per_m, np.sqrt(WORKING_PIXELS / area_m2))
        self.pixels_per_m = max(max_resolution, MIN_PIXELS_PER_M)

    def _build_sampling_map(self, drift: FloatArray) -> np.ndarray:
        """Return the normalised source coordinates of each top-view pixel, after `drift`."""
        size = np.rint(self._size_m * self.pixels_per_m).astype(int)
        x, y = size / self._size_m
        to_view = np.array([[x, 0, -0.5], [0, -y, size[1] - 0.5], [0, 0, 1]]) @ self._to_bed
        image_points, _ = cv2.initUndistortRectifyMap(
            self._lens, self._distortion, to_view, np.eye(3), size.tolist(), cv2.CV_32FC2
        )
        return cv2.perspectiveTransform(image_points, drift)

    def project_points(self, points_m: FloatArray, drift: FloatArray) -> np.ndarray:
        """Project soil points to normalised image coordinates, after the homography `drift`."""
        rays = cv2.perspectiveTransform(points_m[None], np.linalg.inv(self._to_bed))[0]
        rays = np.column_stack([rays, np.ones(len(rays))])
        image_points, _ = cv2.projectPoints(
            rays, np.zeros(3), np.zeros(3), self._lens, self._distortion
        )
        return cv2.perspectiveTransform(image_points.reshape(1, -1, 2), drift)[0]

    def warp_to_top_view(self, rgb: UInt8Array, drift: FloatArray) -> tuple[UInt8Array, BoolArray]:
        """Return the bed's top view (x right, y up), and a mask of the pixels inside the photo."""
        excess = (self.photo_pixels_per_m / self.pixels_per_m) ** 2
        if excess > 1.5:
            rgb = downscale_image(rgb, rgb.size / 3 / excess)
        image_points = self._build_sampling_map(drift)
        width, height = rgb.shape[1::-1]
        x, y = cv2.split(
            cv2.transform(image_points, np.array([[width, 0, -0.5], [0, height, -0.5]]))
        )
        view = cv2.remap(rgb, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        return np.asarray(view, np.uint8), cv2.inRange(image_points, np.zeros(2), np.ones(2)) > 0

    def _is_homography_valid(self, bed: Bed) -> bool:
        """Return False if the homography's horizon crosses the bed, as with swapped markers."""
        depths = (
            np.column_stack([get_bed_corners_m(bed), np.ones(4)]) @ np.linalg.pinv(self._to_bed)[2]
        )
        return bool((depths > 0).all() or (depths < 0).all())


def get_lens_model(camera: Camera) -> tuple[FloatArray, FloatArray]:
    """Return the camera matrix in normalised coordinates, and the distortion coefficients."""
    if camera.lens is None or camera.image_size_px is None:
        return np.eye(3), np.zeros(5)
    lens = camera.lens
    size = np.array(camera.image_size_px)
    centre = np.full(2, 0.5) if lens.centre_px is None else np.add(lens.centre_px, 0.5) / size
    matrix = np.diag([*(lens.focal_px / size), 1])
    matrix[:2, 2] = centre
    return matrix, np.pad(np.array(lens.distortion, float), (0, 5 - len(lens.distortion)))


def _estimate_camera_position(points_m: FloatArray, rays: np.ndarray) -> FloatArray:
    on_soil = np.column_stack([points_m, np.zeros(len(points_m))])
    _, rotation, translation = cv2.solvePnP(on_soil, rays, np.eye(3), np.zeros(5))
    x, y, z = (-cv2.Rodrigues(rotation)[0].T @ translation).ravel()
    # With left-handed bed axes the solution is below the soil.
    return np.array([x, y, abs(z)])
