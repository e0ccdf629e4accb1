"""Paints one plant, leaf by leaf, as seen from above."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from garden_core.arrays import FloatArray
from garden_sim_ros.render.foliage import Foliage, get_leaf_rgb, jitter_colour

Sprite = NDArray[np.float32]  # red, green and blue times opacity, then opacity; 0 to 1

GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
PROFILE_STEPS = 128


def paint_plant(
    foliage: Foliage, leaves: int, radius_px: float, rng: np.random.Generator
) -> Sprite:
    """A rosette whose oldest leaves are `radius_px` long. New leaves come in at the centre."""
    side = 2 * math.ceil(1.12 * radius_px) + 5
    sprite = np.zeros((side, side, 4), np.float32)
    shape = Foliage(*map(float, foliage))
    first_angle = rng.uniform(0, 2 * math.pi)
    along = np.linspace(0, 1, PROFILE_STEPS)
    width_profile = np.sin(np.pi * along ** (math.log(0.5) / math.log(shape.widest_at)))
    outline = shape.width * np.abs(width_profile) ** shape.tip
    for leaf in range(leaves):
        relative_index = leaf / max(leaves, 6)
        angle_jitter, stretch, bend, tilt, phase = rng.uniform(-1, 1, 5)
        length = (
            radius_px
            * (1 - 0.82 * relative_index**2.2)
            * (1 + (0.05 + 0.15 * relative_index) * stretch)
        )
        blade = min(length, (1 - shape.stalk) * radius_px * (1 - 0.3 * relative_index))
        angle = first_angle + leaf * (GOLDEN_ANGLE if leaves > 2 else math.pi) + 0.16 * angle_jitter
        margin = 1 + shape.ruffle * np.sin(2 * np.pi * (shape.waves * along + phase))
        colour = np.array(get_leaf_rgb(jitter_colour(shape, rng, 0.45))) * (
            0.88 + 0.27 * relative_index
        )
        pose = (angle, length, blade, 0.2 * bend, tilt)
        _paint_leaf(sprite, outline * margin * blade, pose, colour, shape.veins, shape.blister)
    return sprite


@njit(cache=True, fastmath=True, nogil=True)
def _paint_leaf(
    sprite: Sprite,
    half_widths: FloatArray,
    pose: tuple[float, float, float, float, float],
    colour: FloatArray,
    veins: float,
    blister: float,
) -> None:
    angle, length, blade, bend, tilt = pose
    cos, sin = math.cos(angle), math.sin(angle)
    centre = (len(sprite) - 1) / 2
    shadow = 1 + 0.09 * blade
    rib = 0.3 + 0.014 * blade
    pad = half_widths.max() + abs(bend) * blade + shadow + 1
    top, bottom = _clip_pixel_range(centre, length * sin, pad, len(sprite))
    left, right = _clip_pixel_range(centre, length * cos, pad, len(sprite))
    for row in range(top, bottom):
        for column in range(left, right):
            forward = (column - centre) * cos + (row - centre) * sin
            along = (forward - length) / blade + 1
            across = (row - centre) * cos - (column - centre) * sin
            across -= bend * blade * max(along, 0) ** 2
            half_width = half_widths[int(min(max(along, 0), 1) * (PROFILE_STEPS - 1))]
            outside = max(abs(across) - max(half_width, rib), forward - length, -forward)
            if outside > shadow:
                continue
            opacity = min(max(0.5 - outside, 0), 1)
            pixel = sprite[row, column]
            transmittance = (1 - opacity) * (1 - 0.42 * min(1 - outside / shadow, 1) ** 2)
            light, vein_weight = 0.0, 0.0
            if opacity > 0:
                side = across / (half_width + rib)
                chevron = 6 * (along - 0.9 * abs(across) / blade) + tilt
                from_vein = abs(chevron - math.floor(chevron) - 0.5) * blade / 6
                vein_weight = veins * max(rib + 0.5 - abs(across), 0.55 - from_vein / (2 * rib), 0)
                vein_weight = min(vein_weight, veins)
                ripple = math.sin(41 * across / blade + 3 * math.sin(17 * along + 5 * tilt))
                bump = ripple * math.sin(6.3 * chevron + 2 * math.sin(23 * across / blade))
                fold = 0.1 * tilt * np.sign(side) + 0.1 * side * cos - 0.1 * side * side
                light = 0.82 + 0.26 * max(along, 0) + 0.06 * sin + fold + blister * bump
            for channel in range(3):
                paint = colour[channel] * light
                paint += vein_weight * (0.45 + 0.6 * colour[channel] - paint)
                pixel[channel] = pixel[channel] * transmittance + opacity * paint
            pixel[3] += opacity * (1 - pixel[3])


@njit(cache=True)
def _clip_pixel_range(start: float, extent: float, pad: float, size: int) -> tuple[int, int]:
    low, high = start + min(extent, 0) - pad, start + max(extent, 0) + pad
    return max(int(low), 0), min(int(high) + 1, size)
