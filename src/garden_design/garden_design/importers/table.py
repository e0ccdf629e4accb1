"""Imports plants from a CSV file or a spreadsheet, one per row."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from garden_core.bed.schema import MAX_DAYS, MAX_PLANTS
from garden_core.bed.species import get_catalogue, get_species_key
from garden_core.errors import InputError, format_unknown_name_error
from garden_core.tables import LENGTH_M, DateOrder, Table, read_table
from garden_design.importers.builder import ImportedBedBuilder

SPECIES_COLUMNS = ("species", "crop", "vegetable", "openfarm_slug", "plant", "name")
SOWING_COLUMNS = (
    *(f"{verb}_date" for verb in ("sow", "sowing", "seeding", "planting", "plant")),
    *(
        f"date_{verb}"
        for verb in ("sown", "sowed", "seeded", "planted", "of_sowing", "of_planting")
    ),
    "sown",
    "sown_on",
    "planted",
    "planted_at",
    "planted_on",
    "date",
)
HARVEST_COLUMNS = ("harvest_date", "date_harvested", "date_of_harvest", "harvested", "harvested_on")
# Names of columns that change when a plant is watered, unless they are among those above.
SOWING_PATTERN = (
    r"(^|_)(sow|seeded|seeding|planted|planting|transplanted|transplanting|transplant_da|start)"
)
HARVEST_PATTERN = r"harvest|(^|_)(removed|removal|pulled|end)(_|$)"
NOT_DATE_PATTERN = r"(depth|weight|yield|method|rate|count|days_to|_k?g$|_[cm]m$)"
_DAY_RANGE_REASON = f"is more than {MAX_DAYS} days from day 0"
TRUE_VALUES, FALSE_VALUES = {"yes", "y", "true", "1", "x"}, {"no", "n", "false", "0", ""}


def import_table(
    path: Path,
    builder: ImportedBedBuilder,
    unit: str | None,
    order: DateOrder | None,
    keep_unknown: bool,
    sheet: str | None,
) -> None:
    table = read_table(path, [SPECIES_COLUMNS, "x", "y"], sheet=sheet)
    if len(table) > MAX_PLANTS:
        raise InputError(f"{path}: {len(table):,} rows; a bed may have {MAX_PLANTS:,} plants")
    species = [get_species_key(name) for name in table.texts(SPECIES_COLUMNS)]
    for row, name in enumerate(species):
        if name not in get_catalogue() and not keep_unknown:
            reason = format_unknown_name_error("species", name, get_catalogue())
            raise table.make_cell_error(
                row, SPECIES_COLUMNS, f"{reason} (--keep-unknown makes it a new species)"
            )
    names = table.texts("name", optional=True) if table.has_column("name") else [""] * len(table)
    columns: dict[str, Sequence[object]] = {
        f"{axis}_m": table.quantities(axis, LENGTH_M, unit).round(4).tolist() for axis in "xy"
    }
    sowings = _parse_day_column(table, "sow_day", SOWING_COLUMNS, builder, order)
    harvests = _parse_day_column(table, "harvest_day", HARVEST_COLUMNS, builder, order)
    if table.has_column("transplant_radius"):
        radii = table.quantities("transplant_radius", LENGTH_M, unit, optional=True)
        table.check(~((radii < 0) | (radii > 2)), "transplant_radius", "is not from 0 to 2 m")
        columns["transplant_radius_m"] = [r if r > 0 else None for r in radii.round(4).tolist()]
    if table.has_column("fixed"):
        cells = [text.lower() for text in table.texts("fixed", optional=True)]
        table.check(
            (cell in TRUE_VALUES | FALSE_VALUES for cell in cells), "fixed", "is not yes or no"
        )
        columns["fixed"] = [cell in TRUE_VALUES for cell in cells]
    _check_unused_dates(table, "sow_date", SOWING_PATTERN, sowings)
    _check_unused_dates(table, "harvest_date", HARVEST_PATTERN, harvests)
    builder.notes.append(table.describe_columns())
    for row, (sowing, harvest) in enumerate(zip(sowings, harvests, strict=True)):
        location = f"row {table.row_numbers[row]}"
        if harvest is not None and harvest < (sowing or 0) and (sowing is not None or harvest >= 0):
            raise table.make_cell_error(row, None, "the harvest is before the sowing")
        if harvest is not None and harvest < 0:
            builder.notes.append(
                f"The plant in {location} is left out: it is harvested before day 0."
            )
            continue
        keys = {key: values[row] for key, values in columns.items()}
        builder.add_plant(
            location, species[row], names[row], sow_day=sowing, harvest_day=harvest, **keys
        )


def _parse_day_column(
    table: Table,
    day_column: str,
    date_columns: Sequence[str],
    builder: ImportedBedBuilder,
    order: DateOrder | None,
) -> list[int | None]:
    """Return each row's day: from its date if it has one, or else from its day number."""
    days = np.full(len(table), np.nan)
    if table.has_column(day_column):
        days = table.get_floats(day_column, optional=True)
        table.check(np.isnan(days) | (days == days.round()), day_column, "is not a whole day")
        table.check(~(abs(days) > MAX_DAYS), day_column, _DAY_RANGE_REASON)
    # Beside day numbers, a bare `date` may be that of something else.
    date_columns = [name for name in date_columns if name != "date" or np.isnan(days).all()]
    if table.has_column(date_columns):
        for row, time in enumerate(table.get_datetimes(date_columns, order, optional=True)):
            days[row] = builder.get_day_index(time.date()) if time else days[row]
        table.check(~(abs(days) > MAX_DAYS), date_columns, _DAY_RANGE_REASON)
    return [None if np.isnan(day) else int(day) for day in days]


def _check_unused_dates(table: Table, column: str, pattern: str, days: list[int | None]) -> None:
    """Refuse the table if a row lacks a day that an unused column may hold."""
    if None in days:
        remedy = f"rename it '{column}', or delete it"
        table.check_unused_columns(
            rf"^(?!.*{NOT_DATE_PATTERN}).*({pattern})", f"the {column}", remedy
        )
