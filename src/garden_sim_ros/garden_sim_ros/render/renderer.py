"""Composites soil and plant sprites, then applies lighting and sensor noise."""

import math

import cv2
import numpy as np

from garden_core.arrays import FloatArray, IntArray, UInt8Array
from garden_core.bed import Bed
from garden_core.bed.camera import GantryCamera
from garden_core.records import Stage
from garden_sim_ros.render.foliage import get_species_foliage, jitter_colour
from garden_sim_ros.render.ground import FloatImage, generate_smooth_noise, paint_soil
from garden_sim_ros.render.leaves import paint_plant

PIXELS_PER_M = 300
MAX_PIXELS = 3e6
# A sprite is regenerated each time the radius grows by this factor, and scaled in between.
REPAINT_GROWTH = 1.2
WILTED_TINT = (1.16, 0.98, 0.8, 1.0)
# A plant is drawn no higher than this fraction of a gantry camera's height.
MAX_HEIGHT_FRACTION = 0.7
# Identifiers of independent random streams.
SOIL_STREAM, PLANT_STREAM, LIGHT_STREAM = range(3)

Viewpoint = tuple[float, float, float]


class Renderer:
    """Renders overhead images of exactly the bed, with x to the right and y upwards.

    A plant's leaves have the area of the model's disc. An image depends only on the seed and
    the call's arguments.

    Args:
        bed: The bed to render.
        seed: Determines the soil texture, the leaves and each day's lighting.
        pixels_per_m: The resolution. Defaults to `PIXELS_PER_M`, reduced to fit `MAX_PIXELS`.
        viewpoint_m: The camera's (x, y, z) in m, for parallax. None is orthographic.
        weed_positions_m: Rows of x and y. These weeds follow the bed's plants in every array.
    """

    def __init__(
        self,
        bed: Bed,
        seed: int,
        pixels_per_m: float | None = None,
        viewpoint_m: Viewpoint | None = None,
        weed_positions_m: FloatArray | None = None,
    ) -> None:
        width, length = bed.size_m
        self._scale = pixels_per_m or min(PIXELS_PER_M, math.sqrt(MAX_PIXELS / (width * length)))
        self._shape = (round(length * self._scale), round(width * self._scale))
        self._seed = seed
        self._length_m = length
        self._viewpoint_m = viewpoint_m
        self._positions_m = bed.positions_m
        self._foliage = [
            get_species_foliage(
                plant.species, bed.get_species(plant.species).leaf_colour == "red", seed
            )
            for plant in bed.plants
        ]
        if weed_positions_m is not None:
            self._positions_m = np.concatenate([self._positions_m, weed_positions_m])
            self._foliage += [get_species_foliage("weed", False, seed)] * len(weed_positions_m)
        self._soil = paint_soil(
            self._shape, self._scale, np.random.default_rng([seed, SOIL_STREAM])
        )
        # By plant and size. Pruned and wilting plants return to earlier sizes.
        self._sprites: dict[tuple[int, int], tuple[UInt8Array, float]] = {}

    def render_image(
        self, day: int, radius_m: FloatArray, height_m: FloatArray, stage: UInt8Array
    ) -> UInt8Array:
        return self.render_labelled_image(day, radius_m, height_m, stage)[0]

    def render_labelled_image(
        self, day: int, radius_m: FloatArray, height_m: FloatArray, stage: UInt8Array
    ) -> tuple[UInt8Array, np.ndarray]:
        """Return the RGB image, and each pixel's plant index (-1 for soil)."""
        return self._render_region(
            day, radius_m, height_m, stage, self._viewpoint_m, np.zeros(2, int), self._shape
        )

    def render_gantry_photo(
        self,
        day: int,
        radius_m: FloatArray,
        height_m: FloatArray,
        stage: UInt8Array,
        camera: GantryCamera,
        position_m: tuple[float, float],
    ) -> UInt8Array:
        """Return `camera`'s photo, in perspective, with the tool mount at `position_m`."""
        x_m, y_m = np.add(position_m, camera.offset_m)
        to_pixels = self._scale * camera.pixel_to_bed * [[1], [-1]]
        half_size_px = np.array(camera.image_size_px) / 2
        centre = np.array([x_m, self._length_m - y_m]) * self._scale - 0.5
        half_extent = np.abs(to_pixels) @ half_size_px + 2
        corner = np.floor(centre - half_extent).astype(int)
        columns, rows = np.ceil(2 * half_extent).astype(int).tolist()
        height_m = np.minimum(height_m, MAX_HEIGHT_FRACTION * camera.height_m)
        region, _ = self._render_region(
            day, radius_m, height_m, stage, (x_m, y_m, camera.height_m), corner, (rows, columns)
        )
        matrix = np.column_stack([to_pixels, centre - corner - to_pixels @ (half_size_px - 0.5)])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(region, matrix, camera.image_size_px, flags=flags))

    def _render_region(
        self,
        day: int,
        radius_m: FloatArray,
        height_m: FloatArray,
        stage: UInt8Array,
        viewpoint_m: Viewpoint | None,
        corner_px: IntArray,
        shape: tuple[int, int],
    ) -> tuple[UInt8Array, np.ndarray]:
        """Render `shape` pixels from (column, row) `corner_px`. Soil repeats outside the bed."""
        rng = np.random.default_rng([self._seed, LIGHT_STREAM, day % 2**32])
        sun_angle = rng.uniform(0.4, 2.7)
        shadow_strength = rng.uniform(0.25, 0.5)
        translation = np.column_stack([np.eye(2), -corner_px])
        soil = cv2.warpAffine(
            self._soil,
            translation,
            shape[::-1],
            flags=cv2.INTER_NEAREST,
            borderMode=cv2.BORDER_WRAP,
        )
        image = np.asarray(soil, np.float32)
        labels = np.full(shape, -1, np.int16)
        for plant in np.argsort(-np.asarray(height_m), kind="stable")[::-1]:
            if radius_m[plant] <= 0:
                continue
            layer, window = self._project_sprite(
                plant, radius_m[plant], height_m[plant], viewpoint_m, corner_px, shape
            )
            if layer is None:
                continue
            tint = WILTED_TINT if stage[plant] == Stage.WILTING else (1.0,) * 4
            layer = cv2.multiply(layer, tint, scale=1 / 255, dtype=cv2.CV_32F)
            opacity = layer[..., 3]
            offset = self._get_shadow_offset_px(radius_m[plant])
            shift = [[1, 0, offset * math.cos(sun_angle)], [0, 1, offset * math.sin(sun_angle)]]
            shadow = cv2.warpAffine(opacity, np.array(shift), opacity.shape[::-1])
            shadow = cv2.blur(shadow, (int(offset) | 1,) * 2)
            transmittance = cv2.cvtColor(
                (1 - opacity) * (1 - shadow_strength * shadow), cv2.COLOR_GRAY2RGB
            )
            image[window] *= transmittance
            image[window] += cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB)
            labels[window][opacity > 0.5] = plant
        return self._apply_exposure(image, rng), labels

    def _get_shadow_offset_px(self, radius_m: float) -> float:
        return min(0.2 * radius_m, 0.02) * self._scale

    def _project_sprite(
        self,
        plant: int,
        radius_m: float,
        height_m: float,
        viewpoint_m: Viewpoint | None,
        corner_px: IntArray,
        shape: tuple[int, int],
    ) -> tuple[np.ndarray | None, tuple[slice, slice]]:
        """Return the scaled sprite, or None if it is out of view, and its window in the image."""
        sprite, painted_radius_px = self._get_sprite(plant, radius_m)
        position = self._positions_m[plant]
        if viewpoint_m:
            *camera_xy, camera_height = viewpoint_m
            magnification = camera_height / (camera_height - height_m)
            position, radius_m = (
                camera_xy + magnification * (position - camera_xy),
                magnification * radius_m,
            )
        centre = (
            np.array([position[0], self._length_m - position[1]]) * self._scale - 0.5 - corner_px
        )
        zoom = radius_m * self._scale / painted_radius_px
        half_extent = zoom * len(sprite) / 2 + self._get_shadow_offset_px(radius_m) + 1
        low = np.maximum(centre - half_extent, 0).astype(int)
        high = np.minimum(centre + half_extent + 1, shape[::-1]).astype(int)
        window = (slice(low[1], high[1]), slice(low[0], high[0]))
        if (high <= low).any():
            return None, window
        origin = centre - low - zoom * (len(sprite) - 1) / 2
        matrix = np.column_stack([zoom * np.eye(2), origin])
        return cv2.warpAffine(sprite, matrix, (high - low).tolist()), window

    def _get_sprite(self, plant: int, radius_m: float) -> tuple[UInt8Array, float]:
        """Return the cached sprite for this size, and its equal-area radius in pixels."""
        size = math.ceil(math.log(radius_m, REPAINT_GROWTH))
        if (plant, size) not in self._sprites:
            rng = np.random.default_rng([self._seed, PLANT_STREAM, plant])
            foliage = jitter_colour(self._foliage[plant], rng, 0.25)
            painted_m = REPAINT_GROWTH**size
            leaves = 2 if painted_m < 0.015 else int(62 * foliage.leafiness * painted_m**0.6)
            sprite = paint_plant(foliage, leaves, max(1.1 * painted_m * self._scale, 2), rng)
            radius_px = math.sqrt(sprite[..., 3].sum() / math.pi)
            pixels = np.asarray(cv2.convertScaleAbs(sprite, alpha=255), np.uint8)
            self._sprites[plant, size] = pixels, radius_px
        return self._sprites[plant, size]

    def _apply_exposure(self, image: FloatImage, rng: np.random.Generator) -> UInt8Array:
        """Apply the day's brightness, white balance and cloud shadows, then sensor noise."""
        warmth = rng.uniform(-0.07, 0.07)
        daylight = 255 * rng.uniform(0.88, 1.25) * np.array([1 + warmth, 1, 1 - warmth, 0])
        clouds = 1 + 0.06 * generate_smooth_noise(image.shape[:2], 0.8 * self._scale, rng)
        image *= cv2.cvtColor(clouds, cv2.COLOR_GRAY2RGB)
        exposed = cv2.multiply(image, tuple(daylight))
        noise = rng.integers(-4, 5, image.shape, np.int8)
        return np.asarray(cv2.add(exposed, noise, dtype=cv2.CV_8U))
