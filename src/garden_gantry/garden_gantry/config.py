"""The validated gantry configuration, from the bed file or generated for a simulation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from garden_core.bed import Bed
from garden_core.bed.gantry import Cutter, Gantry, Slot
from garden_core.bed.species import get_catalogue
from garden_core.errors import InputError, format_unknown_name_error
from garden_gantry.firmware.boards import CUTTER_LOAD_PIN
from garden_gantry.firmware.motion import END_DELAY_S, START_DELAY_S, MotionProfile
from garden_gantry.firmware.parameters import (
    AXES,
    AXIS_NAMES,
    DEFAULT_PARAMETERS,
    Z_UP,
    FirmwareParameter,
    X,
    Y,
    Z,
)

# A position of the tool mount in the bed frame, in metres: x, y and height above the soil.
Point = tuple[float, ...]

# The sign of motion away from home: +x, +y and down.
AXIS_DIRECTIONS = (1, 1, -1)
TOLERANCE_M = 1e-6
# The horizontal distances from home at which lowering the mount there touches nothing.
STEM_CLEARANCE_M = 0.15
SLOT_CLEARANCE_M = 0.08
# Ids of the steps-per-mm and speed parameters. The fourth low and top speed are for raising Z.
_POSITIVE_PARAMETER_IDS = [
    *(FirmwareParameter.STEPS_PER_MM + axis for axis in AXES),
    *(FirmwareParameter.LOW_SPEED + axis for axis in (*AXES, Z_UP)),
    *(FirmwareParameter.HOMING_SPEED + axis for axis in AXES),
    *(FirmwareParameter.TOP_SPEED + axis for axis in (*AXES, Z_UP)),
]
# A move times out after this multiple of its axis's slowest full traverse, plus the margin.
TIMEOUT_FACTOR = 1.5
TIMEOUT_MARGIN_S = 30
MAX_TIMEOUT_S = 30_000
# The seeder's last descents, into the seed and into the soil, have this length and speed.
SEEDER_APPROACH_M = 0.025
SEEDER_SPEED_FRACTION = 0.25
VACUUM_GUARD_MARGIN_S = 10
SIMULATED_MOWER_RADIUS_M = 0.02
RULER_TOLERANCE_M = 0.01
# FarmBot OS weights the soil points by this power of their distance.
SOIL_WEIGHT_EXPONENT = -4

_REQUIRED_KEY_HINTS = {
    "home_m": "where the tool mount is at home: x and y in the bed, and its height over the soil",
    "travel_m": "how far each axis may go from home",
    "flow_ml_per_s": "measure it with `garden gantry water --seconds 5`",
    "daily_limit_l": "the most water that the bed may get in a day",
}


class ToolGeometry(NamedTuple):
    slot: Point
    slot_exit: Point
    length_m: float
    offset_m: Point


@dataclass(frozen=True)
class GantryConfig:
    """The geometry, limits and firmware parameters of one gantry.

    Attributes:
        section: The bed file's `gantry` section, with generated defaults in a simulation.
        simulated: False on hardware.
        home_m: The tool mount's home position in the bed frame.
        travel_m: The distance that each axis may move from home.
        is_home_clear: Whether no stem, probe or tool slot is below the home position.
    """

    section: Gantry
    simulated: bool
    home_m: Point
    travel_m: Point
    is_home_clear: bool = False

    @classmethod
    def from_bed(
        cls,
        bed: Bed,
        on_hardware: bool,
        required_keys: tuple[str, ...] = tuple(_REQUIRED_KEY_HINTS),
    ) -> Self:
        """Validate the bed's `gantry` section.

        Args:
            bed: The bed configuration.
            on_hardware: If False, missing keys get simulation defaults.
            required_keys: The keys that must be set on hardware.

        Raises:
            InputError: Keys are missing or inconsistent. The message has one line per error.
        """
        section = bed.gantry if on_hardware else _build_simulated_section(bed)
        missing = [key for key in required_keys if on_hardware and not getattr(section, key)]
        errors = [f"{key} is missing: {_REQUIRED_KEY_HINTS[key]}" for key in missing]
        errors += _find_parameter_errors(section.parameters)
        machine = cls(section, not on_hardware, section.home_m or (), section.travel_m or ())
        if errors := errors or machine._find_geometry_errors(bed):
            raise InputError("\n".join(f"{bed.name}: gantry > {message}" for message in errors))
        home_m = machine.home_m[:Z]
        is_home_clear = all(
            math.dist(location_m, home_m) >= STEM_CLEARANCE_M
            for location_m in (*bed.positions_m, *bed.probe_positions_m)
        ) and all(
            math.dist(tool.slot[:Z], home_m) >= SLOT_CLEARANCE_M for tool in machine.tools.values()
        )
        return replace(machine, is_home_clear=is_home_clear)

    @cached_property
    def low_m(self) -> Point:
        return tuple(map(min, self.home_m, self.to_bed_frame(self.travel_m), strict=False))

    @cached_property
    def high_m(self) -> Point:
        return tuple(map(max, self.home_m, self.to_bed_frame(self.travel_m), strict=False))

    @property
    def safe_height_m(self) -> float:
        return self.section.safe_height_m or self.home_m[Z]

    @property
    def water_height_m(self) -> float:
        return self.section.water_height_m or self.safe_height_m

    @property
    def flow_ml_per_s(self) -> float:
        return self.section.flow_ml_per_s or math.nan

    @property
    def daily_limit_ml(self) -> float:
        return 1000 * (self.section.daily_limit_l or math.inf)

    @property
    def requires_cut_approval(self) -> bool:
        return (
            not self.simulated if self.section.approve_cuts is None else self.section.approve_cuts
        )

    @cached_property
    def tools(self) -> dict[str, ToolGeometry]:
        section = self.section
        tools = {}
        if section.nozzle_slot:
            tools["nozzle"] = self._build_tool(section.nozzle_slot, 0, section.nozzle_offset_m)
        for name, tool in (
            ("cutter", section.cutter),
            ("soil_sensor", section.soil_sensor),
            ("seeder", section.seeder),
        ):
            if tool:
                tools[name] = self._build_tool(tool.slot, tool.length_m, tool.offset_m)
        return tools

    @cached_property
    def parameters(self) -> dict[int, int]:
        """The firmware parameters by id: the user's, with the safety-related ones overridden."""
        values = DEFAULT_PARAMETERS | self.section.parameters
        # After a reset the configuration must be unapproved, so that the board rejects moves.
        values[FirmwareParameter.LOAD_AT_BOOT] = 0
        values[FirmwareParameter.LOCK_ON_FAILURE] = values[FirmwareParameter.ATTEMPTS] = 1
        if self.section.cutter:
            values[FirmwareParameter.REPORTED_PIN + 1] = CUTTER_LOAD_PIN
        for axis in AXES:
            length = math.ceil(
                self.travel_m[axis] * 1000 * values[FirmwareParameter.STEPS_PER_MM + axis]
            )
            min_speed = min(
                values[FirmwareParameter.HOMING_SPEED + axis],
                values[FirmwareParameter.TOP_SPEED + axis],
                values[FirmwareParameter.TOP_SPEED + (Z_UP if axis == Z else axis)],
            )
            timeout_s = math.ceil(TIMEOUT_FACTOR * length / min_speed) + TIMEOUT_MARGIN_S
            values[FirmwareParameter.TIMEOUT + axis] = min(timeout_s, MAX_TIMEOUT_S)
            values[FirmwareParameter.LENGTH + axis] = length
            values[FirmwareParameter.STOP_AT_HOME + axis] = values[
                FirmwareParameter.STOP_AT_LENGTH + axis
            ] = 1
            values[FirmwareParameter.HOME_AT_BOOT + axis] = 0
        return values

    @property
    def travel_clearance_m(self) -> float:
        """The height of the lowest tool tip during travel."""
        max_length_m = max((tool.length_m for tool in self.tools.values()), default=0)
        return min(self.safe_height_m, self.high_m[Z] - max_length_m)

    @cached_property
    def seeder_speeds(self) -> tuple[int, ...]:
        """The speeds of the seeder's last descents, in steps/s."""
        top_speed = self.parameters[FirmwareParameter.TOP_SPEED + Z]
        low_speed = self.parameters[FirmwareParameter.LOW_SPEED + Z]
        return 0, 0, max(round(SEEDER_SPEED_FRACTION * top_speed), low_speed)

    @cached_property
    def vacuum_guard_s(self) -> int:
        """The longest time from picking a seed up to releasing it, or 0 without a seeder."""
        if self.section.seeder is None:
            return 0
        top, bottom = (0, 0, self.high_m[Z]), (0, 0, self.low_m[Z])
        durations_s = (
            self.estimate_move_duration_s(bottom, top),
            self.estimate_move_duration_s((0, 0, 0), (*self.travel_m[:Z], 0)),
            self.estimate_move_duration_s(top, bottom),
            # Each approach continues below the surface, by at most twice its length.
            2
            * self.estimate_move_duration_s(
                (0, 0, 3 * SEEDER_APPROACH_M), (0, 0, 0), self.seeder_speeds
            ),
        )
        return math.ceil(sum(durations_s)) + VACUUM_GUARD_MARGIN_S

    @cached_property
    def ruler_check_error(self) -> str:
        """Why the soil's height is unverified, so that no tool may approach it, or ""."""
        if self.simulated:
            return ""
        if (check := self.section.ruler_check) is None:
            return "gantry > ruler_check is missing: measure it with `garden gantry ruler`"
        home_height_m = self.get_soil_height_m(check.x_m, check.y_m) + check.distance_m
        if abs(home_height_m - self.home_m[Z]) <= RULER_TOLERANCE_M + TOLERANCE_M:
            return ""
        return (
            f"gantry > ruler_check puts home at a height of {home_height_m:.3f} m, but home_m "
            f"has {self.home_m[Z]:g} m: measure again, or correct home_m"
        )

    def get_soil_height_m(self, x_m: float, y_m: float) -> float:
        """Interpolate `soil_points_m` by inverse distance weighting. Without points, return 0."""
        if not self.section.soil_points_m:
            return 0
        points_m = np.array(self.section.soil_points_m)
        distance_m = np.linalg.norm(points_m[:, :Z] - (x_m, y_m), axis=1).clip(TOLERANCE_M)
        return float(np.average(points_m[:, Z], weights=distance_m**SOIL_WEIGHT_EXPONENT))

    def get_mount_position(self, tool_name: str, x_m: float, y_m: float, height_m: float) -> Point:
        """Return the mount's position that puts the tool's tip `height_m` over the soil there."""
        tool = self.tools[tool_name]
        mount_height_m = self.get_soil_height_m(x_m, y_m) + height_m + tool.length_m
        return x_m - tool.offset_m[X], y_m - tool.offset_m[Y], mount_height_m

    def get_tip_position(self, tool_name: str, mount_position: Point) -> Point:
        """The inverse of `get_mount_position`: the tip's x, y and height over the soil."""
        tool = self.tools[tool_name]
        x_m, y_m = (mount_position[axis] + tool.offset_m[axis] for axis in (X, Y))
        return x_m, y_m, mount_position[Z] - tool.length_m - self.get_soil_height_m(x_m, y_m)

    def get_nozzle_location(self, mount_position: Point) -> Point:
        return tuple(mount_position[axis] + self.section.nozzle_offset_m[axis] for axis in (X, Y))

    def get_nozzle_mount_position(self, x_m: float, y_m: float, mount_height_m: float) -> Point:
        """Return the mount's position that puts the nozzle over (`x_m`, `y_m`)."""
        offset_m = self.section.nozzle_offset_m
        return x_m - offset_m[X], y_m - offset_m[Y], mount_height_m

    def get_steps_per_m(self, axis: int) -> int:
        return 1000 * self.parameters[FirmwareParameter.STEPS_PER_MM + axis]

    def to_bed_frame(self, offset_m: Point) -> Point:
        """Convert per-axis distances from home to a position in the bed frame."""
        return tuple(self.home_m[axis] + AXIS_DIRECTIONS[axis] * offset_m[axis] for axis in AXES)

    def to_machine_frame(self, position: Point) -> Point:
        return tuple(AXIS_DIRECTIONS[axis] * (position[axis] - self.home_m[axis]) for axis in AXES)

    def is_reachable(self, position: Point) -> bool:
        return all(
            low - TOLERANCE_M <= value <= high + TOLERANCE_M
            for low, value, high in zip(self.low_m, position, self.high_m, strict=False)
        )

    def validate_position(self, position: Point) -> None:
        if not self.is_reachable(position):
            span = f"from {format_position(self.low_m)} to {format_position(self.high_m)}"
            raise InputError(f"{format_position(position)} is outside the gantry's travel, {span}")

    def clamp_to_workspace(self, position: Point) -> Point:
        raised = map(max, position, self.low_m, strict=False)
        return tuple(map(min, raised, self.high_m, strict=False))

    def estimate_move_duration_s(
        self, start: Point, end: Point, speeds: Point = (0, 0, 0)
    ) -> float:
        max_duration_s = max(
            MotionProfile.from_parameters(
                self.parameters, axis, end[Z] > start[Z], speeds[axis]
            ).compute_duration_s(abs(end[axis] - start[axis]) * self.get_steps_per_m(axis))
            for axis in AXES
        )
        return START_DELAY_S + max_duration_s + END_DELAY_S

    def _build_tool(self, slot: Slot, length_m: float, tool_offset_m: Point) -> ToolGeometry:
        # An axis's coordinates are all positive or all negative.
        offset_m = [abs(value) for value in slot.position_m]
        slot_position = self.to_bed_frame(tuple(offset_m))
        axis = "xy".index(slot.pull_out[1])
        outwards = (slot.pull_out[0] == "+") != bool(
            self.parameters[FirmwareParameter.NEGATIVE + axis]
        )
        offset_m[axis] += slot.slide_m if outwards else -slot.slide_m
        slot_exit = self.to_bed_frame(tuple(offset_m))
        return ToolGeometry(slot_position, slot_exit, length_m, tool_offset_m)

    def _find_geometry_errors(self, bed: Bed) -> list[str]:
        section = self.section
        low, high = self.low_m[Z], self.high_m[Z]
        heights = {"safe_height_m": section.safe_height_m, "water_height_m": section.water_height_m}
        errors = [
            f"{key}: {height:g} m is outside the mount's heights, {low:g} to {high:g} m"
            for key, height in heights.items()
            if height and not low - TOLERANCE_M <= height <= high
        ]
        for name, tool in self.tools.items():
            if not (self.is_reachable(tool.slot) and self.is_reachable(tool.slot_exit)):
                errors.append(f"{name}: its slot, or the way out of it, is beyond travel_m")
            if high - tool.length_m < (section.safe_height_m or 0) - TOLERANCE_M:
                errors.append(f"{name}: even at the top it hangs below safe_height_m")
        species_names = {*get_catalogue(), *bed.species}
        errors += [
            "seeder > seeds: " + format_unknown_name_error("species", name, species_names)
            for name in (section.seeder.seeds if section.seeder else ())
            if name not in species_names
        ]
        if cutter := section.cutter:
            low, high = low - cutter.length_m, high - cutter.length_m
            errors += [
                f"cutter: {height:g} m is outside the blade's heights, {low:g} to {high:g} m"
                for height in (cutter.height_m, *cutter.species_height_m.values())
                if height and not low - TOLERANCE_M <= height <= high + TOLERANCE_M
            ]
            errors += [
                "cutter > species_height_m: "
                + format_unknown_name_error("species", name, species_names)
                for name in cutter.species_height_m
                if name not in species_names
            ]
            if cutter.height_from == "estimate" and not self.simulated:
                errors.append("cutter > height_from: a real machine takes heights from the user")
        if (sensor := section.soil_sensor) and sensor.length_m - sensor.depth_m < self.low_m[Z]:
            errors.append("soil_sensor: travel_m does not let it reach depth_m")
        return errors


def format_position(position: Point) -> str:
    return "x {:.3f}, y {:.3f}, height {:.3f} m".format(*position)


def _find_parameter_errors(parameters: Mapping[int, int]) -> list[str]:
    errors = [
        f"the firmware has no parameter {key}"
        for key in parameters
        if key not in DEFAULT_PARAMETERS
    ]
    for axis, name in enumerate(AXIS_NAMES):
        scale, switch, encoder = (
            first + axis
            for first in (
                FirmwareParameter.STEPS_PER_MM,
                FirmwareParameter.END_STOPS,
                FirmwareParameter.ENCODERS,
            )
        )
        if scale not in parameters:
            errors.append(f"{scale}, the steps per mm of {name}, is missing")
        if not (parameters.get(switch) or parameters.get(encoder)):
            errors.append(f"{name} cannot find home: set {encoder} (encoder) or {switch} (switch)")
    errors += [
        f"{key} must be above 0" for key in _POSITIVE_PARAMETER_IDS if parameters.get(key, 1) <= 0
    ]
    if errors and not parameters:
        return ["parameters is missing: get them with `garden gantry import EXPORT.json`"]
    return [f"parameters: {message}" for message in errors]


def _build_simulated_section(bed: Bed) -> Gantry:
    """Complete the `gantry` section with a fast, unlimited machine that reaches the whole bed."""
    configured = bed.gantry
    speed_parameters = {
        FirmwareParameter.RAMP: 60,
        FirmwareParameter.LOW_SPEED: 200,
        FirmwareParameter.TOP_SPEED: 1500,
    }
    parameters = {
        first + axis: value for first, value in speed_parameters.items() for axis in (*AXES, Z_UP)
    }
    for axis in AXES:
        parameters[FirmwareParameter.STEPS_PER_MM + axis] = 5
        parameters[FirmwareParameter.HOMING_SPEED + axis] = 400
        parameters[FirmwareParameter.ENCODERS + axis] = 1
    defaults: dict[str, Any] = {"flow_ml_per_s": 100.0}
    if configured.home_m or configured.travel_m:
        home = configured.home_m or (0, 0, configured.travel_m[Z] if configured.travel_m else 0)
        travel = (bed.size_m[X] - home[X], bed.size_m[Y] - home[Y], home[Z])
    else:
        bay_m, top_m = 0.12, 1.0
        home, travel = (-bay_m, 0, top_m), (bed.size_m[X] + bay_m, bed.size_m[Y], top_m)
        defaults["cutter"] = Cutter(
            slot=Slot(position_m=(0.01, 0.05, -0.1), pull_out="+x"),
            length_m=0,
            radius_m=SIMULATED_MOWER_RADIUS_M if bed.weeds else 0,
            height_from="estimate",
            stem_clearance_m=0,
            wall_clearance_m=0,
        )
    defaults |= {"home_m": home, "travel_m": travel}
    defaults = {key: value for key, value in defaults.items() if not getattr(configured, key)}
    if _find_parameter_errors(configured.parameters):
        defaults["parameters"] = parameters | configured.parameters
    return configured.model_copy(update=defaults)
