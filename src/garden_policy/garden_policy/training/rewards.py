"""Per-row rewards, and the critic's privileged features.

Each plant gets a difference reward: the score that the bed would lose without that plant and its
close neighbours, minus the mean of that quantity over the copies of its garden. This has much
lower variance than the bed's score. The omitted terms barely depend on the plant's actions, so the
optimal policy is approximately unchanged.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from garden_core import metrics
from garden_core.arrays import FloatArray
from garden_core.irrigation.balance import ML_PER_MM_M2
from garden_core.irrigation.scheduling import IrrigationAdvice
from garden_policy.action_space import DEATH_COST, STRESS_COST, ActionCosts
from garden_sim_ros.model import Batch
from garden_sim_ros.model.bed_arrays import BedArrays
from garden_sim_ros.model.kernels.growth import FATAL_STRESS_DAYS
from garden_sim_ros.model.state import CELLS_PER_M, GROWING

# Typical duration in days of a score advantage; it initializes the critic.
ADVANTAGE_DURATION_DAYS = 20
REWARD_SCALE = 0.25
CRITIC_FEATURES = 14
# In a real soil a standard dose is a depth over the plant's ground. The depths make a day's water
# cost about a tenth of a plant's score at either objective's default price.
CANOPY_STANDARD_DOSE_MM = 1.0
MME_STANDARD_DOSE_MM = 9.0
# On hardware the bounds overrule such a dose, so the network must not come to rely on one.
OUT_OF_BOUNDS_FACTOR = 2.0


class StepStatistics(NamedTuple):
    """The true state at the start of a day. When stacked, [day, bed, plant or species]."""

    cover: FloatArray
    plants: np.ndarray

    @classmethod
    def from_batch(cls, batch: Batch) -> Self:
        return cls(batch.cover(), batch.plants.copy())


def compute_thesis_rewards(
    layout: BedArrays,
    season: StepStatistics,
    dose_ml: FloatArray,
    cut: FloatArray,
    costs: ActionCosts,
) -> FloatArray:
    """Return rewards [day, bed] by the thesis's equation 2.32. Cuts cost 0 by default."""
    score = metrics.compute_mme(season.cover[1:], layout.species_count[:, 0])
    return np.maximum(score - (costs.water * (dose_ml > 0) + costs.cut * cut).mean(axis=-1), 0)


def compute_real_soil_water_use(
    dose_ml: FloatArray, advice: IrrigationAdvice, layout: BedArrays
) -> FloatArray:
    """Return each dose in standard doses, with a surcharge on the part outside the bounds."""
    outside_ml = np.abs(dose_ml - dose_ml.clip(advice.min_dose_ml, advice.max_dose_ml))
    charged_mm = (dose_ml + OUT_OF_BOUNDS_FACTOR * outside_ml) / ML_PER_MM_M2 / advice.area_m2
    return charged_mm / np.where(layout.uses_mme, MME_STANDARD_DOSE_MM, CANOPY_STANDARD_DOSE_MM)


def compute_plant_rewards(
    layout: BedArrays,
    season: StepStatistics,
    water_use: FloatArray,
    cut: FloatArray,
    costs: FloatArray,
    copies: int,
) -> tuple[FloatArray, FloatArray]:
    """Return rewards [day, bed, plant] and the critic's features [day, bed, plant, feature]."""
    plants = season.plants
    neighborhood = _build_neighborhood_matrix(layout)

    def sum_over_neighborhood(values: FloatArray) -> FloatArray:
        return (neighborhood @ values.reshape(len(values), -1).T).T.reshape(values.shape)

    def center_over_copies(values: FloatArray) -> FloatArray:
        groups = values.reshape(len(values), -1, copies, values.shape[-1])
        return (groups - groups.mean(axis=2, keepdims=True)).reshape(values.shape)

    visible_cover = plants["visible"] / (layout.area_m2 * CELLS_PER_M**2)
    difference_reward = center_over_copies(
        _compute_difference_rewards(layout, neighborhood, season.cover, visible_cover)
    )
    stress = plants["stressed_days"]
    penalty = sum_over_neighborhood(
        STRESS_COST * (stress > 0) + DEATH_COST * (stress >= FATAL_STRESS_DAYS)
    )
    action_cost = costs[:, :1] * water_use + costs[:, 1:] * cut
    reward = difference_reward[1:] - center_over_copies(penalty[1:] + action_cost)

    growing = plants["stage"] == GROWING
    size = plants["radius"] / plants["max_radius"]
    supply = plants["supply"]
    features = [
        REWARD_SCALE * ADVANTAGE_DURATION_DAYS * difference_reward,
        REWARD_SCALE * ADVANTAGE_DURATION_DAYS * 5 * np.diff(difference_reward, axis=0, prepend=0),
        30 * center_over_copies(size),
        30 * center_over_copies(sum_over_neighborhood(size * growing)),
        30 * center_over_copies(plants["height"] / plants["max_radius"]),
        10 * center_over_copies(visible_cover) * layout.plant_count,
        10 * center_over_copies(supply),
        10 * center_over_copies(sum_over_neighborhood(supply * growing)),
        center_over_copies(sum_over_neighborhood(stress)),
        size,
        supply,
        plants["visible"] / np.maximum(plants["area"], 1),
        growing * np.minimum(plants["days_left"] / 30, 3),
        stress / 2,
    ]
    privileged_features = np.array(features, np.float32)[:, :-1].clip(-50, 50)
    return REWARD_SCALE * reward, np.moveaxis(privileged_features, 0, -1)


def _build_neighborhood_matrix(layout: BedArrays) -> sparse.csr_array:
    """Return the weight of each plant (column) in each plant's (row) reward."""
    beds, plants = layout.exists.shape
    weights = ((layout.compute_proximity() - 0.1) / 0.25).clip(0, 1)
    bed, plant, slot = np.nonzero(weights)
    pairs = bed * plants + plant, bed * plants + layout.neighbours[bed, plant, slot]
    others = sparse.csr_array((weights[bed, plant, slot], pairs), shape=(beds * plants,) * 2)
    return others + sparse.eye_array(beds * plants, format="csr")


def _compute_difference_rewards(
    layout: BedArrays, neighborhood: sparse.csr_array, cover: FloatArray, visible_cover: FloatArray
) -> FloatArray:
    """Return the score lost by removing each plant's neighbourhood, in average mature plants."""
    pairs = neighborhood.tocoo()
    cover_width = cover.shape[-1]
    rows = pairs.row * cover_width + layout.species.ravel()[pairs.col]
    by_species = sparse.csr_array(
        (pairs.data, (rows, pairs.col)),
        (visible_cover[0].size * cover_width, visible_cover[0].size),
        np.float32,
    )
    removed_cover = by_species @ visible_cover.reshape(len(visible_cover), -1).T.astype(np.float32)
    removed_cover = removed_cover.reshape(*visible_cover.shape[1:], cover_width, -1).transpose(
        3, 0, 1, 2
    )
    removed_cover[..., -1] = -removed_cover.sum(axis=-1)
    total_cover: np.ndarray = cover[:, :, None].astype(np.float32)
    gain = layout.compute_objective(total_cover) - layout.compute_objective(
        np.maximum(total_cover - removed_cover, 0)
    )
    return gain * layout.plant_count / layout.nominal_score
