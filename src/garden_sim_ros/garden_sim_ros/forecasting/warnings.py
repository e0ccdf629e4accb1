"""Warnings about conditions that most members of a forecast ensemble reach."""

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.irrigation.caps import get_dose_caps_ml
from garden_sim_ros.model import Batch
from garden_sim_ros.model.kernels.growth import FATAL_STRESS_DAYS
from garden_sim_ros.model.state import GROWING, REPRODUCTIVE

SHADE_THRESHOLD = 0.5
# The plant that shades another is searched for among this many nearest ones.
MAX_NEIGHBOURS = 200
SHADED, WILTS, DIES, EXCEEDS_CAP = range(4)
CONDITION_DTYPE = np.dtype([("is_met", "?", 4), ("radius_m", "f4"), ("height_m", "f4")])


def observe_conditions(batch: Batch, demand_ml: FloatArray | float) -> np.ndarray:
    """Return [member, plant] of `CONDITION_DTYPE`, for the batch's latest day."""
    plants = batch.plants
    conditions = np.empty(plants.shape, CONDITION_DTYPE)
    conditions["radius_m"], conditions["height_m"] = batch.radius_m, batch.height_m
    is_met = conditions["is_met"]
    in_leaf = (plants["stage"] == GROWING) | (plants["stage"] == REPRODUCTIVE)
    is_met[..., SHADED] = in_leaf & (batch.visible_share < SHADE_THRESHOLD)
    is_met[..., WILTS] = (plants["stressed_days"] > 0) & ~plants["waterlogged"]
    is_met[..., DIES] = plants["stressed_days"] >= FATAL_STRESS_DAYS
    # The factor 2 is a margin: plants grow well on less than their full demand.
    is_met[..., EXCEEDS_CAP] = demand_ml > 2 * plants["max_dose_ml"]
    return conditions


def list_warnings(bed: Bed, conditions: np.ndarray) -> tuple[str, ...]:
    """Return one warning per plant and condition, in chronological order.

    Args:
        bed: The bed that the ensemble simulates.
        conditions: [member, day, plant] from `observe_conditions`. Day 0 is today, and a plant
            that is already shaded then gets no warning about it.
    """
    is_met = conditions["is_met"].copy()
    is_met[:, 0, :, WILTS:] = False
    is_met[..., DIES] = np.logical_or.accumulate(is_met[..., DIES], axis=1)
    has_occurred = np.logical_or.accumulate(2 * is_met.sum(axis=0) > len(is_met), axis=0)
    is_new = has_occurred[1:] & ~has_occurred[:-1]
    positions_m, caps_ml = bed.positions_m, get_dose_caps_ml(bed)
    warnings = []
    for day_index, condition, plant in np.argwhere(is_new.swapaxes(1, 2)).tolist():
        name, day = bed.get_plant_label(plant), day_index + 1
        if condition == SHADED:
            other = _find_shading_plant(positions_m, conditions[:, day], plant)
            message = f"{bed.get_plant_label(other)} shades {name}"
        elif condition == WILTS:
            message = f"{name} wilts for lack of water"
        elif condition == DIES:
            message = f"{name} dies"
        else:
            message = f"{name} needs over twice the largest dose ({caps_ml[plant]:g} mL)"
        warnings.append(f"{message} {'tomorrow' if day == 1 else f'in {day} days'}")
    return tuple(warnings)


def _find_shading_plant(positions_m: FloatArray, plants: np.ndarray, plant: int) -> int:
    """Return the index of the taller neighbour with the deepest overlap, over [member, plant]."""
    distance_m = np.hypot(*(positions_m - positions_m[plant]).T)
    distance_m[plant] = np.inf
    candidates = np.argsort(distance_m)[: min(MAX_NEIGHBOURS, len(distance_m) - 1)]
    target, others, distance_m = (
        plants[:, plant, None],
        plants[:, candidates],
        distance_m[candidates],
    )
    near_edge_m = np.maximum(distance_m - others["radius_m"], -target["radius_m"])
    overlap_m = np.minimum(distance_m + others["radius_m"], target["radius_m"]) - near_edge_m
    is_taller = others["height_m"] >= target["height_m"]
    return int(candidates[(np.maximum(overlap_m, 0) * is_taller).sum(axis=0).argmax()])
