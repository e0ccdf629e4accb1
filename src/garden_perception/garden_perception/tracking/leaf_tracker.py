"""The measurement update for real plants, which are neither discs nor centred on their seeds.

Leaves are assigned to plants. A plant's radius is that of a disc with the area of its visible
leaves plus the part that neighbours or obstructions may hide. Lengths are in cm.
"""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial.distance import cdist

from garden_core.arrays import BoolArray, FloatArray, StateDict
from garden_core.bed import Bed
from garden_perception.camera.geometry import apply_parallax
from garden_perception.tracking import radii
from garden_perception.tracking.grid import GridObservation
from garden_perception.tracking.leaf_assignment import (
    LeafBlocks,
    LeafClassifier,
    assign_leaves,
    compute_training_weight,
)
from garden_perception.tracking.observation import CanopyObservation
from garden_perception.tracking.occlusion import find_overlapping_pairs, reorder_heights
from garden_perception.tracking.particle_filter import PlantParticleFilter
from garden_sim_ros.model.state import CELLS_PER_M

ITERATIONS = 4
# The SD of a plant's centre: before its leaves are seen, and afterwards.
SOWING_SD_CM, CENTRE_SD_CM = 4.5, 1.5
# A centre stays within this distance, plus this fraction of the radius, of its sowing position.
MAX_OFFSET_CM, MAX_OFFSET_FRACTION = 10.0, 0.1
# The SD of the leaves' positions along each axis, as a fraction of the radius.
SPREAD_FRACTION = 0.62
# Beyond this many SDs, only the previous photo can make a leaf the plant's.
MAX_SPREAD_SDS = 3.2
# Seedlings up to this radius have equal priors, because the model predicts emergence poorly.
MIN_PRIOR_RADIUS_CM = 4.0
# The density added where the previous photo showed the plant, and its range.
HISTORY_DENSITY, HISTORY_RANGE_CM = 1.0, 2.0
# That density is halved at this radius, so that a seedling's wrong assignment can be corrected.
HISTORY_RADIUS_CM = 4.0
# The mean and SD of the fraction of a neighbour's leaves within a plant's disc that hide it.
HIDING_FRACTION, HIDING_FRACTION_SD = 0.5, 0.3
# The SD of an unoccluded plant's measured radius: a constant term, and a fraction of the radius.
RADIUS_SD_CM, RADIUS_SD_FRACTION = 0.1, 0.015
# Below this visible fraction, a photo gives a plant's radius only a lower bound.
MIN_MEASURABLE_FRACTION = 0.3
# Vegetation within this multiple of a plant's radius may be one of its leaves.
LEAF_REACH = 2.0
MIN_SEEN_AREA_CM2 = 1.5
# A plant in a corner of the view has three times its visible area outside it.
MAX_UNSEEN_RATIO = 3.0
# If other crops cover this fraction of a plant's disc, a photo scales its radius by at least this.
MIN_OVERLAP_FRACTION, MIN_RADIUS_RATIO = 0.15, 0.85


class LeafTracker:
    """Tracks each plant's centre, leaves and appearance, and corrects its particle filter."""

    def __init__(self, bed: Bed, plants: PlantParticleFilter, state_dict: StateDict | None) -> None:
        self._bed = bed
        self._plants = plants
        count = len(bed.plants)
        self._offset = np.zeros((count, 2))  # of the centre from the sowing position
        self._centre_sd = np.full(count, SOWING_SD_CM)
        self._appearance = np.zeros((count, 0))
        self._labels = np.zeros((0, 0), np.int16)
        if state_dict is not None and "leaf_labels" in state_dict:
            stored_count, feature_count = state_dict["leaf_appearance"].shape
            self._offset[:stored_count] = state_dict["centre_offset"]
            self._centre_sd[:stored_count] = state_dict["centre_sd"]
            self._appearance = np.full((count, feature_count), np.nan)
            self._appearance[:stored_count] = state_dict["leaf_appearance"]
            self._labels = state_dict["leaf_labels"]

    @property
    def centres_m(self) -> FloatArray:
        return self._bed.positions_m + self._offset / CELLS_PER_M

    def state_dict(self) -> StateDict:
        return {
            "centre_offset": self._offset.copy(),
            "centre_sd": self._centre_sd.copy(),
            "leaf_appearance": self._appearance.copy(),
            "leaf_labels": self._labels.copy(),
        }

    def update_from_grid(
        self, cells: GridObservation, viewpoint_m: FloatArray | None
    ) -> CanopyObservation:
        plants = self._plants
        blocks = LeafBlocks(cells, len(self._offset))
        if self._appearance.shape[1] != blocks.features.shape[1]:
            self._appearance = np.full((len(self._offset), blocks.features.shape[1]), np.nan)
        classifier = LeafClassifier(blocks, self._bed.species_index, self._appearance)
        history_density = self._compute_history_density(blocks, cells)
        prior = plants.compute_prior()
        predicted_radius = radius = plants.radius
        height = plants.height
        for _ in range(ITERATIONS):
            centres, zoom = self._project_centres(height, viewpoint_m)
            distance = cdist(blocks.position, centres) / zoom
            density = (self._compute_density(distance, radius) + history_density) * plants.in_bed
            probability = assign_leaves(blocks, classifier, density)
            leaf_area = blocks.area[:, None] * probability
            area = leaf_area.sum(axis=0) / zoom**2
            covered_area, unseen_area = self._tabulate_hidden_areas(
                cells, leaf_area, distance, centres, zoom
            )
            likelihood = self._compute_likelihood(area, covered_area, unseen_area)
            radius = plants.compute_posterior(prior, likelihood)[0] @ plants.grid
            height = plants.height + plants.compute_height_change(
                radius - predicted_radius, plants.stage
            )
            visible_fraction = np.minimum(area / (np.pi * np.maximum(radius, 0.5) ** 2), 1)
            self._move_centres(blocks, leaf_area, centres, zoom, radius, visible_fraction)
        plants.update_step(likelihood, prior)
        self._update_heights(leaf_area, distance, centres, radius * zoom)
        self._store_history(blocks, classifier, probability, density, area)
        # An absent plant is looked for in the disc that its seedling would fill.
        step = np.searchsorted(plants.grid, np.maximum(radius, SOWING_SD_CM))
        step = np.minimum(step, len(plants.grid) - 1)
        hidden_area = (covered_area + unseen_area)[np.arange(len(step)), step]
        return CanopyObservation(
            crop_mask=self._compute_crop_mask(centres, radius * zoom),
            clear_fraction=np.clip(1 - hidden_area / (np.pi * plants.grid[step] ** 2), 0, 1),
            visible_area_cm2=area,
            plant_labels=self._labels,
        )

    def _project_centres(
        self, height: FloatArray, viewpoint_m: FloatArray | None
    ) -> tuple[FloatArray, FloatArray]:
        centres_m, zoom = apply_parallax(self.centres_m, height / CELLS_PER_M, viewpoint_m)
        return centres_m * CELLS_PER_M, zoom

    def _compute_density(self, distance: FloatArray, radius: FloatArray) -> FloatArray:
        """Return [block, plant]: each plant's area, spread as a Gaussian around its centre."""
        radius = np.maximum(radius, MIN_PRIOR_RADIUS_CM)
        variance = (SPREAD_FRACTION * radius) ** 2 + self._centre_sd**2
        density = radius**2 / (2 * variance) * np.exp(-(distance**2) / (2 * variance))
        return density * (distance**2 < MAX_SPREAD_SDS**2 * variance)

    def _compute_history_density(self, blocks: LeafBlocks, cells: GridObservation) -> FloatArray:
        """Return [block, plant]: a density for the plant of the nearest previous leaf."""
        density = np.zeros((len(blocks.area), len(self._offset)))
        if self._labels.shape == cells.plant.shape and (self._labels >= 0).any():
            gap, nearest = distance_transform_edt(self._labels < 0, return_indices=True)
            x, y = blocks.position.astype(int).T
            plant = self._labels[*nearest[:, y, x]]
            density[np.arange(len(plant)), plant] = np.exp(-((gap[y, x] / HISTORY_RANGE_CM) ** 2))
        squared_radius = self._plants.radius**2
        return HISTORY_DENSITY * density * squared_radius / (squared_radius + HISTORY_RADIUS_CM**2)

    def _tabulate_hidden_areas(
        self,
        cells: GridObservation,
        leaf_area: FloatArray,
        distance: FloatArray,
        centres: FloatArray,
        zoom: FloatArray,
    ) -> tuple[FloatArray, FloatArray]:
        """Return two [plant, radius] areas within each disc: other crops, and outside the view."""
        grid = self._plants.grid
        covered_area, unseen_area = np.zeros((2, len(centres), len(grid)))
        crop_area = leaf_area.sum(axis=1)
        rings = (grid[1:] + grid[:-1]) / 2
        directions = np.exp(2j * np.pi * np.arange(48) / 48)
        is_valid = np.pad(cells.valid_mask, 1)
        for plant, centre in enumerate(centres):
            steps = np.ceil(radii.radius_to_step(distance[:, plant])).astype(int)
            ring_area = np.bincount(steps, crop_area - leaf_area[:, plant], len(grid))
            covered_area[plant] = ring_area[: len(grid)].cumsum() / zoom[plant] ** 2
            points = complex(*centre) + zoom[plant] * rings[:, None] * directions
            y, x = (
                np.clip(values + 1, 0, size - 1).astype(int)
                for values, size in zip((points.imag, points.real), is_valid.shape, strict=True)
            )
            unseen_fraction = 1 - is_valid[y, x].mean(axis=1)
            unseen_area[plant, 1:] = (unseen_fraction * np.diff(np.pi * grid**2)).cumsum()
        return np.minimum(covered_area, np.pi * grid**2), unseen_area

    def _compute_likelihood(
        self, area: FloatArray, covered_area: FloatArray, unseen_area: FloatArray
    ) -> FloatArray:
        """Return [plant, radius], given each plant's visible area."""
        grid = self._plants.grid
        disc_area = np.pi * grid**2
        outline_sd = 2 * np.pi * np.maximum(grid, 1) * (RADIUS_SD_CM + RADIUS_SD_FRACTION * grid)
        excess = disc_area - area[:, None] - unseen_area - HIDING_FRACTION * covered_area
        # Area far outside the view must not excuse the bare soil that a large disc would cover.
        uncertain_area = np.minimum(unseen_area, MAX_UNSEEN_RATIO * area[:, None])
        sd = np.hypot(outline_sd, HIDING_FRACTION_SD * (covered_area + uncertain_area / 2))
        score = np.abs(excess) / sd
        # Where nearly all of a disc is hidden, any radius that holds the visible leaves fits.
        relevant_area = np.maximum(disc_area - unseen_area + uncertain_area, 1e-9)
        clear_fraction = 1 - (covered_area + uncertain_area) / relevant_area
        clear_fraction[:, 0] = 1
        score *= np.clip(clear_fraction / MIN_MEASURABLE_FRACTION, 0, 1)
        score = np.maximum(score, (area[:, None] - disc_area) / outline_sd)
        log_likelihood = np.where(
            self._find_implausible_radii(area, covered_area), -np.inf, -(score**2) / 2
        )
        return np.exp(np.maximum(log_likelihood - log_likelihood.max(axis=1)[:, None], -600))

    def _find_implausible_radii(self, area: FloatArray, covered_area: FloatArray) -> BoolArray:
        """Return [plant, radius]: a mask of sudden changes for plants that neighbours overlap.

        A disc small enough to be wholly hidden fits any photo, so one photo with missed leaves
        would otherwise shrink the plant to a size that no later photo corrects. An increase is
        plausible if the visible `area` supports it.
        """
        plants = self._plants
        radius = plants.radius
        step = np.minimum(np.searchsorted(plants.grid, radius), len(plants.grid) - 1)
        is_overlapped = (
            covered_area[np.arange(len(step)), step] > MIN_OVERLAP_FRACTION * np.pi * radius**2
        )
        is_overlapped &= radius > MIN_PRIOR_RADIUS_CM
        min_radius = np.minimum(MIN_RADIUS_RATIO * radius, radius - 3 * plants.radius_sd)
        max_radius = np.maximum(2 * radius - min_radius, np.sqrt(area / np.pi / HIDING_FRACTION))
        is_outside = (plants.grid < min_radius[:, None]) | (plants.grid > max_radius[:, None])
        return is_overlapped[:, None] & is_outside

    def _move_centres(
        self,
        blocks: LeafBlocks,
        leaf_area: FloatArray,
        centres: FloatArray,
        zoom: FloatArray,
        radius: FloatArray,
        visible_fraction: FloatArray,
    ) -> None:
        """Move each centre towards the centroid of its leaves, which occlusion would bias."""
        area = leaf_area.sum(axis=0)
        centroids = leaf_area.T @ blocks.position / (area[:, None] + 1e-9)
        is_seen = area >= MIN_SEEN_AREA_CM2
        gain = is_seen * visible_fraction**8 * np.minimum(self._centre_sd / SOWING_SD_CM, 1) ** 2
        offset = self._offset + gain[:, None] * (centroids - centres) / zoom[:, None]
        limit = MAX_OFFSET_CM + MAX_OFFSET_FRACTION * radius
        self._offset = offset / np.maximum(np.hypot(*offset.T) / limit, 1)[:, None]

    def _update_heights(
        self, leaf_area: FloatArray, distance: FloatArray, centres: FloatArray, span: FloatArray
    ) -> None:
        """Raise each plant above the neighbours whose discs it is visible in."""
        plants = self._plants
        pairs = find_overlapping_pairs(centres, span)
        # [plant, other]: the plant's visible area within both discs
        is_inside = distance < plants.radius
        overlap_area = (leaf_area * is_inside).T @ is_inside
        scores = [
            (overlap_area[first, second] - overlap_area[second, first])
            / (span[first] + span[second])
            for first, second in pairs
        ]
        height = reorder_heights(plants.height, pairs, scores, plants.noise_model.height)
        plants.shift_heights(height - plants.height)

    def _store_history(
        self,
        blocks: LeafBlocks,
        classifier: LeafClassifier,
        probability: FloatArray,
        density: FloatArray,
        area: FloatArray,
    ) -> None:
        is_seen = area >= MIN_SEEN_AREA_CM2
        means = classifier.fit_means(compute_training_weight(blocks, probability, density))
        has_history = ~np.isnan(self._appearance[:, 0])
        self._appearance = np.where((is_seen | has_history)[:, None], means, np.nan)
        is_absent = self._plants.radius < radii.MIN_RADIUS
        self._centre_sd = np.where(
            is_seen, np.maximum(0.7 * self._centre_sd, CENTRE_SD_CM), self._centre_sd
        )
        self._centre_sd[is_absent] = SOWING_SD_CM
        self._offset[is_absent] /= 2
        labels = np.where(probability.sum(axis=1) > 0.5, probability.argmax(axis=1), -1)
        self._labels = blocks.to_cell_image(labels.astype(np.int16), -1)

    def _compute_crop_mask(self, centres: FloatArray, span: FloatArray) -> BoolArray:
        mask = (self._labels >= 0).astype(np.uint8)
        reach = np.maximum(LEAF_REACH * span, 2 * self._centre_sd)
        for plant in np.flatnonzero(self._plants.in_bed):
            centre = centres[plant].astype(int).tolist()
            cv2.circle(mask, centre, round(reach[plant]), (1,), cv2.FILLED)
        return mask > 0
