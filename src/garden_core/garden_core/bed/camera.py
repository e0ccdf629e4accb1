"""The bed file's `camera` section. Without one, a photo is taken to show exactly the bed."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from garden_core.arrays import FloatArray
from garden_core.bed.base_model import BedConfigModel, BedPath, make_validation_error

Point = tuple[float, float]
Pixels = Annotated[int, Field(ge=16, le=20_000)]
_FIXED_CAMERA_KEYS = (
    "topic",
    "folder",
    "image_size_px",
    "corners_px",
    "markers",
    "lens",
    "position_m",
)


class Marker(BedConfigModel):
    """An ArUco marker lying at soil level; the position is that of its centre."""

    id: int = Field(ge=0, le=999)
    x_m: float
    y_m: float


class Lens(BedConfigModel):
    """OpenCV's pinhole model, for photos of `image_size_px`."""

    focal_px: float = Field(gt=0)
    centre_px: Point | None = None
    distortion: tuple[float, ...] = Field((), max_length=5)  # k1, k2, p1, p2, k3


class GantryCamera(BedConfigModel):
    """A camera that the gantry carries, calibrated in FarmBot's terms."""

    image_size_px: tuple[Pixels, Pixels] = (640, 480)
    pixel_size_m: float = Field(0.0006, ge=1e-5, le=0.01)  # on the soil
    # As FarmBot stores it. It takes its quarter turns in the opposite sense to the remainder.
    rotation_deg: float = Field(0.0, ge=-360, le=360)
    # The corner of the turned photo that is nearest to the bed's origin.
    origin: Literal["top_left", "top_right", "bottom_left", "bottom_right"] = "bottom_left"
    # From the tool mount to the photo's centre.
    offset_m: tuple[Annotated[float, Field(ge=-1, le=1)], Annotated[float, Field(ge=-1, le=1)]] = (
        0,
        0,
    )
    z_m: float = Field(0.0, ge=0, le=2)  # how far Z is lowered from home for a photo
    overlap: float = Field(0.2, ge=0.05, le=0.7)
    height_m: float = Field(0.5, ge=0.1, le=5)  # of the lens over the soil, for simulation

    @property
    def pixel_to_bed(self) -> FloatArray:
        """The matrix from a pixel offset (right, down) to a bed offset (x, y) in metres."""
        quarter_turns = math.ceil(abs(self.rotation_deg) / 90 - 0.5)
        angle = math.radians(self.rotation_deg + 180 * quarter_turns)
        cos, sin = math.cos(angle), math.sin(angle)
        signs = [[1 if "left" in self.origin else -1], [1 if "top" in self.origin else -1]]
        return self.pixel_size_m * np.array(signs) * np.array([[cos, sin], [-sin, cos]])

    @property
    def view_m(self) -> FloatArray:
        """The size along x and y of a rectangle that each photo contains."""
        size_px = np.array(self.image_size_px)
        matrix = np.abs(self.pixel_to_bed)
        view_m = self.pixel_size_m * (size_px if matrix[0, 0] > matrix[0, 1] else size_px[::-1])
        return view_m / (np.abs(np.linalg.inv(self.pixel_to_bed)) @ view_m / size_px).max()


class Camera(BedConfigModel):
    device: str | None = None
    topic: str | None = None
    folder: BedPath | None = None
    image_size_px: tuple[Pixels, Pixels] | None = None
    # Where the photo shows the bed's corners (0, 0), (width, 0), (width, length), (0, length).
    corners_px: tuple[Point, Point, Point, Point] | None = None
    markers: tuple[Marker, ...] | None = Field(default=None, min_length=4, max_length=100)
    marker_dictionary: Literal["4x4", "5x5", "6x6", "7x7"] = "4x4"
    lens: Lens | None = None
    position_m: tuple[float, float, Annotated[float, Field(ge=0.2, le=200)]] | None = None
    labelled_photos: BedPath | None = None
    model_directory: BedPath | None = None
    gantry: GantryCamera | None = None

    @property
    def has_source(self) -> bool:
        return any(source is not None for source in (self.device, self.topic, self.folder))

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        sources = [key for key in ("device", "topic", "folder") if getattr(self, key) is not None]
        if len(sources) > 1:
            raise make_validation_error(
                f"give either {sources[0]} or {sources[1]}, not both", sources[1]
            )
        for key in _FIXED_CAMERA_KEYS if self.gantry else ():
            if getattr(self, key) is not None:
                raise make_validation_error("is for a fixed camera, not one on the gantry", key)
        if self.corners_px and self.markers:
            raise make_validation_error("give either corners_px or markers, not both", "markers")
        if self.lens and not self.image_size_px:
            raise make_validation_error(
                "needs image_size_px, the photo size that it was measured at", "lens"
            )
        if self.corners_px and not _is_convex(self.corners_px):
            reason = "must go round the bed: (0, 0), (width, 0), (width, length), (0, length)"
            raise make_validation_error(reason, "corners_px")
        if self.markers:
            if len({marker.id for marker in self.markers}) < len(self.markers):
                raise make_validation_error("two markers have the same id", "markers")
            positions = np.array([(marker.x_m, marker.y_m) for marker in self.markers])
            if np.linalg.matrix_rank(positions - positions[0], tol=0.02) < 2:
                raise make_validation_error(
                    "lie on one line; put them near the bed's corners", "markers"
                )
        return self


def _is_convex(corners: tuple[Point, ...]) -> bool:
    sides = np.roll(corners, -1, axis=0) - corners
    following = np.roll(sides, -1, axis=0)
    turns = sides[:, 0] * following[:, 1] - sides[:, 1] * following[:, 0]
    return bool((turns > 0).all() or (turns < 0).all())
