"""The two rule-based baseline policies.

Both prune, after day 20, the plants whose seed lies under the most over-represented species.
`analytic` (the thesis's) gives every plant 200 mL a day; `moisture` tops the soil at each seed
up to a target for the plant's stage. Neither waters a plant before sowing or after harvest.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from garden_core import metrics
from garden_core.arrays import BoolArray, FloatArray, StateDict
from garden_core.bed import Bed
from garden_core.errors import InputError, format_unknown_name_error
from garden_core.records import GardenState, Plan, Treatment, Weather
from garden_core.records.treatment import PRUNE_FACTOR
from garden_policy.conditions import DailyConditions
from garden_policy.names import RULES
from garden_sim_ros.model import Batch
from garden_sim_ros.model.initialization import get_grid_size
from garden_sim_ros.model.kernels import canopy, water
from garden_sim_ros.model.kernels.jit import jit_inline, jit_kernel
from garden_sim_ros.model.kernels.step import step_member
from garden_sim_ros.model.state import CELLS_PER_M, BatchState, ScratchBuffers

ANALYTIC_DOSE_ML = 200.0
DOSE_STEP_ML = 100.0
LAST_DAY_WITHOUT_PRUNING = 20
OVERREPRESENTATION_RATIO = 1.36
MIN_VISIBLE_FRACTION_TO_PRUNE = 0.8
SEED_HALF_SIDE = 2
# Seasons are simulated in batches of about this many array elements.
BATCH_ELEMENT_COUNT = 2**20


def run_seasons(
    bed: Bed, rule: str, seeds: Iterable[int], weather: Weather | None = None
) -> dict[str, np.ndarray]:
    """Return each seed's season scores. The rule observes the true state."""
    tracks_moisture = _is_moisture_rule(rule)
    seeds = list(seeds)
    cover_width = len(bed.species_names) + 1
    batch_size = max(
        BATCH_ELEMENT_COUNT // (int(get_grid_size(bed).prod()) + 10 * bed.days * cover_width), 1
    )
    results = []
    for start in range(0, len(seeds), batch_size):
        batch = Batch.draw(bed, seeds[start : start + batch_size], weather)
        covers = np.empty((len(batch), bed.days, cover_width))
        _simulate_seasons(
            batch.state, tracks_moisture, covers, np.empty((3, len(bed.plants))), batch.scratch
        )
        totals = {key: batch.members[key] for key in ("prunes", "deaths")}
        totals["overruled"] = np.zeros(len(batch))
        water_l = batch.members["water_ml"] / 1000
        results.append({**metrics.compute_season_scores(covers), "water_l": water_l, **totals})
    return {key: np.concatenate([result[key] for result in results]) for key in results[0]}


def select_actions(batch: Batch, rule: str) -> tuple[FloatArray, BoolArray]:
    """Return the day's doses in mL and cut mask, each [member, plant], from the true state."""
    return _compute_actions(
        batch, _is_moisture_rule(rule), batch.cover(), batch.get_moisture(SEED_HALF_SIDE)
    )


class BaselinePolicy:
    """The `Policy` that applies `rule`, one of `RULES`, to the estimated state."""

    def __init__(self, rule: str, bed: Bed) -> None:
        self._tracks_moisture = _is_moisture_rule(rule)
        self._estimated_batch = Batch.draw(bed, [0])

    def compute_plan(
        self,
        state: GardenState,
        past_treatments: Sequence[Treatment],
        conditions: DailyConditions | None = None,
    ) -> Plan:
        batch = self._estimated_batch
        batch.members["day"] = state.day
        batch.plants["radius"] = state.radius_m * CELLS_PER_M
        batch.plants["height"] = state.height_m * CELLS_PER_M
        batch.plants["stage"] = state.stage
        batch.update_light()
        dose_ml, prune = _compute_actions(
            batch, self._tracks_moisture, state.cover[None], state.moisture[None]
        )
        return Plan(state.day, dose_ml[0], prune[0] * state.radius_m * PRUNE_FACTOR)

    def state_dict(self) -> StateDict:
        return {}


def _is_moisture_rule(rule: str) -> bool:
    if rule not in RULES:
        raise InputError(format_unknown_name_error("rule", rule, RULES))
    return rule == "moisture"


def _compute_actions(
    batch: Batch, tracks_moisture: bool, cover: FloatArray, moisture: FloatArray
) -> tuple[FloatArray, BoolArray]:
    members = batch.members[:, None]
    buffer = np.zeros((len(batch), 3, batch.plants.shape[1]))
    buffer[:, 2] = (moisture - members["wilting_point"]) / members["moisture_per_unit"]
    _apply_rule_to_batch(
        batch.state, tracks_moisture, np.array(cover, float), buffer, batch.scratch
    )
    return buffer[:, 0], batch.exists & (buffer[:, 1] < 1)


@jit_inline
def _apply_rule(
    state: BatchState,
    member_index: int,
    tracks_moisture: bool,
    cover: FloatArray,
    buffer: FloatArray,
    scratch: ScratchBuffers,
) -> None:
    """Apply the rule to one member.

    The rows of `buffer` are, per plant: the dose in mL (output), the radius factor (output) and
    the soil water at the seed (input).
    """
    member, plants = state.members[member_index], state.plants[member_index]
    dose_ml, radius_factor, soil_water = buffer[0], buffer[1], buffer[2]
    dominant_species = 0
    covered = 0.0
    for species in range(member.species_count):
        covered += cover[species]
        dominant_species = species if cover[species] > cover[dominant_species] else dominant_species
    is_overrepresented = (
        cover[dominant_species] > OVERREPRESENTATION_RATIO / member.species_count * covered
    )
    prunes = is_overrepresented and member.day > LAST_DAY_WITHOUT_PRUNING
    if prunes:
        order = state.order[member_index]
        canopy.measure_cover_at_stems(
            member, plants, order, scratch, dominant_species, SEED_HALF_SIDE, radius_factor
        )
    for index in range(member.plant_count):
        plant = plants[index]
        dose = ANALYTIC_DOSE_ML
        in_bed = plant.sow_day <= member.day < plant.harvest_day
        if tracks_moisture:
            deficit = water.TARGET_WETNESS[plant.stage] * member.capacity - soil_water[index]
            dose = np.rint(deficit / member.water_per_ml / DOSE_STEP_ML) * DOSE_STEP_ML
        dose_ml[index] = min(dose, plant.max_dose_ml) if in_bed and dose > 0 else 0
        radius_factor[index] = (
            PRUNE_FACTOR
            if prunes and in_bed and radius_factor[index] > MIN_VISIBLE_FRACTION_TO_PRUNE
            else 1
        )


@jit_kernel
def _apply_rule_to_batch(
    state: BatchState,
    tracks_moisture: bool,
    cover: FloatArray,
    buffer: FloatArray,
    scratch: ScratchBuffers,
) -> None:
    for member_index in range(len(state.members)):
        _apply_rule(
            state, member_index, tracks_moisture, cover[member_index], buffer[member_index], scratch
        )


@jit_kernel
def _simulate_seasons(
    state: BatchState,
    tracks_moisture: bool,
    covers: FloatArray,
    buffer: FloatArray,
    scratch: ScratchBuffers,
) -> None:
    for member_index in range(len(state.members)):
        member, plants, soil = (
            state.members[member_index],
            state.plants[member_index],
            state.water[member_index],
        )
        canopy.measure_cover(member, plants, covers[member_index, 0])
        for day in range(covers.shape[1]):
            for index in range(member.plant_count if tracks_moisture else 0):
                x, y = plants[index].x, plants[index].y
                buffer[2, index] = water.compute_mean_water(member, soil, x, y, SEED_HALF_SIDE)
            _apply_rule(
                state,
                member_index,
                tracks_moisture,
                covers[member_index, max(day - 1, 0)],
                buffer,
                scratch,
            )
            step_member(state, member_index, buffer[0], buffer[1], scratch)
            canopy.measure_cover(member, plants, covers[member_index, day])
