"""The bed file's `gantry` section. A simulated run uses defaults for the keys that are absent."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from garden_core.bed.base_model import BedConfigModel, BedPath, make_validation_error
from garden_core.bed.species import get_species_key

Coordinate = Annotated[float, Field(ge=-60, le=60)]
Length = Annotated[float, Field(gt=0, le=60)]
Height = Annotated[float, Field(ge=0.01, le=10)]
OffsetLength = Annotated[float, Field(ge=-1, le=1)]
# From the tool mount's centre to a tool's working point, along the bed's x and y.
Offset = tuple[OffsetLength, OffsetLength]
GpioPin = Annotated[int, Field(ge=0, le=27)]


class Slot(BedConfigModel):
    """A tool's position in the tool bay, in machine coordinates."""

    position_m: tuple[Coordinate, Coordinate, Coordinate]
    pull_out: Literal["+x", "-x", "+y", "-y"]
    slide_m: float = Field(default=0.1, gt=0, le=0.5)


class Cutter(BedConfigModel):
    slot: Slot
    length_m: float = Field(ge=0, le=0.5)
    offset_m: Offset = (0, 0)
    max_load_counts: int = Field(default=90, ge=1, le=1023)
    radius_m: float = Field(ge=0, le=0.3)
    height_m: Height | None = None
    species_height_m: dict[Annotated[str, AfterValidator(get_species_key)], Height] = Field(
        default={}
    )
    height_from: Literal["user", "estimate"] = "user"
    stem_clearance_m: float = Field(0.04, ge=0, le=1)
    wall_clearance_m: float = Field(0.03, ge=0, le=1)

    @model_validator(mode="after")
    def _check_height(self) -> Self:
        if self.height_from == "user" and self.height_m is None and not self.species_height_m:
            raise make_validation_error(
                "is missing; give the height above the soil to cut at", "height_m"
            )
        return self


class SoilSensor(BedConfigModel):
    slot: Slot
    length_m: float = Field(gt=0, le=0.5)
    offset_m: Offset = (0, 0)
    depth_m: float = Field(0.03, gt=0, le=0.3)


class SeedContainer(BedConfigModel):
    """One species' seed. `position_m` is the container's slot, in machine coordinates."""

    kind: Literal["tray", "trough", "bin"]
    position_m: tuple[Coordinate, Coordinate, Coordinate]
    well: str | None = Field(None, pattern="^[A-Da-d][1-4]$")
    pull_out: Literal["+x", "-x"] = "+x"
    pickup_depth_m: float | None = Field(None, ge=0, le=0.05)
    sowing_depth_m: float | None = Field(None, ge=0, le=0.05)

    @model_validator(mode="after")
    def _check_well(self) -> Self:
        if (self.kind == "tray") != (self.well is not None):
            raise make_validation_error("a tray needs one, A1 to D4, and only a tray", "well")
        return self


class Seeder(BedConfigModel):
    slot: Slot
    length_m: float = Field(0.08, gt=0, le=0.5)
    offset_m: Offset = (0.0175, 0)
    seeds: dict[Annotated[str, AfterValidator(get_species_key)], SeedContainer]
    max_per_day: int = Field(100, ge=1, le=2000)


class Weeding(BedConfigModel):
    enabled: bool | None = None
    approve: bool | None = None
    height_m: float = Field(default=0.005, ge=0, le=0.1)
    max_radius_m: float = Field(default=0.05, gt=0, le=0.2)
    crop_clearance_m: float = Field(default=0.02, ge=0.01, le=1)
    max_per_day: int = Field(default=30, ge=1, le=500)


class Buttons(BedConfigModel):
    """The buttons on the electronics box, by BCM pin number."""

    enabled: bool | None = None
    stop_pin: GpioPin = 16
    unlock_pin: GpioPin = 22

    @model_validator(mode="after")
    def _check_pins(self) -> Self:
        if self.stop_pin == self.unlock_pin:
            raise make_validation_error("must differ from stop_pin", "unlock_pin")
        return self


class RulerCheck(BedConfigModel):
    """The measured distance from the empty mount, with Z at home, down to the soil at (x, y)."""

    x_m: Coordinate
    y_m: Coordinate
    distance_m: Height


class Gantry(BedConfigModel):
    port: BedPath | None = None
    home_m: tuple[Coordinate, Coordinate, Height] | None = None
    travel_m: tuple[Length, Length, Length] | None = None
    safe_height_m: Height | None = None
    water_height_m: Height | None = None
    parameters: dict[int, Annotated[int, Field(ge=-(2**24), le=2**24)]] = Field({})
    flow_ml_per_s: float | None = Field(None, ge=0.1, le=1000)
    daily_limit_l: float | None = Field(None, gt=0, le=20_000)
    moisture_floor: float | None = Field(None, gt=0, lt=0.7)
    fixed_dose_ml: float | None = Field(None, gt=0, le=10_000)
    soil_points_m: tuple[tuple[Coordinate, Coordinate, OffsetLength], ...] = Field(
        default=(), max_length=20_000
    )
    ruler_check: RulerCheck | None = None
    buttons: Buttons = Buttons()
    nozzle_offset_m: Offset = (0, 0)
    nozzle_slot: Slot | None = None
    cutter: Cutter | None = None
    soil_sensor: SoilSensor | None = None
    seeder: Seeder | None = None
    weeding: Weeding = Weeding()
    approve_cuts: bool | None = None
