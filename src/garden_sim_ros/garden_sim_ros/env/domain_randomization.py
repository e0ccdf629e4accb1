"""Domain randomisation: synthetic beds, and dynamics that differ from the bed file."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.bed.soil import PRESETS, Soil
from garden_sim_ros.model import Batch
from garden_sim_ros.model.state import GERMINATING, NEVER, UNIT_MM

Generator = np.random.Generator

# Each trait's range in beds like the thesis's, and in the others. Vigour is water-use efficiency
# times days to maturity.
TRAIT_RANGES = {
    "max_radius_m": ((0.17, 0.58), (0.05, 0.8)),
    "germination_days": ((2, 12), (2, 22)),
    "maturation_days": ((50, 75), (27, 170)),
    "reproductive_days": ((3, 10), (3, 100)),
    "senescence_days": ((10, 20), (5, 35)),
    "vigour": ((7.5, 14), (4, 20)),
}
FIELD_TRAIT_RANGES = {
    "height_m": (0.2, 0.8),
    "root_depth_m": (0.25, 0.9),
    "crop_coefficient": (0.85, 1.15),
    "depletion_fraction": (0.2, 0.55),
    "base_temperature_c": (2, 11),
    "frost_limit_c": (-6, 0),
}
MAX_AREA_M2 = 40
REAL_SOIL_PROBABILITY = 0.3


def sample_log_uniform(rng: Generator, low: Any, high: Any, size: Any = None) -> Any:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def sample_bed(
    rng: Generator, plant_count: int, days: int = 100, real_soil: bool | None = None
) -> Bed:
    """Sample a bed of synthetic species, independent of the catalogue and the example beds.

    `real_soil` selects a soil preset or a soil like the thesis's; None leaves it to chance.
    """
    real_soil = rng.random() < REAL_SOIL_PROBABILITY if real_soil is None else real_soil
    max_species_count = min(plant_count, 30 if rng.random() < 0.1 else 10)
    species_count = (
        1
        if max_species_count == 1 or rng.random() < (0.2 if real_soil else 0.1)
        else int(rng.integers(2, max_species_count + 1))
    )
    species = _sample_species(rng, species_count, real_soil)
    species_indices = np.arange(plant_count) % species_count
    if rng.random() < 0.4:
        species_indices[species_count:] = rng.integers(
            species_count, size=plant_count - species_count
        )
    rng.shuffle(species_indices)

    staggered = rng.random() < 0.3
    leaf_area = sum(
        np.pi * species[species_index]["max_radius_m"] ** 2 for species_index in species_indices
    )
    density = sample_log_uniform(rng, *((0.9, 3.5) if rng.random() < 0.65 else (0.3, 7)))
    area = min(leaf_area / density / (1.4 if staggered else 1), MAX_AREA_M2)
    aspect = sample_log_uniform(rng, 0.5, 2) ** rng.choice([0.5, 1, 2])
    size = np.sqrt([area * aspect, area / aspect]).clip(0.2).round(2)
    positions = _sample_positions(rng, size, plant_count)
    plants = [
        {"species": f"kind_{species_index}", "x_m": x, "y_m": y}
        | (_sample_dates(rng, species[species_index]) if staggered else {})
        for species_index, (x, y) in zip(species_indices, positions.tolist(), strict=True)
    ]
    soil = _sample_real_soil(rng) if real_soil else _sample_thesis_soil(rng)
    dose_scale = 1 if rng.random() < 0.85 else sample_log_uniform(rng, 0.4, 3)
    # A real soil keeps its default caps, which scale with each plant's ground.
    cap = {} if real_soil else {"max_dose_ml": soil.default_max_dose_ml * dose_scale}
    return Bed.model_validate(
        {
            "name": "random",
            "size_m": size.tolist(),
            "days": days,
            "objective": "mme" if rng.random() < (0.15 if real_soil else 0.6) else "canopy",
            **cap,
            "species": {
                f"kind_{species_index}": traits for species_index, traits in enumerate(species)
            },
            "plants": plants,
            "soil": soil,
            "probes": _sample_probes(rng, size, positions, real_soil),
        }
    )


def randomize_dynamics(batch: Batch, rng: Generator, days: int) -> Batch:
    """On day 0, perturb the plant traits, soil and weather of about half of the members."""
    members, plants = batch.members, batch.plants
    strength = rng.random((len(batch), 1)) * (rng.random((len(batch), 1)) < 0.5)

    def sample_species_factors(sd: float) -> FloatArray:
        draws = rng.normal(0, sd, (len(batch), members["species_count"].max()))
        return np.exp(strength * np.take_along_axis(draws, plants["species"], 1))

    plants["efficiency"] *= sample_species_factors(0.25)
    plants["max_radius"] = np.maximum(
        plants["max_radius"] * sample_species_factors(0.2), plants["radius"]
    )
    duration_factors = sample_species_factors(0.25)
    plants["stage_days"] = np.ceil(plants["stage_days"] * duration_factors[..., None])
    plants["days_left"] = np.rint(plants["days_left"] * duration_factors)
    failed_seeds = (rng.random(plants.shape) < 0.05 * strength) & (plants["stage"] == GERMINATING)
    plants["days_left"][failed_seeds] = NEVER
    for key in ("evaporation", "uptake_share", "water_use"):
        sd = np.where(members["is_real_soil"], 0.1, 0.3)
        members[key] *= np.exp(strength[:, 0] * rng.normal(0, sd))
    if batch.state.weather.size:
        return batch

    outdoors = (strength > 0) & (rng.random(strength.shape) < 0.4)
    shape = (len(batch), days)
    rain = (rng.random(shape) < 0.2 * rng.random(strength.shape)) * rng.exponential(6, shape)
    et0_deviation = rng.uniform(-0.4, 0.4, shape)
    weather = (
        np.stack([rain / UNIT_MM, et0_deviation, *np.zeros((2, *shape))], axis=-1)
        * outdoors[..., None]
    )
    return Batch(batch.state._replace(weather=weather))


def _sample_species(rng: Generator, count: int, real_soil: bool) -> list[dict[str, float]]:
    range_index = int(rng.random() < (0.75 if real_soil else 0.25))
    low, high = np.log([ranges[range_index] for ranges in TRAIT_RANGES.values()]).T
    quantiles = rng.random((count, len(TRAIT_RANGES)))
    if rng.random() < 0.6:
        # Large species tend to sprout sooner and grow faster.
        quantiles[:, 1] += 0.7 * (1 - quantiles[:, 0] - quantiles[:, 1])
        quantiles[:, 5] += 0.7 * (quantiles[:, 0] - quantiles[:, 5])
    traits = np.exp(low + quantiles * (high - low))
    traits[:, 5] /= traits[:, 2]
    keys = [*list(TRAIT_RANGES)[:-1], "water_use_efficiency"]
    if real_soil:
        low, high = np.transpose(list(FIELD_TRAIT_RANGES.values()))
        field_traits = rng.uniform(low, high, (count, len(FIELD_TRAIT_RANGES)))
        # Wide species tend to be tall.
        field_traits[:, 0] *= np.sqrt(traits[:, 0] / 0.25)
        traits = np.hstack([traits, field_traits])
        keys += FIELD_TRAIT_RANGES
    return [dict(zip(keys, row, strict=True)) for row in traits.tolist()]


def _sample_positions(rng: Generator, size: FloatArray, count: int) -> FloatArray:
    if rng.random() < 0.25:
        columns = int(np.clip(round(np.sqrt(count * size[0] / size[1])), 1, count))
        row, column = np.divmod(np.arange(count), columns)
        return (np.stack([column, row], 1) + 0.5) / (columns, row[-1] + 1) * size
    # Best-candidate sampling: more candidates give a more uniform layout.
    margin = rng.uniform(0, 0.5) / np.sqrt(count)
    candidates = rng.uniform(margin, 1 - margin, (count, rng.choice([1, 2, 4, 12]), 2)) * size
    positions = candidates[:, 0].copy()
    for index in range(1, count):
        positions[index] = candidates[
            index, cdist(candidates[index], positions[:index]).min(1).argmax()
        ]
    return positions


def _sample_dates(rng: Generator, traits: dict[str, float]) -> dict[str, float]:
    past_sow_day = -rng.random() * (traits["maturation_days"] + traits["reproductive_days"])
    sow_day = int((0, past_sow_day, rng.uniform(0, 30), rng.uniform(0, 75))[rng.integers(4)])
    dates: dict[str, float] = {"sow_day": sow_day}
    if rng.random() < 0.2:
        dates["transplant_radius_m"] = rng.uniform(0.02, 0.12)
    if rng.random() < 0.2:
        dates["harvest_day"] = max(sow_day + int(rng.integers(25, 80)), 5)
    return dates


def _sample_thesis_soil(rng: Generator) -> Soil:
    if rng.random() < 0.8:
        return Soil()
    return Soil(
        depth_m=sample_log_uniform(rng, 0.08, 0.45),
        capacity=rng.uniform(0.2, 0.45),
        wilting_point=rng.uniform(0, 0.1),
        evaporation=sample_log_uniform(rng, 0.012, 0.14),
        uptake_share=sample_log_uniform(rng, 0.12, 1.2),
        wetted_radius_m=sample_log_uniform(rng, 0.06, 0.25),
    )


def _sample_real_soil(rng: Generator) -> Soil:
    soil: dict[str, Any] = {"preset": rng.choice(list(PRESETS))}
    if rng.random() < 0.4:
        soil["depth_m"] = sample_log_uniform(rng, 0.15, 0.9)
        soil["evaporation"] = sample_log_uniform(rng, 0.015, 0.04)
        soil["wetted_radius_m"] = sample_log_uniform(rng, 0.12, 0.4)
    return Soil.model_validate(soil)


def _sample_probes(
    rng: Generator, size: FloatArray, positions: FloatArray, real_soil: bool
) -> list[dict[str, float]] | None:
    if rng.random() < (0.15 if real_soil else 0.6):
        return None
    plants_per_probe = rng.uniform(2, 40 if real_soil else 8)
    count = (
        0
        if rng.random() < (0.4 if real_soil else 0.25)
        else int(np.ceil(len(positions) / plants_per_probe))
    )
    probe_positions = (
        rng.permutation(positions)[:count] if rng.random() < 0.6 else rng.random((count, 2)) * size
    )
    return [{"x_m": x, "y_m": y} for x, y in probe_positions.tolist()]
