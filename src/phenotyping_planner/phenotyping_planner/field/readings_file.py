"""Reads one trait's readings from a wide table, or from Field Book's long-format export."""

import datetime
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from garden_core.arrays import BoolArray, IntArray
from garden_core.errors import InputError, format_unknown_name_error
from garden_core.tables import Table, read_table
from garden_core.tables.headers import normalize_column_name
from phenotyping_planner.field.layout_file import (
    GIS_SUFFIXES,
    ID_COLUMNS,
    ROW_COLUMNS,
    TIME_COLUMNS,
    TRAIT_COLUMNS,
    VALUE_COLUMN,
    LayoutColumns,
    is_long_format,
    read_layout_table,
    read_measurements,
)
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.readings import PlotReadings
from phenotyping_planner.field.site_names import (
    make_several_sites_error,
    read_site_names,
    select_site_rows,
)

READING_TYPE_COLUMN = "reading"
TIME_PATTERN = r"(^|_)(date|datetime|day|timestamp|doy|dap|das|week)(_|$)"
# Readings this close in time belong to one pass, even across midnight.
MAX_PAUSE = datetime.timedelta(hours=2)
# A pass also continues after this long, if it reads no plot again.
MAX_BREAK = datetime.timedelta(days=3)

# Readings by the first date of their pass. The only pass has the date None.
DatedReadings = dict[datetime.date | None, PlotReadings]


class NoReadingsError(InputError):
    """A table has no reading of the trait."""


def read_readings(
    table: Table,
    field: TrialField,
    trait: str,
    columns: LayoutColumns,
    date: datetime.date | None = None,
) -> PlotReadings:
    """Read one pass of `trait` at one site. Readings are static unless marked as mobile."""
    [table] = split_readings_by_site(table, {columns.site or "": field}, columns).values()
    by_date = read_dated_readings(table, field, trait, columns, date)
    if len(by_date) > 1:
        dates = ", ".join(map(str, by_date))
        raise InputError(
            f"{table.source}: plots were measured on {dates}; choose a day with --date"
        )
    return next(iter(by_date.values()))


def open_readings(
    path: str | Path, field: TrialField, trait: str, columns: LayoutColumns, sheet: str | None
) -> Table:
    if Path(path).suffix.lower() in GIS_SUFFIXES:
        return read_layout_table(Path(path), columns)
    id_columns = (field.id_name, *ID_COLUMNS, "plot", columns.row or "row", *ROW_COLUMNS)
    return read_table(path, [id_columns, (trait, *TRAIT_COLUMNS)], sheet=sheet)


def split_readings_by_site(
    table: Table, fields: Mapping[str, TrialField], columns: LayoutColumns
) -> dict[str, Table]:
    """Return the rows of `table` for each of `fields`, by its column of sites or by plot id."""
    site_names = read_site_names(table, columns.site_column)
    if "" in fields:
        if site_names and columns.site:
            return {"": select_site_rows(table, site_names, columns.site)}
        if site_names and len(set(site_names)) > 1:
            plots = _match_plots(table, fields[""], columns).tolist()
            if len(set(zip(site_names, plots, strict=True))) > len(set(plots)):
                raise make_several_sites_error(table, site_names)
        return {"": table}
    if not site_names:
        if len(fields) == 1:
            # --site has chosen one site of the layout, so ids from the others are expected.
            [(site, field)] = fields.items()
            if table.has_column(field.id_name):
                ids = table.texts(field.id_name, optional=True)
                table = table.select_rows(np.isin(ids, field.ids))
            return {site: table}
        site_by_id = {id_: site for site, field in fields.items() for id_ in field.ids.tolist()}
        id_name = next(iter(fields.values())).id_name
        if len(site_by_id) < sum(map(len, fields.values())) or not table.has_column(id_name):
            raise InputError(f"{table.source}: the layout has several sites; add a column 'site'")
        table = table.select_rows(map(bool, table.texts(id_name, optional=True)))
        site_names = [site_by_id.get(id_, "") for id_ in table.texts(id_name)]
        table.check(map(bool, site_names), id_name, "is not in the layout")
    if not columns.site:
        for index, site in enumerate(site_names):
            if site not in fields:
                raise table.make_cell_error(index, None, f"site {site!r} is not in the layout")
    return {
        site: select_site_rows(table, site_names, site)
        for site in fields
        if site in site_names or columns.site
    }


def read_dated_readings(
    table: Table,
    field: TrialField,
    trait: str,
    columns: LayoutColumns,
    date: datetime.date | None = None,
) -> DatedReadings:
    """Read the passes of `trait`, or only its readings on `date`.

    The crop grows, so readings are split into passes if any plot was read on two days.
    """
    long_format = is_long_format(table)
    table, column = (
        (_select_trait_rows(table, trait), VALUE_COLUMN) if long_format else (table, trait)
    )
    table = table.select_rows(~np.isnan(read_measurements(table, column)))
    has_times = table.has_column(TIME_COLUMNS)
    if date:
        if not has_times:
            raise InputError(f"{table.source}: --date needs a column 'timestamp' or 'date'")
        times = table.get_datetimes(TIME_COLUMNS, optional=True)
        table = table.select_rows(bool(time and time.date() == date) for time in times)
    if not len(table):
        suffix = f" on {date}" if date else ""
        raise NoReadingsError(f"{table.source}: '{trait}' has no readings{suffix}")
    plots = _match_plots(table, field, columns)
    if not long_format and not table.has_column(READING_TYPE_COLUMN):
        time_texts = table.texts(TIME_COLUMNS, optional=True) if has_times else [""] * len(table)
        table.check_unique(zip(plots.tolist(), time_texts, strict=True), "plot")
    readings = PlotReadings(plots, table.get_floats(column), _read_stationary_flags(table))
    has_repeats = len(np.unique(plots)) < len(plots)
    if has_repeats and not has_times:
        remedy = "rename it to 'date', or delete it to average each plot's readings"
        table.check_unused_columns(TIME_PATTERN, "the dates of the readings", remedy)
    if date or not (has_times and has_repeats):
        return {None: readings}
    times = table.get_datetimes(TIME_COLUMNS, optional=True)
    pass_dates = np.array(_assign_pass_dates(times, plots.tolist()))
    if len(dates := sorted(set(pass_dates) - {None})) < 2:
        return {None: readings}
    table.check(map(bool, times), TIME_COLUMNS, "is not a date")
    return {day: readings.select_subset(pass_dates == day) for day in dates}


def _assign_pass_dates(
    times: Sequence[datetime.datetime | None], plots: Sequence[int]
) -> list[datetime.date | None]:
    """Return the first date of each reading's pass, or None for a reading with no time."""
    days: dict[datetime.date, list[tuple[datetime.datetime, int]]] = {}
    for time, plot in zip(times, plots, strict=True):
        if time:
            days.setdefault(time.date(), []).append((time.replace(tzinfo=None), plot))
    pass_date_by_day = {}
    pass_date, pass_plots, last_time = datetime.date.min, set[int](), datetime.datetime.min
    for day, entries in sorted(days.items()):
        day_plots = {plot for _, plot in entries}
        gap = min(entries)[0] - last_time
        if gap > (MAX_PAUSE if day_plots & pass_plots else MAX_BREAK):
            pass_date, pass_plots = day, set()
        pass_date_by_day[day] = pass_date
        pass_plots |= day_plots
        last_time = max(entries)[0]
    return [pass_date_by_day[time.date()] if time else None for time in times]


def _select_trait_rows(table: Table, trait: str) -> Table:
    names = table.texts(TRAIT_COLUMNS, optional=True)
    name_variants = {
        name for name in set(names) if normalize_column_name(name) == normalize_column_name(trait)
    }
    if not name_variants:
        raise NoReadingsError(
            f"{table.source}: {format_unknown_name_error('trait', trait, set(names) - {''})}"
        )
    return table.select_rows(name in name_variants for name in names)


def _match_plots(table: Table, field: TrialField, columns: LayoutColumns) -> IntArray:
    if table.has_column(field.id_name):
        keys: list[object] = list(table.texts(field.id_name))
        layout_keys: list[object] = field.ids.tolist()
    elif table.has_column(columns.row or ROW_COLUMNS):
        keys = list(zip(*(axis.tolist() for axis in columns.read_positions(table)), strict=True))
        layout_keys = list(zip(field.row.tolist(), field.col.tolist(), strict=True))
    else:
        keys, layout_keys = list(table.texts((*ID_COLUMNS, "plot"))), field.ids.tolist()
    index_by_key = {name: index for index, name in enumerate(layout_keys)}
    for index, name in enumerate(keys):
        if name not in index_by_key:
            raise table.make_cell_error(index, None, f"plot {name!r} is not in the layout")
    return np.array([index_by_key[name] for name in keys], np.int64)


def _read_stationary_flags(table: Table) -> BoolArray:
    if not table.has_column(READING_TYPE_COLUMN):
        return np.ones(len(table), bool)
    reading_types = np.array(
        [reading_type.casefold() for reading_type in table.texts(READING_TYPE_COLUMN)], str
    )
    table.check(
        np.isin(reading_types, ["static", "mobile"]),
        READING_TYPE_COLUMN,
        "is neither static nor mobile",
    )
    return reading_types == "static"
