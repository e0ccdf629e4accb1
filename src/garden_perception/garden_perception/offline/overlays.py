"""Draws and encodes masks and overlays."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from garden_core.arrays import BoolArray, UInt8Array
from garden_core.records import GardenState
from garden_perception.camera.geometry import apply_parallax, get_bed_corners_m

if TYPE_CHECKING:
    from garden_perception.estimator import Estimator

OUTLINE_RGB, PLANT_RGB, WEED_RGB = (255, 255, 255), (0, 225, 255), (255, 150, 0)
LEAF_RGB = (255, 80, 220)
SOIL_BRIGHTNESS = 0.6
_ANGLES = np.linspace(0, 2 * np.pi, 60)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def encode_mask_png(logits: np.ndarray, size_px: tuple[int, int]) -> bytes:
    """Return a PNG with 255 for plant. Resizing precedes thresholding, for smooth edges."""
    levels = np.clip(np.ceil(8 * logits) + 127, 0, 255).astype(np.uint8)
    _, mask = cv2.threshold(cv2.resize(levels, size_px), 127, 255, cv2.THRESH_BINARY)
    return cv2.imencode(".png", mask)[1].tobytes()


def create_overlay(rgb: UInt8Array, is_plant: BoolArray) -> UInt8Array:
    """Return the photo with its soil dimmed and its plants outlined."""
    image = np.asarray(cv2.convertScaleAbs(rgb, alpha=SOIL_BRIGHTNESS), np.uint8)
    mask = is_plant.astype(np.uint8)
    cv2.copyTo(rgb, mask, image)
    outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(image, outlines, -1, OUTLINE_RGB)
    return image


def draw_state(image: UInt8Array, estimator: Estimator, state: GardenState) -> None:
    """Outline each plant's leaves, and draw a circle around each plant and weed, in place."""
    bed, view = estimator.bed, estimator.view
    assert view is not None
    size = np.array(image.shape[1::-1])

    def draw_polygon(points_m: np.ndarray, colour: tuple[int, int, int]) -> np.ndarray:
        pixels = np.rint(view.geometry.project_points(points_m, view.drift) * size).astype(np.int32)
        cv2.polylines(image, [pixels], True, colour, 1, cv2.LINE_AA)
        return pixels.mean(axis=0)

    draw_polygon(get_bed_corners_m(bed), PLANT_RGB)
    if (labels := estimator.plant_labels) is not None:
        cell_m = np.divide(bed.size_m, labels.shape[::-1])
        for plant in np.unique(labels[labels >= 0]):
            mask = (labels == plant).astype(np.uint8)
            for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
                draw_polygon((outline[:, 0] + 0.5) * cell_m, LEAF_RGB)
    centres, zoom = apply_parallax(estimator.centres_m, state.height_m, view.geometry.viewpoint_m)
    for plant_number, (centre, radius) in enumerate(
        zip(centres, state.radius_m * zoom, strict=True), 1
    ):
        middle = draw_polygon(centre + radius * _CIRCLE, PLANT_RGB)
        left, bottom = (middle + np.array([4, -4])).astype(int).tolist()
        (width, height), _ = cv2.getTextSize(str(plant_number), 0, 0.45, 1)
        cv2.rectangle(image, (left - 1, bottom + 2), (left + width, bottom - height), 0, -1)
        cv2.putText(image, str(plant_number), (left, bottom), 0, 0.45, PLANT_RGB, 1, cv2.LINE_AA)
    for x, y, radius in zip(state.weed_x_m, state.weed_y_m, state.weed_radius_m, strict=True):
        draw_polygon((x, y) + (radius + 0.015) * _CIRCLE, WEED_RGB)


def encode_jpeg(rgb: UInt8Array) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes()
