"""Equations of FAO Irrigation and Drainage Paper 56 (Allen and others, 1998).

The scheduler calls them with arrays, and the garden model's kernels with scalars.
"""

from typing import Any

import numpy as np

# The depth of the layer that dries by evaporation, and of the root zone at sowing.
SURFACE_DEPTH_M = 0.1
INITIAL_ROOT_DEPTH_M = 0.15
# The basal crop coefficient of nearly bare soil, and the upper limit on evapotranspiration.
INITIAL_CROP_COEFFICIENT = 0.15
MAX_CROP_COEFFICIENT = 1.2
# A seed is too dry once the surface layer has lost this fraction of its evaporable water.
SEEDBED_DEPLETION_FRACTION = 0.75
# Development has its nominal rate from this far above the species' base temperature.
FULL_DEVELOPMENT_RANGE_C = 14.0


def compute_evaporable_mm(capacity: Any, wilting_point: Any) -> Any:
    """Total evaporable water (TEW), equation 73."""
    return 1000 * (capacity - wilting_point / 2) * SURFACE_DEPTH_M


def compute_density_coefficient(cover: Any, height_m: Any) -> Any:
    """A partial canopy's fraction of a full one's transpiration (Allen and Pereira, 2009)."""
    return np.minimum(1.5 * cover, cover ** (1 / (1 + height_m)))


def adjust_depletion_fraction(depletion_fraction: Any, evapotranspiration_mm: Any) -> Any:
    """The fraction of available water that can be used without stress (p), note to Table 22."""
    adjusted = depletion_fraction + 0.04 * (5 - evapotranspiration_mm)
    return np.minimum(np.maximum(adjusted, 0.1), 0.8)


def compute_stress_coefficient(wetness: Any, depletion_fraction: Any) -> Any:
    """Ks, equation 84, from the fraction of the available water that remains."""
    return np.minimum(np.maximum(wetness / (1 - depletion_fraction), 0.0), 1.0)


def compute_development_rate(mean_temperature_c: Any, base_temperature_c: Any) -> Any:
    """The days of a species' calendar that pass in one day, by growing degree days."""
    rate = (mean_temperature_c - base_temperature_c) / FULL_DEVELOPMENT_RANGE_C
    return np.minimum(np.maximum(rate, 0.0), 1.0)
