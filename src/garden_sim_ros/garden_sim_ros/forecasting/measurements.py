"""Loads measured radii, moisture and treatments from tables or from a season store."""

import datetime
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from dateutil.parser import parse

from garden_core.arrays import FloatArray, IntArray
from garden_core.bed import Bed
from garden_core.bed.schema import MAX_DAYS, MAX_PLANTS
from garden_core.bed.species import get_species_key, normalize_name
from garden_core.errors import InputError, format_unknown_name_error
from garden_core.records import GardenState, SoilReadings, Treatment
from garden_core.storage.season_store import SeasonStore
from garden_core.tables import LENGTH_M, VOLUME_ML, DateOrder, Table, read_tables
from garden_core.tables.day_column import DAY_COLUMNS, parse_day_indices, sort_rows_by_time

RADIUS_COLUMNS = ("radius",)
MOISTURE_COLUMNS = ("moisture", "soil_moisture", "vwc", "water_content")
DOSE_COLUMNS = ("dose", "water", "watering", "irrigation", "volume")
PLANT_COLUMNS = ("plant", "plant_id", "plant_no", "plant_nr", "plant_number", "plant_name", "name")
SPECIES_COLUMNS = ("species", "crop")
PROBE_COLUMNS = ("probe", "probe_id", "sensor", "sensor_id")
COMMENT_COLUMNS = ("note", "notes", "comment", "comments", "remark", "remarks")
FRACTION_UNITS = {"m3_m3": 1, "%": 0.01, "pct": 0.01, "percent": 0.01}

MAX_RADIUS_M = 2.5
MAX_DOSE_ML = 100_000
# An estimate with a larger SD mostly reflects the model's prior, so it is not a measurement.
MEASURED_RADIUS_SD_M = 0.025


class MeasuredPlant(NamedTuple):
    """A measured plant. `plant_index` is None if it is not in the bed file."""

    species: str
    name: str
    plant_index: int | None


@dataclass
class MeasurementSet:
    """Time series by day: radii per plant, moisture in m³/m³ per (x_m, y_m), and treatments."""

    radii_m: dict[MeasuredPlant, dict[int, float]] = field(default_factory=dict)
    moisture: dict[tuple[float, float], dict[int, float]] = field(default_factory=dict)
    treatments: dict[int, Treatment] = field(default_factory=dict)

    @property
    def matches_bed(self) -> bool:
        return all(plant_id.plant_index is not None for plant_id in self.radii_m)

    def truncate_after(self, last_day: int) -> Self:
        def truncate_series[Key](
            series: dict[Key, dict[int, float]],
        ) -> dict[Key, dict[int, float]]:
            return {
                key: {day: value for day, value in values.items() if day <= last_day}
                for key, values in series.items()
                if min(values) <= last_day
            }

        treatments = {
            day: treatment for day, treatment in self.treatments.items() if day <= last_day
        }
        return type(self)(truncate_series(self.radii_m), truncate_series(self.moisture), treatments)

    @classmethod
    def from_tables(
        cls,
        paths: Sequence[str | Path],
        bed: Bed | None,
        start_date: datetime.date | None = None,
        date_order: DateOrder | None = None,
    ) -> Self:
        """Load the radii, soil moisture and doses that the tables contain.

        Args:
            paths: CSV or XLSX files.
            bed: The measured bed. Moisture and dose tables require it.
            start_date: The date of day 0. Defaults to the bed's `start_date`.
            date_order: Resolves ambiguous dates such as 03/04/2030.

        Raises:
            InputError: A table is unreadable or ambiguous, or has a value out of range.
        """
        measurements = cls()
        for table in _read_measurement_tables(paths):
            days = parse_day_indices(
                table, start_date or (bed.start_date if bed else None), date_order, is_daily=False
            )
            for row in np.flatnonzero((days < 0) | (days > MAX_DAYS))[:1]:
                raise table.make_cell_error(
                    row, None, f"day {days[row]} is not within 0 to {MAX_DAYS}"
                )
            matches_bed = (
                measurements._add_radii(table, days, bed)
                if table.has_column(RADIUS_COLUMNS)
                else True
            )
            if bed and matches_bed:
                if table.has_column(MOISTURE_COLUMNS):
                    measurements._add_moisture(table, days, bed, date_order)
                if table.has_column(DOSE_COLUMNS):
                    measurements._add_treatments(table, days, bed)
            elif not table.has_column(RADIUS_COLUMNS):
                raise InputError(f"{table.source}: a probe or watering log needs its bed (--bed)")
            _check_unused_columns(table)
            print(table.describe_columns(), file=sys.stderr)
        return measurements

    @classmethod
    def from_store(cls, store: SeasonStore) -> Self:
        measurements = cls()
        bed = store.get_bed()
        plant_ids = [
            MeasuredPlant(p.species, bed.get_plant_label(i), i) for i, p in enumerate(bed.plants)
        ]
        for state in store.get_records(GardenState, 0, MAX_DAYS):
            is_measured = state.photographed & (state.radius_sd_m <= MEASURED_RADIUS_SD_M)
            for index in np.flatnonzero(is_measured):
                measurements.radii_m.setdefault(plant_ids[index], {})[state.day] = state.radius_m[
                    index
                ]
        for soil in store.get_records(SoilReadings, 0, MAX_DAYS):
            for x_m, y_m, moisture in zip(soil.x_m, soil.y_m, soil.moisture, strict=True):
                if not np.isnan(moisture):
                    measurements.moisture.setdefault((x_m, y_m), {})[soil.day] = moisture
        measurements.treatments = {
            treatment.day: treatment for treatment in store.get_records(Treatment, 0, MAX_DAYS)
        }
        return measurements

    def _add_radii(self, table: Table, days: IntArray, bed: Bed | None) -> bool:
        """Return whether the table's plants are those of `bed`."""
        radii = table.quantities(RADIUS_COLUMNS, LENGTH_M, optional=True)
        valid = ~((radii < 0) | (radii > MAX_RADIUS_M))
        table.check(
            valid, RADIUS_COLUMNS, f"is not a radius of 0 to {MAX_RADIUS_M} m; check the unit"
        )
        if table.has_column("radius_sd"):
            sd = table.quantities("radius_sd", LENGTH_M, optional=True)
            radii[sd > MEASURED_RADIUS_SD_M] = np.nan
        plant_ids = _identify_plants(table, bed)
        if plant_ids[0].plant_index is None and table.has_column("sow_day"):
            days = days - table.get_integers("sow_day")
            radii[(days < 0) | (days > MAX_DAYS)] = np.nan
        repeats: dict[tuple[MeasuredPlant, int], list[float]] = {}
        for row in np.flatnonzero(~np.isnan(radii)).tolist():
            repeats.setdefault((plant_ids[row], int(days[row])), []).append(radii[row])
        for (plant_id, day), values in repeats.items():
            self.radii_m.setdefault(plant_id, {})[day] = sum(values) / len(values)
        return plant_ids[0].plant_index is not None

    def _add_moisture(
        self, table: Table, days: IntArray, bed: Bed, order: DateOrder | None
    ) -> None:
        moisture = table.quantities(MOISTURE_COLUMNS, FRACTION_UNITS, "m3_m3", optional=True)
        reason = "is not 0 to 1 m³/m³; for percentages, name the column 'moisture (%)'"
        table.check(~((moisture < 0) | (moisture > 1)), MOISTURE_COLUMNS, reason)
        if (
            table.get_column_unit(MOISTURE_COLUMNS) in FRACTION_UNITS.keys() - {"m3_m3"}
            and 0 < np.nan_to_num(moisture).max() < 0.01
        ):
            # A spreadsheet shows 25% and stores 0.25.
            reason = "no value reaches 1%; if they are fractions of 1, name the column 'moisture'"
            raise InputError(
                f"{table.source}, column '{table.get_column_name(MOISTURE_COLUMNS)}': {reason}"
            )
        positions = _resolve_probe_positions(table, bed)
        for row in _sort_by_time_column(table, sort_rows_by_time(table, order)):
            if not np.isnan(moisture[row]):
                self.moisture.setdefault(positions[row], {}).setdefault(
                    int(days[row]), moisture[row]
                )
        if len(self.moisture) > MAX_PLANTS:
            raise InputError(f"{table.source}: more than {MAX_PLANTS} probes")

    def _add_treatments(self, table: Table, days: IntArray, bed: Bed) -> None:
        doses = np.nan_to_num(table.quantities(DOSE_COLUMNS, VOLUME_ML, optional=True))
        table.check(
            (doses >= 0) & (doses <= MAX_DOSE_ML), DOSE_COLUMNS, "is not a dose of 0 to 100 L"
        )
        cuts = np.zeros(len(table))
        if table.has_column("cut_share"):
            cuts = np.nan_to_num(table.get_floats("cut_share", optional=True))
            table.check((cuts >= 0) & (cuts <= 1), "cut_share", "is not 0 to 1")
        plants = _resolve_dosed_plants(table, bed, days, doses)
        for day, plant, dose, cut in zip(days.tolist(), plants, doses, cuts, strict=True):
            if day not in self.treatments:
                self.treatments[day] = Treatment.create_zeros(day, len(bed.plants))
            treatment = self.treatments[day]
            treatment.dose_ml[plant] += dose
            treatment.cut_share[plant] = np.maximum(treatment.cut_share[plant], cut)


def _read_measurement_tables(paths: Sequence[str | Path]) -> Iterator[Table]:
    """Yield each file's tables. Two sheets with one quantity are ambiguous, and are rejected."""
    for path in {Path(path).resolve(): path for path in paths}.values():
        tables = read_tables(
            path, expect=[DAY_COLUMNS, RADIUS_COLUMNS + MOISTURE_COLUMNS + DOSE_COLUMNS]
        )
        for quantity in RADIUS_COLUMNS, MOISTURE_COLUMNS, DOSE_COLUMNS:
            if len(sheets := [table.sheet for table in tables if table.has_column(quantity)]) > 1:
                raise InputError(
                    f"{path}: sheets '{sheets[0]}' and '{sheets[1]}' both have a {quantity[0]}; "
                    "put its rows on one sheet, or hide the other"
                )
        yield from tables


def _check_unused_columns(table: Table) -> None:
    """Refuse `table` if a quantity that it lacks may be in a column with another name."""
    for columns, pattern in (
        (RADIUS_COLUMNS, r"radius(?!_sd)|diameter"),
        (MOISTURE_COLUMNS, r"moisture|vwc|water_content"),
        (DOSE_COLUMNS, r"(^|_)(dose|irrigat|watered)|_ml$"),
    ):
        if not table.has_column(columns):
            remedy = f"name it '{columns[0]}' if that is what it holds, or else delete it"
            table.check_unused_columns(pattern, f"the {columns[0]}", remedy)


def _sort_by_time_column(table: Table, rows: Sequence[int]) -> Sequence[int]:
    """Sort `rows` by the separate time-of-day column that many loggers write, if there is one."""
    if not table.has_column("time"):
        return rows
    try:
        times_of_day = [parse(cell).time() for cell in table.texts("time", optional=True)]
    except ValueError, OverflowError:
        return rows
    return sorted(rows, key=times_of_day.__getitem__)


def _resolve_dosed_plants(
    table: Table, bed: Bed, days: IntArray, doses: FloatArray
) -> Sequence[int | slice | IntArray]:
    """Return the plant indices that each row's dose applies to."""
    if table.has_column(PLANT_COLUMNS):
        return _resolve_plant_indices(table, bed)
    if table.has_column(SPECIES_COLUMNS):
        plants = {
            name: np.flatnonzero(bed.species_index == i) for i, name in enumerate(bed.species_names)
        }
        species = list(map(get_species_key, table.texts(SPECIES_COLUMNS)))
        table.check(
            (name in plants for name in species), SPECIES_COLUMNS, "is not a species of the bed"
        )
        return [plants[name] for name in species]
    recognised_columns = (*DAY_COLUMNS, *DOSE_COLUMNS, "cut_share", *COMMENT_COLUMNS)
    others = set(filter(None, table.names)) - {
        table.get_column_name(n) for n in recognised_columns if table.has_column(n)
    }
    if others and np.bincount(days[doses > 0], minlength=1).max() > 1:
        raise InputError(
            f"{table.source}: a day has several doses, and every plant would get their sum; "
            f"if '{min(others)}' says which plant got each, name it 'plant', or else remove it"
        )
    return [slice(None)] * len(table)


def _read_names(table: Table, column: Sequence[str]) -> list[str]:
    """Return the column's text, with a spreadsheet's `3.0` normalised to `3`."""
    return [re.sub(r"^(\d+)[.,]0+$", r"\1", name) for name in table.texts(column)]


def _identify_plants(table: Table, bed: Bed | None) -> list[MeasuredPlant]:
    """Identify each row's plant. If most are in `bed`, any that is not is an error."""
    names = (
        _read_names(table, PLANT_COLUMNS) if table.has_column(PLANT_COLUMNS) else [""] * len(table)
    )
    has_species = table.has_column(SPECIES_COLUMNS) or not (bed and table.has_column(PLANT_COLUMNS))
    species = table.texts(SPECIES_COLUMNS) if has_species else [""] * len(table)
    keys = list(zip(species, names, strict=True))
    distinct = dict.fromkeys(keys)
    if len(distinct) > MAX_PLANTS:
        raise InputError(f"{table.source}: more than {MAX_PLANTS} plants")
    plant_ids = {}
    errors = []
    label_index = bed.build_label_index() if bed else None
    for key in distinct:
        species_name, name = get_species_key(key[0]), key[1]
        try:
            if bed and name:
                index = bed.find_plant_index(name, label_index)
                if species_name not in ("", bed.plants[index].species):
                    raise InputError(f"plant {name} is {bed.plants[index].species} in the bed")
                plant_ids[key] = MeasuredPlant(
                    bed.plants[index].species, bed.get_plant_label(index), index
                )
        except InputError as error:
            errors.append((key, str(error)))
    if has_species and 2 * len(plant_ids) <= len(distinct):
        plant_ids = {
            key: MeasuredPlant(get_species_key(key[0]), normalize_name(key[1]), None)
            for key in distinct
        }
    elif errors:
        raise table.make_cell_error(keys.index(errors[0][0]), PLANT_COLUMNS, errors[0][1])
    return [plant_ids[key] for key in keys]


def _resolve_plant_indices(table: Table, bed: Bed) -> list[int]:
    names = _read_names(table, PLANT_COLUMNS)
    indices, label_index = {}, bed.build_label_index()
    for name in dict.fromkeys(names):
        try:
            indices[name] = bed.find_plant_index(name, label_index)
        except InputError as error:
            raise table.make_cell_error(names.index(name), PLANT_COLUMNS, str(error)) from None
    return [indices[name] for name in names]


def _resolve_probe_positions(table: Table, bed: Bed) -> list[tuple[float, float]]:
    positions: FloatArray = bed.probe_positions_m
    if table.has_column("x") and table.has_column("y"):
        positions = np.stack([table.quantities(axis, LENGTH_M) for axis in "xy"], axis=1)
        for axis, values, side in zip("xy", positions.T, bed.size_m, strict=True):
            table.check((values >= 0) & (values <= side), axis, "is outside the bed")
    elif table.has_column(PLANT_COLUMNS) and not table.has_column(PROBE_COLUMNS):
        positions = bed.positions_m[_resolve_plant_indices(table, bed)]
    elif table.has_column(PROBE_COLUMNS) or len(positions) != 1:
        indices_by_name = {
            f"{stem}{i + 1}": i for stem in ("", "probe_") for i in range(len(positions))
        }
        indices_by_name |= {
            normalize_name(probe.get_label(i)): i for i, probe in enumerate(bed.probes or ())
        }
        names = list(map(normalize_name, _read_names(table, PROBE_COLUMNS)))
        for name in sorted(set(names) - indices_by_name.keys(), key=names.index)[:1]:
            raise table.make_cell_error(
                names.index(name),
                PROBE_COLUMNS,
                format_unknown_name_error("probe", name, indices_by_name),
            )
        positions = positions[[indices_by_name[name] for name in names]]
    return [(x, y) for x, y in np.broadcast_to(positions, (len(table), 2)).tolist()]
