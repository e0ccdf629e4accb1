"""`garden survey plan`."""

import datetime
import json
from pathlib import Path
from typing import Any

import click

from garden_core.cli import (
    DIRECTORY_TYPE,
    force_option,
    json_option,
    print_json,
    print_table,
    seed_option,
)
from garden_core.errors import InputError
from phenotyping_planner.cli import options

WAYPOINT_NAMES = ("waypoints", "gps_waypoints")


@click.command("plan")
@click.argument("layout", metavar="FIELD", type=options.INPUT_FILE)
@click.option(
    "--out", type=DIRECTORY_TYPE, help="The output directory.  [default: a new one in runs/]"
)
@force_option
@options.strategy
@options.mission
@options.rovers
@click.option(
    "--readings", type=options.INPUT_FILE, help="A table of readings that were already taken."
)
@click.option(
    "--trait",
    multiple=True,
    callback=options.get_only_trait,
    help="The trait's column or name in --readings.",
)
@options.reading_filters
@options.noise
@options.layout
@options.site
@options.sizes
@seed_option
@json_option
def command(
    layout: Path,
    out: Path | None,
    force: bool,
    readings: Path | None,
    date: datetime.date | None,
    seed: int,
    as_json: bool,
    **option_values: Any,
) -> None:
    """Route a rover through the field whose layout is in FIELD (a table or a GIS file)."""
    from garden_core.files import check_outputs, write_atomically
    from garden_core.storage.run_directory import make_timestamped_path
    from garden_core.tables import write_table
    from phenotyping_planner.cli import inputs
    from phenotyping_planner.field.lane_graph import NO_INDEX
    from phenotyping_planner.field.readings import PlotReadings
    from phenotyping_planner.field.readings_file import open_readings, read_readings
    from phenotyping_planner.outputs import images, tables, waypoints
    from phenotyping_planner.planning.planner import RoutePlanner, create_prior_model

    if readings and not option_values["trait"]:
        raise click.UsageError("--readings needs --trait")
    out = out or make_timestamped_path("plan")
    files = [out / f"route.{suffix}" for suffix in ("csv", "png", "geojson")]
    trait = option_values["trait"]
    mission = inputs.build_mission(option_values, trait)
    table, columns, lanes = inputs.load_layout(layout, option_values, [trait])
    field = lanes.field
    suffixes = [
        f"_{rover + 1}" if rover else "" for rover in range(min(mission.rovers, lanes.lane_count))
    ]
    files += [out / f"{name}{suffix}.yaml" for name in WAYPOINT_NAMES for suffix in suffixes]
    check_outputs(files, force, [layout, readings, columns.design.kinship])
    sheet = option_values["readings_sheet"]
    readings_table = existing_readings = None
    if readings:
        readings_table = open_readings(readings, field, trait, columns, sheet)
        existing_readings = read_readings(readings_table, field, trait, columns, date)
    inputs.report_columns(table, readings_table)
    model = create_prior_model(field, mission.strategy, inputs.build_noise(option_values))
    routes = [
        plan.route
        for plan in RoutePlanner(lanes, mission, model, seed).plan_routes(
            existing_readings or PlotReadings.from_values()
        )
    ]

    rows = [
        {
            "rover": rover,
            "distance": route.length,
            "plots": len(set(lanes.get_route_plots(route).tolist()) - {NO_INDEX}),
            "stops": int(route.stops.sum()),
        }
        for rover, route in enumerate(routes, 1)
    ]
    if not any(row["plots"] for row in rows):
        raise InputError(f"{layout}: no unread plot is in reach; see --budget and --blocked")
    write_table(files[0], tables.build_route_table(lanes, routes), overwrite=True)
    title = f"{layout.stem}: {mission.strategy}, {mission.budget} steps"
    write_atomically(files[1], images.render_route_png(lanes, routes, title))
    geojson = tables.build_route_geojson(lanes, routes)
    texts = [
        json.dumps(geojson) if geojson else None,
        *(waypoints.format_waypoints(lanes, route) for route in routes),
        *(waypoints.format_gps_waypoints(lanes, route) for route in routes),
    ]
    for path, text in zip(files[2:], texts, strict=True):
        if text:
            write_atomically(path, text)
        else:
            path.unlink(missing_ok=True)  # remove a stale file from an earlier route
            files.remove(path)
    if as_json:
        totals = {name: sum(row[name] for row in rows) for name in ("distance", "plots", "stops")}
        print_json({"strategy": mission.strategy, **totals, "rovers": rows, "files": files})
    else:
        print_table(rows)
        click.echo("\n".join(["", *map(str, files)]))
