"""Synthetic plants on a transparent background, from seedlings to a closed canopy."""

import math
from functools import partial

import cv2
import numpy as np

from garden_core.arrays import UInt8Array
from garden_sim_ros.render.foliage import Foliage, get_leaf_rgb, jitter_colour, sample_foliage
from garden_sim_ros.render.ground import FloatImage, generate_smooth_noise
from garden_sim_ros.render.leaves import Sprite, paint_plant

SIDE = 384
# Of the red plants, these are smooth, compact rosettes in the colour of bark or clay.
BRICK_RED_PROBABILITY = 0.3
# Of the red and of the green plants, these are heads of frilled leaves, as of loose-leaf lettuce.
RED_HEAD_PROBABILITY, GREEN_HEAD_PROBABILITY = 0.45, 0.1
GRASS_PROBABILITY = 0.25
OUTLINE_POINT_COUNT = 160


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def generate_canopy(seed: int) -> UInt8Array:
    """Return an RGBA image with premultiplied alpha."""
    rng = np.random.default_rng([1, seed])
    canopy = np.zeros((SIDE, SIDE, 4), np.float32)
    closed = rng.random() < 0.12
    for _ in range(rng.integers(1, 4)):
        radius_px = sample_log_uniform(rng, 40 if closed else 4, 170)
        sprite = _generate_plant(radius_px, rng)
        count = sample_log_uniform(rng, 0.08, 1.5) * (SIDE / radius_px) ** 1.5 / 2
        for _ in range(30 if closed else min(int(count) + 1, 40)):
            paste_sprite(canopy, sprite, rng)
    return np.clip(255 * canopy + 0.5, 0, 255).astype(np.uint8)


def paste_sprite(image: FloatImage, sprite: Sprite, rng: np.random.Generator) -> None:
    """Composite `sprite` onto `image` with a random position, rotation and scale."""
    middle = len(sprite) / 2
    matrix = cv2.getRotationMatrix2D((middle, middle), rng.uniform(0, 360), rng.uniform(0.6, 1.1))
    left, top = rng.integers(-int(middle), SIDE - int(middle), 2)
    window = image[max(top, 0) : top + len(sprite), max(left, 0) : left + len(sprite)]
    matrix[:, 2] += min(left, 0), min(top, 0)
    layer = cv2.warpAffine(sprite, matrix, window.shape[1::-1])
    window += layer[..., : window.shape[2]] - window * layer[..., 3:]


def _generate_plant(radius_px: float, rng: np.random.Generator) -> Sprite:
    red = rng.random() < 0.4
    foliage = _sample_foliage(red, rng)
    if rng.random() < (RED_HEAD_PROBABILITY if red else GREEN_HEAD_PROBABILITY):
        sprite = _paint_head(foliage, radius_px, rng)
    elif not red and rng.random() < GRASS_PROBABILITY:  # also onions and feathery leaves
        foliage = foliage._replace(
            width=sample_log_uniform(rng, 0.015, 0.14), ruffle=rng.random() ** 3, stalk=0
        )
        sprite = paint_plant(foliage, int(sample_log_uniform(rng, 1, 25)), radius_px, rng)
    else:
        leaf_count = min(sample_log_uniform(rng, 2, 45) * foliage.leafiness, 2 * radius_px, 90)
        sprite = paint_plant(foliage, int(leaf_count), radius_px, rng)
    if red and rng.random() < 0.6:
        _add_green_patches(sprite, rng)
    return sprite if rng.random() < 0.2 else distort_sprite(sprite, rng)


def _paint_head(foliage: Foliage, radius_px: float, rng: np.random.Generator) -> Sprite:
    """Return overlapping rounded leaves with wavy margins, from the outermost to the centre."""
    side = 2 * math.ceil(1.3 * radius_px) + 5
    sprite = np.zeros((side, side, 4), np.float32)
    angles = np.linspace(0, 2 * np.pi, OUTLINE_POINT_COUNT, endpoint=False)
    leaf_fraction, frill = rng.uniform(0.2, 0.55), rng.uniform(0.04, 0.2)
    contrast, shadow_opacity = rng.uniform(0.1, 0.4), max(rng.uniform(-0.3, 0.7), 0)
    for depth in np.linspace(1, 0, int(rng.uniform(1.2, 3) / leaf_fraction**2)):
        waves = np.sin(np.outer(angles, rng.integers((2, 7), (6, 24))) + rng.uniform(0, 7, 2))
        margin = leaf_fraction * rng.uniform(0.7, 1.1) * (1 + frill * waves.sum(axis=1))
        centre = (1 - leaf_fraction) * math.sqrt(depth) * np.exp(2j * np.pi * rng.random())
        outline = radius_px * (centre + margin * np.exp(1j * angles))
        points = 8 * (np.column_stack([outline.real, outline.imag]) + side / 2)
        mask = np.zeros((side, side), np.uint8)
        cv2.fillPoly(mask, [points.astype(np.int32)], (255,), cv2.LINE_AA, 3)
        opacity = mask / np.float32(255)
        shadow = cv2.blur(opacity, (int(0.15 * radius_px) + 1,) * 2)
        sprite[..., :3] *= 1 - shadow_opacity * shadow[..., None]
        colour = np.array(get_leaf_rgb(jitter_colour(foliage, rng, 0.5)))
        colour *= math.exp(contrast * (rng.uniform(-0.3, 1.3) - depth))
        sprite += opacity[..., None] * (np.array([*colour, 1], np.float32) - sprite)
    return sprite


def _sample_foliage(red: bool, rng: np.random.Generator) -> Foliage:
    foliage = sample_foliage(rng, red)._replace(
        hue=rng.triangular(280, 365, 395) if red else rng.triangular(58, 100, 185),
        saturation=rng.uniform(0.25, 0.8) if red else rng.uniform(0.15, 0.9),
        value=rng.uniform(0.14, 0.55) if red else rng.uniform(0.25, 0.92),
        veins=rng.uniform(0, 0.9) ** 2,
        blister=rng.uniform(0, 0.55) ** 2,
    )
    if red and rng.random() < BRICK_RED_PROBABILITY:
        foliage = foliage._replace(
            hue=rng.uniform(355, 380),
            saturation=rng.uniform(0.55, 0.88),
            value=rng.uniform(0.25, 0.55),
            veins=0,
            blister=0,
            stalk=0,
            width=rng.uniform(0.3, 0.55),
        )
    return foliage


def _sample_noise(sprite: Sprite, scale: float, rng: np.random.Generator) -> FloatImage:
    """Return noise whose features are `scale` times the size of `sprite`."""
    return generate_smooth_noise((len(sprite), len(sprite)), max(scale * len(sprite), 2), rng)


def _add_green_patches(sprite: Sprite, rng: np.random.Generator) -> None:
    """Turn the centre and random patches olive green, as the shaded parts of red leaves are."""
    rows, columns = np.indices(sprite.shape[:2], np.float32) / len(sprite) - 0.5
    centre_distance = np.hypot(rows, columns) + 0.05 * _sample_noise(sprite, 0.07, rng)
    greening = np.maximum(
        1.3 - centre_distance / rng.uniform(0.05, 0.3),
        rng.uniform(-0.5, 0.5) + 0.4 * _sample_noise(sprite, rng.uniform(0.03, 0.12), rng),
    )
    colour = sprite[..., :3]
    green = colour.max(axis=-1, keepdims=True) * rng.uniform((0.85, 1, 0.2), (1.1, 1.35, 0.5))
    colour += greening.clip(0, 1)[..., None] * (green - colour)


def distort_sprite(sprite: Sprite, rng: np.random.Generator) -> Sprite:
    """Add mottling, gloss and warping."""
    side = len(sprite)
    rows, columns = np.indices((side, side), np.float32)
    sample_noise = partial(_sample_noise, sprite, rng=rng)
    colour, opacity = sprite[..., :3], sprite[..., 3:]
    colour *= np.exp(
        rng.uniform(0, 0.25) * sample_noise(0.12) + rng.uniform(0, 0.2) * sample_noise(0.025)
    )[..., None]
    gloss = np.clip(sample_noise(0.1) + rng.random() * sample_noise(0.015) - 0.5, 0, 2)[..., None]
    colour += 0.35 * rng.random() ** 2 * gloss * (opacity * np.array([0.9, 0.93, 1]) - colour)
    frill = 0.016 * rng.random() ** 2
    bent = [
        axis + side * (0.015 * sample_noise(0.2) + frill * sample_noise(0.025))
        for axis in (columns, rows)
    ]
    return np.asarray(cv2.remap(sprite, bent[0], bent[1], cv2.INTER_LINEAR), np.float32)
