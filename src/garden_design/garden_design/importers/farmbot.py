"""Imports plants from the FarmBot web app's list of points or account export.

Only the fields declared here are read, so no account data reaches the bed file.
"""

import datetime
import zoneinfo
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from garden_core.bed.species import get_species_key, normalize_name
from garden_core.errors import InputError, format_unknown_name_error, format_validation_error
from garden_design.importers.builder import ImportedBedBuilder
from garden_gantry.farmbot_account import get_account_timezone, list_import_notes
from garden_gantry.farmbot_export import build_camera_section, build_gantry_section, read_json

PLANTED_STAGES = {"planted", "sprouted", "active"}
REMOVED_STAGES = {"harvested", "removed"}
STAGES = {"planned", "pending", *PLANTED_STAGES, *REMOVED_STAGES}
UNSET_CROP_SLUGS = {None, "", "not-set", "50"}
POINTER_TYPES = ("Plant", "Weed", "GenericPointer", "ToolSlot")


class _FarmbotPlant(BaseModel, allow_inf_nan=False, coerce_numbers_to_str=True):
    x: float
    y: float
    name: str | None = None
    openfarm_slug: str | None = None
    plant_stage: str | None = None
    planted_at: datetime.datetime | None = None
    discarded_at: str | None = None


class _FarmbotMapSize(BaseModel, allow_inf_nan=False):
    map_size_x: float | None = Field(None, ge=0)
    map_size_y: float | None = Field(None, ge=0)


def import_farmbot(path: Path, builder: ImportedBedBuilder) -> None:
    try:
        export = read_json(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    points = export.get("points") if isinstance(export, dict) else export
    if not isinstance(points, list) or not all(isinstance(point, dict) for point in points):
        raise InputError(f"{path}: not a FarmBot export; it has no list of points")
    if isinstance(export, dict) and (timezone := get_account_timezone(export)):
        builder.keys["timezone"] = timezone
    for point_number, point in enumerate(points, 1):
        if (pointer_type := point.get("pointer_type")) not in (None, *POINTER_TYPES):
            raise InputError(
                f"{path}, point {point_number}: pointer_type {pointer_type!r} is not one of "
                + ", ".join(POINTER_TYPES)
            )
        if pointer_type == "Plant":
            _add_plant(
                builder,
                f"point {point_number}",
                _validate_model(_FarmbotPlant, point, f"{path}, point {point_number}"),
            )
    if isinstance(export, dict):
        map_size = _validate_model(
            _FarmbotMapSize, export.get("web_app_config") or {}, f"{path}, web_app_config"
        )
        if map_size.map_size_x and map_size.map_size_y:
            builder.size_m = map_size.map_size_x / 1000, map_size.map_size_y / 1000
        try:
            if gantry := build_gantry_section(export):
                builder.keys["gantry"] = gantry
        except InputError as error:
            builder.notes.append(f"The gantry's settings are left out: {error}.")
        try:
            if camera := build_camera_section(export):
                builder.keys["camera"] = camera
        except InputError as error:
            builder.notes.append(f"The camera's settings are left out: {error}.")
        builder.notes.append(
            "An account's export may hold plants that you deleted: check the list."
        )
        builder.notes += list_import_notes(export, builder.keys.get("gantry", {}))


def _add_plant(builder: ImportedBedBuilder, location: str, plant: _FarmbotPlant) -> None:
    stage = normalize_name(plant.plant_stage or "planned")
    if stage not in STAGES:
        reason = format_unknown_name_error("plant_stage", stage, STAGES)
        raise InputError(f"{builder.source}, {location}: {reason}")
    if stage in REMOVED_STAGES or plant.discarded_at:
        return
    name = (plant.name or "").strip()
    crop = name if plant.openfarm_slug in UNSET_CROP_SLUGS else plant.openfarm_slug
    growing = stage in PLANTED_STAGES
    zone = zoneinfo.ZoneInfo(builder.keys["timezone"]) if "timezone" in builder.keys else None
    day = builder.get_day_index(plant.planted_at.astimezone(zone).date()) if plant.planted_at else 0
    builder.add_plant(
        location,
        get_species_key(crop or "unknown"),
        name,
        x_m=round(plant.x / 1000, 4),
        y_m=round(plant.y / 1000, 4),
        sow_day=day if growing else max(day, 0),
        fixed=growing,
        already_sown=(growing and day >= 0) or None,
    )


def _validate_model[M: BaseModel](model: type[M], values: object, location: str) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{location}: {format_validation_error(error)}") from None
