"""The HTTP routes that change a season."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Body

from garden_core.bed.schema import MAX_PLANTS
from garden_core.dose_limits import TOLERANCE_ML, get_remaining_quota_ml
from garden_core.errors import InputError
from garden_core.records import Day
from garden_core.storage.season_run import SeasonRun
from garden_dashboard.command_routes import create_command_router
from garden_dashboard.controls import CommandResponse, SeasonControls
from garden_gantry.config import GantryConfig
from garden_gantry.execution.day_completion import finish_today
from garden_gantry.port_registry import open_gantry_store
from garden_season import plant_edits

Flag = Annotated[bool, Body(embed=True, strict=True)]
Number = Annotated[float, Body(allow_inf_nan=False)]
PlantIndex = Annotated[int, Body(embed=True, ge=0, lt=MAX_PLANTS)]


def create_season_command_router(run: SeasonRun, controls: SeasonControls) -> APIRouter:
    routes = create_command_router(run.config.run_id)
    routes.post("/unlock")(controls.unlock_gantry)

    @routes.post("/finish")
    async def finish_day() -> CommandResponse:
        queued_ml = await asyncio.to_thread(lambda: finish_today(run, open_gantry_store(run)))
        if not queued_ml:
            reason = "no water is missing, the limits are reached or the day has ended"
            return CommandResponse(False, f"Nothing was ordered: {reason}.")
        return CommandResponse(
            True, f"The gantry has an order for the missing {queued_ml:,.0f} mL."
        )

    @routes.post("/pause")
    async def set_paused(paused: Flag) -> CommandResponse:
        return await controls.set_paused(paused)

    @routes.post("/cut")
    async def decide_cut(
        cut_id: Annotated[int, Body(ge=0, lt=2**63)], approve: Flag
    ) -> CommandResponse:
        return await controls.decide_cut(cut_id, approve)

    @routes.post("/water")
    async def water_plant(
        plant: PlantIndex, dose_ml: Annotated[float, Body(gt=0, allow_inf_nan=False)]
    ) -> CommandResponse:
        await asyncio.to_thread(_check_dose_allowed, run, plant, dose_ml)
        return await controls.water_plant(plant, dose_ml)

    @routes.post("/sow")
    def add_plant(species: Annotated[str, Body()], x_m: Number, y_m: Number) -> CommandResponse:
        label = get_plant_label(run, plant_edits.add_plant(run, species, x_m, y_m))
        return CommandResponse(True, f"Added {label}. It is tended from the next day.")

    @routes.post("/harvest")
    def harvest_plant(plant: PlantIndex) -> CommandResponse:
        label = get_plant_label(run, plant)
        if plant_edits.harvest_plant(run, plant):
            return CommandResponse(True, f"Harvested {label}. Its watering ends with today.")
        return CommandResponse(True, f"Picked {label}. It stays in the bed, and is watered.")

    @routes.post("/remove")
    def remove_plant(plant: PlantIndex) -> CommandResponse:
        label = get_plant_label(run, plant)
        plant_edits.remove_plant(run, plant)
        return CommandResponse(True, f"Removed {label}.")

    @routes.post("/restore")
    def restore_plant(plant: PlantIndex) -> CommandResponse:
        label = get_plant_label(run, plant)
        plant_edits.restore_plant(run, plant)
        return CommandResponse(True, f"Restored {label}.")

    return routes


def get_plant_label(run: SeasonRun, plant: int) -> str:
    """Return the label of the plant with index `plant`. Raises `InputError` if there is none."""
    bed = run.store.get_bed()
    if plant >= len(bed.plants):
        raise InputError(f"the bed has no plant {plant + 1}")
    return bed.get_plant_label(plant)


def _check_dose_allowed(run: SeasonRun, plant: int, dose_ml: float) -> None:
    """Raise `InputError` if the gantry would reduce `dose_ml` to fit today's limits."""
    label = get_plant_label(run, plant)
    if (today := run.store.get_latest_record(Day)) is None:
        return
    bed = run.store.get_bed(today.bed_revision)
    if plant >= len(bed.plants):
        raise InputError(f"Nothing was poured: {label} is tended from the next day.")
    plant_quota_ml, bed_quota_ml = get_remaining_quota_ml(
        bed,
        open_gantry_store(run).get_committed_ml(today.day, len(bed.plants)),
        GantryConfig.from_bed(bed, run.config.on_hardware).daily_limit_ml,
    )
    quota_ml, owner = min((plant_quota_ml[plant], label), (bed_quota_ml, "the bed"))
    if dose_ml > quota_ml + TOLERANCE_ML:
        raise InputError(
            f"Nothing was poured: {owner} has {int(quota_ml + TOLERANCE_ML):,} mL of today's "
            f"limit left, and the order is for {dose_ml:,g} mL."
        )
