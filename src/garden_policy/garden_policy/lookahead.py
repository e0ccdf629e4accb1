"""A model-predictive policy that evaluates schedules on an ensemble sampled from the estimate."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, IntArray, StateDict
from garden_core.bed import Bed
from garden_core.records import GardenState, Plan, Stage, Treatment, Weather
from garden_core.records.treatment import PRUNE_FACTOR
from garden_policy.action_space import DEATH_COST, ActionCosts, compute_action_masks
from garden_policy.conditions import DailyConditions
from garden_policy.onnx_policy import to_estimated_state
from garden_sim_ros.forecasting.ensemble import sample_ensemble
from garden_sim_ros.forecasting.history_replay import get_first_replayed_day
from garden_sim_ros.model import Batch, water_demand
from garden_sim_ros.model.bed_arrays import BedArrays

ENSEMBLE_SIZE = 2
HORIZON_DAYS = 56
REPLAN_DAYS = 5
# A rollout applies its schedule for this many days, and then the base doses with no cuts.
SCHEDULE_DAYS = 10
# The base dose of a growing plant in standard doses, and of a mature one as a fraction of its
# demand. With `water_use_mm`, a plant gets at least its full demand; in a real soil, its
# required dose.
BASE_DOSE_FACTOR = 0.6
MAINTENANCE_FRACTION = 0.1
# Lower than a network's, because assuming base doses later biases the planner to defer watering.
ACTION_COSTS = {"mme": ActionCosts(0.05, 0.3), "canopy": ActionCosts(0.01, 0.15)}
DOSE_STEP_FACTOR = 1.6
MIN_DOSE_FACTOR, MAX_DOSE_FACTOR = 0.15, 4.0
# The bed's area determines the number of rollouts, so plans are reproducible on any machine.
# Planning takes a few tenths of a second; `budget_s` limits it on slow machines and large beds.
SIMULATED_M2_DAYS = 10_000
MIN_ROLLOUTS = 6


class CandidateSchedule(NamedTuple):
    """Per plant: a factor on the base dose, and the number of consecutive days with a cut."""

    dose_factor: FloatArray
    cuts: IntArray


class Lookahead:
    """A `Policy` that replans every `REPLAN_DAYS` by greedy search over dose and cut schedules.

    Args:
        bed: The current bed revision.
        seed: Seeds the ensemble and the order of the candidates.
        state_dict: A saved state. The bed may have gained plants since it was saved.
        budget_s: Wall-clock seconds per plan, after which no further rollout starts.
    """

    def __init__(
        self, bed: Bed, seed: int = 0, state_dict: StateDict | None = None, budget_s: float = 10.0
    ) -> None:
        self._bed = bed
        self._seed = seed
        self._budget_s = budget_s
        self._layout = BedArrays.from_beds([bed])
        self._costs = ACTION_COSTS[bed.objective]
        count = len(bed.plants)
        self._schedule = CandidateSchedule(np.ones(count), np.zeros(count, int))
        self._past_treatments: list[Treatment] = []
        self._planned_on = -REPLAN_DAYS
        self._doses_ml = np.zeros((0, 0))
        if state_dict:
            self._schedule.dose_factor[: len(state_dict["rate"])] = state_dict["rate"]
            self._schedule.cuts[: len(state_dict["cuts"])] = state_dict["cuts"]
            self._planned_on = int(state_dict["planned_on"])
            self._doses_ml = state_dict["doses_ml"]
            self._past_treatments = [
                Treatment(day, dose_ml, cut_fraction, cut_fraction)
                for day, (dose_ml, cut_fraction) in enumerate(
                    state_dict["done"], int(state_dict["since"])
                )
            ]

    def compute_plan(
        self,
        state: GardenState,
        past_treatments: Sequence[Treatment],
        conditions: DailyConditions | None = None,
    ) -> Plan:
        self._past_treatments = [
            t
            for t in (*self._past_treatments, *past_treatments)
            if t.day >= get_first_replayed_day(state.day)
        ]
        can_water, can_cut = (
            mask[0] for mask in compute_action_masks(self._layout, to_estimated_state(state))
        )
        if state.day - self._planned_on >= REPLAN_DAYS or self._doses_ml.shape[1] != len(can_cut):
            self._optimize_schedule(state, can_cut, conditions.weather if conditions else None)
        day_offset = state.day - self._planned_on
        cut = can_cut & (day_offset < self._schedule.cuts)
        cut_radius_m = np.where(cut, state.radius_m * PRUNE_FACTOR, 0.0)
        return Plan(state.day, self._doses_ml[day_offset] * can_water, cut_radius_m)

    def state_dict(self) -> StateDict:
        recorded_days = [treatment.day for treatment in self._past_treatments] or [0]
        days = range(min(recorded_days), max(recorded_days) + bool(self._past_treatments))
        past_treatments = water_demand.stack_treatments(
            self._past_treatments, days, len(self._bed.plants)
        ).swapaxes(0, 1)
        return {
            "planned_on": np.array(self._planned_on),
            "doses_ml": np.array(self._doses_ml),
            "since": np.array(days.start),
            "rate": np.array(self._schedule.dose_factor),
            "cuts": np.array(self._schedule.cuts),
            "done": np.array(past_treatments),
        }

    def _optimize_schedule(
        self, state: GardenState, can_cut: BoolArray, weather: Weather | None
    ) -> None:
        deadline = time.monotonic() + self._budget_s
        ensemble = sample_ensemble(
            self._bed, state, ENSEMBLE_SIZE, self._seed, self._past_treatments, weather
        )
        best = self._schedule._replace(cuts=np.zeros_like(self._schedule.cuts))
        best_score, self._doses_ml = self._evaluate_schedule(ensemble, best)
        rollout_cost = ENSEMBLE_SIZE * HORIZON_DAYS * (self._layout.area_m2.item() + 0.5)
        candidates = self._generate_candidates(state, can_cut)
        for factor_change, cuts in islice(
            candidates, max(int(SIMULATED_M2_DAYS / rollout_cost), MIN_ROLLOUTS)
        ):
            if time.monotonic() > deadline:
                break
            schedule = CandidateSchedule(
                (best.dose_factor * factor_change).clip(MIN_DOSE_FACTOR, MAX_DOSE_FACTOR),
                best.cuts + cuts,
            )
            score, doses_ml = self._evaluate_schedule(ensemble, schedule)
            if score > best_score:
                best, best_score, self._doses_ml = schedule, score, doses_ml
        self._schedule, self._planned_on = best, state.day

    def _generate_candidates(
        self, state: GardenState, can_cut: BoolArray
    ) -> Iterator[tuple[FloatArray, BoolArray]]:
        """Yield (dose factors, mask of additional cuts), from whole-bed to single-plant changes."""
        species = self._layout.species[0]
        no_plants = np.zeros_like(can_cut)
        growing = state.stage <= Stage.GROWING
        unit_factors = np.ones(len(species))

        def generate_dose_changes(plants: BoolArray) -> Iterator[tuple[FloatArray, BoolArray]]:
            for factor in (
                (DOSE_STEP_FACTOR, 1 / DOSE_STEP_FACTOR) if (plants & growing).any() else ()
            ):
                yield np.where(plants, factor, 1.0), no_plants

        yield from generate_dose_changes(~no_plants)
        species_by_cover = np.argsort(-state.cover[:-1], kind="stable")
        for species_index in species_by_cover[: (len(species_by_cover) + 1) // 2]:
            if (can_cut & (species == species_index)).any():
                yield unit_factors, can_cut & (species == species_index)
        plants_by_radius = np.argsort(-state.radius_m * can_cut, kind="stable")[: can_cut.sum()]
        rng = np.random.default_rng([self._seed, state.day])
        for species_index, plant in zip_longest(
            rng.permutation(len(species_by_cover)), plants_by_radius
        ):
            if plant is not None:
                yield unit_factors, np.arange(len(species)) == plant
            if species_index is not None:
                yield from generate_dose_changes(species == species_index)

    def _evaluate_schedule(
        self, ensemble: Batch, schedule: CandidateSchedule
    ) -> tuple[float, FloatArray]:
        """Return the schedule's score minus its costs, and its doses until the next plan."""
        batch = ensemble.copy()
        layout = self._layout
        costs = self._costs
        maintenance_fraction = 1.0 if layout.water_use_mm.item() else MAINTENANCE_FRACTION
        covers, doses_ml = [], []
        for day_offset in range(HORIZON_DAYS):
            growing_ml = (batch.stage == Stage.GROWING) * BASE_DOSE_FACTOR * layout.standard_dose_ml
            base_dose_ml = np.maximum(
                growing_ml, maintenance_fraction * water_demand.compute_water_demand_ml(batch)
            )
            max_dose_ml = layout.top_dose_ml
            if layout.is_real_soil.item():
                base_dose_ml = water_demand.compute_required_doses_ml(batch)
                max_dose_ml = batch.plants["max_dose_ml"]
            dose_factor = schedule.dose_factor if day_offset < SCHEDULE_DAYS else 1
            doses_ml.append(np.minimum(dose_factor * base_dose_ml, max_dose_ml))
            batch.step(doses_ml[-1], day_offset < schedule.cuts)
            covers.append(batch.cover())
        score = (
            layout.compute_objective(np.array(covers)).sum()
            * layout.plant_count
            / layout.nominal_score
        )
        totals = batch.members
        standard_dose_count = totals["water_ml"].sum() / layout.standard_dose_ml
        penalty = costs.cut * totals["prunes"].sum() + DEATH_COST * totals["deaths"].sum()
        planned_ml = np.mean(doses_ml[:REPLAN_DAYS], axis=1)
        return (score - costs.water * standard_dose_count - penalty).item(), planned_ml
