"""The bed file's `soil` section. Its defaults are the thesis's; a preset is a real soil."""

from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator

from garden_core.bed.base_model import BedConfigModel, make_validation_error
from garden_core.bed.species import get_species_key
from garden_core.errors import format_unknown_name_error
from garden_core.irrigation.fao56 import compute_evaporable_mm

# `evaporation` and plants' water use are stated for a day with this reference evapotranspiration.
STANDARD_ET0_MM = 5.0

# The `evaporation` at which a real soil's surface evaporates at FAO-56's rate.
NOMINAL_EVAPORATION = 0.03
# The `easy_share` at which each species has its own depletion fraction.
NOMINAL_EASY_SHARE = 0.5


class SoilTexture(NamedTuple):
    """A preset. The first three fields are defaults of bed-file keys."""

    capacity: float
    wilting_point: float
    wetted_radius_m: float
    # The water that the surface loses before evaporation slows (FAO-56's REW).
    readily_evaporable_mm: float
    # The moisture between field capacity and saturation, in m³/m³.
    drainable_porosity: float
    # The fraction of the water above field capacity that drains in a day.
    drainage_fraction: float


# Capacity, wilting point and REW are the middles of the ranges in FAO-56, Table 19. The last two
# columns follow AquaCrop's soil classes. All of potting mix's values are estimates.
TEXTURES = {
    "sand": SoilTexture(0.12, 0.045, 0.22, 4.5, 0.23, 1.0),
    "loamy_sand": SoilTexture(0.15, 0.065, 0.24, 6, 0.22, 1.0),
    "sandy_loam": SoilTexture(0.23, 0.11, 0.27, 8, 0.19, 1.0),
    "loam": SoilTexture(0.25, 0.12, 0.30, 9, 0.15, 0.76),
    "silt_loam": SoilTexture(0.29, 0.15, 0.30, 9.5, 0.13, 0.8),
    "silt": SoilTexture(0.32, 0.17, 0.30, 9.5, 0.10, 0.76),
    "silty_clay_loam": SoilTexture(0.335, 0.205, 0.32, 9.5, 0.08, 0.5),
    "silty_clay": SoilTexture(0.36, 0.23, 0.35, 10, 0.07, 0.43),
    "clay": SoilTexture(0.36, 0.22, 0.35, 10, 0.07, 0.3),
    "potting_mix": SoilTexture(0.45, 0.18, 0.20, 8, 0.35, 1.0),
}
PRESETS: dict[str, dict[str, float]] = {
    name: {
        "depth_m": 0.3,
        "evaporation": NOMINAL_EVAPORATION,
        "uptake_share": 1.0,
        "water_use_mm": STANDARD_ET0_MM,
        "easy_share": NOMINAL_EASY_SHARE,
        "drought_share": 0.4,
        "capacity": texture.capacity,
        "wilting_point": texture.wilting_point,
        "wetted_radius_m": texture.wetted_radius_m,
    }
    for name, texture in TEXTURES.items()
}
DEFAULT_REAL_PRESET = "loam"


class Soil(BedConfigModel):
    preset: str | None = None
    depth_m: float = Field(default=0.2, ge=0.02, le=2)
    capacity: float = Field(default=0.3, gt=0, le=0.9)
    wilting_point: float = Field(default=0.0, ge=0, le=0.8)
    initial_moisture: float | None = Field(default=None, ge=0, le=0.9)
    evaporation: float = Field(default=0.04, ge=0, le=0.5)
    uptake_share: float = Field(default=0.25, ge=0, le=4)
    wetted_radius_m: float = Field(default=0.099103488, ge=0.02, le=1)
    water_use_mm: float | None = Field(default=None, gt=0, le=20)
    easy_share: float = Field(default=1.0, ge=0, le=1)
    drought_share: float = Field(default=0.01, ge=0.01, le=0.9)

    @model_validator(mode="before")
    @classmethod
    def _complete_from_preset(cls, value: Any) -> Any:
        if value is None or isinstance(value, str):
            value = {"preset": value}
        if not isinstance(value, dict):
            return value
        if value.get("preset") is None:
            # A stated water use is what the soil loses, not four times that.
            return {"uptake_share": 1.0, **value} if value.get("water_use_mm") else value
        name = get_species_key(str(value["preset"]))
        if name not in PRESETS:
            raise make_validation_error(format_unknown_name_error("soil", name, PRESETS), "preset")
        return {**PRESETS[name], **value, "preset": name}

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.capacity - self.wilting_point < 0.01:
            reason = f"should be at least 0.01 below the capacity ({self.capacity:g})"
            raise make_validation_error(reason, "wilting_point")
        if not self.wilting_point <= self.start_moisture <= self.capacity:
            reason = f"should be between {self.wilting_point:g} and {self.capacity:g}"
            raise make_validation_error(
                f"{reason}, the wilting point and the capacity", "initial_moisture"
            )
        return self

    def wetness_to_moisture(self, wetness: float) -> float:
        """The moisture at a wetness from 0 (wilting point) to 1 (capacity)."""
        return self.wilting_point + wetness * (self.capacity - self.wilting_point)

    @property
    def is_real(self) -> bool:
        """Whether the soil follows FAO-56 and not the thesis's model."""
        return self.preset is not None

    @property
    def texture(self) -> SoilTexture:
        return TEXTURES[self.preset or DEFAULT_REAL_PRESET]

    @property
    def readily_evaporable_mm(self) -> float:
        """The texture's value, kept below the total that this soil's capacity allows."""
        evaporable_mm = compute_evaporable_mm(self.capacity, self.wilting_point)
        return min(self.texture.readily_evaporable_mm, 0.8 * evaporable_mm)

    def to_real_soil(self) -> Soil:
        """This soil if it has a preset; otherwise loam with the physical keys that were given."""
        if self.is_real:
            return self
        physical_keys = {"depth_m", "wetted_radius_m", "water_use_mm"}
        if self.model_fields_set & {"capacity", "wilting_point"}:
            # The thesis's wilting point of 0 is no real soil's.
            wilting_point = self.wilting_point or self.capacity / 2
            moisture = {"capacity": self.capacity, "wilting_point": wilting_point}
        else:
            moisture = {}
        values = self.model_dump(include=physical_keys & self.model_fields_set)
        return Soil.model_validate({"preset": DEFAULT_REAL_PRESET, **moisture, **values})

    @property
    def start_moisture(self) -> float:
        return (
            self.wetness_to_moisture(2 / 3)
            if self.initial_moisture is None
            else self.initial_moisture
        )

    @property
    def default_max_dose_ml(self) -> float:
        """The largest dose of a bed that names none: enough for a grown plant in this soil."""
        return 500.0 if self.water_use_mm is None else max(500.0, 400 * self.water_use_mm)
