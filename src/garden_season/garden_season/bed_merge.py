"""Applies the edits of a bed file to its season: a three-way merge with the file as last read."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from garden_core.bed import Bed, Plant, load_bed
from garden_core.errors import InputError
from garden_core.storage.season_run import SeasonRun
from garden_season.bed_revisions import (
    DUPLICATE_DISTANCE_M,
    get_next_day,
    get_removal_keys,
    has_ended,
    replace_plants,
    revise_bed,
)

CHECKPOINT_OWNER = "bed_file"
NEW_SEASON_ADVICE = "restore it to continue that season, or add --new-season to start the next one"
# Every node takes these keys from the day's revision. The others are read when a node starts.
DAILY_KEYS = {"plants", "species"}
POSITION_KEYS = {"x_m", "y_m"}

# What identifies a row of `plants` in two versions of a file, from the strictest to the loosest.
_ROW_KEYS: tuple[Callable[[Plant], Hashable], ...] = (
    lambda row: tuple(dict(row).values()),
    lambda row: row.name and (row.species, row.name),
    lambda row: (row.species, _get_sowing(row)),
    lambda row: (row.species, row.x_m, row.y_m),
    lambda row: (row.species, row.sow_day, row.harvest_day, row.transplant_radius_m, row.name),
)


def merge_bed_file(run: SeasonRun, edited: Bed, *, is_running: bool = False) -> list[str]:
    """Apply what has changed in the bed file since it was last read, from the next day on.

    Edits made with `plant_edits` stay, unless the file changes the same key of the same plant.

    Args:
        run: A season on hardware.
        edited: The bed file's current content.
        is_running: Apply only `DAILY_KEYS`, because the nodes have read the others.

    Returns:
        The changed top-level keys that were not applied because of `is_running`.

    Raises:
        InputError: An edit cannot apply to this season. Nothing is stored then.
    """
    with run.store.begin_transaction():
        current = run.store.get_bed()
        _check_fixed_keys(run, current, edited)
        plants, indices = _merge_plants(
            current.plants, _load_base_rows(run, edited), edited.plants, get_next_day(run)
        )
        species = current.species | edited.with_inlined_species().species
        settings = (current if is_running else edited).changed(species=species)
        merged = revise_bed(run, lambda _: replace_plants(settings, plants, "the edited bed file"))
        rows_json = json.dumps([row.model_dump() for row in edited.plants])
        checkpoint = {"rows": np.array(rows_json), "indices": np.array(indices)}
        stored = run.store.load_checkpoint(CHECKPOINT_OWNER)
        # A season must be able to start again on a full disk.
        if stored is None or str(stored["rows"]) != rows_json:
            run.store.save_checkpoint(CHECKPOINT_OWNER, 0, checkpoint)
    merged_keys = merged.model_dump(exclude=DAILY_KEYS)
    return [
        key
        for key, value in edited.model_dump(exclude=DAILY_KEYS).items()
        if value != merged_keys[key]
    ]


def try_merge_bed_file(run: SeasonRun) -> str:
    """Apply the edits of a running season's bed file. Return what was not applied, or ""."""
    if run.config.bed_file is None:
        return ""
    try:
        keys = merge_bed_file(run, load_bed(run.config.bed_file), is_running=True)
    except (InputError, sqlite3.Error) as error:
        return f"The bed file's edits are not applied: {error}"
    return f"Restart the season to apply the bed file's new {', '.join(keys)}." if keys else ""


def _check_fixed_keys(run: SeasonRun, current: Bed, edited: Bed) -> None:
    for key, old_value, new_value in (
        ("start_date", run.config.start_date, edited.start_date or run.config.start_date),
        ("size_m", list(current.size_m), list(edited.size_m)),
    ):
        if new_value != old_value:
            raise InputError(
                f"{key} is now {new_value}, but the season in {run.directory} has {old_value}; "
                f"{NEW_SEASON_ADVICE}"
            )


def _load_base_rows(run: SeasonRun, edited: Bed) -> dict[int, Plant]:
    """Return the file's rows as last read, by their index in the season."""
    if checkpoint := run.store.load_checkpoint(CHECKPOINT_OWNER):
        rows = map(Plant.model_validate, json.loads(str(checkpoint["rows"])))
        return dict(zip(checkpoint["indices"].tolist(), rows, strict=True))
    # Without a checkpoint the season is new, or from a release that merged rows by index.
    appended_rows = {
        index: row
        for index, (row, plant) in enumerate(
            zip(edited.plants, run.store.get_bed().plants, strict=False)
        )
        if (row.species, row.x_m, row.y_m) == (plant.species, plant.x_m, plant.y_m)
    }
    return appended_rows | dict(enumerate(run.store.get_bed(0).plants))


def _merge_plants(
    current: Sequence[Plant], base_rows: dict[int, Plant], rows: Sequence[Plant], day: int
) -> tuple[list[Plant | dict[str, Any]], list[int]]:
    """Return the season's plants after the merge, and the index of each of `rows` among them."""
    plants: list[Plant | dict[str, Any]] = list(current)

    def update_plant(index: int, keys: dict[str, Any]) -> None:
        plants[index] = current[index].model_dump(exclude_unset=True) | keys

    matches = {
        row_index: index
        for row_index, index in _match_rows(base_rows, rows).items()
        # A harvested plant's row with another position or sowing day describes a new plant.
        if not has_ended(current[index], day)
        or _get_sowing(rows[row_index]) == _get_sowing(base_rows[index])
    }
    for index in base_rows.keys() - set(matches.values()):
        update_plant(index, get_removal_keys(current[index], day))
    unlisted = [index for index in range(len(current)) if index not in base_rows]
    indices = []
    for row_index, row in enumerate(rows):
        if (index := matches.get(row_index, -1)) >= 0:
            keys = {key for key, value in row if value != getattr(base_rows[index], key)}
            keys |= POSITION_KEYS if keys & POSITION_KEYS else set()
            update_plant(index, row.model_dump(include=keys))
        elif (
            index := next((i for i in unlisted if _is_same_plant(row, current[i], day)), -1)
        ) >= 0:
            unlisted.remove(index)
            update_plant(
                index, row.model_dump(exclude_unset=True) | {"harvest_day": row.harvest_day}
            )
        else:
            index = len(plants)
            plants.append(row)
        indices.append(index)
    return plants, indices


def _get_sowing(row: Plant) -> tuple[float, float, int]:
    return row.x_m, row.y_m, row.sow_day


def _match_rows(base_rows: dict[int, Plant], rows: Sequence[Plant]) -> dict[int, int]:
    """Return, by index in `rows`, the key in `base_rows` of each row that was there before."""
    matches: dict[int, int] = {}
    for get_key in _ROW_KEYS:
        candidates = defaultdict(list)
        for index in sorted(base_rows.keys() - set(matches.values())):
            candidates[get_key(base_rows[index])].append(index)
        for row_index, row in enumerate(rows):
            if row_index not in matches and (key := get_key(row)) and candidates[key]:
                matches[row_index] = candidates[key].pop(0)
    return matches


def _is_same_plant(row: Plant, plant: Plant, day: int) -> bool:
    """Return whether a new row describes a plant that was added by hand, or deleted earlier."""
    is_same_sowing = row.sow_day == plant.sow_day or not (
        has_ended(plant, day) or row.sow_day > day
    )
    return (
        row.species == plant.species
        and is_same_sowing
        and math.dist((row.x_m, row.y_m), (plant.x_m, plant.y_m)) < DUPLICATE_DISTANCE_M
    )
