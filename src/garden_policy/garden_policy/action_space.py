"""A network's observations, action space, action masks and action costs."""

from typing import Literal, NamedTuple

import numpy as np

from garden_core.arrays import BoolArray, FloatArray
from garden_sim_ros.env.observations import (
    OBSERVATION_VERSION,
    ActionHistory,
    EstimatedState,
    Observation,
    PlantFeatureExtractor,
    compute_thesis_observation,
)
from garden_sim_ros.model.bed_arrays import BedArrays

ObservationType = Literal["plant", "thesis"]

# Fractions of the bed's maximum dose.
DOSE_LEVELS = np.array([0, 0.06, 0.12, 0.2, 0.3, 0.45, 0.7, 1])
# In a real soil, from observation version 2: each level is the larger of a multiple of the water
# balance's dose and a multiple of a full refill, which lets the network water early.
ADVICE_FACTORS = np.array([0, 0.8, 0.9, 1, 1.1, 1.3, 1.5, 1.8])
REFILL_FACTORS = np.array([0, 0, 0, 0, 0, 0, 0.6, 1])
THESIS_DOSES_ML = np.array([0.0, 200.0])
MIN_CUT_RADIUS_M = 0.06


class ActionCosts(NamedTuple):
    """Costs of a standard dose and of a cut, in days of an average mature plant's score.

    The ONNX metadata stores them as an array, so the field order is part of the model format.
    """

    water: float
    cut: float


DEFAULT_COSTS = {"mme": ActionCosts(0.18, 0.12), "canopy": ActionCosts(0.02, 0.1)}
# In the same units. They keep a policy from thinning a bed by drought or shade.
STRESS_COST = 0.3
DEATH_COST = 15.0
# The cost features are log((cost + offset) / reference) / scale.
COST_FEATURE_OFFSET = 1e-3
COST_FEATURE_REFERENCES = (0.05, 0.3)
COST_FEATURE_SCALE = 1.5


def get_action_costs(layout: BedArrays, costs: dict[str, ActionCosts]) -> FloatArray:
    """Return the costs for each bed's objective, as [bed, (water, cut)]."""
    return np.where(layout.uses_mme, costs["mme"], costs["canopy"])


class PolicyInterface:
    """Maps beds to network rows: one per bed for "thesis" observations, one per plant otherwise."""

    def __init__(
        self,
        observation_type: ObservationType,
        layout: BedArrays,
        costs: FloatArray,
        observation_version: int = OBSERVATION_VERSION,
    ) -> None:
        self.layout = layout
        relative_costs = (costs[:, None] + COST_FEATURE_OFFSET) / COST_FEATURE_REFERENCES
        self._cost_features = np.log(relative_costs).astype(np.float32) / COST_FEATURE_SCALE
        bed_count, plant_count = layout.exists.shape
        self._feature_extractor = (
            PlantFeatureExtractor(layout, observation_version)
            if observation_type == "plant"
            else None
        )
        if self._feature_extractor:
            self.row_count, self.slot_count = bed_count * plant_count, 1
            self.features = (*self._feature_extractor.names, "water_price", "cut_price")
            self._fixed_doses_ml = layout.top_dose_ml * DOSE_LEVELS
        else:
            self.row_count, self.slot_count = bed_count, plant_count
            self.features = ("cover",) * layout.species_count.max() + ("moisture",) * plant_count
            self._fixed_doses_ml = np.minimum(THESIS_DOSES_ML, layout.top_dose_ml)
        self.level_count = self._fixed_doses_ml.shape[1]
        # [bed, 1]: whether the dose levels follow the water balance.
        self.uses_advice = layout.is_real_soil & (
            observation_type == "plant" and observation_version >= 2
        )

    def get_doses_ml(self, estimate: EstimatedState) -> FloatArray:
        """Return today's dose for each level, as [bed, plant or 1, level]."""
        doses_ml = self._fixed_doses_ml[:, None]
        if estimate.irrigation is None or not self.uses_advice.any():
            return doses_ml
        advice = estimate.irrigation.advice
        advised_ml = np.maximum(
            advice.dose_ml[..., None] * ADVICE_FACTORS, advice.refill_ml[..., None] * REFILL_FACTORS
        )
        advised_ml = np.minimum(advised_ml, self.layout.dose_cap_ml[..., None])
        return np.where(self.uses_advice[..., None], advised_ml, doses_ml)

    def build_observation(
        self, estimate: EstimatedState, action_history: ActionHistory
    ) -> Observation:
        """Return the network's input, [row, feature]."""
        if not self._feature_extractor:
            return compute_thesis_observation(estimate)
        features = self._feature_extractor(estimate, action_history)
        costs = np.broadcast_to(self._cost_features, (*features.shape[:2], 2))
        return np.concatenate([features, costs], axis=-1).reshape(self.row_count, -1)

    def get_first_days(self) -> np.ndarray:
        """Return the day on which each row's recurrent state is reset."""
        return self.layout.sow_day.reshape(self.row_count, -1).min(axis=1).clip(0)


def compute_action_masks(
    layout: BedArrays, estimate: EstimatedState
) -> tuple[BoolArray, BoolArray]:
    """Return the [bed, plant] masks of plants that may be watered and that may be cut."""
    in_ground = layout.is_in_ground(estimate.day)
    # Cutting a one-species bed can only lower its canopy.
    can_gain = layout.uses_mme | (layout.species_count > 1)
    measured = estimate.photographed & (estimate.radius_m >= MIN_CUT_RADIUS_M)
    return in_ground, in_ground & can_gain & measured
