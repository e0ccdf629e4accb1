"""Records what a person did in the bed. Edits apply from the next day, and keep every index."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from garden_core.bed import Bed, Plant
from garden_core.bed.schema import MAX_PLANTS
from garden_core.bed.species import get_catalogue
from garden_core.errors import InputError
from garden_core.records import Alert, Level
from garden_core.storage.season_run import SeasonRun
from garden_season.bed_revisions import (
    DUPLICATE_DISTANCE_M,
    get_next_day,
    get_removal_keys,
    has_ended,
    replace_plants,
    revise_bed,
)

# The catalogue's species whose harvest is fruit, so that the plant stays in the ground.
FRUITING_SPECIES = {
    "bush_bean",
    "cucumber",
    "eggplant",
    "pea",
    "pepper",
    "sweet_corn",
    "tomato",
    "zucchini",
}

type Location = tuple[float, float]


def add_plant(
    run: SeasonRun,
    species: str,
    x_m: float,
    y_m: float,
    transplant_radius_m: float | None = None,
    name: str | None = None,
) -> int:
    """Add a plant, and return its index.

    Args:
        run: The season to edit.
        species: A species of the catalogue or of the bed.
        x_m: Position in the bed frame, in metres.
        y_m: Position in the bed frame, in metres.
        transplant_radius_m: The radius of a transplant in metres; None for a seed.
        name: An optional label.

    Raises:
        InputError: The species is unknown, or the position is occupied or outside the bed.
    """
    keys = {"species": species, "transplant_radius_m": transplant_radius_m, "name": name}
    return _append_plants(run, keys, [(x_m, y_m)])[0]


def sow_row(
    run: SeasonRun,
    species: str,
    start_m: Location,
    end_m: Location,
    spacing_m: float,
    transplant_radius_m: float | None = None,
) -> range:
    """Add a plant every `spacing_m` from `start_m` towards `end_m`, and return their indices.

    Raises:
        InputError: As for `add_plant`, or `spacing_m` is too small. No plant is added then.
    """
    length_m = math.dist(start_m, end_m)
    if not (spacing_m >= DUPLICATE_DISTANCE_M and length_m / spacing_m < MAX_PLANTS):
        raise InputError(
            f"a row needs a spacing of at least {DUPLICATE_DISTANCE_M:g} m, "
            f"and may have at most {MAX_PLANTS} plants"
        )
    fractions = np.arange(0, length_m + 1e-6, spacing_m) / (length_m or 1)
    locations_m = (start_m + np.outer(fractions, np.subtract(end_m, start_m))).round(4).tolist()
    keys = {"species": species, "transplant_radius_m": transplant_radius_m}
    return _append_plants(run, keys, locations_m)


def move_plant(run: SeasonRun, index: int, x_m: float, y_m: float) -> None:
    """Give a plant a new position, in metres in the bed frame.

    Raises:
        InputError: The plant is removed, or the position is occupied or outside the bed.
    """

    def get_keys(bed: Bed, day: int) -> dict[str, Any]:
        _check_present(bed, index, day)
        return {"x_m": x_m, "y_m": y_m}

    _update_plant(run, index, get_keys)


def set_plant_dates(run: SeasonRun, index: int, **days: int | None) -> None:
    """Set a plant's `sow_day`, its `harvest_day` or both. A `harvest_day` of None is never.

    Raises:
        InputError: The harvest precedes the sowing, or the position is occupied on those days.
    """
    _update_plant(run, index, lambda *_: days)


def remove_plant(run: SeasonRun, index: int) -> None:
    """End a plant's watering. It keeps its index and its history.

    Raises:
        InputError: The plant is already removed.
    """

    def get_keys(bed: Bed, day: int) -> dict[str, Any]:
        _check_present(bed, index, day)
        return get_removal_keys(bed.plants[index], day)

    _update_plant(run, index, get_keys)


def pick_plant(run: SeasonRun, index: int) -> None:
    """Note in the journal that fruit or leaves were picked. The plant is watered as before.

    Raises:
        InputError: The plant is removed.
    """
    bed, day = run.store.get_bed(), get_next_day(run)
    _check_present(bed, index, day)
    text = f"{bed.get_plant_label(index)} was picked."
    run.store.add_alert(Alert(max(day - 1, 0), Level.INFO, "season", "picked", text, index))


def harvest_plant(run: SeasonRun, index: int) -> bool:
    """Pick a fruiting plant, or one that is not in the catalogue, and remove any other.

    Returns:
        Whether the plant was removed.

    Raises:
        InputError: The plant is already removed.
    """
    species = run.store.get_bed().plants[index].species
    is_removed = species in get_catalogue().keys() - FRUITING_SPECIES
    (remove_plant if is_removed else pick_plant)(run, index)
    return is_removed


def restore_plant(run: SeasonRun, index: int) -> None:
    """Undo a harvest or removal. A planned `harvest_day` that is still to come applies again.

    Raises:
        InputError: The plant is not removed, or another plant has its position.
    """

    def get_keys(bed: Bed, day: int) -> dict[str, Any]:
        plant = bed.plants[index]
        if not has_ended(plant, day):
            raise InputError(f"{bed.get_plant_label(index)} has not been harvested or removed")
        revisions = map(run.store.get_bed, reversed(range(run.store.get_bed_revision())))
        earlier_days = (
            old.plants[index].harvest_day for old in revisions if index < len(old.plants)
        )
        planned_day = next((old for old in earlier_days if old != plant.harvest_day), None)
        is_to_come = planned_day is not None and planned_day > max(day, plant.sow_day)
        return {"harvest_day": planned_day if is_to_come else None}

    _update_plant(run, index, get_keys)


def resow_plant(run: SeasonRun, index: int) -> int:
    """Replace a plant by a new one that the seeder sows on the next day, and return its index.

    Raises:
        InputError: The plant is removed or not yet due, or the seeder has no seed of its species.
    """

    def replace_plant(bed: Bed) -> Bed:
        day, plant, label = get_next_day(run), bed.plants[index], bed.get_plant_label(index)
        _check_present(bed, index, day)
        if plant.sow_day >= day:
            raise InputError(f"{label} is not due to be sown until day {plant.sow_day}")
        keys = plant.model_dump(include={"species", "x_m", "y_m", "harvest_day", "group"})
        plants: list[Plant | dict[str, Any]] = [*bed.plants, keys | {"sow_day": day}]
        plants[index] = plant.model_dump(exclude_unset=True) | get_removal_keys(plant, day)
        new_bed = replace_plants(bed, plants, label)
        if not new_bed.is_machine_sown(len(bed.plants)):
            raise InputError(f"gantry > seeder > seeds has no {plant.species}")
        return new_bed

    return len(revise_bed(run, replace_plant).plants) - 1


def _append_plants(
    run: SeasonRun, keys: dict[str, Any], locations_m: Sequence[Sequence[float]]
) -> range:
    def append_plants(bed: Bed) -> Bed:
        day = get_next_day(run)
        # These edits record a person's sowing, which a seeder must not repeat.
        sowing = {"sow_day": day} | ({"already_sown": True} if bed.gantry.seeder else {})
        new_plants = [keys | sowing | {"x_m": x_m, "y_m": y_m} for x_m, y_m in locations_m]
        new_bed = replace_plants(bed, [*bed.plants, *new_plants], "the new plant")
        for plant in new_bed.plants[len(bed.plants) :]:
            _check_position_free(bed, plant, day)
        return new_bed

    plant_count = len(revise_bed(run, append_plants).plants)
    return range(plant_count - len(locations_m), plant_count)


def _update_plant(
    run: SeasonRun, index: int, get_keys: Callable[[Bed, int], dict[str, Any]]
) -> None:
    def update_plant(bed: Bed) -> Bed:
        day = get_next_day(run)
        plants: list[Plant | dict[str, Any]] = list(bed.plants)
        plants[index] = bed.plants[index].model_dump(exclude_unset=True) | get_keys(bed, day)
        new_bed = replace_plants(bed, plants, bed.get_plant_label(index))
        if not has_ended(new_bed.plants[index], day):
            _check_position_free(bed, new_bed.plants[index], day, index)
        return new_bed

    revise_bed(run, update_plant)


def _check_present(bed: Bed, index: int, day: int) -> None:
    if has_ended(plant := bed.plants[index], day):
        raise InputError(
            f"{bed.get_plant_label(index)} is already gone, since day {plant.harvest_day}; "
            f"`garden plant restore {index + 1}` undoes that"
        )


def _check_position_free(bed: Bed, plant: Plant, day: int, own_index: int | None = None) -> None:
    """Raise `InputError` if another plant of `bed` shares `plant`'s position on a coming day."""
    distance_m = np.linalg.norm(bed.positions_m - (plant.x_m, plant.y_m), axis=1)
    for index in np.flatnonzero(distance_m < DUPLICATE_DISTANCE_M).tolist():
        other = bed.plants[index]
        first_day = max(day, plant.sow_day, other.sow_day)
        if index != own_index and not (has_ended(plant, first_day) or has_ended(other, first_day)):
            raise InputError(
                f"{bed.get_plant_label(index)} is already there; harvest or remove it first "
                f"(it is plant {index + 1})"
            )
