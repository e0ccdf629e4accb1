"""A synthetic trial with known values, for demonstrations, tests and benchmarks."""

import numpy as np
from scipy.ndimage import gaussian_filter

from garden_core.arrays import FloatArray
from phenotyping_planner.field.plots import TrialField

DEFAULT_TRAIT = "height_cm"


def generate_field(
    ranges: int = 15, lanes: int = 25, seed: int = 0
) -> tuple[TrialField, FloatArray]:
    """Generate sorghum heights with two covariates and three plots per genotype.

    Returns:
        The field of `ranges` × `lanes` plots, and each plot's true height in cm.
    """
    rng = np.random.default_rng(seed)
    row, col = np.divmod(np.arange(ranges * lanes), lanes)

    def sample_smooth_noise(width: float) -> FloatArray:
        smooth = gaussian_filter(rng.standard_normal((ranges, lanes)), width).ravel()
        return (smooth - smooth.mean()) / (smooth.std() or 1)

    def sample_white_noise() -> FloatArray:
        return rng.standard_normal(len(row))

    genotype = rng.permutation(len(row)) // 3
    vigour = (
        0.7 * sample_smooth_noise(4)
        + 0.4 * sample_smooth_noise(1.2)
        + 0.45 * sample_white_noise()[genotype]
        + 0.25 * sample_white_noise()
    )
    vigour += 0.15 * sample_white_noise()[col]
    covariates = {
        "vegetation_index": (0.6 + 0.05 * (vigour + 0.9 * sample_white_noise())).round(3),
        "leaf_angle_density": (0.4 + 0.04 * (0.4 * vigour + sample_white_noise())).round(3),
    }
    names = [f"G{genotype_index + 1:03d}" for genotype_index in genotype]
    field = TrialField.from_positions(row + 1, col + 1, covariates=covariates, genotypes=names)
    return field, (150 + 12.5 * vigour).round(1)
