"""Leaf shape and colour parameters for each species."""

import colorsys
import zlib
from typing import NamedTuple

import numpy as np


class Foliage(NamedTuple):
    hue: float  # degrees
    saturation: float
    value: float
    width: float = 0.3  # half a blade's width, as a fraction of its length
    widest_at: float = 0.55  # along the blade
    tip: float = 0.6  # 0.4 is blunt, 1.2 pointed
    stalk: float = 0.1  # fraction of the leaf's length
    ruffle: float = 0.05  # depth of the margin's waves
    waves: float = 5.0
    blister: float = 0.1  # amplitude of the surface texture
    veins: float = 0.3  # contrast
    leafiness: float = 1.0  # relative number of leaves


SPECIES_FOLIAGE = {
    "borage": Foliage(112, 0.36, 0.56, 0.28, 0.45, 0.8, 0.12, 0.04, 5, 0.16, 0.3, 1.1),
    "cilantro": Foliage(116, 0.6, 0.52, 0.42, 0.65, 0.5, 0.55, 0.3, 3.5, 0.05, 0.15, 4.0),
    "green_lettuce": Foliage(84, 0.62, 0.66, 0.42, 0.68, 0.45, 0.0, 0.1, 7, 0.13, 0.3, 0.8),
    "invasive": Foliage(100, 0.66, 0.42, 0.33, 0.4, 0.8, 0.55, 0.05, 9, 0.05, 0.3, 4.0),
    "kale": Foliage(158, 0.4, 0.46, 0.25, 0.62, 0.5, 0.08, 0.16, 12, 0.22, 0.55, 1.2),
    "radicchio": Foliage(336, 0.6, 0.42, 0.44, 0.66, 0.45, 0.0, 0.03, 4, 0.08, 0.8, 0.8),
    "red_lettuce": Foliage(352, 0.6, 0.38, 0.4, 0.68, 0.45, 0.0, 0.14, 9, 0.2, 0.2, 0.9),
    "swiss_chard": Foliage(134, 0.62, 0.38, 0.33, 0.5, 0.6, 0.22, 0.06, 5, 0.22, 0.85, 1.1),
    "turnip": Foliage(96, 0.56, 0.6, 0.27, 0.72, 0.5, 0.12, 0.2, 4, 0.1, 0.45, 1.3),
}


def sample_foliage(rng: np.random.Generator, red: bool) -> Foliage:
    stalk = float(rng.choice([0, 0.15, 0.5]))
    return Foliage(
        hue=rng.uniform(290, 358) if red else rng.uniform(78, 155),
        saturation=rng.uniform(0.4, 0.7),
        value=rng.uniform(0.3, 0.5) if red else rng.uniform(0.38, 0.72),
        width=rng.uniform(0.25, 0.45),
        widest_at=rng.uniform(0.4, 0.7),
        tip=rng.uniform(0.45, 0.9),
        stalk=stalk,
        ruffle=rng.uniform(0, 0.45) ** 2,
        waves=rng.uniform(3, 12),
        blister=rng.uniform(0.02, 0.22),
        veins=rng.uniform(0.1, 0.7),
        leafiness=1 / (1 - stalk) ** 2,
    )


def get_species_foliage(name: str, red: bool, seed: int) -> Foliage:
    """Return the species' foliage. The shape depends on `name`, and the tint also on `seed`."""
    key = zlib.crc32(name.encode())
    foliage = SPECIES_FOLIAGE.get(name)
    if foliage is None or red != (foliage.hue > 270):
        foliage = sample_foliage(np.random.default_rng(key), red)
    return jitter_colour(foliage, np.random.default_rng([seed, key]), 1.0)


def jitter_colour(foliage: Foliage, rng: np.random.Generator, amount: float) -> Foliage:
    hue, saturation, value = rng.uniform(-amount, amount, 3)
    return foliage._replace(
        hue=foliage.hue + 10 * hue,
        saturation=foliage.saturation * (1 + 0.15 * saturation),
        value=foliage.value * (1 + 0.15 * value),
    )


def get_leaf_rgb(foliage: Foliage) -> tuple[float, float, float]:
    return colorsys.hsv_to_rgb(foliage.hue / 360 % 1, min(foliage.saturation, 1), foliage.value)
