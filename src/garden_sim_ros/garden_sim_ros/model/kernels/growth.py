"""The daily update of one plant: stress, growth and stage transitions."""

import math
from typing import Any

from garden_core.irrigation import fao56
from garden_sim_ros.model.kernels.jit import jit_inline
from garden_sim_ros.model.state import DEAD, GERMINATING, GROWING, REPRODUCTIVE, WILTING

FATAL_STRESS_DAYS = 5
# The daily radius factor under stress: 0.8 over the five days to death.
STRESS_RADIUS_FACTOR = 0.8**0.2
MIN_DROUGHT_FRACTION = 0.01
# The fraction of growth that is radial follows the light fraction, clamped to this range. The
# remainder is vertical.
MIN_RADIAL_FRACTION, MAX_RADIAL_FRACTION = 0.3, 0.7
# The radius in cells at the end of the wilting stage.
WILTED_RADIUS = 2.0

compute_development_rate = jit_inline(fao56.compute_development_rate)


@jit_inline
def is_stressed(member: Any, plant: Any) -> bool:
    if plant.stage not in (GROWING, REPRODUCTIVE):
        return False
    # Scale the threshold by the wettable fraction, so a watered plant wider than the wetting
    # pattern is not stressed.
    wettable = min(member.wetted_radius / plant.radius, 1) ** 2
    drought = max(member.drought_share * wettable, MIN_DROUGHT_FRACTION)
    return plant.waterlogged or (plant.demand > 0 and plant.supply < drought)


@jit_inline
def develop_in_real_soil(member: Any, plant: Any, mean_c: float, min_c: float) -> None:
    """Grow and age a plant in thermal time. Frost kills it, and a dry seedbed stalls its seed."""
    rate = compute_development_rate(mean_c, plant.base_temperature_c)
    # A seed that has taken up water dies if it dries out.
    has_imbibed = plant.days_left < plant.stage_days[GERMINATING]
    stressed = is_stressed(member, plant) or (plant.is_seedbed_dry and has_imbibed)
    is_in_leaf = plant.stage in (GROWING, REPRODUCTIVE)
    if member.is_frost_fatal and is_in_leaf and min_c < plant.frost_limit_c:
        stressed = True
        plant.stressed_days = FATAL_STRESS_DAYS
    light_fraction = plant.light / max(plant.area, 1)
    apply_growth(plant, rate * plant.demand * plant.supply, light_fraction, stressed)
    plant.development += 0 if plant.is_seedbed_dry else rate
    if plant.development >= 1:
        plant.development -= 1
        advance_stage_timer(plant, member.day)
    else:
        transplant_or_harvest(plant, member.day + 1)


@jit_inline
def apply_growth(plant: Any, uptake: float, light_fraction: float, stressed: bool) -> None:
    if plant.stage == GROWING and not stressed and plant.stressed_days == 0:
        growth = plant.efficiency * uptake * (1 - plant.radius / plant.max_radius)
        radial_fraction = min(max(light_fraction, MIN_RADIAL_FRACTION), MAX_RADIAL_FRACTION)
        plant.radius = min(plant.radius + radial_fraction * growth, plant.max_radius)
        height_gain = (1 - radial_fraction) * growth * plant.height_scale
        plant.height = min(plant.height + height_gain, plant.max_height)
    elif stressed:
        plant.radius *= STRESS_RADIUS_FACTOR
    elif plant.stage == WILTING:
        plant.radius *= plant.shrink
    plant.stressed_days = plant.stressed_days + 1 if stressed else 0
    if plant.stressed_days >= FATAL_STRESS_DAYS:
        enter_stage(plant, DEAD)


@jit_inline
def enter_stage(plant: Any, stage: int) -> None:
    plant.stage = stage
    plant.days_left = plant.stage_days[stage]
    if stage == GROWING:
        plant.radius = min(plant.transplant_radius or 1.0, plant.max_radius)
        plant.height = compute_unshaded_height(plant.radius) * plant.height_scale
    elif stage == WILTING:
        plant.shrink = min(WILTED_RADIUS / plant.radius, 1) ** (1 / plant.days_left)
    elif stage == DEAD:
        plant.radius = plant.height = 0


@jit_inline
def compute_unshaded_height(radius: float) -> float:
    """Return the height of a plant that grew to `radius` in full light."""
    return 1 + (radius - 1) * (1 - MAX_RADIAL_FRACTION) / MAX_RADIAL_FRACTION


@jit_inline
def advance_stage_timer(plant: Any, day: int) -> None:
    """Advance the stage timer from the end of `day` to the start of the next day."""
    if day >= plant.sow_day and plant.stage != DEAD:
        if plant.days_left == 0:
            enter_stage(plant, plant.stage + 1)
        else:
            plant.days_left -= 1
    transplant_or_harvest(plant, day + 1)


@jit_inline
def transplant_or_harvest(plant: Any, day: int) -> None:
    if day >= plant.harvest_day:
        enter_stage(plant, DEAD)
    elif plant.transplant_radius and plant.stage == GERMINATING and day >= plant.sow_day:
        enter_stage(plant, GROWING)


@jit_inline
def grow_unconstrained(plant: Any, start: int, stop: int) -> None:
    """Simulate days `start` to `stop - 1` in full light with unlimited water."""
    transplant_or_harvest(plant, start)
    for day in range(start, stop):
        apply_growth(plant, max(math.sqrt(math.pi) * plant.radius, 1), 1.0, False)
        advance_stage_timer(plant, day)
