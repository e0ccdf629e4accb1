"""The measurement model: the likelihood of each plant's radius, given a top view.

A plant is a soft-edged disc, and taller plants occlude shorter ones. With the other plants fixed,
each cell gives a likelihood ratio for being covered by the plant. A histogram of these ratios by
distance from the stem yields the likelihood of all radii in one matrix product. An edge that is
occluded, or that resembles its background, gives a flat likelihood.
"""

import numpy as np
from scipy.special import expit

from garden_core.arrays import BoolArray, FloatArray
from garden_perception.tracking import occlusion, patches, radii
from garden_perception.tracking.appearance import AppearanceModel
from garden_perception.tracking.grid import GridObservation
from garden_perception.tracking.patches import (
    FEATURE_COUNT,
    MISCLASSIFICATION_PROBABILITY,
    ODDS_STEP,
    ODDS_STEPS,
    TABLE_VALUES,
    PlantPatches,
)

# The width of a disc's edge: a constant term, and a fraction of the radius.
EDGE_CM, EDGE_FRACTION = 0.3, 0.025
# Cell errors are correlated, so an area about the size of a leaf counts as one observation.
PATCH_CM, PATCH_FRACTION = 1.3, 0.14
STEPS_PER_RING = 2


class DiscProfiles:
    """Tables that depend only on the grid of radii."""

    def __init__(self, grid: FloatArray) -> None:
        edge = np.minimum(EDGE_CM + EDGE_FRACTION * grid, 0.45 * grid + 1e-3)[:, None]
        # A soft edge adds area, so its midpoint is slightly inside the radius.
        middle = np.sqrt(np.maximum(grid[:, None] ** 2 - (np.pi * edge) ** 2 / 3, 0))
        rings = STEPS_PER_RING * (np.arange(len(grid) // STEPS_PER_RING + 8) + 0.5)
        distance = radii.step_to_radius(rings)
        self.coverage = expit((middle - distance) / edge).astype(np.float32)  # [radius, ring]
        # Flush tiny probabilities to zero: their products would be slow denormal numbers.
        self.coverage[self.coverage < 1e-9] = 0
        self.coverage[0] = self.coverage[:, -1] = 0
        odds = np.exp(ODDS_STEP * np.arange(-ODDS_STEPS, ODDS_STEPS + 1, dtype=np.float32))
        self.log_gain = np.log1p(self.coverage[..., None] * (odds - 1)).reshape(len(grid), -1)
        ring = radii.radius_to_step(np.sqrt(TABLE_VALUES)) / STEPS_PER_RING
        self.ring_table = np.minimum(ring, len(rings) - 1).astype(np.uint16)


class CanopyModel:
    """The model for one image.

    Args:
        cells: The image.
        disc_profiles: The tables for the grid of radii.
        centres: Each plant's position in the image, in cells.
        zoom: Each plant's magnification.
        window_radius: The distance from each centre, before magnification, up to which cells are
            examined. The likelihood is flat beyond it.
    """

    def __init__(
        self,
        cells: GridObservation,
        disc_profiles: DiscProfiles,
        centres: FloatArray,
        zoom: FloatArray,
        window_radius: FloatArray,
    ) -> None:
        self._cells = cells
        self._disc_profiles = disc_profiles
        self._zoom = zoom
        self._centres = centres
        half_sides = (zoom * window_radius)[:, None]
        corners = np.clip([centres - half_sides, centres + half_sides], 0, cells.plant.shape[::-1])
        self._patches = PlantPatches.allocate_for_windows(
            np.hstack(tuple(corners)).astype(int), disc_profiles.coverage.shape[1]
        )
        patches.assign_rings(self._patches, centres, zoom, disc_profiles.ring_table)
        self._leaf = cells.plant * cells.valid_mask
        self._ground = 1 - (1 - MISCLASSIFICATION_PROBABILITY) * self._leaf

    def predict_coverage(self, belief: FloatArray, height: FloatArray) -> None:
        """Compute coverage and visibility probabilities from `belief[plant, radius]`."""
        self._order = np.argsort(-height, kind="stable")
        # Products of smaller probabilities would be slow denormal numbers.
        profiles = belief.astype(np.float32) * (belief > 1e-9) @ self._disc_profiles.coverage
        self._patches.profiles[:] = profiles * (profiles > 1e-9)
        self.background_probability = np.ones_like(self._leaf)
        patches.composite_under(self._patches, self._order, self.background_probability)

    def fit_appearance(self, appearance: AppearanceModel) -> None:
        """Fit each plant's appearance on its visible cells, then score all cells against it."""
        count = len(self._centres)
        image = self._leaf, self._cells.leaf_features
        moments = (
            np.zeros(count),
            np.zeros((count, FEATURE_COUNT)),
            np.zeros((count, FEATURE_COUNT, FEATURE_COUNT)),
        )
        patches.accumulate_appearance(self._patches, *image, *moments)
        means, whitenings = map(np.ascontiguousarray, appearance.fit_moments(*moments))
        max_density = np.full_like(self._leaf, 1e-20)
        patches.score_appearance(self._patches, *image, means, whitenings, max_density)
        patches.compare_appearance(self._patches, self._leaf, self._cells.valid_mask, max_density)

    def compute_likelihood(self, radius: FloatArray) -> FloatArray:
        """Return [plant, radius]. `radius` is the current estimate, which sets the leaf size."""
        counts = self._update_visibility()
        log_gain = self._disc_profiles.log_gain[:, : counts.shape[1]]
        scores = (counts @ log_gain.T) / self._get_correlation_area(radius)[:, None]
        return np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -600))

    def reorder_heights(
        self, radius: FloatArray, height: FloatArray, height_sd_fraction: float
    ) -> FloatArray:
        """Return heights that are consistent with the observed occlusion order."""
        pairs = occlusion.find_overlapping_pairs(self._centres, radius * self._zoom)
        log_odds = np.zeros(len(pairs))
        patches.compute_occlusion_log_odds(self._patches, pairs, self._total_likelihood, log_odds)
        order_scores = log_odds / self._get_correlation_area(radius)[pairs].mean(axis=1)
        return occlusion.reorder_heights(height, pairs, order_scores, height_sd_fraction)

    def compute_residual_area(self) -> FloatArray:
        """Return each plant's observed minus predicted visible area, in cm²."""
        self._update_visibility()
        residuals = self._patches.visible_posterior - self._patches.visible_prior
        by_plant = np.split(residuals, self._patches.starts[1:-1])
        return np.array([values.sum() for values in by_plant]) / self._zoom**2

    def is_in_view(self) -> BoolArray:
        """Return whether each plant's centre is in the photo and unobstructed."""
        rows, columns = self._leaf.shape
        x, y = np.clip(self._centres, 0, (columns - 1, rows - 1)).astype(int).T
        return self._cells.valid_mask[y, x]

    def _update_visibility(self) -> np.ndarray:
        """Update each cell's posterior. Return each plant's flattened [ring, odds] histogram."""
        self._total_likelihood = self._ground.copy()
        patches.composite_over(self._patches, self._order, self._total_likelihood)
        transmittance, above = np.ones_like(self._leaf), np.zeros_like(self._leaf)
        ring_count = self._patches.ring.max(initial=0) + 1
        counts = np.zeros((len(self._centres), ring_count, 2 * ODDS_STEPS + 1), np.float32)
        patches.accumulate_odds_histograms(
            self._patches, self._order, self._total_likelihood, transmittance, above, counts
        )
        return counts.reshape(len(counts), -1)

    def _get_correlation_area(self, radius: FloatArray) -> FloatArray:
        return (PATCH_CM + PATCH_FRACTION * radius) ** 2
