"""Converts command-line options to configuration objects and a layout table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from garden_core.errors import InputError, format_unknown_name_error
from garden_core.tables import Table
from phenotyping_planner.analysis.ranking import SelectionGoal
from phenotyping_planner.field.design_file import DesignColumns
from phenotyping_planner.field.geometry import infer_site_properties
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.field.layout_file import (
    MAX_SIDE,
    LayoutColumns,
    PlotNumbering,
    build_field,
    open_layout,
    read_geometry,
)
from phenotyping_planner.field.readings import ReadingNoise
from phenotyping_planner.field.site import Site
from phenotyping_planner.planning.problem import PlannerConfig
from phenotyping_planner.strategies import DEFAULT_TOP_FRACTION

Options = Mapping[str, Any]


def select_provided_options(options: Options, names: Iterable[str]) -> dict[str, Any]:
    return {name: options[name] for name in names if options.get(name) is not None}


def build_site(options: Options) -> Site:
    return Site(**select_provided_options(options, Site.model_fields))


def build_mission(options: Options, trait: str | None) -> PlannerConfig:
    """Return the planner's configuration for a survey that `trait` steers."""
    values = select_provided_options(options, PlannerConfig.model_fields)
    if trait in options["low"]:
        values["selects_low"] = True
    return PlannerConfig(**values)


def list_traits(options: Options) -> list[str]:
    """Return the distinct traits of a command that takes several, auxiliary ones last."""
    traits = list(dict.fromkeys([*options["trait"], *options["auxiliary"]]))
    if traits and set(options["trait"][:1]) <= set(options["auxiliary"]):
        raise InputError("--auxiliary needs a different first --trait, which it informs")
    return traits


def check_trait_names(option: str, names: Iterable[str], traits: Sequence[str | None]) -> None:
    for name in names:
        if name not in traits:
            known = set(filter(None, traits))
            raise InputError(f"{option}: {format_unknown_name_error('--trait', name, known)}")


def build_goal(options: Options) -> SelectionGoal:
    traits = list_traits(options)
    weights = dict(options["index"] or dict.fromkeys(options["trait"], 1.0))
    check_trait_names("--index", weights, traits)
    check_trait_names("--low", options["low"], traits)
    if not any(weights.values()):
        raise InputError("--index needs a weight that is not 0")
    for trait in options["low"]:
        weights[trait] = -abs(weights.get(trait, 0))
    return SelectionGoal(weights, options["top_fraction"] or DEFAULT_TOP_FRACTION)


def build_noise(options: Options) -> ReadingNoise:
    return ReadingNoise(**select_provided_options(options, ("static_sd", "mobile_sd")))


def build_layout_columns(options: Options) -> LayoutColumns:
    numbering_options = select_provided_options(
        options, (entry.name for entry in fields(PlotNumbering))
    )
    if any(numbering_options.values()) and "lanes" not in numbering_options:
        raise InputError("--serpentine, --along-lanes and --corner need --lanes")
    if numbering_options.get("lanes", 0) > MAX_SIDE:
        raise InputError(f"--lanes: a field may have {MAX_SIDE:,} at most")
    numbering = PlotNumbering(**numbering_options) if "lanes" in numbering_options else None
    column_options = select_provided_options(
        options, (entry.name for entry in fields(LayoutColumns))
    )
    design = DesignColumns(
        **select_provided_options(options, (entry.name for entry in fields(DesignColumns)))
    )
    return LayoutColumns(**column_options, numbering=numbering, design=design)


def check_covariates(table: Table, columns: LayoutColumns, traits: Iterable[str | None]) -> None:
    covariate_indices = list(map(table.get_column_index, columns.covariates))
    for trait in traits:
        if trait and table.has_column(trait) and table.get_column_index(trait) in covariate_indices:
            raise InputError(f"{table.source}: '{trait}' cannot be both the trait and a covariate")


def build_lane_graph(table: Table, columns: LayoutColumns, options: Options) -> LaneGraph:
    """Return the field's lanes. Coordinates supply the alleys and sizes that `options` omit."""
    geometry = read_geometry(table, options["order"])
    field = build_field(table, columns, geometry.centres if geometry else None)
    properties = infer_site_properties(field, geometry) if geometry else {}
    if options["alley_every"] is not None:
        properties.pop("alleys_after", None)
    return LaneGraph(
        field, Site(**properties | select_provided_options(options, Site.model_fields))
    )


def report_columns(layout: Table, readings: Table | None = None) -> None:
    """Print each file's used and unused columns to stderr."""
    tables = [layout] if readings is None else [layout, readings]
    if readings is not None and (readings.source, readings.names) == (layout.source, layout.names):
        readings.merge_used_columns(layout)
        tables = [readings]
    for table in tables:
        click.echo(table.describe_columns(), err=True)


def load_layout(
    path: Path, options: Options, traits: Sequence[str | None]
) -> tuple[Table, LayoutColumns, LaneGraph]:
    """Read the layout of the one site that a rover drives through."""
    columns = build_layout_columns(options)
    table = open_layout(path, columns)
    check_covariates(table, columns, traits)
    check_trait_names("--low", options["low"], traits)
    lanes = build_lane_graph(table, columns, options)
    return table, columns, lanes
