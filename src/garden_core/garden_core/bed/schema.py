"""The keys of a bed file and the rules between them."""

import datetime
import re
import zoneinfo
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, field_validator, model_validator

from garden_core.arrays import BoolArray, FloatArray, IntArray
from garden_core.bed.base_model import BedConfigModel, make_validation_error
from garden_core.bed.camera import Camera, GantryCamera
from garden_core.bed.gantry import Gantry
from garden_core.bed.groups import TreatmentGroup
from garden_core.bed.mqtt import Mqtt
from garden_core.bed.notifications import Notifications
from garden_core.bed.probes import Probe, check_wiring
from garden_core.bed.soil import Soil
from garden_core.bed.species import (
    Species,
    check_species_aliases,
    get_catalogue,
    get_catalogue_species,
    get_species_key,
)
from garden_core.bed.weather import Location, WeatherSource
from garden_core.errors import InputError, format_unknown_name_error
from garden_core.tables.dates import detect_date_order, parse_time

MAX_SIDE_M = 50
MAX_AREA_M2 = 200
MAX_PLANTS = 2000
MAX_SPECIES = 250
MAX_DAYS = 3650

Side = Annotated[float, Field(ge=0.1, le=MAX_SIDE_M)]
StartDate = Annotated[
    datetime.date, Field(ge=datetime.date(1900, 1, 1), le=datetime.date(2200, 1, 1))
]


class Plant(BedConfigModel):
    species: Annotated[str, AfterValidator(get_species_key)]
    x_m: float
    y_m: float
    name: str | None = None
    sow_day: int = Field(0, ge=-MAX_DAYS, le=MAX_DAYS)
    transplant_radius_m: float | None = Field(None, gt=0, le=2)
    harvest_day: int | None = Field(None, ge=0, le=MAX_DAYS)
    fixed: bool = False
    already_sown: bool = False
    group: str | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.harvest_day is not None and self.harvest_day < self.sow_day:
            raise make_validation_error(f"is before sow_day ({self.sow_day})", "harvest_day")
        return self


class SimulatedWeeds(BedConfigModel):
    seedlings_per_m2_day: float = Field(0.3, gt=0, le=5)


class Bed(BedConfigModel):
    """A validated, immutable bed file. Its attributes are the keys in docs/bed-file.md."""

    name: str = "bed"
    size_m: tuple[Side, Side]
    days: int = Field(100, ge=1, le=MAX_DAYS)
    objective: Literal["canopy", "mme"] = "canopy"
    start_date: StartDate | None = None
    timezone: str | None = None
    day_starts_at: datetime.time = datetime.time(8)
    species: dict[str, Species] = Field(default_factory=dict)
    plants: tuple[Plant, ...] = Field(min_length=1, max_length=MAX_PLANTS)
    soil: Soil = Soil()
    max_dose_ml: float = Field(
        default_factory=lambda keys: keys["soil"].default_max_dose_ml, gt=0, le=10_000
    )
    location: Location | None = None
    weather: WeatherSource | None = None
    groups: dict[str, TreatmentGroup] = Field(default_factory=dict)
    probes: Annotated[tuple[Probe, ...] | None, AfterValidator(check_wiring)] = Field(
        None, max_length=MAX_PLANTS
    )
    camera: Camera | None = None
    gantry: Gantry = Gantry()
    weeds: SimulatedWeeds | None = None
    mqtt: Mqtt | None = None
    # Excluded from every dump, so that its secrets reach no journal, bag or report.
    notifications: Notifications = Field(Notifications(), exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _check_species_aliases(cls, value: Any) -> Any:
        match value:
            case {"species": dict(described), "plants": [*plants]}:
                planted = [str(plant.get("species")) for plant in plants if isinstance(plant, dict)]
                check_species_aliases(map(str, described), planted)
        return value

    @field_validator("species", mode="before")
    @classmethod
    def _complete_from_catalogue(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        named = {get_species_key(str(name)): overrides for name, overrides in value.items()}
        if len(named) < len(value):
            raise make_validation_error("two entries name the same species")
        return {
            name: {**get_catalogue().get(name, {}), **overrides}
            if isinstance(overrides, dict)
            else overrides
            for name, overrides in named.items()
        }

    @field_validator("start_date", mode="before")
    @classmethod
    def _read_date(cls, value: Any) -> Any:
        if isinstance(value, str | int | float):
            return parse_time(str(value), detect_date_order([str(value)])).date()
        return value

    @field_validator("day_starts_at", mode="before")
    @classmethod
    def _read_time_of_day(cls, value: Any) -> Any:
        if isinstance(value, datetime.time):
            return value
        if not re.fullmatch(r"\d\d?(:\d\d){1,2}", str(value)):
            raise make_validation_error(
                "should be a time of day on the 24-hour clock, such as 08:00"
            )
        return re.sub(r"^(\d:)", r"0\1", value)

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str | None) -> str | None:
        if name is not None and name not in zoneinfo.available_timezones():
            raise make_validation_error(f"unknown time zone '{name}'; write it like Europe/Berlin")
        return name

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        width, length = self.size_m
        if width * length > MAX_AREA_M2:
            raise make_validation_error(
                f"{width * length:g} m² is over the limit of {MAX_AREA_M2} m²", "size_m"
            )
        for section, items in ("plants", self.plants), ("probes", self.probes or ()):
            for index, item in enumerate(items):
                for key, side in ("x_m", width), ("y_m", length):
                    if not 0 <= (value := getattr(item, key)) <= side:
                        reason = f"{value:g} is outside the bed, which spans 0 to {side:g} m"
                        raise make_validation_error(reason, section, index, key)
        valid_names = {*get_catalogue(), *self.species}
        for index, plant in enumerate(self.plants):
            if plant.species not in valid_names:
                reason = format_unknown_name_error("species", plant.species, valid_names)
                raise make_validation_error(reason, "plants", index, "species")
        if len(self.species_names) > MAX_SPECIES:
            raise make_validation_error(f"more than {MAX_SPECIES} species", "plants")
        return self

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for index, plant in enumerate(self.plants):
            if plant.group is not None and plant.group not in self.groups:
                reason = format_unknown_name_error("group", plant.group, self.groups)
                raise make_validation_error(reason, "plants", index, "group")
        has_coordinates = self.location is not None and self.location.longitude_deg is not None
        if self.weather and self.weather.service and not has_coordinates:
            reason = "needs location: {latitude_deg: ..., longitude_deg: ...}"
            raise make_validation_error(reason, "weather")
        return self

    @property
    def species_names(self) -> tuple[str, ...]:
        """In order of first appearance, so that adding a plant renumbers nothing."""
        return tuple(dict.fromkeys(plant.species for plant in self.plants))

    @property
    def species_index(self) -> IntArray:
        index = {name: number for number, name in enumerate(self.species_names)}
        return np.array([index[plant.species] for plant in self.plants])

    @property
    def positions_m(self) -> FloatArray:
        return np.array([(plant.x_m, plant.y_m) for plant in self.plants])

    @property
    def probe_positions_m(self) -> FloatArray:
        """The listed probes. A purely simulated bed that lists none has one at each plant."""
        if self.probes is None and not self.describes_hardware:
            return self.positions_m
        return np.array([(probe.x_m, probe.y_m) for probe in self.probes or ()]).reshape(-1, 2)

    @property
    def describes_hardware(self) -> bool:
        """Whether the file names a real gantry or sensor, so that it has no unlisted sensors."""
        has_gantry = self.gantry.port is not None or self.gantry.home_m is not None
        return has_gantry or self.has_real_camera or self.has_real_probes

    @property
    def weather_file(self) -> Path | None:
        return self.weather.file if self.weather else None

    @property
    def plant_groups(self) -> list[TreatmentGroup]:
        """Each plant's trial group; a plant in none gets a control group."""
        control = TreatmentGroup()
        return [control if p.group is None else self.groups[p.group] for p in self.plants]

    def is_in_ground(self, day: int) -> BoolArray:
        """Return a mask of the plants that are sown and not yet harvested on `day`."""
        return np.array(
            [
                plant.sow_day <= day and (plant.harvest_day is None or day < plant.harvest_day)
                for plant in self.plants
            ]
        )

    @property
    def gantry_camera(self) -> GantryCamera | None:
        return self.camera.gantry if self.camera else None

    @property
    def has_real_camera(self) -> bool:
        return self.camera is not None and self.camera.has_source

    @property
    def has_real_probes(self) -> bool:
        return any(probe.is_real for probe in self.probes or ())

    def is_machine_sown(self, index: int) -> bool:
        """Return whether the gantry's seeder is to sow the plant at `index`."""
        plant, seeder = self.plants[index], self.gantry.seeder
        is_planted = plant.already_sown or plant.transplant_radius_m or plant.sow_day < 0
        return seeder is not None and plant.species in seeder.seeds and not is_planted

    def get_species(self, species: str) -> Species:
        return self.species.get(species) or get_catalogue_species(species)

    def get_trait_array(self, key: str) -> FloatArray:
        """One nominal trait for every plant."""
        values = [getattr(self.get_species(name), key) for name in self.species_names]
        return np.array(values, float)[self.species_index]

    def get_plant_label(self, index: int) -> str:
        """The plant's display name: its `name`, or its species and its number from 1."""
        plant = self.plants[index]
        return plant.name or f"{plant.species.replace('_', ' ')} {index + 1}"

    def build_label_index(self) -> dict[str, list[int]]:
        """Return the indices of the plants that have each normalized label."""
        label_index: dict[str, list[int]] = {}
        for index in range(len(self.plants)):
            label_index.setdefault(get_species_key(self.get_plant_label(index)), []).append(index)
        return label_index

    def find_plant_index(self, name: str, label_index: dict[str, list[int]] | None = None) -> int:
        """The index of the plant with this number (from 1) or label.

        To look up many names, pass the result of `build_label_index` as `label_index`.
        """
        label_index = label_index or self.build_label_index()
        matches = label_index.get(get_species_key(name), [])
        if len(matches) > 1:
            numbers = ", ".join(str(index + 1) for index in matches)
            raise InputError(f"plants {numbers} are all called '{name}'; give the number")
        number = int(name) if re.fullmatch(r"\d{1,9}", name) else None
        if number and number <= len(self.plants):
            if matches and matches != [number - 1]:
                raise InputError(f"'{name}' is also the name of plant {matches[0] + 1}; rename it")
            return number - 1
        if number is not None and not matches:
            raise InputError(f"no plant {name}; they are numbered 1 to {len(self.plants)}")
        if not matches:
            raise InputError(format_unknown_name_error("plant", name, label_index))
        return matches[0]

    def with_inlined_species(self) -> Bed:
        """A copy that includes its species' traits, so that catalogue changes do not affect it."""
        species = {name: self.get_species(name) for name in self.species_names}
        return self.changed(species=self.species | species)

    def changed(self, **keys: Any) -> Bed:
        """Return a validated copy with some top-level keys replaced.

        Args:
            **keys: Bed-file keys and their new values, such as `days=60` or `soil="loam"`.

        Raises:
            pydantic.ValidationError: The resulting bed is invalid.
        """
        return Bed.model_validate({key: getattr(self, key) for key in self.model_fields_set} | keys)
