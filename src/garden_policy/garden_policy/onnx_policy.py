"""Runs a trained ONNX model as a deterministic policy."""

import zlib
from collections.abc import Sequence

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, StateDict
from garden_core.bed import Bed
from garden_core.irrigation.scheduling import get_weather_window
from garden_core.records import GardenState, Plan, Treatment
from garden_core.records.treatment import PRUNE_FACTOR
from garden_policy.action_space import PolicyInterface, compute_action_masks, get_action_costs
from garden_policy.conditions import DailyConditions
from garden_policy.onnx_model import OnnxModel
from garden_sim_ros.env.irrigation_features import IrrigationState
from garden_sim_ros.env.observations import ActionHistory, EstimatedState
from garden_sim_ros.model.bed_arrays import BedArrays
from garden_sim_ros.model.water_demand import stack_treatments

# Daily decay factor of the difference between the expected action and the action taken.
RESIDUAL_DECAY = 0.8


class OnnxAgent:
    """Selects deterministic actions for a batch of beds.

    The agent takes the action nearest to the mean of the network's distribution and carries the
    residual to the next day (error diffusion): a cut probability of 0.3 cuts about every third day.
    """

    def __init__(self, model: OnnxModel, layout: BedArrays) -> None:
        self.model = model
        metadata = model.metadata
        self.interface = PolicyInterface(
            metadata.observation,
            layout,
            get_action_costs(layout, metadata.prices),
            metadata.observation_version,
        )
        model.check_features(self.interface)
        self.state = np.zeros((self.interface.row_count, model.state_size), np.float32)
        self.action_residual = np.zeros((*layout.exists.shape, 2))

    def select_actions(
        self, estimate: EstimatedState, action_history: ActionHistory
    ) -> tuple[FloatArray, BoolArray]:
        """Return the day's doses in mL and cut mask, each [bed, plant]."""
        interface = self.interface
        doses_ml = interface.get_doses_ml(estimate)
        logits, self.state = self.model.step(
            interface.build_observation(estimate, action_history), self.state
        )
        can_water, can_cut = compute_action_masks(interface.layout, estimate)
        self.state[~can_water.reshape(interface.row_count, -1).any(axis=1)] = 0

        logits = logits.reshape(*can_water.shape, -1)
        probabilities = np.exp(logits[..., :-1] - logits[..., :-1].max(axis=-1, keepdims=True))
        probabilities /= probabilities.sum(axis=-1, keepdims=True)
        cut_probability = (1 + np.tanh(logits[..., -1] / 2)) / 2
        mean_dose_ml = (probabilities * doses_ml).sum(axis=-1)
        # The water balance already carries a difference in water over to the next day.
        residual_ml = self.action_residual[..., 0] * ~interface.uses_advice
        target_dose_ml = (mean_dose_ml + residual_ml) * can_water
        target_cut = (cut_probability + self.action_residual[..., 1]) * can_cut
        nearest = np.abs(doses_ml - target_dose_ml[..., None]).argmin(axis=-1)
        dose_ml = np.take_along_axis(doses_ml, nearest[..., None], -1)[..., 0]
        cut = target_cut > 0.5
        self.action_residual = RESIDUAL_DECAY * np.stack(
            [target_dose_ml - dose_ml, target_cut - cut], axis=-1
        )
        return dose_ml, cut


class OnnxPolicy:
    """The `Policy` of a trained model on one bed.

    Args:
        model: The trained model.
        bed: The current bed revision.
        state_dict: A saved state. The bed may have gained plants since it was saved.

    Raises:
        InputError: `model` is incompatible with `bed` or with this release's features.
    """

    def __init__(self, model: OnnxModel, bed: Bed, state_dict: StateDict | None = None) -> None:
        model.check_bed_compatibility(bed)
        layout = BedArrays.from_beds([bed])
        self._agent = OnnxAgent(model, layout)
        self._action_history = ActionHistory.create_zeros(layout)
        self._model_checksum = np.array(zlib.crc32(model.content))
        if state_dict:
            # Another network's recurrent state means nothing, as after an upgrade of `ppo`.
            stored_checksum = state_dict.get("model_checksum")
            is_same_model = (
                model.metadata.observation_version == 1
                if stored_checksum is None
                else stored_checksum == self._model_checksum
            )
            for name, values in self._get_state_arrays().items():
                if name == "state" and not is_same_model:
                    continue
                values[: len(state_dict[name])] = state_dict[name]

    def compute_plan(
        self,
        state: GardenState,
        past_treatments: Sequence[Treatment],
        conditions: DailyConditions | None = None,
    ) -> Plan:
        days = range(
            min([state.day - 1, *(treatment.day for treatment in past_treatments)]), state.day
        )
        doses_ml, cut_fractions = stack_treatments(past_treatments, days, len(state.radius_m))
        cuts = self._action_history.cuts + cut_fractions.sum(axis=0)
        self._action_history = ActionHistory(doses_ml[-1:], cut_fractions[-1:], cuts)
        estimate = to_estimated_state(state)
        if conditions is not None and conditions.advice is not None:
            weather = get_weather_window(conditions.weather, state.day)[None]
            estimate = estimate._replace(irrigation=IrrigationState(conditions.advice, weather))
        dose_ml, cut = self._agent.select_actions(estimate, self._action_history)
        return Plan(state.day, dose_ml[0], np.where(cut[0], state.radius_m * PRUNE_FACTOR, 0.0))

    def state_dict(self) -> StateDict:
        arrays = {name: values.copy() for name, values in self._get_state_arrays().items()}
        return arrays | {"model_checksum": self._model_checksum}

    def _get_state_arrays(self) -> StateDict:
        """Return writable views of the state, by checkpoint key."""
        agent = self._agent
        return {
            "state": agent.state,
            "owed": agent.action_residual[0],
            "cuts": self._action_history.cuts[0],
        }


def to_estimated_state(state: GardenState) -> EstimatedState:
    """Extract the measured quantities of `state`; estimated stages and heights are excluded."""
    measured = state.moisture_trusted & np.isfinite(state.moisture + state.moisture_sd)
    return EstimatedState(
        np.array([[state.day]]),
        np.array([[state.photographed]]),
        np.nan_to_num(state.radius_m)[None],
        np.nan_to_num(state.radius_sd_m, nan=1.0)[None],
        np.nan_to_num(state.cover)[None],
        np.where(measured, state.moisture, 0)[None],
        np.where(measured, state.moisture_sd, np.inf)[None],
    )
