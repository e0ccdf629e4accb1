"""The water demand of simulated plants, and the replay of recorded treatments."""

from collections.abc import Iterator, Sequence

import numpy as np

from garden_core.arrays import BoolArray, FloatArray
from garden_core.irrigation.caps import fit_to_limit
from garden_core.records import Treatment
from garden_core.records.treatment import PRUNE_FACTOR
from garden_sim_ros.model import Batch
from garden_sim_ros.model.kernels.water import TARGET_WETNESS
from garden_sim_ros.model.state import DEAD, GERMINATING, STANDARD_ET0, UNIT_ML

# The fraction of a dose that the wetting pattern adds to the soil.
INFILTRATION_FRACTION = 0.744
# The fraction of a seedbed's deficit that a required dose replaces.
SEEDBED_REFILL_FRACTION = 0.6


def is_in_bed(batch: Batch) -> BoolArray:
    """Return a mask of the plants that are sown and not yet harvested."""
    today = batch.members["day"][:, None]
    return (batch.plants["sow_day"] <= today) & (today < batch.plants["harvest_day"])


def compute_water_demand_ml(batch: Batch) -> FloatArray:
    """Return the dose that replaces the latest day's evaporation and uptake in the wetted area."""
    members, plants = batch.members[:, None], batch.plants
    wetness = TARGET_WETNESS[plants["stage"]]
    evaporated = members["evaporation"] * wetness * members["capacity"]
    # The wetted area is fixed: volume limits a large plant's supply, and depth a small plant's.
    uptake = np.minimum(plants["draw"], members["capacity"] * members["uptake_share"])
    wetted = np.minimum(plants["area"], np.pi * members["wetted_radius"] ** 2)
    by_depth = uptake / members["water_per_ml"]
    by_volume = uptake * wetted * UNIT_ML / INFILTRATION_FRACTION
    demand_ml = np.maximum(by_depth, by_volume) + evaporated / members["water_per_ml"]
    if members["is_real_soil"].any():
        demand_ml = np.where(members["is_real_soil"], _compute_real_demand_ml(batch), demand_ml)
    return demand_ml * (is_in_bed(batch) & (wetness > 0))


def compute_required_doses_ml(batch: Batch) -> FloatArray:
    """Return the larger of the daily demand and the soil's deficit, within the bed's limits."""
    members = batch.members[:, None]
    stored_water = (batch.get_moisture(1) - members["wilting_point"]) / members["moisture_per_unit"]
    deficit = TARGET_WETNESS[batch.plants["stage"]] * members["capacity"] - stored_water
    top_up_ml = deficit / members["water_per_ml"] * is_in_bed(batch)
    demand_ml = compute_water_demand_ml(batch)
    if members["is_real_soil"].any():
        is_undrained = stored_water > members["capacity"] + members["drainable"] / 2
        demand_ml = np.where(members["is_real_soil"] & is_undrained, 0, demand_ml)
        real_top_up_ml = _compute_real_top_up_ml(batch, stored_water) * is_in_bed(batch)
        top_up_ml = np.where(members["is_real_soil"], real_top_up_ml, top_up_ml)
    return clamp_to_limits(batch, np.maximum(demand_ml, top_up_ml))


def clamp_to_limits(batch: Batch, dose_ml: FloatArray) -> FloatArray:
    """Reduce doses to each plant's cap, and each member's total to its daily limit."""
    capped_ml = np.minimum(dose_ml, batch.plants["max_dose_ml"])
    return fit_to_limit(capped_ml, batch.members["daily_limit_ml"][:, None])


def _compute_real_demand_ml(batch: Batch) -> FloatArray:
    """Return each plant's unstressed transpiration and evaporation on the latest day."""
    plants = batch.plants
    bare_area = np.maximum(plants["ground_area"] - plants["area"], 0) * is_in_bed(batch)
    bare_fraction = bare_area / np.maximum(bare_area.sum(axis=1, keepdims=True), 1)
    evaporated = batch.members["evaporated"][:, None] * bare_fraction
    evaporated = np.minimum(evaporated, bare_area * STANDARD_ET0)
    return (plants["draw"] * plants["area"] + evaporated) * UNIT_ML


def _compute_real_top_up_ml(batch: Batch, stored_water: FloatArray) -> FloatArray:
    """Return the dose that refills the root zone at each stem, and keeps a seedbed moist."""
    members, plants = batch.members[:, None], batch.plants
    stems = (plants["y"] * members["stride"] + plants["x"]) * members["is_real_soil"]
    root_fraction = np.take_along_axis(batch.state.root_fraction, stems, 1)
    surface_deficit = members["evaporable"] - np.take_along_axis(batch.state.surface, stems, 1)
    deficit = np.maximum(
        (members["capacity"] - stored_water) * root_fraction,
        SEEDBED_REFILL_FRACTION * surface_deficit * (plants["stage"] == GERMINATING),
    )
    wetted_area = INFILTRATION_FRACTION / UNIT_ML / members["water_per_ml"]
    return (
        deficit
        * np.minimum(plants["ground_area"], wetted_area)
        * UNIT_ML
        * (plants["stage"] < DEAD)
    )


def stack_treatments(
    past_treatments: Sequence[Treatment], days: range, plant_count: int
) -> FloatArray:
    """Return [(dose_ml, cut_share), day, plant], with zeros for days without a treatment."""
    arrays = np.zeros((2, len(days), plant_count))
    for treatment in past_treatments:
        if treatment.day in days:
            values = treatment.dose_ml, treatment.cut_share
            arrays[:, days.index(treatment.day), : len(treatment.dose_ml)] = values
    return arrays


def to_radius_factors(cut_share: FloatArray) -> FloatArray:
    return np.sqrt(1 - cut_share * (1 - PRUNE_FACTOR**2))


def replay_treatments(
    batch: Batch, past_treatments: Sequence[Treatment], days: range
) -> Iterator[int]:
    """Yield each day, then step it with `past_treatments`, or the required doses if it is empty."""
    doses, cuts = stack_treatments(past_treatments, days, batch.plants.shape[1])
    for day, dose_ml, radius_factors in zip(days, doses, to_radius_factors(cuts), strict=True):
        yield day
        batch.step_with_radius_factors(
            dose_ml if past_treatments else compute_required_doses_ml(batch), radius_factors
        )
