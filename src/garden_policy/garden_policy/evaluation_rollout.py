"""Evaluation episodes in which the policy observes only noisy sensor readings."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from garden_core import metrics
from garden_core.arrays import BoolArray, FloatArray
from garden_core.bed import Bed
from garden_core.irrigation.balance import PROBE_RANGE_M
from garden_core.irrigation.bounds import (
    DoseRules,
    apply_bounds,
    apply_trial_groups,
    find_overruled_doses,
    is_bounded_in_simulation,
)
from garden_core.irrigation.caps import fit_to_limit
from garden_core.irrigation.scheduling import FORECAST_DAYS
from garden_core.records import GardenState, Stage, Treatment, Weather
from garden_policy import baselines
from garden_policy.conditions import DailyConditions, needs_advice
from garden_policy.names import RULES
from garden_policy.onnx_model import OnnxModel
from garden_policy.onnx_policy import OnnxAgent
from garden_policy.registry import load_policy
from garden_sim_ros.env.irrigation_tracker import IrrigationTracker, stack_weather
from garden_sim_ros.env.observations import ActionHistory, EstimatedState
from garden_sim_ros.model import Batch
from garden_sim_ros.model.bed_arrays import BedArrays
from garden_sim_ros.sensing import sense

Scores = dict[str, np.ndarray]


def run_episodes(
    policy: str | OnnxModel, beds: Sequence[Bed], seeds: Sequence[int], weathers: Sequence[Weather]
) -> list[Scores]:
    """Return each bed's scores, with the sensors and limits that its file describes.

    `lookahead` supports only one bed and one seed per call.
    """
    repeats = len(seeds)
    layout = BedArrays.from_beds(beds, repeats)
    batch = Batch.join(
        [Batch.draw(bed, seeds, weather) for bed, weather in zip(beds, weathers, strict=True)]
    )
    agent = _create_agent(policy, layout, batch, beds[0], seeds[0], weathers[0])
    lengths = np.repeat([bed.days for bed in beds], repeats)
    has_camera = _repeat_flags([_has_camera(bed) for bed in beds], repeats)
    limiter = _DoseLimiter(beds, layout, repeats)
    tracker = None
    if limiter.is_bounded.any() or any(needs_advice(bed, str(policy)) for bed in beds):
        weather = stack_weather(weathers, lengths.max() + FORECAST_DAYS, repeats)
        tracker = IrrigationTracker(beds, repeats, weather)
    action_history = ActionHistory.create_zeros(layout)
    covers = []
    totals = batch.members.copy()
    for day in range(lengths.max()):
        readings = sense(batch)
        estimate = EstimatedState.from_readings(layout, day, readings)
        if tracker:
            estimate = tracker.complete_estimate(
                estimate._replace(photographed=has_camera), readings.probe_moisture
            )
        requested_ml, cut = agent.select_actions(estimate, action_history)
        dose_ml = limiter.limit_doses(requested_ml, estimate, is_scored=day < lengths)
        cut = cut & has_camera
        batch.step(dose_ml, cut)
        if tracker:
            tracker.advance_day(dose_ml)
        action_history = action_history.append_actions(dose_ml, cut.astype(float))
        covers.append(batch.cover())
        if (ending := lengths == day + 1).any():
            totals[ending] = batch.members[ending]

    seasons = np.stack(covers, axis=1).reshape(len(beds), len(seeds), len(covers), -1)
    return [
        metrics.compute_season_scores(season[:, : bed.days, [*range(len(bed.species_names)), -1]])
        | {
            "water_l": season_totals["water_ml"] / 1000,
            "prunes": season_totals["prunes"],
            "deaths": season_totals["deaths"],
            "overruled": overruled,
        }
        for bed, season, season_totals, overruled in zip(
            beds,
            seasons,
            totals.reshape(len(beds), -1),
            limiter.get_overruled_fraction().reshape(len(beds), -1),
            strict=True,
        )
    ]


def has_dose_rules(bed: Bed) -> bool:
    """Whether anything but each plant's cap stands between a policy and the bed."""
    has_limit = bool(bed.groups or bed.gantry.daily_limit_l)
    return has_limit or is_bounded_in_simulation(bed) or not _has_camera(bed)


def _has_camera(bed: Bed) -> bool:
    return bed.camera is not None or not (bed.describes_hardware and bed.soil.is_real)


def _repeat_flags(flags: Sequence[bool], repeats: int) -> BoolArray:
    return np.repeat(flags, repeats)[:, None]


class _DoseLimiter:
    """Applies the gantry's rules to a batch, and counts how often the bounds overrule a policy."""

    def __init__(self, beds: Sequence[Bed], layout: BedArrays, repeats: int) -> None:
        self._layout = layout
        self._rules = DoseRules.from_beds(beds, repeats) if any(map(has_dose_rules, beds)) else None
        self.is_bounded = _repeat_flags([is_bounded_in_simulation(bed) for bed in beds], repeats)
        self._overruled_count = np.zeros(len(layout.exists))
        self._plant_days = np.zeros(len(layout.exists))

    def limit_doses(
        self, requested_ml: FloatArray, estimate: EstimatedState, is_scored: BoolArray
    ) -> FloatArray:
        if (rules := self._rules) is None:
            return requested_ml
        in_ground = self._layout.is_in_ground(estimate.day)
        dose_ml = apply_trial_groups(rules, requested_ml, in_ground)
        priority_ml = np.zeros_like(dose_ml)
        if estimate.irrigation is not None:
            advice = estimate.irrigation.advice
            is_probed = self._layout.probe_distance_m <= PROBE_RANGE_M
            moisture = np.where(is_probed, estimate.moisture, np.nan)
            bounded = apply_bounds(rules, requested_ml, advice, moisture, in_ground)
            dose_ml = np.where(self.is_bounded, bounded.dose_ml, dose_ml)
            priority_ml = bounded.priority_ml * self.is_bounded
            is_overruled = find_overruled_doses(requested_ml, advice) & self.is_bounded
            self._overruled_count += is_overruled.sum(axis=1) * is_scored
            self._plant_days += in_ground.sum(axis=1) * is_scored
        return fit_to_limit(np.minimum(dose_ml, rules.cap_ml), rules.daily_limit_ml, priority_ml)

    def get_overruled_fraction(self) -> FloatArray:
        return self._overruled_count / np.maximum(self._plant_days, 1)


class _Agent(Protocol):
    def select_actions(
        self, estimate: EstimatedState, action_history: ActionHistory
    ) -> tuple[FloatArray, BoolArray]:
        """Return the day's doses in mL and cut mask, each [bed, plant]."""


def _create_agent(
    policy: str | OnnxModel, layout: BedArrays, batch: Batch, bed: Bed, seed: int, weather: Weather
) -> _Agent:
    if isinstance(policy, OnnxModel):
        return OnnxAgent(policy, layout)
    if policy == "water_balance":
        return _WaterBalanceAgent()
    if policy in RULES:
        return _RuleAgent(policy, batch)
    return _LookaheadAgent(bed, seed, weather, batch.height_per_radius[0])


class _WaterBalanceAgent:
    def select_actions(
        self, estimate: EstimatedState, action_history: ActionHistory
    ) -> tuple[FloatArray, BoolArray]:
        assert estimate.irrigation is not None
        dose_ml = estimate.irrigation.advice.dose_ml
        return dose_ml, np.zeros(dose_ml.shape, bool)


class _RuleAgent(NamedTuple):
    """A baseline rule, which sees the true state of `batch`."""

    rule: str
    batch: Batch

    def select_actions(
        self, estimate: EstimatedState, action_history: ActionHistory
    ) -> tuple[FloatArray, BoolArray]:
        return baselines.select_actions(self.batch, self.rule)


class _LookaheadAgent:
    """Runs `lookahead` on raw readings, with nominal stages and heights derived from radii."""

    def __init__(
        self, bed: Bed, seed: int, weather: Weather, height_per_radius: FloatArray
    ) -> None:
        self._conditions = DailyConditions(weather, None)
        self._height_per_radius = height_per_radius
        self._planner = load_policy("lookahead", bed, seed)
        self._layout = BedArrays.from_beds([bed])

    def select_actions(
        self, estimate: EstimatedState, action_history: ActionHistory
    ) -> tuple[FloatArray, BoolArray]:
        layout = self._layout
        day = estimate.day.item()
        radius_m = estimate.radius_m[0]
        stage_start_days = layout.sprout_day, layout.mature_day, layout.wilt_day, layout.end_day
        stage = np.where(
            day < layout.harvest_day, (day >= np.array(stage_start_days)).sum(0), Stage.DEAD
        )
        trusted = estimate.moisture_sd[0] < 0.2 * layout.available_water_capacity[0]
        state = GardenState(
            day=day,
            photographed=bool(estimate.photographed.item()),
            radius_m=radius_m,
            radius_sd_m=estimate.radius_sd_m[0],
            height_m=self._height_per_radius * radius_m * (1 + 0.1 * action_history.cuts[0]),
            stage=stage[0].astype(np.uint8),
            flags=np.zeros(len(radius_m), np.uint8),
            visible_share=np.ones(len(radius_m)),
            moisture=np.where(trusted, estimate.moisture[0], np.nan),
            moisture_sd=np.where(trusted, estimate.moisture_sd[0], 0),
            moisture_trusted=trusted,
            cover=estimate.cover[0],
        )
        cuts = action_history.cut_share[0]
        past_treatments = [Treatment(day - 1, action_history.dose_ml[0], cuts, cuts)] if day else []
        plan = self._planner.compute_plan(state, past_treatments, self._conditions)
        return plan.dose_ml[None], plan.cut_radius_m[None] > 0
