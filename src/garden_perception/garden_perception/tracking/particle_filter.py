"""One particle filter per plant, with the garden model as process model. Lengths are in cm.

Particle `i` of every plant is in member `i` of one `Batch`, so plants compete for light and
water. Each plant's particles are weighted and resampled independently.
"""

from typing import NamedTuple

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, StateDict
from garden_core.bed import Bed
from garden_perception.tracking import radii
from garden_sim_ros.model import Batch, water_demand
from garden_sim_ros.model.initialization import get_grid_size
from garden_sim_ros.model.shared_soil import SharedSoilBatch
from garden_sim_ros.model.state import (
    CELLS_PER_M,
    DEAD,
    GERMINATING,
    GROWING,
    REPRODUCTIVE,
    WILTING,
)
from garden_sim_ros.model.traits import TRAIT_SPREADS

MIN_PARTICLES, MAX_PARTICLES = 16, 64
# The budget of grid cells over all particles. It limits the particle count on large beds.
TOTAL_CELL_BUDGET = 2e7
# Above every valid user seed, so that no particle has a simulated garden's true traits.
FIRST_SEED = 2**31
# The daily AR(1) coefficient of a particle's size and growth-rate traits.
TRAIT_PERSISTENCE = 0.985
# On a real bed, a detection below SEEDLING_RADIUS_CM may be noise, so a particle of that size
# also gives this relative weight to radius 0.
SEEDLING_RADIUS_CM = 2.0
FALSE_SEEDLING_WEIGHT = 0.1
# The particles whose densities are computed at once, so that they stay in the CPU cache.
DENSITY_BLOCK_ROWS = 256
# The SD of log radius after `reinitialize_from_coverage`.
REINITIALIZATION_LOG_SD = 0.25


class NoiseModel(NamedTuple):
    """The process and measurement noise that the filter assumes."""

    daily_cm: float  # daily SD of the radius: constant term
    daily_fraction: float  # daily SD of the radius: fraction of the radius
    size: float  # SD of log maximum radius, in addition to the model's trait variation
    growth_rate: float  # SD of log growth rate
    height: float  # SD as a fraction of the height
    outline: float  # SD of the bias from a non-circular outline, as a fraction of the radius
    outlier_probability: float  # daily probability of an unmodelled change


SIMULATION_NOISE = NoiseModel(0.03, 0.005, 0.0, 0.04, 0.08, 0.005, 1e-5)
HARDWARE_NOISE = NoiseModel(0.15, 0.025, 0.2, 0.4, 0.5, 0.015, 1e-3)


class PlantParticleFilter:
    """Estimates each plant's radius, height and stage.

    Args:
        bed: The bed. It may have more plants than when `state_dict` was saved.
        state_dict: A checkpoint, or None to start on day 0.
        real_bed: Use `HARDWARE_NOISE`, and never let the model shrink or kill a plant.

    Attributes:
        batch: The particles, which have no soil.
        soil: The single garden whose soil they share.
    """

    def __init__(self, bed: Bed, state_dict: StateDict | None, real_bed: bool) -> None:
        self._bed = bed
        self._real_bed = real_bed
        self.noise_model = HARDWARE_NOISE if real_bed else SIMULATION_NOISE
        count = TOTAL_CELL_BUDGET / get_grid_size(bed).prod()
        count = int(np.clip(count, MIN_PARTICLES, MAX_PARTICLES))
        self._gardens = SharedSoilBatch(Batch.draw(bed, range(FIRST_SEED, FIRST_SEED + count)))
        self.batch, self.soil = self._gardens.plants, self._gardens.soil
        self._shape = (count, len(bed.plants))
        self._nominal_radius = bed.get_trait_array("max_radius_m") * CELLS_PER_M
        self._nominal_efficiency = bed.get_trait_array("water_use_efficiency")
        self.search_radius = radii.SEARCH_RADIUS_FACTOR * self._nominal_radius + radii.OFFSET
        self.grid = radii.make_radius_grid(self.search_radius.max())
        self._traits = np.random.default_rng(0).standard_normal((*self._shape[::-1], 2))
        self._traits = self._traits.transpose(1, 0, 2).copy()
        stored_count = 0 if state_dict is None else state_dict["radius"].shape[1]
        if state_dict is not None:
            is_redated = self._find_redated_plants(state_dict)
            first_plant = 0 if is_redated.any() else stored_count
            self.batch.skip_to_day(int(state_dict["day"]), first_plant)
        if real_bed:
            self._restore_senescent_plants()
        self._before_growth = self.batch.radius_cm.copy()
        if state_dict is not None:
            plant_state = self.batch.get_plant_state_dict()
            kept = np.flatnonzero(~is_redated)
            for key in plant_state.keys() & state_dict.keys():  # older checkpoints lack some
                plant_state[key][:, kept] = state_dict[key][:, kept]
            self.batch.load_plant_state_dict(plant_state)
            self._traits[:, :stored_count] = state_dict["traits"]
            self._before_growth[:, :stored_count] = state_dict["before_growth"]
            self.batch.set_stage(self.batch.is_harvested, DEAD)

    @property
    def day(self) -> int:
        return int(self.batch.current_day[0])

    @property
    def in_bed(self) -> BoolArray:
        return water_demand.is_in_bed(self.batch)[0]

    @property
    def radius(self) -> FloatArray:
        return self.batch.radius_cm.mean(axis=0)

    @property
    def radius_sd(self) -> FloatArray:
        return self.batch.radius_cm.std(axis=0)

    @property
    def radius_before_growth(self) -> FloatArray:
        """The radius after the previous day's pruning, at which the model computes cover."""
        return self._before_growth.mean(axis=0)

    @property
    def height(self) -> FloatArray:
        return self.batch.height_cm.mean(axis=0)

    @property
    def stage(self) -> np.ndarray:
        return np.sort(self.batch.stage, axis=0)[len(self.batch) // 2]

    def state_dict(self) -> StateDict:
        return {
            "day": np.array(self.day),
            "traits": self._traits.copy(),
            "sow_day": np.array([plant.sow_day for plant in self._bed.plants]),
            "is_harvested": self.batch.is_harvested[0],
            "before_growth": self._before_growth.copy(),
            **self.batch.get_plant_state_dict(),
        }

    def predict_step(
        self, dose_ml: FloatArray, cut_radius: FloatArray, cut_share: FloatArray
    ) -> None:
        """Advance the particles by one day with the treatment that each plant received."""
        batch = self.batch
        rng = np.random.default_rng([0, self.day])
        self._perturb_traits(rng)
        batch.resample_stage_durations(self._bed, rng)
        # Half of the particles lose the area outside `cut_radius`. The others lose the nominal
        # fraction, in case the path was planned from a wrong radius.
        outside_fraction = 1 - np.minimum(cut_radius / np.maximum(batch.radius_cm, 1e-9), 1) ** 2
        by_path = rng.random(self._shape) < 0.5
        radius_factors = np.where(
            by_path,
            np.sqrt(1 - cut_share * outside_fraction),
            water_demand.to_radius_factors(cut_share),
        )
        self._before_growth = batch.radius_cm * radius_factors
        if self._real_bed:
            batch.suspend_mortality()
        self._gardens.step_with_radius_factors(dose_ml, radius_factors)
        if self._real_bed:
            alive = batch.stage < DEAD
            batch.set_radius(np.maximum(batch.radius_cm, self._before_growth * alive))

    def compute_prior(self) -> FloatArray:
        """Return [plant, radius]: the predictive distribution on the radius grid."""
        densities = map(self._compute_transition_density, self._list_plant_blocks())
        return np.concatenate([density.mean(axis=1) for density in densities], dtype=float)

    def compute_posterior(
        self, prior_weights: FloatArray, likelihood: FloatArray
    ) -> tuple[FloatArray, BoolArray]:
        """Return the posterior, and a mask of plants best explained by the outlier hypothesis."""
        possible = (self.grid <= self.search_radius[:, None]) & (self.grid >= radii.MIN_RADIUS)
        outlier_weights = possible / possible.sum(axis=1, keepdims=True)
        outlier_weights[:, 0] = 0.2
        outlier_weights *= self.noise_model.outlier_probability * self.in_bed[:, None] * likelihood
        expected = prior_weights * likelihood
        is_outlier = outlier_weights.sum(axis=1) > expected.sum(axis=1)
        belief = np.where(is_outlier[:, None], outlier_weights, expected)
        return belief / belief.sum(axis=1, keepdims=True), is_outlier

    def update_step(self, likelihood: FloatArray, prior_weights: FloatArray) -> None:
        """Resample each plant's particles, stratified, given `likelihood[plant, radius]`."""
        count = len(self.batch)
        rng = np.random.default_rng([1, self.day])
        belief, is_outlier = self.compute_posterior(prior_weights, likelihood)
        strata = (np.arange(count) + 0.5) / count
        parent_quantiles, radius_quantiles = rng.permuted(
            np.tile(strata, (2, len(belief), 1)), axis=-1
        )
        parents, steps = np.empty((2, len(belief), count), int)
        for block in self._list_plant_blocks():
            joint = self._compute_transition_density(block) * likelihood[block, None]
            joint[is_outlier[block]] = belief[block][is_outlier[block], None]
            parent_weights = joint.sum(axis=-1)[:, None]
            parents[block] = radii.find_quantile_index(parent_weights, parent_quantiles[block])
            joint = joint[np.arange(len(joint))[:, None], parents[block]]
            steps[block] = radii.find_quantile_index(joint, radius_quantiles[block])
        self.batch.resample_plants(parents.T)
        self._traits = np.take_along_axis(self._traits, parents.T[..., None], 0)
        self._before_growth = np.take_along_axis(self._before_growth, parents.T, 0)
        self._set_radii(self.grid[steps.T])

    def add_process_noise(self) -> None:
        """Diffuse the radii on a day without a measurement."""
        rng = np.random.default_rng([1, self.day])
        radius = self.batch.radius_cm
        noise = rng.standard_normal(radius.shape)
        moved = radius + (noise - noise.mean(axis=0)) * self._get_daily_sd(radius)
        self._set_radii(np.maximum(moved, radii.MIN_RADIUS) * (radius > 0))

    def reinitialize_from_coverage(self, coverage: float) -> None:
        """Reinitialise at the age at which the model covers the fraction `coverage` of the bed."""
        garden = self._gardens.attach_soil(slice(1)).copy()
        in_bed = self.in_bed
        radius, height = self.radius, self.height
        while 1 - garden.cover()[0, -1] < coverage and (garden.stage[0, in_bed] <= GROWING).any():
            garden.step(water_demand.compute_required_doses_ml(garden))
            radius = np.maximum(radius, garden.radius_cm[0] * in_bed)
            height = np.maximum(height, garden.height_cm[0] * in_bed)
        spread = np.random.default_rng([2, self.day]).lognormal(
            0, REINITIALIZATION_LOG_SD, self._shape
        )
        self._set_radii(np.minimum(radius * spread, self.search_radius))
        self.shift_heights(height - self.height)

    def compute_height_change(self, radius_gain: FloatArray, stage: np.ndarray) -> FloatArray:
        """Return the height correction that a radius correction implies; 0 once growth ends."""
        is_growing = (stage != WILTING) & (stage != REPRODUCTIVE)
        return self.batch.height_per_radius[0] * radius_gain * is_growing

    def shift_heights(self, height_change: FloatArray) -> None:
        batch = self.batch
        batch.set_height(np.maximum(batch.height_cm + height_change, 1) * (batch.radius_cm > 0))

    def _get_daily_sd(self, radius: FloatArray) -> FloatArray:
        return self.noise_model.daily_cm + self.noise_model.daily_fraction * radius

    def _list_plant_blocks(self) -> list[slice]:
        size = DENSITY_BLOCK_ROWS // len(self.batch)
        return [slice(start, start + size) for start in range(0, self._shape[1], size)]

    def _compute_transition_density(self, plants: slice) -> np.ndarray:
        """Return [plant, particle, radius]: the process-noise distribution around each particle."""
        grid = self.grid.astype(np.float32)
        search_radius = self.search_radius[plants, None, None]
        radius = np.minimum(self.batch.radius_cm.T[plants, :, None], search_radius)
        radius = np.ascontiguousarray(radius, np.float32)
        offsets = (grid - radius) / self._get_daily_sd(radius)
        # Student's t with 5 degrees of freedom allows for events such as a neighbour's cut.
        density = 5 / (5 + offsets * offsets)
        density *= density * density
        density *= (grid + radii.OFFSET) * (grid >= radii.MIN_RADIUS) * (grid <= search_radius)
        density[radius[..., 0] == 0] = grid == 0
        if self._real_bed:
            is_seedling = (grid > 0) & (grid < SEEDLING_RADIUS_CM)
            density[..., 0] += FALSE_SEEDLING_WEIGHT * density[..., is_seedling].sum(axis=-1)
        return density / density.sum(axis=-1, keepdims=True)

    def _set_radii(self, radius: FloatArray) -> None:
        """Set the radii, and make stages and heights consistent with them."""
        batch = self.batch
        change = radius - batch.radius_cm
        stage = batch.stage
        batch.set_stage((radius > 0) & (stage == GERMINATING), GROWING)
        batch.set_stage((radius > 0) & (stage == DEAD), GROWING if self._real_bed else WILTING)
        vanished = (radius == 0) & (stage > GERMINATING)
        not_emerged = (
            (batch.radius_cm < SEEDLING_RADIUS_CM) & (stage == GROWING) & ~batch.is_transplant
        )
        batch.set_stage(vanished, DEAD)
        batch.set_stage(vanished & not_emerged, GERMINATING)
        batch.set_radius(radius)
        self.shift_heights(self.compute_height_change(change, stage))
        self._before_growth = np.maximum(self._before_growth + change, 0)

    def _find_redated_plants(self, state_dict: StateDict) -> BoolArray:
        """Return a mask of the stored plants whose sowing was changed or whose harvest undone."""
        stored_count = state_dict["radius"].shape[1]
        if "sow_day" not in state_dict:
            return np.zeros(stored_count, bool)
        plants = self._bed.plants[:stored_count]
        is_growing = [
            plant.harvest_day is None or plant.harvest_day > state_dict["day"] for plant in plants
        ]
        is_restored = state_dict["is_harvested"] & np.array(is_growing)
        return np.asarray(
            is_restored | (state_dict["sow_day"] != [plant.sow_day for plant in plants])
        )

    def _restore_senescent_plants(self) -> None:
        """Treat unharvested plants past their nominal life span as mature and full-sized."""
        batch = self.batch
        ended = (batch.stage >= WILTING) & ~batch.is_harvested
        batch.set_stage(ended, REPRODUCTIVE)
        batch.set_radius(np.where(ended, batch.max_radius_cm, batch.radius_cm))
        batch.set_height(
            np.where(ended, batch.height_per_radius * batch.max_radius_cm, batch.height_cm)
        )

    def _perturb_traits(self, rng: np.random.Generator) -> None:
        """Apply an AR(1) step to the traits, which prevents sample impoverishment."""
        innovation = np.sqrt(1 - TRAIT_PERSISTENCE**2) * rng.standard_normal(self._traits.shape)
        self._traits = TRAIT_PERSISTENCE * self._traits + innovation
        size, growth_rate = np.moveaxis(self._traits, -1, 0)
        sd, limit = TRAIT_SPREADS["max_radius_m"]
        max_radius = self._nominal_radius * np.exp(self.noise_model.size * size)
        max_radius = np.clip(max_radius + np.clip(sd * size, -limit, limit), 1, self.search_radius)
        efficiency = self._nominal_efficiency * np.exp(self.noise_model.growth_rate * growth_rate)
        self.batch.set_growth_traits(max_radius, efficiency)
