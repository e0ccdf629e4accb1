"""Stitches the photos of a gantry scan into a top view of the bed.

The gantry's coordinates fix where each photo is. Matched keypoints in the overlaps refine the
camera's scale, rotation, tilt and distortion, and each photo's magnification by the soil's height.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from garden_core.arrays import FloatArray, StateDict, UInt8Array
from garden_core.bed.camera import GantryCamera
from garden_core.errors import InputError
from garden_perception.camera.geometry import CALIBRATED_ASPECT_TOLERANCE
from garden_perception.camera.keypoints import detect_keypoints, match_keypoints
from garden_perception.segmentation.inference import WORKING_PIXELS, downscale_image

# Photos are kept at this size at most, and searched for keypoints at the second.
MAX_PHOTO_PIXELS, SEARCH_PIXELS = 310_000, 80_000
MAX_KEYPOINTS = 600
# Enough for seedlings. A finer top view only takes longer to segment.
MAX_PIXELS_PER_M = 500
# A match may differ from the calibration's prediction by this fraction of the photos' distance.
MAX_CALIBRATION_ERROR = 0.25
# A pair's matches count if this many agree on a shift to within the tolerance.
MIN_PAIR_MATCHES, PAIR_TOLERANCE_M = 5, 0.012
# Of the photos that overlap a photo, only about this many of the nearest are matched with it.
NEIGHBOUR_COUNT = 8
# Prior SDs: of a match, of a photo's position and log magnification, and of the lens terms.
MATCH_SD_M, POSITION_SD_M, MAGNIFICATION_SD = 0.003, 0.002, 0.03
LENS_SD_M = np.array([0.03, 0.03, 0.004, 0.004, 0.004, 0.005, 0.005])
REWEIGHTING_ITERATIONS = 5
# The larger, the narrower the blend between adjacent photos.
BLEND_EXPONENT = 8
INVERSION_ITERATIONS = 5


class GantryPhoto(NamedTuple):
    position_m: tuple[float, float]  # of the tool mount, in the bed frame
    rgb: UInt8Array


class Alignment(NamedTuple):
    """Maps photo points to the bed. A point is (u, v) from the centre, in half photo widths."""

    lens: FloatArray  # [term, (x, y)]: metres for each term of `_expand_terms`
    centres_m: FloatArray  # [photo, (x, y)]
    magnification: FloatArray

    def to_bed(self, photo_index: int, points: FloatArray) -> FloatArray:
        offsets_m = self.magnification[photo_index] * _expand_terms(points) @ self.lens
        return self.centres_m[photo_index] + offsets_m

    def to_photo(self, photo_index: int, points_m: FloatArray) -> FloatArray:
        inverse = np.linalg.inv(self.magnification[photo_index] * self.lens[:2])
        points = (points_m - self.centres_m[photo_index]) @ inverse
        for _ in range(INVERSION_ITERATIONS):
            points += (points_m - self.to_bed(photo_index, points)) @ inverse
        return points


class _PairMatches(NamedTuple):
    first: int
    second: int
    first_points: FloatArray
    second_points: FloatArray


class Stitcher:
    """Stitches the scans of one camera. Each scan's calibration is the prior of the next.

    Args:
        camera: The calibration from the bed file.
        size_m: The bed's width and length.
        state_dict: A checkpoint, which is ignored if `camera` has changed.
    """

    def __init__(
        self, camera: GantryCamera, size_m: tuple[float, float], state_dict: StateDict | None = None
    ) -> None:
        self._camera = camera
        self._size_m = np.array(size_m)
        self._lens = np.zeros((len(LENS_SD_M), 2))
        self._lens[:2] = camera.pixel_to_bed.T * camera.image_size_px[0] / 2
        if state_dict is not None and state_dict["settings"] == camera.model_dump_json():
            self._lens = state_dict["lens"]

    def state_dict(self) -> StateDict:
        return {"settings": np.array(self._camera.model_dump_json()), "lens": self._lens}

    def stitch_photos(self, photos: Sequence[GantryPhoto]) -> UInt8Array:
        """Return the top view, x to the right and y upwards. What no photo shows is black.

        Raises:
            InputError: A photo's shape is not that of the calibration, or none shows the bed.
        """
        alignment = self.align_photos(photos)
        self._lens = alignment.lens
        pixels_per_m = min(
            MAX_PIXELS_PER_M,
            1 / self._camera.pixel_size_m,
            math.sqrt(WORKING_PIXELS / self._size_m.prod()),
        )
        return _blend_photos(photos, alignment, self._size_m, pixels_per_m)

    def align_photos(self, photos: Sequence[GantryPhoto]) -> Alignment:
        width, height = self._camera.image_size_px
        for photo in photos:
            rows, columns = photo.rgb.shape[:2]
            if abs(math.log(columns / rows * height / width)) > math.log(
                CALIBRATED_ASPECT_TOLERANCE
            ):
                raise InputError(
                    f"a photo ({columns} × {rows}) is not the shape of "
                    f"camera > gantry > image_size_px ({width} × {height})"
                )
        centres_m = np.add([photo.position_m for photo in photos], self._camera.offset_m)
        prior = Alignment(self._lens, centres_m, np.ones(len(photos)))
        pairs = _match_overlaps(photos, prior)
        return _fit_alignment(pairs, prior) if pairs else prior


def _expand_terms(points: FloatArray) -> FloatArray:
    """Return the terms for scale and rotation, for tilt, and for radial distortion."""
    u, v = points[..., 0], points[..., 1]
    squared_radius = u * u + v * v
    return np.stack([u, v, u * u, u * v, v * v, squared_radius * u, squared_radius * v], axis=-1)


def _get_half_size(rgb: UInt8Array) -> FloatArray:
    return np.array([1, rgb.shape[0] / rgb.shape[1]])


def _match_overlaps(photos: Sequence[GantryPhoto], prior: Alignment) -> list[_PairMatches]:
    keypoints = [
        detect_keypoints(downscale_image(photo.rgb, SEARCH_PIXELS), MAX_KEYPOINTS)
        for photo in photos
    ]
    half_size = _get_half_size(photos[0].rgb)
    points = [(2 * found.positions - 1) * half_size for found in keypoints]
    points_m = [prior.to_bed(index, found) for index, found in enumerate(points)]
    gaps_m = np.linalg.norm(prior.centres_m[:, None] - prior.centres_m, axis=-1)
    max_gaps_m = np.sort(gaps_m, axis=1)[:, : NEIGHBOUR_COUNT + 1].max(axis=1)
    to_photo = np.linalg.inv(prior.lens[:2])

    def select_overlap(index: int, other: int) -> np.ndarray:
        in_other = np.abs((points_m[index] - prior.centres_m[other]) @ to_photo)
        return np.flatnonzero((in_other < half_size * (1 + MAX_CALIBRATION_ERROR)).all(axis=1))

    pairs = []
    for first, second in combinations(range(len(photos)), 2):
        if gaps_m[first, second] > max_gaps_m[first]:
            continue
        in_first, in_second = select_overlap(first, second), select_overlap(second, first)
        matches = match_keypoints(
            keypoints[first].descriptors[in_first], keypoints[second].descriptors[in_second]
        )
        in_first, in_second = in_first[matches[:, 0]], in_second[matches[:, 1]]
        shifts_m = points_m[first][in_first] - points_m[second][in_second]
        is_plausible = np.hypot(*shifts_m.T) < MAX_CALIBRATION_ERROR * gaps_m[first, second]
        agreement = np.linalg.norm(shifts_m[:, None] - shifts_m, axis=-1) < PAIR_TOLERANCE_M
        is_inlier = is_plausible & (agreement.sum(axis=1) >= MIN_PAIR_MATCHES)
        if is_inlier.sum() >= MIN_PAIR_MATCHES:
            matched = points[first][in_first[is_inlier]], points[second][in_second[is_inlier]]
            pairs.append(_PairMatches(first, second, *matched))
    return pairs


def _fit_alignment(pairs: Sequence[_PairMatches], prior: Alignment) -> Alignment:
    """Minimise the matches' distances in the bed, by Gauss-Newton steps with a Cauchy loss."""
    counts = [len(pair.first_points) for pair in pairs]
    photo_count, match_count = len(prior.centres_m), sum(counts)
    indices = np.repeat([pair[:2] for pair in pairs], counts, axis=0).T
    terms = _expand_terms(np.concatenate([pair[2:] for pair in pairs], axis=1))
    selectors = [
        sparse.csr_array(
            (np.ones(match_count), (range(match_count), side)), (match_count, photo_count)
        )
        for side in indices
    ]
    difference = selectors[0] - selectors[1]
    prior_sd = np.concatenate(
        [LENS_SD_M, np.full(photo_count, POSITION_SD_M)] * 2
        + [np.full(photo_count, MAGNIFICATION_SD)]
    )
    change = np.zeros(len(prior_sd))
    alignment = prior
    for iteration in range(REWEIGHTING_ITERATIONS):
        scales = alignment.magnification[indices][..., None]
        term_difference = scales[0] * terms[0] - scales[1] * terms[1]
        residual_m = difference @ alignment.centres_m + term_difference @ alignment.lens
        offsets_m = terms @ alignment.lens
        shared = sparse.hstack([sparse.csr_array(term_difference), difference])
        by_magnification = [
            selectors[0] * offsets_m[0, :, axis, None] - selectors[1] * offsets_m[1, :, axis, None]
            for axis in (0, 1)
        ]
        jacobian = sparse.block_array(
            [[shared, None, by_magnification[0]], [None, shared, by_magnification[1]]]
        )
        # A pair's matches have correlated errors, so their total weight grows only slowly.
        weight = np.repeat(np.power(counts, -0.5), counts) / MATCH_SD_M**2
        if iteration:
            weight /= 1 + (residual_m**2).sum(axis=1) / MATCH_SD_M**2
        weighted = jacobian.T * np.tile(weight, 2)
        hessian = sparse.csc_array(weighted @ jacobian + sparse.diags_array(prior_sd**-2))
        change -= spsolve(hessian, weighted @ residual_m.T.ravel() + change / prior_sd**2)
        by_axis = change[:-photo_count].reshape(2, -1).T
        alignment = Alignment(
            prior.lens + by_axis[: len(LENS_SD_M)],
            prior.centres_m + by_axis[len(LENS_SD_M) :],
            1 + change[-photo_count:],
        )
    return alignment


def _blend_photos(
    photos: Sequence[GantryPhoto], alignment: Alignment, size_m: FloatArray, pixels_per_m: float
) -> UInt8Array:
    """Warp the photos to the top view, equalise their exposure, and prefer each one's centre."""
    size_px = np.rint(size_m * pixels_per_m).astype(int)
    warped = [
        _warp_photo(photo.rgb, index, alignment, size_m, size_px)
        for index, photo in enumerate(photos)
    ]
    total = np.zeros((*size_px[::-1], 4), np.float32)
    if not any(warped):
        raise InputError("no photo of the scan shows the bed; check gantry > home_m")
    corners, layers, weights = zip(*filter(None, warped), strict=True)
    masks = [255 * (weight > 0).view(np.uint8) for weight in weights]
    compensator = cv2.detail.ChannelsCompensator()
    compensator.feed(corners, layers, masks)
    for index, ((left, top), layer, weight) in enumerate(
        zip(corners, layers, weights, strict=True)
    ):
        layer = compensator.apply(index, (left, top), layer, masks[index])
        window = total[top : top + layer.shape[0], left : left + layer.shape[1]]
        window += weight[..., None] * np.dstack([layer, np.ones_like(weight)])
    return np.rint(total[..., :3] / np.maximum(total[..., 3:], 1e-30)).astype(np.uint8)


def _warp_photo(
    rgb: UInt8Array, index: int, alignment: Alignment, size_m: FloatArray, size_px: np.ndarray
) -> tuple[tuple[int, int], UInt8Array, np.ndarray] | None:
    """Return the photo's corner, pixels and weights in the top view; None if it is outside."""
    half_size = _get_half_size(rgb)
    scale, origin_m = size_px / size_m * (1, -1), np.array([0, size_m[1]])
    outline_m = alignment.to_bed(index, half_size * [(-1, -1), (-1, 1), (1, -1), (1, 1)])
    outline = (outline_m - origin_m) * scale
    low, high = (np.clip(end, 0, size_px).astype(int) for end in (outline.min(0), outline.max(0)))
    if (high - low < 2).any():
        return None
    pixels = np.stack(np.meshgrid(range(low[0], high[0]), range(low[1], high[1])), axis=-1) + 0.5
    fractions = alignment.to_photo(index, origin_m + pixels / scale) / half_size
    rgb = downscale_image(rgb, np.ptp(outline, axis=0).prod())
    source = ((fractions + 1) / 2 * rgb.shape[1::-1] - 0.5).astype(np.float32)
    x, y = cv2.split(source)
    layer = cv2.remap(rgb, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    weight = np.maximum(1 - fractions**2, 0).prod(axis=-1) ** BLEND_EXPONENT
    return (int(low[0]), int(low[1])), np.asarray(layer, np.uint8), weight.astype(np.float32)
