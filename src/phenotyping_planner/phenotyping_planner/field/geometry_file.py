"""Reads plot outlines and their attributes from GIS files, and from cells of a table."""

from pathlib import Path

import numpy as np
import pyproj
import shapely
from pyogrio import errors, raw

from garden_core.errors import InputError
from garden_core.files import read_limited
from garden_core.tables import Table
from garden_core.tables.sources import MAX_BYTES
from phenotyping_planner.field.geometry import (
    GEOMETRY_COLUMN,
    PlotGeometry,
    infer_grid_positions,
    project_to_metres,
)


def read_gis_table(path: Path, layer: str | None = None) -> Table:
    """Return the features' attributes, and their outlines in GEOMETRY_COLUMN as WGS 84 WKT.

    Raises:
        InputError: The file is unreadable or empty, or its coordinate system is unknown.
    """
    read_limited(path, MAX_BYTES, "a layout")
    # Naming the driver stops GDAL from choosing one by content, which could open other files.
    source = f"GeoJSON:{path.resolve()}" if "json" in path.suffix.lower() else path.resolve()
    try:
        metadata, _, geometries, columns = raw.read(source, layer=layer, force_2d=True)
        shapes = shapely.from_wkb(geometries)
    except (errors.DataSourceError, errors.DataLayerError, shapely.errors.GEOSException) as error:
        raise InputError(f"{path}: not a readable GIS file ({error})") from None
    if not np.any(shapes):
        raise InputError(f"{path}: no feature has a geometry")
    if not metadata["crs"]:
        raise InputError(f"{path}: the coordinate system is unknown; is its .prj file missing?")
    transformer = pyproj.Transformer.from_crs(metadata["crs"], "OGC:CRS84", always_xy=True)
    shapes = shapely.transform(shapes, transformer.transform, interleaved=False)
    cells = [
        [_format_attribute(value) for value in column.tolist()]
        for column in [*columns, shapely.to_wkt(shapes, rounding_precision=-1)]
    ]
    names = [*metadata["fields"], GEOMETRY_COLUMN]
    return Table(str(path), names, cells, range(1, len(shapes) + 1), ",", [], None)


def add_grid_positions(table: Table) -> Table:
    """Return `table` with `row` and `col` columns that are inferred from its outlines."""
    shapes = _parse_shapes(table, GEOMETRY_COLUMN)
    table.check(shapely.area(shapes) > 0, GEOMETRY_COLUMN, "is not a polygon; add row and col")
    origin = shapely.get_coordinates(shapes[0])[0]
    shapes = shapely.transform(shapes, lambda points: project_to_metres(points, origin))
    corners = shapely.get_coordinates(shapely.oriented_envelope(shapes)).reshape(-1, 5, 2)
    positions = infer_grid_positions(corners[:, :4])
    cells = [table.texts(index, optional=True) for index in range(len(table.names))]
    cells += [list(map(str, numbers.tolist())) for numbers in positions]
    return Table(
        table.source, [*table.names, "row", "col"], cells, table.row_numbers, ",", [], None
    )


def read_outlines(table: Table, column: str) -> PlotGeometry:
    """Read a `column` of GeoJSON or WKT geometries in longitude and latitude."""
    shapes = _parse_shapes(table, column)
    centres = shapely.bounds(shapely.centroid(shapes))[:, :2]
    vertices, vertex_plots = shapely.get_coordinates(shapes, return_index=True)
    is_polygon = shapely.area(shapes[vertex_plots]) > 0
    return PlotGeometry(centres, vertices[is_polygon], vertex_plots[is_polygon])


def _parse_shapes(table: Table, column: str) -> np.ndarray:
    cells = table.texts(column, optional=True)
    shapes = np.array(
        [
            shapely.from_geojson(cell, on_invalid="ignore")
            if cell.startswith("{")
            else shapely.from_wkt(cell or None, on_invalid="ignore")
            for cell in cells
        ]
    )
    is_empty = np.array(cells) == ""
    table.check(is_empty | ~shapely.is_missing(shapes), column, "is neither GeoJSON nor WKT")
    is_off_globe = (abs(shapely.bounds(shapes)) > [180, 90, 180, 90]).any(axis=1)
    table.check(~is_off_globe, column, "is not in degrees of longitude and latitude")
    return shapes


def _format_attribute(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.15g}"
    return "" if value is None else str(value)
