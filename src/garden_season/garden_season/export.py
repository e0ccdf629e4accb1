"""Exports each plant's daily estimates and treatments as table rows."""

import datetime
from collections.abc import Iterator
from typing import Any

import numpy as np

from garden_core.bed import Plant
from garden_core.records import GardenState, SoilReadings, Stage, Treatment, Weather
from garden_core.records.weather import WEATHER_FIELDS
from garden_core.storage.season_run import SeasonRun

STATE_COLUMNS = ("radius_m", "radius_sd_m", "height_m", "moisture", "moisture_sd")
TREATMENT_COLUMNS = ("dose_ml", "cut_radius_m", "cut_share")


def build_plant_history_table(
    run: SeasonRun, plant_index: int | None = None
) -> Iterator[dict[str, Any]]:
    """Yield one row per plant and day with an estimate or a treatment.

    Each row also has the plant's trial group, the unfiltered reading of its nearest probe and the
    day's weather, if the season has any of these.

    Args:
        run: The season to export.
        plant_index: The only plant to export; None for all plants.
    """
    bed = run.store.get_bed()
    states = {state.day: state for state in run.store.get_records(GardenState)}
    treatments = {treatment.day: treatment for treatment in run.store.get_records(Treatment)}
    readings = {soil.day: soil for soil in run.store.get_records(SoilReadings) if len(soil.x_m)}
    weather = Weather.merge_records(run.store.get_records(Weather))
    days = sorted(states.keys() | treatments.keys())
    for index in range(len(bed.plants)) if plant_index is None else [plant_index]:
        plant = bed.plants[index]
        plant_columns = {
            "plant": index + 1,
            "name": bed.get_plant_label(index),
            "species": plant.species,
        } | ({"group": plant.group} if bed.groups else {})
        for day in days:
            state, treatment = states.get(day), treatments.get(day)
            values = {name: _get_plant_value(state, name, index) for name in STATE_COLUMNS}
            values |= {name: _get_plant_value(treatment, name, index) for name in TREATMENT_COLUMNS}
            if any(value is not None for value in values.values()):
                stage = _get_plant_value(state, "stage", index)
                date = run.config.start_date + datetime.timedelta(days=day)
                date_columns = {"day": day, "date": date.isoformat()}
                if readings:
                    values |= _get_probe_columns(readings.get(day), plant)
                if weather.stop_day:
                    day_weather = map(_round_value, weather.get_values(range(day, day + 1))[0])
                    values |= dict(zip(WEATHER_FIELDS, day_weather, strict=True))
                yield (
                    plant_columns
                    | date_columns
                    | {"stage": _get_stage_name(plant, day, stage)}
                    | values
                )


def _get_stage_name(plant: Plant, day: int, stage: float | None) -> str | None:
    if day < plant.sow_day or plant.harvest_day == plant.sow_day:
        return "unsown"
    return None if stage is None else Stage(int(stage)).name.lower()


def _get_probe_columns(soil: SoilReadings | None, plant: Plant) -> dict[str, Any]:
    if soil is None:
        return {"nearest_probe": None, "raw_reading": None}
    probe = int(np.hypot(soil.x_m - plant.x_m, soil.y_m - plant.y_m).argmin())
    return {"nearest_probe": probe + 1, "raw_reading": _round_value(soil.moisture[probe])}


def _round_value(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 4)


def _get_plant_value(record: GardenState | Treatment | None, name: str, index: int) -> float | None:
    values = getattr(record, name, ())
    return round(float(values[index]), 4) if index < len(values) else None
