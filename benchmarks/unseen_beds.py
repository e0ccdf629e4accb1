"""Evaluation beds from a different generator than the training beds, partly out of distribution."""

import numpy as np

from garden_core.bed import Bed, bed_from_dict
from garden_core.bed.soil import PRESETS
from garden_core.bed.species import get_catalogue

THESIS_SPECIES = (
    *("borage", "cilantro", "green_lettuce", "invasive", "kale"),
    *("radicchio", "red_lettuce", "swiss_chard", "turnip"),
)
# Each is outside the training ranges in at least one trait or key.
OUT_OF_DISTRIBUTION_SPECIES = {
    "giant": (0.95, 3, 80, 10, 15, 0.3),
    "sprinter": (0.15, 1, 22, 5, 4, 0.6),
    "sleeper": (0.3, 28, 75, 10, 40, 0.2),
}
OUT_OF_DISTRIBUTION_SOILS = (
    {"evaporation": 0.18},
    {"depth_m": 0.6, "capacity": 0.5},
    {"preset": "loam", "water_use_mm": 9.5},
    {"preset": "clay", "water_use_mm": 1.0, "wetted_radius_m": 0.5},
)
TRAITS = (
    *("max_radius_m", "germination_days", "maturation_days"),
    *("reproductive_days", "senescence_days", "water_use_efficiency"),
)


def make_unseen_bed(seed: int) -> Bed:
    rng = np.random.default_rng([2027, seed])
    count = round(np.exp(rng.uniform(np.log(3), np.log(200))))
    choices = THESIS_SPECIES if rng.random() < 0.6 else list(get_catalogue())
    names = rng.choice(choices, rng.integers(2, min(count, 9) + 1), replace=False).tolist()
    custom_species = {}
    if rng.random() < 0.3:
        names[0] = str(rng.choice(list(OUT_OF_DISTRIBUTION_SPECIES)))
        custom_species[names[0]] = dict(
            zip(TRAITS, OUT_OF_DISTRIBUTION_SPECIES[names[0]], strict=True)
        )
    species = [*names, *rng.choice(names, count - len(names)).tolist()]
    radii = np.array([(get_catalogue() | custom_species)[name]["max_radius_m"] for name in species])
    area = min(np.pi * (radii**2).sum() / rng.uniform(0.8, 3.5), 60)
    aspect = rng.uniform(1, 4)
    size = np.sqrt([area * aspect, area / aspect]).round(2).clip(0.3)

    # A jittered grid.
    rows = max(round(np.sqrt(count * size[1] / size[0])), 1)
    cells = np.array([-(-count // rows), rows])
    grid_cells = np.stack(np.divmod(rng.permutation(cells.prod())[:count], rows), axis=1)
    positions = (
        ((grid_cells + rng.uniform(0.15, 0.85, grid_cells.shape)) / cells * size).round(3).tolist()
    )
    last_sowing = 30 if rng.random() < 0.2 else 0
    soils = (
        {},
        {"preset": str(rng.choice(list(PRESETS)))},
        OUT_OF_DISTRIBUTION_SOILS[rng.integers(len(OUT_OF_DISTRIBUTION_SOILS))],
    )
    bed = {
        "name": f"unseen_{seed}",
        "size_m": size.tolist(),
        "objective": "mme" if seed % 3 == 0 else "canopy",
        "species": custom_species,
        "soil": soils[rng.choice(3, p=(0.55, 0.25, 0.2))],
        "plants": [
            {"species": name, "x_m": x, "y_m": y, "sow_day": int(rng.integers(last_sowing + 1))}
            for name, (x, y) in zip(species, positions, strict=True)
        ],
    }
    if rng.random() < 0.4:
        bed["probes"] = [{"x_m": x, "y_m": y} for x, y in positions[::4]]
    return bed_from_dict(bed)


def make_lettuce_bed(**keys: object) -> Bed:
    """Nine lettuces in a square metre."""
    coordinates = (0.17, 0.5, 0.83)
    plants = [
        {"species": "green_lettuce", "x_m": x, "y_m": y} for x in coordinates for y in coordinates
    ]
    return bed_from_dict({"name": "lettuces", "size_m": [1, 1], "plants": plants, **keys})


def make_mixed_real_bed(seed: int, weather_file: object, start_date: str) -> Bed:
    """Four to six catalogue species in a real soil, with a camera, one probe and real weather."""
    rng = np.random.default_rng([2028, seed])
    names = rng.choice(list(get_catalogue()), rng.integers(4, 7), replace=False).tolist()
    species = rng.permutation(np.resize(names, 18)).tolist()
    radii = np.array([get_catalogue()[name]["max_radius_m"] for name in species])
    spacing_m = np.sqrt(np.pi * (radii**2).mean() / rng.uniform(1.2, 2.5))
    cells = np.stack(np.divmod(np.arange(18), 3), axis=1)
    positions = ((cells + rng.uniform(0.3, 0.7, cells.shape)) * spacing_m).round(3).tolist()
    return bed_from_dict(
        {
            "name": f"mixed_{seed}",
            "size_m": [6 * spacing_m, 3 * spacing_m],
            "soil": str(rng.choice(list(PRESETS))),
            "start_date": start_date,
            "weather": str(weather_file),
            "camera": {},
            "gantry": {"daily_limit_l": 25 * 18 * spacing_m**2},
            "probes": [{"x_m": positions[7][0], "y_m": positions[7][1]}],
            "plants": [
                {"species": name, "x_m": x, "y_m": y}
                for name, (x, y) in zip(species, positions, strict=True)
            ],
        }
    )
