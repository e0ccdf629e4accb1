"""The keyword arguments of `Polyculture-v0`."""

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from garden_core.bed import Bed, load_bed
from garden_core.bed.base_model import BedConfigModel
from garden_core.bed.soil import Soil
from garden_sim_ros.env.domain_randomization import sample_bed


class RandomisationConfig(BedConfigModel):
    """What is resampled for each episode, in addition to the model's trait variation."""

    bed: bool = False  # synthetic species, layout and soil, with the same plant and day counts
    positions: bool = False
    soil: dict[str, tuple[float, float]] = Field(default_factory=dict)  # a range for each key
    dynamics: bool = False  # growth, soil and weather differ from the bed, unknown to the agent

    @field_validator("soil")
    @classmethod
    def _check_ranges(
        cls, ranges: dict[str, tuple[float, float]]
    ) -> dict[str, tuple[float, float]]:
        for key, (low, high) in ranges.items():
            if low > high:
                raise ValueError(f"the range of {key} has low {low:g} above high {high:g}")
        return ranges

    @property
    def changes_bed(self) -> bool:
        return self.bed or self.positions or bool(self.soil)

    def randomise_bed(self, bed: Bed, rng: np.random.Generator) -> Bed:
        if self.bed:
            bed = sample_bed(rng, len(bed.plants), bed.days).changed(objective=bed.objective)
        if self.positions:
            positions = (rng.random((len(bed.plants), 2)) * bed.size_m).tolist()
            plants = [
                plant.model_copy(update={"x_m": x, "y_m": y})
                for plant, (x, y) in zip(bed.plants, positions, strict=True)
            ]
            bed = bed.changed(plants=plants)
        sampled_soil = {key: rng.uniform(*limits) for key, limits in self.soil.items()}
        return bed.changed(soil=_update_soil(bed, sampled_soil)) if sampled_soil else bed


class EnvConfig(BedConfigModel):
    bed: Bed = Field(default_factory=lambda: load_bed("thesis_b"))
    observation: Literal["thesis", "plants"] = "thesis"
    observation_version: Literal[1, 2] = 1
    action: Literal["continuous", "binary"] = "continuous"
    noise: float = Field(1.0, ge=0)
    water_price: float = Field(0.2, ge=0)
    cut_price: float = Field(0.0, ge=0)
    least_reward: float | None = None
    randomise: RandomisationConfig = RandomisationConfig()

    @field_validator("bed", mode="before")
    @classmethod
    def _load_bed(cls, bed: Any) -> Any:
        return load_bed(bed) if isinstance(bed, str | Path) else bed

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.randomise.bed and self.observation == "thesis":
            raise ValueError('random beds differ in species, so they need observation="plants"')
        for end in 0, 1:
            _update_soil(self.bed, {key: ends[end] for key, ends in self.randomise.soil.items()})
        return self


def _update_soil(bed: Bed, keys: dict[str, float]) -> Soil:
    return Soil.model_validate(bed.soil.model_dump(exclude_unset=True) | keys)
