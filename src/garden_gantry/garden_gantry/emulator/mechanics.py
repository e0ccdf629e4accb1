"""The mechanical model: a carriage, a valve and tools. Positions are in mm from home."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from garden_gantry.firmware.boards import (
    CUTTER_FORWARD_PIN,
    CUTTER_LOAD_PIN,
    CUTTER_REVERSE_PIN,
    SOIL_PIN,
    VACUUM_PIN,
    WATER_PIN,
)
from garden_gantry.firmware.parameters import AXES, Z

PositionMm = tuple[float, ...]
# The maximum misalignment at which the mount still engages a tool.
SLOT_TOLERANCE_MM = 3
SWITCH_DISTANCE_MM = 0.11


class WateringEvent(NamedTuple):
    position_mm: PositionMm
    seconds: float
    tool: str


class SeedRelease(NamedTuple):
    position_mm: PositionMm
    species: str


class MechanicalModel:
    def __init__(
        self,
        lengths_mm: Sequence[float] | None = None,
        slots: Mapping[str, PositionMm] | None = None,
        water_pin: int = WATER_PIN,
    ) -> None:
        """If `lengths_mm` is None, the axes are unbounded."""
        self.position_mm: PositionMm = (0.0, 0.0, 0.0)
        # The unobstructed interval of each axis.
        self.free_intervals_mm = [
            (0, lengths_mm[axis]) if lengths_mm else (-math.inf, math.inf) for axis in AXES
        ]
        self.has_switches = self.has_encoders = lengths_mm is not None
        self.slots = dict(slots or {})
        self.tool = ""
        self.soil_counts = 511
        self.blade_load_counts = 40  # while the cutter is powered
        self.high_pins: set[int] = set()
        self.watering_events: list[WateringEvent] = []
        self.cuts: list[tuple[PositionMm, PositionMm]] = []
        # By species, the mount's position with the needle in the seed. A trough's x is NaN.
        self.seed_pickups: dict[str, PositionMm] = {}
        self.held_seed = ""
        self.seed_releases: list[SeedRelease] = []
        self._water_pin = water_pin
        self._last_update_s = 0.0

    @property
    def valve_open(self) -> bool:
        return self._water_pin in self.high_pins

    @property
    def cutter_powered(self) -> bool:
        return (CUTTER_FORWARD_PIN in self.high_pins) != (CUTTER_REVERSE_PIN in self.high_pins)

    def read_analog_pin(self, pin: int) -> int:
        if pin == CUTTER_LOAD_PIN and self.tool == "cutter" and self.cutter_powered:
            return self.blade_load_counts
        return self.soil_counts if pin == SOIL_PIN else 0

    def is_switch_closed(self, axis: int) -> bool:
        return self.has_switches and self.position_mm[axis] <= SWITCH_DISTANCE_MM

    def set_pin(self, pin: int, high: bool, now: float) -> None:
        self._record_watering(now)
        (self.high_pins.add if high else self.high_pins.discard)(pin)
        if pin == VACUUM_PIN and not high and self.held_seed:
            self.seed_releases.append(SeedRelease(self.position_mm, self.held_seed))
            self.held_seed = ""

    def move_carriage(self, displacement_mm: Sequence[float], now: float) -> None:
        """Move by `displacement_mm`, clamped to each axis's unobstructed interval."""
        self._record_watering(now)
        previous_mm = self.position_mm
        self.position_mm = tuple(
            min(max(start_mm + delta_mm, low), high)
            for start_mm, delta_mm, (low, high) in zip(
                previous_mm, displacement_mm, self.free_intervals_mm, strict=True
            )
        )
        if self.tool == "cutter" and self.cutter_powered and self.position_mm != previous_mm:
            self.cuts.append((previous_mm, self.position_mm))
        if self.tool == "seeder" and VACUUM_PIN in self.high_pins and not self.held_seed:
            self.held_seed = next(filter(self._is_in_seed, self.seed_pickups), "")
        if self.tool:
            # A slot retains its tool when the mount is lifted vertically out of it.
            if (
                self._is_above_slot(self.tool)
                and self.position_mm[Z] < self.slots[self.tool][Z] - SLOT_TOLERANCE_MM
            ):
                self.tool = "" if self._is_seated(self.tool, previous_mm) else self.tool
        else:
            self.tool = next(
                (name for name in self.slots if self._is_seated(name, self.position_mm)), ""
            )

    def _is_in_seed(self, species: str) -> bool:
        return all(
            math.isnan(pickup_mm) or abs(pickup_mm - mm) <= SLOT_TOLERANCE_MM
            for pickup_mm, mm in zip(self.seed_pickups[species], self.position_mm, strict=True)
        )

    def _is_above_slot(self, tool: str) -> bool:
        return math.dist(self.position_mm[:Z], self.slots[tool][:Z]) < SLOT_TOLERANCE_MM

    def _is_seated(self, tool: str, position_mm: PositionMm) -> bool:
        return math.dist(position_mm, self.slots[tool]) <= SLOT_TOLERANCE_MM

    def _record_watering(self, now: float) -> None:
        if self.valve_open and (seconds := round(now - self._last_update_s, 6)):
            self.watering_events.append(WateringEvent(self.position_mm, seconds, self.tool))
        self._last_update_s = now
