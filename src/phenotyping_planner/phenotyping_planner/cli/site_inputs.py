"""Loads the layout and readings of every site for `garden survey map`."""

import datetime
from pathlib import Path

import numpy as np

from garden_core.errors import InputError
from garden_core.tables import Table
from phenotyping_planner.analysis.traits import SiteData
from phenotyping_planner.cli import inputs
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.field.layout_file import LayoutColumns, build_field, open_site_layouts
from phenotyping_planner.field.readings import PlotReadings
from phenotyping_planner.field.readings_file import (
    NoReadingsError,
    open_readings,
    read_dated_readings,
    split_readings_by_site,
)
from phenotyping_planner.field.site_names import read_site_names
from phenotyping_planner.model.gaussian_process import MIN_PLOTS


def load_sites(
    layout: Path, source: Path | None, date: datetime.date | None, options: inputs.Options
) -> dict[str, SiteData]:
    """Return the sites that have readings, by name.

    Raises:
        InputError: A file is invalid, a trait has no readings, or a pass has too few to fit.
    """
    traits = inputs.list_traits(options)
    columns = inputs.build_layout_columns(options)
    sites = {}
    layout_tables = open_site_layouts(layout, columns)
    for name, table in layout_tables.items():
        inputs.check_covariates(table, columns, traits)
        sites[name] = SiteData(_build_lane_graph(table, columns, options), {})
    fields = {name: site.lanes.field for name, site in sites.items()}
    sheet = options["readings_sheet"] or (None if source else options["sheet"])
    table = open_readings(source or layout, next(iter(fields.values())), traits[0], columns, sheet)
    if columns.site and "" in fields and not read_site_names(table, columns.site_column):
        raise InputError(f"{layout}: --site needs a column of sites; name it with --site-column")
    site_tables = split_readings_by_site(table, fields, columns)
    for trait in traits:
        errors = []
        for name, site_table in site_tables.items():
            try:
                passes = read_dated_readings(site_table, fields[name], trait, columns, date)
            except NoReadingsError as error:
                errors.append(error)
                continue
            for pass_date, readings in passes.items():
                _check_pass(
                    table, " ".join(filter(None, [name, f"'{trait}'"])), pass_date, readings
                )
            sites[name].readings[trait] = passes
        # A site need not have measured every trait.
        if len(errors) == len(site_tables):
            raise errors[0]
    inputs.report_columns(next(iter(layout_tables.values())), table)
    return {name: site for name, site in sites.items() if site.readings}


def _build_lane_graph(table: Table, columns: LayoutColumns, options: inputs.Options) -> LaneGraph:
    try:
        return inputs.build_lane_graph(table, columns, options)
    except InputError:
        # Coordinates only place the alleys in the picture, so unreadable ones do not stop a map.
        return LaneGraph(build_field(table, columns), inputs.build_site(options))


def _check_pass(
    table: Table, description: str, date: datetime.date | None, readings: PlotReadings
) -> None:
    plot_count, value_count = len(np.unique(readings.plots)), len(np.unique(readings.values))
    if plot_count < MIN_PLOTS or value_count < 2:
        raise InputError(
            f"{table.source}: a map needs readings that differ, of {MIN_PLOTS} plots or more; "
            f"{description} has {value_count} different values in {plot_count} plots"
            + (f" on {date}; choose another day with --date" if date else "")
        )
