"""Reads a field layout from a table, in the formats that breeders and Field Book use."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from garden_core.arrays import FloatArray, IntArray
from garden_core.errors import InputError
from garden_core.tables import Table, read_table
from garden_core.tables.numbers import MISSING
from phenotyping_planner.field.design_file import DesignColumns, read_design
from phenotyping_planner.field.geometry import GEOMETRY_COLUMN, PlotGeometry
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.site_names import (
    make_several_sites_error,
    read_site_names,
    select_site_rows,
)

MAX_PLOTS = 100_000
MAX_SIDE = 2_000
MAX_CELLS = 400_000
ID_COLUMNS = (
    "plot_id",
    "unique_id",
    "observationUnitDbId",
    "ObservationUnitName",
    "plot_name",
    "id",
)
ROW_COLUMNS = ("row", "range", "row_number", "range_number")
LANE_COLUMNS = ("col", "column", "lane", "pass", "col_number", "column_number")
GIS_SUFFIXES = (".geojson", ".json", ".shp", ".zip", ".gpkg")
COORDINATES_COLUMN = "geo_coordinates"
OUTLINE_COLUMNS = (GEOMETRY_COLUMN, "geometry", "wkt", "plot_geo_json", COORDINATES_COLUMN)
LATITUDE_COLUMNS, LONGITUDE_COLUMNS = ("latitude", "lat"), ("longitude", "lon", "long", "lng")
# The columns of Field Book's long-format export, which has one row per observation.
TRAIT_COLUMNS = ("trait", "observation_variable_name", "observationVariableName")
VALUE_COLUMN = "value"
TIME_COLUMNS = ("timestamp", "observation_time_stamp", "observationTimeStamp", "date")
# Squares of larger numbers overflow.
MAX_VALUE = 1e100
_GEOMETRY_START = re.compile(r"\{|(multi)?(polygon|point)", re.IGNORECASE)
MISSING_CODES = (-9, -99, -999, -9999, -99999)


@dataclass(frozen=True)
class PlotNumbering:
    """Maps plot numbers to rows and columns, for a layout that has only plot numbers."""

    lanes: int
    serpentine: bool = False
    along_lanes: bool = False  # as opposed to across them, a range at a time
    corner: str = "bottom-left"  # of the first plot; the bottom is row 1, and the left column 1

    def assign_positions(self, order: IntArray) -> tuple[IntArray, IntArray]:
        ranges = -(-(int(order.max()) + 1) // self.lanes)
        run = ranges if self.along_lanes else self.lanes
        line, step = np.divmod(order, run)
        if self.serpentine:
            step = np.where(line % 2, run - 1 - step, step)
        row, col = (step, line) if self.along_lanes else (line, step)
        return (
            ranges - row if "top" in self.corner else row + 1,
            self.lanes - col if "right" in self.corner else col + 1,
        )


@dataclass(frozen=True)
class LayoutColumns:
    """The layout table's column names. None selects the default names."""

    id: str | None = None
    row: str | None = None
    col: str | None = None
    covariates: Sequence[str] = ()
    genotype: str | None = None
    sheet: str | None = None
    numbering: PlotNumbering | None = None
    site_column: str | None = None
    site: str | None = None  # the only site to read
    design: DesignColumns = DesignColumns()  # noqa: RUF009 (immutable)

    def read_positions(self, table: Table) -> tuple[IntArray, IntArray]:
        row, col = self.row or ROW_COLUMNS, self.col or LANE_COLUMNS
        # In a trial with ranges and rows, the rows are the lanes that the rover drives along.
        if not (self.row or self.col or table.has_column(LANE_COLUMNS)) and table.has_column(
            "range"
        ):
            row, col = "range", "row"
        if table.get_column_index(row) == table.get_column_index(col):
            raise InputError(
                f"{table.source}: rows and columns cannot both be '{table.get_column_name(row)}'"
            )
        return table.get_integers(row), table.get_integers(col)


def is_long_format(table: Table) -> bool:
    return table.has_column(TRAIT_COLUMNS) and table.has_column(VALUE_COLUMN)


def read_measurements(table: Table, column: str) -> FloatArray:
    """Return a trait or covariate column, with NaN for empty cells."""
    values = table.get_floats(column, optional=True)
    table.check(~(abs(values) > MAX_VALUE), column, "is too large")
    is_missing_code = np.isin(values, MISSING_CODES)
    if not (values[~is_missing_code] < 0).any():
        table.check(
            ~is_missing_code, column, "looks like a code for a missing value; leave it empty"
        )
    return values


def open_layout(path: str | Path, columns: LayoutColumns) -> Table:
    """Read the layout of one site as a table with one row per plot."""
    tables = open_site_layouts(path, columns)
    first, *others = tables.values()
    if others:
        raise make_several_sites_error(first, list(tables))
    return first


def open_site_layouts(path: str | Path, columns: LayoutColumns) -> dict[str, Table]:
    """Read each site's layout as a table with one row per plot. A lone site may be named ""."""
    table = read_layout_table(Path(path), columns)
    if columns.site_column:
        table.get_column_index(columns.site_column)
    site_names = read_site_names(table, columns.site_column)
    if site_names and columns.site:
        tables = {columns.site: select_site_rows(table, site_names, columns.site)}
    elif site_names and (columns.site_column or _do_sites_overlap(table, columns, site_names)):
        tables = {
            site: select_site_rows(table, site_names, site) for site in dict.fromkeys(site_names)
        }
    else:
        tables = {"": table}
    return {site: _select_plot_rows(site_table, columns) for site, site_table in tables.items()}


def read_layout_table(path: Path, columns: LayoutColumns) -> Table:
    position_columns = [columns.row or ROW_COLUMNS, columns.col or (*LANE_COLUMNS, "range")]
    if path.suffix.lower() in GIS_SUFFIXES:
        from phenotyping_planner.field.geometry_file import add_grid_positions, read_gis_table

        table = read_gis_table(path, columns.sheet)
        has_positions = columns.row or columns.col or any(map(table.has_column, position_columns))
        return table if has_positions or columns.numbering else add_grid_positions(table)
    number_columns = [(columns.id,) if columns.id else ("plot", *ID_COLUMNS)]
    required_columns = [*columns.covariates, *filter(None, [columns.genotype])]
    return read_table(
        path,
        [*(number_columns if columns.numbering else position_columns), *required_columns],
        sheet=columns.sheet,
    )


def _do_sites_overlap(table: Table, columns: LayoutColumns, site_names: list[str]) -> bool:
    """Return whether two sites number their plots alike, as opposed to being parts of one grid."""
    if columns.numbering:
        return len(set(site_names)) > 1
    positions = list(zip(*(axis.tolist() for axis in columns.read_positions(table)), strict=True))
    return len(set(zip(site_names, positions, strict=True))) > len(set(positions))


def _select_plot_rows(table: Table, columns: LayoutColumns) -> Table:
    """Keep one row per plot of a table that has one row per observation."""
    has_observations = is_long_format(table) or table.has_column(TIME_COLUMNS)
    if has_observations and not columns.numbering:
        _, first_indices, plot_indices = np.unique(
            np.transpose(columns.read_positions(table)), True, True, axis=0
        )
        for names in filter(None, [columns.id or ID_COLUMNS, columns.genotype]):
            if table.has_column(names):
                texts = np.array(table.texts(names, optional=True))
                cause = "differs from an earlier row of this plot; for sites, give --site-column"
                table.check(texts == texts[first_indices[plot_indices]], names, cause)
        table = table.select_rows(np.isin(np.arange(len(table)), first_indices))
    if len(table) > MAX_PLOTS:
        raise InputError(f"{table.source}: {len(table):,} plots; the limit is {MAX_PLOTS:,}")
    return table


def build_field(
    table: Table, columns: LayoutColumns, lon_lat: FloatArray | None = None
) -> TrialField:
    row, col = (
        _read_numbered_positions(table, columns.numbering)
        if columns.numbering
        else columns.read_positions(table)
    )
    table.check_unique(zip(row.tolist(), col.tolist(), strict=True), "plot (row and column)")
    _check_extent(table, row, col)
    id_name = _find_id_column(table, columns)
    ids = table.texts(id_name) if id_name else None
    table.check_unique(ids or (), "plot id")
    covariates = {
        table.get_column_name(name): _read_covariate(table, name) for name in columns.covariates
    }
    field = TrialField.from_positions(
        row,
        col,
        ids=ids,
        covariates=covariates,
        genotypes=_read_genotypes(table, columns.genotype) if columns.genotype else None,
        lon_lat=lon_lat,
        id_name=id_name or "plot_id",
    )
    site_names = read_site_names(table, columns.site_column)
    return replace(field, design=read_design(table, field, columns.design, site_names))


def read_geometry(table: Table, order: str | None) -> PlotGeometry | None:
    """Return the plots' outlines or centres, if the table has either. See `read_coordinates`."""
    for name in filter(table.has_column, OUTLINE_COLUMNS):
        if any(map(_GEOMETRY_START.match, table.texts(name, optional=True))):
            from phenotyping_planner.field.geometry_file import read_outlines

            return read_outlines(table, name)
    centres = read_coordinates(table, order)
    return None if centres is None else PlotGeometry(centres)


def read_coordinates(table: Table, order: str | None) -> FloatArray | None:
    """Return longitude and latitude, if the table has them. `order` is "lat-lon" or "lon-lat"."""
    if table.has_column(LATITUDE_COLUMNS) and table.has_column(LONGITUDE_COLUMNS):
        lon, lat = (
            table.get_floats(name, optional=True) for name in (LONGITUDE_COLUMNS, LATITUDE_COLUMNS)
        )
        table.check(~(abs(lon) > 180), LONGITUDE_COLUMNS, "is not a longitude")
        table.check(~(abs(lat) > 90), LATITUDE_COLUMNS, "is not a latitude")
        return np.c_[lon, lat]
    if not table.has_column(COORDINATES_COLUMN):
        return None
    pairs = np.full((len(table), 2), np.nan)
    for index, cell in enumerate(table.texts(COORDINATES_COLUMN, optional=True)):
        numbers = re.findall(r"[-+]?\d+(?:[.,]\d+)?" if ";" in cell else r"[-+]?\d+\.?\d*", cell)
        if len(numbers) >= 2:
            pairs[index] = [float(number.replace(",", ".")) for number in numbers[:2]]
        elif cell:
            raise table.make_cell_error(
                index, COORDINATES_COLUMN, f"{cell[:60]!r} is not like 39.13;-96.61"
            )
    if np.isnan(pairs).all():
        return None
    # Field Book's manual puts the latitude first, and its sample file the longitude.
    first_is_lon, second_is_lon = np.nanmax(abs(pairs), axis=0) > 90
    if not (order or first_is_lon or second_is_lon):
        raise InputError(
            f"{table.source}, column '{table.get_column_name(COORDINATES_COLUMN)}': "
            "either number could be the latitude; "
            "say which comes first with --coordinates lat-lon or lon-lat"
        )
    pairs = pairs if (order == "lon-lat" if order else first_is_lon) else pairs[:, ::-1]
    table.check(
        (abs(pairs) > [180, 90]).sum(axis=1) == 0, COORDINATES_COLUMN, "is not on the globe"
    )
    return pairs


def _read_numbered_positions(table: Table, numbering: PlotNumbering) -> tuple[IntArray, IntArray]:
    # Plot numbers often restart at 101, 201 and so on, so only their rank is used.
    numbers = table.get_integers("plot") if table.has_column("plot") else np.arange(len(table))
    table.check_unique(numbers.tolist(), "plot number")
    return numbering.assign_positions(numbers.argsort().argsort())


def _find_id_column(table: Table, columns: LayoutColumns) -> str | None:
    if columns.id or table.has_column(ID_COLUMNS):
        return table.get_column_name(columns.id or ID_COLUMNS)
    # Plot numbers serve as ids unless they repeat from block to block.
    if table.has_column("plot") and len(set(table.texts("plot", optional=True)) - {""}) == len(
        table
    ):
        return table.get_column_name("plot")
    return None


def _read_covariate(table: Table, name: str) -> FloatArray:
    values = read_measurements(table, name)
    if np.isnan(values).all():
        raise InputError(
            f"{table.source}, column '{table.get_column_name(name)}': the covariate is empty"
        )
    return values


def _read_genotypes(table: Table, name: str) -> list[str]:
    names = ["" if text.lower() in MISSING else text for text in table.texts(name, optional=True)]
    if not any(names):
        raise InputError(
            f"{table.source}, column '{table.get_column_name(name)}': the genotypes are empty"
        )
    first_spellings: dict[str, str] = {}
    for index, genotype in enumerate(names):
        key = unicodedata.normalize("NFKC", genotype).casefold().rstrip(".")
        if (first := first_spellings.setdefault(key, genotype)) != genotype:
            cause = f"'{genotype}' and '{first}' may be one genotype; correct or rename one"
            raise table.make_cell_error(index, name, cause)
    return names


def _check_extent(table: Table, row: IntArray, col: IntArray) -> None:
    ranges, lanes = int(np.ptp(row)) + 1, int(np.ptp(col)) + 1
    if max(ranges, lanes) > MAX_SIDE or ranges * lanes > MAX_CELLS:
        outlier_index = int((abs(row - np.median(row)) + abs(col - np.median(col))).argmax())
        raise table.make_cell_error(
            outlier_index,
            None,
            f"row {row[outlier_index]}, column {col[outlier_index]} makes the field "
            f"{ranges:,} × {lanes:,} plots; "
            f"the limits are {MAX_SIDE:,} a side and {MAX_CELLS:,} in all",
        )
