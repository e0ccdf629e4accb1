"""The measurement update for simulated plants, which are discs centred on their seeds."""

import numpy as np

from garden_core.arrays import FloatArray, StateDict
from garden_core.bed import Bed
from garden_perception.camera.geometry import apply_parallax
from garden_perception.tracking.appearance import AppearanceModel
from garden_perception.tracking.canopy import CanopyModel, DiscProfiles
from garden_perception.tracking.grid import GridObservation
from garden_perception.tracking.observation import CanopyObservation
from garden_perception.tracking.particle_filter import PlantParticleFilter
from garden_sim_ros.model.state import CELLS_PER_M

# The mean-field iteration stops when no radius changes by more than TOLERANCE_CM.
MIN_ITERATIONS, MAX_ITERATIONS = 2, 10
TOLERANCE_CM = 0.4
# A height change above this requires a new parallax correction.
REPROJECTION_THRESHOLD_CM = 1.5
# A plant's window extends to WINDOW_FACTOR times its radius, plus WINDOW_MARGIN_CM. It is widened
# to the search radius if the estimate exceeds MAX_WINDOW_FRACTION of it.
WINDOW_FACTOR, WINDOW_MARGIN_CM = 1.25, 5.0
MAX_WINDOW_FRACTION = 0.85
# Vegetation in cells with a lower probability of being uncovered is no weed.
CROP_BACKGROUND_PROBABILITY = 0.7


class CanopyTracker:
    def __init__(self, bed: Bed, plants: PlantParticleFilter, state_dict: StateDict | None) -> None:
        self._stems_m = bed.positions_m
        self._plants = plants
        self._disc_profiles = DiscProfiles(plants.grid)
        self._appearance = AppearanceModel(bed.species_index, state_dict)

    @property
    def centres_m(self) -> FloatArray:
        return self._stems_m

    def state_dict(self) -> StateDict:
        return self._appearance.state_dict()

    def update_from_grid(
        self, cells: GridObservation, viewpoint_m: FloatArray | None
    ) -> CanopyObservation:
        plants = self._plants
        belief = prior = plants.compute_prior()
        radius, height = plants.radius, plants.height
        window_radius = WINDOW_FACTOR * (radius + 2 * plants.radius_sd) + WINDOW_MARGIN_CM
        window_radius = np.minimum(window_radius, plants.search_radius)
        canopy = self._create_canopy_model(cells, viewpoint_m, height, window_radius)
        projected_height = height
        for iteration in range(1, MAX_ITERATIONS + 1):
            is_clipped = radius > MAX_WINDOW_FRACTION * window_radius
            is_clipped &= window_radius < plants.search_radius
            if is_clipped.any() or (
                viewpoint_m is not None
                and np.abs(height - projected_height).max() > REPROJECTION_THRESHOLD_CM
            ):
                window_radius = np.where(is_clipped, plants.search_radius, window_radius)
                canopy = self._create_canopy_model(cells, viewpoint_m, height, window_radius)
                projected_height = height
            canopy.predict_coverage(belief, height)
            canopy.fit_appearance(self._appearance)
            likelihood = canopy.compute_likelihood(radius)
            reordered = canopy.reorder_heights(radius, height, plants.noise_model.height)
            if (reordered != height).any():
                canopy.predict_coverage(belief, height := reordered)
                likelihood = canopy.compute_likelihood(radius)
            latest = plants.compute_posterior(prior, likelihood)[0]
            # Damping after the third iteration prevents oscillation between neighbours.
            belief = latest if iteration < 4 else (belief + latest) / 2
            radius_change = belief @ plants.grid - radius
            if iteration >= MIN_ITERATIONS and np.abs(radius_change).max() < TOLERANCE_CM:
                break
            radius, height = (
                radius + radius_change,
                height + plants.compute_height_change(radius_change, plants.stage),
            )
        self._appearance.update_prior()
        plants.update_step(likelihood, prior)
        plants.shift_heights(height - plants.height)
        canopy.predict_coverage(belief, height)
        return CanopyObservation(
            crop_mask=canopy.background_probability < CROP_BACKGROUND_PROBABILITY,
            clear_fraction=canopy.is_in_view().astype(float),
            residual_cm2=canopy.compute_residual_area(),
        )

    def _create_canopy_model(
        self,
        cells: GridObservation,
        viewpoint_m: FloatArray | None,
        height: FloatArray,
        window_radius: FloatArray,
    ) -> CanopyModel:
        centres_m, zoom = apply_parallax(self._stems_m, height / CELLS_PER_M, viewpoint_m)
        return CanopyModel(cells, self._disc_profiles, centres_m * CELLS_PER_M, zoom, window_radius)
