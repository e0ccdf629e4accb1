"""Plants as textured OBJ meshes, with the leaves of the built-in renderer's species."""

import math

import cv2
import numpy as np

from garden_core.arrays import FloatArray, UInt8Array
from garden_runtime.gazebo.obj import format_obj
from garden_sim_ros.render.foliage import Foliage, get_leaf_rgb, jitter_colour
from garden_sim_ros.render.ground import generate_smooth_noise
from garden_sim_ros.render.leaves import GOLDEN_ANGLE

# A leaf is a strip of rows, each with a left edge, a midrib and a right edge.
BLADE_ROWS = 14
ACROSS = np.array([-1.0, 0.0, 1.0])
# The texture has this many leaf tiles, each with a different tint.
TINT_COUNT = 6
TILE_PX = 64
AREA_RASTER_PX = 400


def build_rosette(foliage: Foliage, leaf_count: int, rng: np.random.Generator) -> FloatArray:
    """Return vertices [leaf, row, across, xyz] of a plant with height 1 and projected area π."""
    along = (1 - np.cos(np.linspace(0, np.pi, BLADE_ROWS))) / 2
    width_profile = np.sin(np.pi * along ** (math.log(0.5) / math.log(foliage.widest_at)))
    first_angle = rng.uniform(0, 2 * np.pi)
    leaves = []
    for leaf in range(leaf_count):
        relative_index = leaf / max(leaf_count, 6)
        angle_jitter, stretch, tilt, phase = rng.uniform(-1, 1, 4)
        length = (1 - 0.82 * relative_index**2.2) * (1 + 0.08 * stretch)
        blade = min(length, (1 - foliage.stalk) * (1 - 0.3 * relative_index))
        margin = 1 + foliage.ruffle * np.sin(2 * np.pi * (foliage.waves * along + phase))
        half_width = np.maximum(
            foliage.width * blade * margin * np.abs(width_profile) ** foliage.tip, 0.01
        )
        # Blades are near the top, so that the taller of two plants occludes the other.
        midrib = 0.8 + 0.14 * relative_index + 0.06 * np.sin(2.4 * along)
        sideways = np.outer(half_width, ACROSS)
        height = midrib[:, None] + 0.12 * np.abs(sideways) + 0.1 * tilt * sideways
        outward = (length - blade * (1 - along))[:, None]
        flat = np.vstack([0.01j * ACROSS, outward + 1j * sideways])
        flat *= np.exp(1j * (first_angle + leaf * GOLDEN_ANGLE + 0.16 * angle_jitter))
        leaves.append(np.dstack([flat.real, flat.imag, np.vstack([np.zeros(3), height])]))
    vertices = np.array(leaves)
    vertices[..., :2] *= math.sqrt(math.pi / _compute_projected_area(vertices))
    return vertices


def generate_leaf_texture(foliage: Foliage, rng: np.random.Generator) -> UInt8Array:
    """RGB tiles side by side; a leaf runs from the bottom of one to its top."""
    along, across = np.mgrid[1 : 0 : TILE_PX * 1j, -1 : 1 : TILE_PX * 1j]
    chevrons = np.abs((6 * along - 1.6 * np.abs(across)) % 1 - 0.5) < 0.06
    vein_weight = foliage.veins * np.maximum(np.abs(across) < 0.07, 0.5 * chevrons)[..., None]
    tiles = []
    for _ in range(TINT_COUNT):
        colour = np.array(get_leaf_rgb(jitter_colour(foliage, rng, 0.45))) * rng.uniform(0.88, 1.15)
        bump = 0.6 * foliage.blister * generate_smooth_noise((TILE_PX, TILE_PX), 5, rng)
        light = 0.85 + 0.26 * along - 0.3 * across**4 + bump
        tiles.append(
            (1 - vein_weight) * colour * light[..., None] + vein_weight * (0.45 + 0.6 * colour)
        )
    return np.clip(255 * np.hstack(tiles), 0, 255).astype(np.uint8)


def format_rosette_obj(vertices: FloatArray) -> str:
    leaves, rows = vertices.shape[:2]
    leaf, row, column = np.indices(vertices.shape[:3])
    across = (leaf % TINT_COUNT + 0.5 + 0.48 * ACROSS[column]) / TINT_COUNT
    along = np.linalg.norm(vertices[:, :, 1:2, :2] - vertices[:, 1:2, 1:2, :2], axis=-1) * (row > 0)
    texture = np.stack([across, 0.01 + 0.98 * along / along.max(axis=1, keepdims=True)], axis=-1)
    normals = np.cross(np.gradient(vertices, axis=1), np.gradient(vertices, axis=2))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    index = np.arange(leaves * rows * 3).reshape(leaves, rows, 3)
    corners = [index[:, :-1, :-1], index[:, 1:, :-1], index[:, 1:, 1:], index[:, :-1, 1:]]
    return format_obj(vertices, texture, normals, np.stack(corners, axis=-1))


def format_rectangle_obj(width: float, length: float) -> str:
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)
    vertices = np.column_stack([corners * (width, length), np.zeros(4)])
    return format_obj(vertices, corners, np.tile([0.0, 0.0, 1.0], (4, 1)), np.arange(4))


def _compute_projected_area(vertices: FloatArray) -> float:
    """Return the area of the union of the leaves' vertical projections."""
    pixels_per_unit = AREA_RASTER_PX / 2.5
    mask = np.zeros((AREA_RASTER_PX, AREA_RASTER_PX), np.uint8)
    for leaf in vertices[..., :2] * pixels_per_unit + AREA_RASTER_PX / 2:
        outline = np.vstack([leaf[:, 0], leaf[::-1, 2]])
        cv2.fillPoly(mask, [outline.round().astype(np.int32)], 1)
    # fillPoly paints the outline's own pixels too, half of which lie outside it.
    inner = cv2.erode(mask, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    return (int(mask.sum()) + int(inner.sum())) / 2 / pixels_per_unit**2
