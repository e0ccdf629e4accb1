"""Synthetic backgrounds without live plants: soils, mulches, litter and hardware."""

import colorsys

import cv2
import numpy as np

from garden_core.arrays import FloatArray, UInt8Array
from garden_perception.segmentation.training.canopies import (
    SIDE,
    distort_sprite,
    paste_sprite,
    sample_log_uniform,
)
from garden_sim_ros.render.foliage import sample_foliage
from garden_sim_ros.render.ground import FloatImage, generate_smooth_noise, paint_soil
from garden_sim_ros.render.leaves import paint_plant

SHAPE = (SIDE, SIDE)
# The lowest and highest hue (in turns), saturation and value of each material.
LOAM = (0.04, 0.1, 0.2), (0.13, 0.55, 0.75)
CLAY = (0.025, 0.3, 0.35), (0.07, 0.65, 0.7)
PEAT = (0.02, 0.05, 0.1), (0.12, 0.45, 0.3)
SILT = (0.09, 0.03, 0.3), (0.165, 0.35, 0.8)
STRAW = (0.06, 0.1, 0.5), (0.135, 0.55, 0.95)
BARK = (0.035, 0.3, 0.2), (0.1, 0.65, 0.65)
STONE = (0.0, 0.0, 0.2), (1.0, 0.12, 1.0)
BLUE_PLASTIC = (0.55, 0.3, 0.3), (0.66, 1.0, 1.0)
ORANGE_PLASTIC = (0.01, 0.55, 0.7), (0.14, 0.95, 1.0)
GREEN_PLASTIC = (0.28, 0.15, 0.2), (0.48, 0.6, 0.6)
TIMBER = (0.0, 0.15, 0.3), (0.12, 0.55, 0.85)
BLACK_PLASTIC = (0.0, 0.0, 0.03), (1.0, 0.15, 0.22)


def generate_ground(seed: int) -> UInt8Array:
    rng = np.random.default_rng([0, seed])
    selector = rng.random()
    if selector < 0.14:
        ground = paint_soil(SHAPE, rng.uniform(150, 600), rng)
    elif selector < 0.24:
        ground = np.full(
            (*SHAPE, 3), _sample_colour(rng, STONE, BLACK_PLASTIC, LOAM, STRAW), np.float32
        )
    else:
        ground = _generate_clods(rng)
    image = np.clip(255 * ground, 0, 255).astype(np.uint8)
    for material, aspect_ratio in (STRAW, 25), (BARK, 3), (STONE, 1.3):
        if rng.random() < 0.3:
            _scatter_debris(image, rng, material, aspect_ratio)
    for _ in range(rng.poisson(2) * (rng.random() < 0.4)):
        _add_hardware(image, rng)
    for _ in range(rng.integers(1, 3) * (rng.random() < 0.25)):
        _add_board(image, rng)
    grain = 1 + rng.uniform(0, 0.08) * _generate_fractal_noise(rng)
    return np.clip(image * grain[..., None], 0, 255).astype(np.uint8)


def generate_litter(seed: int) -> UInt8Array:
    """Return fallen leaves, from grey to rust, as an RGBA image with premultiplied alpha."""
    rng = np.random.default_rng([2, seed])
    litter = np.zeros((*SHAPE, 4), np.float32)
    for _ in range(rng.integers(1, 8)):
        hue, saturation, value = rng.uniform((12, 0.05, 0.35), (45, 0.7, 0.9))
        foliage = sample_foliage(rng, red=False)._replace(
            hue=hue,
            saturation=saturation,
            value=value,
            width=rng.uniform(0.07, 0.33),
            tip=rng.uniform(0.6, 1.3),
            stalk=rng.uniform(0, 0.15),
            ruffle=rng.uniform(0, 0.3) ** 2,
            blister=rng.uniform(0, 0.3) ** 2,
            veins=rng.uniform(0, 0.6) ** 2,
        )
        length_px = sample_log_uniform(rng, 20, 220)
        leaf = distort_sprite(paint_plant(foliage, 1, length_px, rng), rng)
        for _ in range(int(sample_log_uniform(rng, 1, 5))):
            paste_sprite(litter, leaf, rng)
    return np.clip(255 * litter, 0, 255).astype(np.uint8)


def _sample_colour(rng: np.random.Generator, *materials: tuple) -> FloatArray:
    return np.array(colorsys.hsv_to_rgb(*rng.uniform(*materials[rng.integers(len(materials))])))


def _generate_fractal_noise(rng: np.random.Generator) -> FloatImage:
    sizes = np.array([1.5, 4, 10, 30])
    weights = sizes ** rng.uniform(-0.3, 0.6)
    octaves = [generate_smooth_noise(SHAPE, size, rng) for size in sizes]
    return np.tensordot(weights / np.linalg.norm(weights), octaves, 1).astype(np.float32)


def _generate_clods(rng: np.random.Generator) -> FloatImage:
    """Lumps of several sizes, lit from one side, with dark crevices between them."""
    clod_px = sample_log_uniform(rng, 5, 90)
    height, tone = np.full(SHAPE, -np.inf, np.float32), np.zeros(SHAPE, np.float32)
    rows, columns = np.indices(SHAPE, np.float32)
    for size in clod_px, clod_px / 2, clod_px / 4 + 1:
        centres = (rng.random(SHAPE) > size**-2).astype(np.uint8)
        distance, clod = cv2.distanceTransformWithLabels(centres, cv2.DIST_L2, 5)
        lift, shade = rng.standard_normal((2, int(clod.max()) + 1), np.float32)
        dome = 0.3 * size * lift[clod] - 1.5 * distance**2 / size
        bent = [
            axis + 0.1 * size * generate_smooth_noise(SHAPE, size / 2, rng)
            for axis in (columns, rows)
        ]
        dome, shade = (
            cv2.remap(layer, bent[0], bent[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
            for layer in (dome, shade[clod])
        )
        tone, height = np.where(dome > height, shade, tone), np.maximum(height, dome)
    height = cv2.GaussianBlur(height, (0, 0), 0.8) + rng.uniform(
        0.2, 1.2
    ) * _generate_fractal_noise(rng)
    hollow = np.maximum(cv2.GaussianBlur(height, (0, 0), clod_px / 3) - height, 0) / clod_px
    sun = np.tanh(np.gradient(height, axis=0))
    shadowed = np.max([np.roll(height, -step, 0) - 0.7 * step for step in (2, 5, 10, 18)], axis=0)
    light = np.exp(rng.uniform(0.05, 0.35) * sun - rng.uniform(1, 8) * hollow)
    light *= 1 - rng.uniform(0, 0.9) * np.clip(shadowed - height, 0, 1)
    light *= np.exp(rng.uniform(0, 0.3) * tone)
    first, second = (_sample_colour(rng, LOAM, LOAM, CLAY, PEAT, SILT, SILT) for _ in range(2))
    patches = generate_smooth_noise(SHAPE, 90, rng) + tone * rng.random()
    soil = first + (second - first) * (rng.random() * np.clip(patches, 0, 1))[..., None]
    algae = np.clip(
        generate_smooth_noise(SHAPE, 50, rng) + 0.5 * _generate_fractal_noise(rng), 0, 1.5
    )
    soil *= 1 - (rng.random() < 0.35) * rng.random() * algae[..., None] * [0.14, 0.04, 0.3]
    return (1.25 * soil * light[..., None]).astype(np.float32)


def _scatter_debris(
    image: UInt8Array, rng: np.random.Generator, material: tuple, aspect_ratio: float
) -> None:
    width_px = sample_log_uniform(rng, 2, 60) / aspect_ratio**0.6
    count = min(sample_log_uniform(rng, 0.005, 1.5) * SIDE**2 / (aspect_ratio * width_px**2), 1500)
    base = _sample_colour(rng, material)
    for _ in range(int(count) + 1):
        turns = (np.arange(7) + rng.random(7)) * 2 * np.pi / 7
        outline = (aspect_ratio * np.cos(turns) + 1j * np.sin(turns)) * np.exp(6.3j * rng.random())
        outline = outline * width_px * rng.uniform(0.2, 0.8) + complex(*rng.uniform(0, SIDE, 2))
        points = (8 * np.column_stack([outline.real, outline.imag])).astype(np.int32)
        paint = 255 * base * rng.uniform(0.6, 1.25)
        for offset, tone in (int(6 + width_px), 0.25), (0, 1):
            cv2.fillPoly(image, [points + offset], (tone * paint).tolist(), cv2.LINE_AA, 3)


def _add_board(image: UInt8Array, rng: np.random.Generator) -> None:
    """A timber board with grain along its length."""
    width = int(sample_log_uniform(rng, 12, 120))
    streaks = rng.standard_normal((width // 3 + 2, rng.integers(3, 20)), np.float32)
    grain = np.exp(rng.uniform(0.03, 0.2) * cv2.resize(streaks, (2 * SIDE, width)))
    board = 255 * _sample_colour(rng, TIMBER) * grain[..., None] ** np.array([0.7, 1, 1.4])
    board[-width // 4 :] *= rng.uniform(0.4, 1)
    matrix = cv2.getRotationMatrix2D((SIDE, width / 2), rng.uniform(0, 360), 1)
    matrix[:, 2] = matrix[:, 2] + rng.uniform(0, SIDE, 2) - (SIDE, width / 2)
    pixels = board.clip(0, 255).astype(np.uint8)
    cv2.warpAffine(pixels, matrix, SHAPE, image, borderMode=cv2.BORDER_TRANSPARENT)


def _add_hardware(image: UInt8Array, rng: np.random.Generator) -> None:
    """A hose, rail, board, pot rim or label."""
    materials = STONE, STONE, STRAW, BARK, BLACK_PLASTIC, BLUE_PLASTIC, ORANGE_PLASTIC
    paint = 255 * _sample_colour(rng, *materials, GREEN_PLASTIC)
    centre, selector = rng.uniform(0, SIDE, 2), rng.random()
    size = sample_log_uniform(rng, 20, 1500), sample_log_uniform(rng, 4, 110)
    box = cv2.boxPoints((tuple(centre), size, rng.uniform(0, 180))).astype(np.int32)
    for offset, tone in (int(rng.integers(1, 6)), 0.3), (0, 1):
        colour = (tone * paint).tolist()
        if selector < 0.75:
            cv2.fillPoly(image, [box + offset], colour, cv2.LINE_AA)
        else:
            middle = (centre + offset).astype(int).tolist()
            cv2.circle(image, middle, int(size[0] / 4), colour, int(size[1] / 4), cv2.LINE_AA)
