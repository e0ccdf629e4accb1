"""Builds bed file sections from a FarmBot account export. No personal data is read."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from garden_core.bed.camera import GantryCamera
from garden_core.errors import InputError, format_validation_error
from garden_gantry.farmbot_soil import ExportPoint, build_soil_keys
from garden_gantry.firmware.parameters import (
    AXES,
    AXIS_NAMES,
    DEFAULT_PARAMETERS,
    PIN_GUARD_BASE_IDS,
    Z_UP,
    FirmwareParameter,
    X,
    Y,
)

MAX_FILE_BYTES = 100_000_000
# A Genesis 1.9 has its nozzle on the cross-slide, this far from the mount in machine coordinates.
GENESIS_19_HARDWARE = "farmduino_k19"
GENESIS_19_NOZZLE_OFFSET_M = (-0.0995, 0.0315)
PULL_OUT_DIRECTIONS = {1: "+x", 2: "-x", 3: "+y", 4: "-y"}
# A substring of each tool's name in the web app.
TOOL_NAME_KEYWORDS = {
    "nozzle": "water",
    "cutter": "rotary",
    "soil_sensor": "soil",
    "seeder": "seeder",
    "seed_tray": "tray",
    "seed_bin": "seed bin",
}

OPPOSITE_SIDES = {"left": "right", "right": "left", "top": "bottom", "bottom": "top"}
CALIBRATION_PREFIX = "CAMERA_CALIBRATION_"

_PER_AXIS_PARAMETERS = {
    "movement_keep_active": FirmwareParameter.KEEP_ACTIVE,
    "movement_invert_endpoints": FirmwareParameter.INVERT_END_STOPS,
    "movement_enable_endpoints": FirmwareParameter.END_STOPS,
    "movement_invert_motor": FirmwareParameter.INVERT_MOTOR,
    "movement_steps_acc_dec": FirmwareParameter.RAMP,
    "movement_home_up": FirmwareParameter.NEGATIVE,
    "movement_step_per_mm": FirmwareParameter.STEPS_PER_MM,
    "movement_min_spd": FirmwareParameter.LOW_SPEED,
    "movement_home_spd": FirmwareParameter.HOMING_SPEED,
    "movement_max_spd": FirmwareParameter.TOP_SPEED,
    "movement_invert_2_endpoints": FirmwareParameter.INVERT_END_STOP_LEVELS,
    "movement_motor_current": FirmwareParameter.MOTOR_CURRENT,
    "movement_stall_sensitivity": FirmwareParameter.STALL_SENSITIVITY,
    "movement_microsteps": FirmwareParameter.MICROSTEPS,
    "encoder_enabled": FirmwareParameter.ENCODERS,
    "encoder_type": FirmwareParameter.ENCODER_TYPE,
    "encoder_missed_steps_max": FirmwareParameter.MAX_MISSED_STEPS,
    "encoder_scaling": FirmwareParameter.ENCODER_SCALING,
    "encoder_missed_steps_decay": FirmwareParameter.MISSED_STEP_DECAY,
    "encoder_use_for_pos": FirmwareParameter.USE_ENCODER_POSITION,
    "encoder_invert": FirmwareParameter.INVERT_ENCODER,
    "movement_axis_nr_steps": FirmwareParameter.LENGTH,
    "movement_calibration_retry": FirmwareParameter.CALIBRATION_RETRIES,
    "movement_axis_stealth": FirmwareParameter.STEALTH_MODE,
    "movement_calibration_deadzone": FirmwareParameter.CALIBRATION_DEAD_ZONE,
    "movement_calibration_retry_total": FirmwareParameter.TOTAL_CALIBRATION_RETRIES,
}
PARAMETER_IDS = {
    **{
        f"{name}_{AXIS_NAMES[axis].lower()}": base_id + axis
        for name, base_id in _PER_AXIS_PARAMETERS.items()
        for axis in AXES
    },
    "movement_secondary_motor_x": FirmwareParameter.SECOND_X_MOTOR,
    "movement_secondary_motor_invert_x": FirmwareParameter.INVERT_SECOND_X_MOTOR,
    "movement_steps_acc_dec_z2": FirmwareParameter.RAMP + Z_UP,
    "movement_min_spd_z2": FirmwareParameter.LOW_SPEED + Z_UP,
    "movement_max_spd_z2": FirmwareParameter.TOP_SPEED + Z_UP,
    **{
        f"pin_guard_{number}_{name}": base_id + offset
        for number, base_id in enumerate(PIN_GUARD_BASE_IDS[:2], 1)
        for offset, name in enumerate(("pin_nr", "time_out", "active_state"))
    },
}


class _ExportTool(BaseModel):
    id: int
    name: str | None = None
    flow_rate_ml_per_s: FiniteFloat | None = None


class _ExportHeights(BaseModel):
    firmware_hardware: str | None = None
    soil_height: FiniteFloat | None = None
    safe_height: FiniteFloat | None = None


class _ExportSetting(BaseModel):
    key: str | None = None
    value: Any = None


class _ExportCalibration(BaseModel):
    coord_scale: FiniteFloat = 0
    total_rotation_angle: FiniteFloat = 0
    image_bot_origin_location: str = "BOTTOM_LEFT"
    camera_offset_x: FiniteFloat = 50
    camera_offset_y: FiniteFloat = 100
    camera_z: FiniteFloat = 0
    center_pixel_location_x: FiniteFloat = 320
    center_pixel_location_y: FiniteFloat = 240


class _AccountExport(BaseModel):
    firmware_config: dict[str, Any] | None = None
    fbos_config: _ExportHeights | None = None
    tools: list[_ExportTool] = Field([])
    points: list[ExportPoint] = Field([])
    farmware_envs: list[_ExportSetting] | None = None


def read_json(path: Path) -> Any:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"an export may be at most {MAX_FILE_BYTES // 10**6} MB")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON: {error}") from None


def read_export(path: Path) -> dict[str, Any]:
    data = read_json(path)
    if not isinstance(data, dict) or not data.get("firmware_config"):
        raise InputError("has no firmware_config; use the web app's export of the whole account")
    return data


def build_gantry_section(data: dict[str, Any]) -> dict[str, Any]:
    """Return the keys of a bed's `gantry` section that the export determines."""
    export = _validate_export(data)
    heights = export.fbos_config or _ExportHeights()
    section = build_soil_keys(export.points, heights.soil_height or 0)
    if section:
        soil_m = section["home_m"][-1]
        if 0 < (down_m := abs(heights.safe_height or 0) / 1000) < soil_m:
            section["safe_height_m"] = round(soil_m - down_m, 4)
    parameters = _extract_parameters(export.firmware_config or {})
    lengths = (FirmwareParameter.LENGTH, FirmwareParameter.STEPS_PER_MM)
    if all(parameters.get(base_id + axis, 0) > 0 for base_id in lengths for axis in AXES):
        section["travel_m"] = [
            round(
                parameters[FirmwareParameter.LENGTH + axis]
                / parameters[FirmwareParameter.STEPS_PER_MM + axis]
            )
            / 1000
            for axis in AXES
        ]
    flows = {tool.flow_rate_ml_per_s for tool in export.tools if tool.flow_rate_ml_per_s}
    if len(flows) == 1:
        section["flow_ml_per_s"] = flows.pop()
    if heights.firmware_hardware == GENESIS_19_HARDWARE:
        section["nozzle_offset_m"] = [
            -offset_m if parameters.get(FirmwareParameter.NEGATIVE + axis) else offset_m
            for axis, offset_m in enumerate(GENESIS_19_NOZZLE_OFFSET_M)
        ]
    elif nozzle := extract_tool_slots(data).get("nozzle"):
        section["nozzle_slot"] = nozzle
    if parameters:
        section["parameters"] = {
            key: value
            for key, value in sorted(parameters.items())
            if key - FirmwareParameter.STEPS_PER_MM in AXES
            or (value != DEFAULT_PARAMETERS[key] and key - FirmwareParameter.LENGTH not in AXES)
        }
    return section


def build_camera_section(data: dict[str, Any]) -> dict[str, Any]:
    """Return a bed's `camera` section, or {} if the export's camera is not calibrated."""
    export = _validate_export(data)
    # Values are strings, often with JSON's quotation marks inside.
    values = {
        setting.key.removeprefix(CALIBRATION_PREFIX): str(setting.value).strip('\\" ')
        for setting in export.farmware_envs or ()
        if setting.key and setting.key.startswith(CALIBRATION_PREFIX) and setting.value is not None
    }
    parameters = _extract_parameters(export.firmware_config or {})
    try:
        calibration = _ExportCalibration.model_validate(values)
        if not calibration.coord_scale:
            return {}
        vertical, _, horizontal = calibration.image_bot_origin_location.lower().partition("_")
        corner = [horizontal, vertical]
        offset_mm = [calibration.camera_offset_x, calibration.camera_offset_y]
        for axis in X, Y:
            # The bed's axes point away from home, which reverses one with negative coordinates.
            if parameters.get(FirmwareParameter.NEGATIVE + axis):
                corner[axis] = OPPOSITE_SIDES.get(corner[axis], corner[axis])
                offset_mm[axis] *= -1
        centre_px = calibration.center_pixel_location_x, calibration.center_pixel_location_y
        camera = {
            # FarmBot may swap the centre's coordinates, but its photos are landscape.
            "image_size_px": [round(2 * value) for value in sorted(centre_px, reverse=True)],
            "pixel_size_m": round(calibration.coord_scale / 1000, 9),
            "rotation_deg": calibration.total_rotation_angle,
            "origin": f"{corner[Y]}_{corner[X]}",
            "offset_m": [round(mm / 1000, 5) for mm in offset_mm],
            "z_m": abs(calibration.camera_z) / 1000,
        }
        GantryCamera.model_validate(camera)
    except ValidationError as error:
        raise InputError(f"camera calibration: {format_validation_error(error)}") from None
    return {"gantry": camera}


def extract_tool_slots(data: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the slots by bed-file tool key, or by "tool <id>" if the name is not recognized."""
    export = _validate_export(data)
    keys = {
        tool.id: key
        for tool in export.tools
        for key, keyword in TOOL_NAME_KEYWORDS.items()
        if keyword in (tool.name or "").lower()
    }
    return {
        keys.get(point.tool_id, f"tool {point.tool_id}"): {
            "position_m": [round(mm / 1000, 5) for mm in (point.x, point.y, point.z)],
            "pull_out": PULL_OUT_DIRECTIONS[point.pullout_direction],
        }
        for point in export.points
        if point.tool_id
        and point.pullout_direction in PULL_OUT_DIRECTIONS
        and not point.gantry_mounted
    }


def _validate_export(data: dict[str, Any]) -> _AccountExport:
    try:
        return _AccountExport.model_validate(data)
    except ValidationError as error:
        raise InputError(format_validation_error(error)) from None


def _extract_parameters(config: dict[str, Any]) -> dict[int, int]:
    values = {}
    for name, key in PARAMETER_IDS.items():
        if (value := config.get(name)) is None:
            continue
        if not isinstance(value, int | float) or not abs(value) <= 2**24:
            raise InputError(f"firmware_config > {name}: {value!r} is not a usable number")
        if key - FirmwareParameter.STEPS_PER_MM in AXES and (value < 1 or value != int(value)):
            reason = "the firmware keeps only whole steps per mm, so it would move a wrong distance"
            raise InputError(f"firmware_config > {name}: {value:g}: {reason}")
        values[key] = int(value)
    return values
