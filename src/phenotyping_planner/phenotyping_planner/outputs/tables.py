"""Routes and maps as tables, and a route as GeoJSON."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from garden_core.arrays import FloatArray
from phenotyping_planner.analysis.ranking import GenotypeRanking
from phenotyping_planner.analysis.traits import TraitAnalysis
from phenotyping_planner.field.frame import cells_to_lon_lat, cells_to_metres
from phenotyping_planner.field.lane_graph import NO_INDEX, LaneGraph
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.readings_file import READING_TYPE_COLUMN
from phenotyping_planner.field.route import Route
from phenotyping_planner.model.maps import TraitEstimates

TableColumns = dict[str, Any]
# About 1 mm on the ground.
DEGREE_DECIMALS = 8


def build_route_table(lanes: LaneGraph, routes: Sequence[Route]) -> TableColumns:
    """Return one row per step. With a column of values added, it is a valid readings table."""
    field = lanes.field
    cells = np.vstack([route.cells for route in routes])
    plots = np.concatenate([lanes.get_route_plots(route) for route in routes])
    reading_types = np.where(np.concatenate([route.stops for route in routes]), "static", "mobile")
    plot_columns = {
        _get_id_header(field): field.ids[plots],
        "row": field.row[plots],
        "col": field.col[plots],
    }
    table: TableColumns = {
        "rover": [rover + 1 for rover, route in enumerate(routes) for _ in route.cells],
        "step": np.concatenate([np.arange(len(route.cells)) for route in routes]),
    }
    for name, column in (plot_columns | {READING_TYPE_COLUMN: reading_types}).items():
        table[name] = np.ma.array(column, mask=plots == NO_INDEX).tolist()
    table["x_m"], table["y_m"] = cells_to_metres(lanes, cells).round(3).T
    if (degrees := cells_to_lon_lat(lanes, cells)) is not None:
        table["longitude"], table["latitude"] = degrees.round(DEGREE_DECIMALS).T
    return table


def build_route_geojson(lanes: LaneGraph, routes: Sequence[Route]) -> dict[str, Any] | None:
    features = []
    for rover, route in enumerate(routes, 1):
        if (degrees := cells_to_lon_lat(lanes, route.cells)) is None:
            return None
        points = degrees.round(DEGREE_DECIMALS)
        plots = lanes.get_route_plots(route)
        if route.length:
            features.append(_build_feature("LineString", points, rover=rover))
        features += [
            _build_feature(
                "Point",
                points[step],
                rover=rover,
                step=step,
                plot_id=str(lanes.field.ids[plots[step]]),
            )
            for step in np.flatnonzero(route.stops).tolist()
        ]
    return {"type": "FeatureCollection", "features": features}


def build_map_table(analyses: Sequence[TraitAnalysis]) -> TableColumns:
    """Return a Field Book field file: a unique id first, and only word characters in headers."""
    field = analyses[0].field
    table: TableColumns = {_get_id_header(field): field.ids, "row": field.row, "column": field.col}
    if len(field.genotype_names):
        table["genotype"] = field.genotypes
    for analysis in analyses:
        prefix = f"{sanitize_name(analysis.label)}_" if len(analyses) > 1 else ""
        table |= _build_estimate_columns(analysis.label, analysis.plots)
        table[f"{prefix}readings"] = np.bincount(analysis.readings.plots, minlength=len(field))
        table[f"{prefix}outlier"] = np.bincount(
            analysis.mapper.find_outlier_plots(), minlength=len(field)
        )
    # Lists are written several times faster than arrays.
    return {name: column.tolist() for name, column in table.items()}


def build_genotype_table(
    ranking: GenotypeRanking, analyses: Sequence[TraitAnalysis] = ()
) -> TableColumns:
    """Return one row per genotype, best first. A site's `analyses` give a column for each date."""
    results = [(analysis.label, analysis.trait, analysis.effects) for analysis in analyses]
    results = results or [(trait, trait, effects) for trait, effects in ranking.effects.items()]
    table: TableColumns = {"genotype": ranking.names}
    for label, trait, effects in results:
        table |= _build_estimate_columns(label, effects.to_estimates())
        if len(results) > 1:
            probabilities = ranking.compute_probabilities(
                effects, ranking.goal.weights.get(trait, 0)
            )
            table[f"{sanitize_name(label)}_top_probability"] = probabilities.round(4)
    if len(analyses) == 1:
        [analysis] = analyses
        totals = np.bincount(analysis.field.genotype_index, analysis.plots.predicted)
        table["mean_of_plots"] = _round_values(totals[: len(ranking.names)] / ranking.plot_counts)
    table |= {"plots": ranking.plot_counts, "plots_read": ranking.read_counts}
    if len(ranking.effects) > 1:
        table["index"] = _round_values(ranking.index.mean)
    table["rank"] = ranking.order.argsort() + 1
    table["top_probability"] = ranking.top_probabilities.round(4)
    if not ranking.is_candidate.all():
        table["check"] = np.where(ranking.is_candidate, 0, 1)
    return {name: column[ranking.order].tolist() for name, column in table.items()}


def _build_estimate_columns(trait: str, estimates: TraitEstimates) -> TableColumns:
    names = (f"{sanitize_name(trait)}_{suffix}" for suffix in ("predicted", "lower_90", "upper_90"))
    return dict(zip(names, map(_round_values, estimates), strict=True))


def _round_values(values: FloatArray) -> FloatArray:
    return np.array([float(f"{value:.7g}") for value in values.tolist()])


def _get_id_header(field: TrialField) -> str:
    return sanitize_name(field.id_name)


def sanitize_name(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_") or "unnamed"


def _build_feature(
    geometry_type: str, coordinates: FloatArray, **properties: Any
) -> dict[str, Any]:
    geometry = {"type": geometry_type, "coordinates": coordinates.tolist()}
    return {"type": "Feature", "geometry": geometry, "properties": properties}
