"""`garden bed`: make, import, check and design bed files."""

import datetime
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from garden_core.cli import (
    FILE_TYPE,
    FiniteFloatRange,
    combine_options,
    force_option,
    json_option,
    print_json,
    print_table,
    seed_option,
)
from garden_core.errors import InputError
from garden_core.files import check_outputs, write_atomically

if TYPE_CHECKING:
    from garden_core.bed import Bed

new_file_options = combine_options(
    click.option(
        "--size", metavar="XxY", help="The size, such as 2.4x1.2 (metres), 240x120cm or 8x4ft."
    ),
    click.option(
        "--farmbot",
        metavar="MODEL",
        help="Use this model's size: genesis, genesis-xl, express or express-xl.",
    ),
    click.option(
        "--soil",
        default="loam",
        show_default=True,
        help="A soil preset, such as sand, loam or clay.",
    ),
    click.option(
        "--days",
        type=int,
        help="The season's length.  [default: until the last plant wilts, at least 120]",
    ),
    click.option("--start-date", type=click.DateTime(["%Y-%m-%d"]), help="The date of day 0."),
    click.option(
        "--out",
        type=FILE_TYPE,
        default="bed.yaml",
        show_default=True,
        help="The bed file to write.",
    ),
    force_option,
    json_option,
)
plan_date_option = click.option(
    "--start-date",
    type=click.DateTime(["%Y-%m-%d"]),
    callback=lambda _context, _option, value: _parse_plan_date(value),
    help="The date of day 0 in the plan.  [default: the bed's start_date]",
)
bed_argument_options = combine_options(
    click.argument("file", required=False),
    click.option("--bed", metavar="FILE", help="An alternative to the FILE argument."),
)

DESIGN_TIME_LIMIT_S = 120
# The fraction of the time limit that is reserved for writing the bed file and the planting plan.
OUTPUT_TIME_FRACTION = 0.1


@click.group()
def command() -> None:
    """Make, import, check and design bed files."""


@command.command()
@click.argument("species", nargs=-1)
@click.option(
    "--species", "listed", multiple=True, metavar="A,B", help="SPECIES as one comma-separated list."
)
@seed_option
@new_file_options
def new(species: tuple[str, ...], listed: tuple[str, ...], seed: int, **options: Any) -> None:
    """Write a bed of SPECIES, such as: --size 2x1 kale:2 lettuce basil

    Species without a count share the rest of the bed.
    """
    from garden_design.sizes import resolve_bed_size
    from garden_design.template import create_bed, parse_species_counts

    if not (size_m := resolve_bed_size(options["size"], options["farmbot"])):
        raise InputError("give the bed's --size, like 2.4x1.2, or a --farmbot model")
    keys = _build_initial_keys(options) | {"size_m": size_m}
    _write_new_bed(create_bed(keys, parse_species_counts(species + listed), seed), [], options)


@command.command("import")
@click.argument("file", type=FILE_TYPE)
@click.option(
    "--unit",
    type=click.Choice(["m", "cm", "mm", "in", "ft"]),
    help="The unit of a table's x and y columns.",
)
@click.option(
    "--date-order",
    type=click.Choice(["day-first", "month-first"]),
    help="How to read dates like 03/04/2030.",
)
@click.option("--sheet", help="The sheet to read, if several list plants.")
@click.option("--keep-unknown", is_flag=True, help="Add a table's unknown species as new species.")
@new_file_options
def import_bed(
    file: Path,
    unit: str | None,
    date_order: Any,
    sheet: str | None,
    keep_unknown: bool,
    **options: Any,
) -> None:
    """Write a bed from a FarmBot export (.json) or a table of plants (CSV, XLSX)."""
    from garden_design.importers.builder import ImportedBedBuilder
    from garden_design.importers.farmbot import import_farmbot
    from garden_design.importers.table import import_table
    from garden_design.sizes import resolve_bed_size

    size_m = resolve_bed_size(options["size"], options["farmbot"])
    builder = ImportedBedBuilder(str(file), keys=_build_initial_keys(options, file))
    if file.suffix.lower() == ".json":
        import_farmbot(file, builder)
    else:
        import_table(file, builder, unit, date_order, keep_unknown, sheet)
    _write_new_bed(builder.to_bed(size_m), builder.notes, options)


@command.command()
@bed_argument_options
@click.option(
    "--picture",
    "image_path",
    type=FILE_TYPE,
    help="The .png, .svg or .pdf file to draw.  [default: NAME.png]",
)
@json_option
def check(file: str | None, bed: str | None, image_path: Path | None, as_json: bool) -> None:
    """Validate a bed file, warn about likely mistakes, and draw it."""
    from garden_design.checks import check_bed
    from garden_design.drawing import save_bed_image

    path, loaded_bed = _load_bed_argument(file, bed)
    warnings = [f"{result.text} {result.advice}" for result in check_bed(loaded_bed)]
    target = image_path or _get_sibling_path(file or bed, path, ".png")
    try:
        save_bed_image(loaded_bed, target)
    except (InputError, OSError) as error:
        if image_path:
            raise
        warnings.append(f"No picture was drawn: {getattr(error, 'strerror', error)}")
    else:
        image_path = target
    if as_json:
        print_json(_summarize_bed(loaded_bed) | {"warnings": warnings, "picture": image_path})
        return
    click.echo(f"{path} is valid: {_describe_bed(loaded_bed)}.")
    for warning in warnings:
        click.echo(f"Warning: {warning}")
    if image_path:
        click.echo(f"Drew it in {image_path}.")


@command.command()
@bed_argument_options
@click.option("--out", type=FILE_TYPE, help="The bed file to write.  [default: NAME-designed.yaml]")
@click.option(
    "--succession", is_flag=True, help="Also optimise sowing days, and add later sowings."
)
@click.option(
    "--policy", default="ppo", show_default=True, help="The policy that scores the final layouts."
)
@click.option(
    "--effort",
    type=FiniteFloatRange(0.01, 100),
    default=1,
    help="A factor on the number of generations.",
)
@click.option(
    "--time-limit",
    "time_limit_s",
    type=FiniteFloatRange(1, 86_400),
    metavar="SECONDS",
    help=f"Stop the search early enough to finish within this time.  "
    f"[default: {DESIGN_TIME_LIMIT_S}, × effort if over 1]",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 64),
    help="The number of threads.  [default: one for each core, up to 4]",
)
@plan_date_option
@seed_option
@force_option
@json_option
def design(
    file: str | None,
    bed: str | None,
    out: Path | None,
    workers: int | None,
    time_limit_s: float | None,
    start_date: datetime.date | None,
    force: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Optimise a bed's layout in the simulator, and write a bed file and a planting plan."""
    started = time.monotonic()
    from garden_design.bed_writer import replace_plants_in_yaml
    from garden_design.design import design_bed
    from garden_design.planting_plan import render_planting_plan

    path, initial_bed = _load_bed_argument(file, bed)
    out = out or _get_sibling_path(file or bed, path, "-designed.yaml")
    # The output may overwrite the input bed, of which it is a new layout.
    check_outputs([out], force, [initial_bed.weather_file])
    plan_path = out.with_name(f"{out.stem}-plan.html")
    check_outputs([plan_path], force, [path])
    time_limit_s = time_limit_s or DESIGN_TIME_LIMIT_S * max(settings["effort"], 1)
    remaining_s = (1 - OUTPUT_TIME_FRACTION) * time_limit_s - (time.monotonic() - started)
    result = design_bed(
        initial_bed,
        workers=workers or min(len(os.sched_getaffinity(0)), 4),
        time_limit_s=remaining_s,
        **settings,
    )
    write_atomically(out, replace_plants_in_yaml(path, result.bed, out))
    write_atomically(plan_path, render_planting_plan(result.bed, start_date))
    if not result.is_complete:
        click.echo(
            "The time limit ended the search; raise --time-limit to search longer.", err=True
        )
    if as_json:
        files = {"out": out, "plan": plan_path}
        scores = {"before": result.before, "after": result.after, "episodes": result.episodes}
        print_json(_summarize_bed(result.bed) | files | scores)
        return
    print_table(
        [
            {"layout": "given", "plants": len(initial_bed.plants), **result.before},
            {"layout": "designed", "plants": len(result.bed.plants), **result.after},
        ]
    )
    click.echo(
        f"Seasons averaged: {result.episodes}. The design maximises {initial_bed.objective}_sum."
    )
    click.echo(f"Wrote {out} and, to print, {plan_path}.")
    if settings["succession"] and len(result.bed.plants) == len(initial_bed.plants):
        click.echo(
            "No later sowing improves the score in the space and time left; try raising `days`."
        )


@command.command()
@bed_argument_options
@click.option("--out", type=FILE_TYPE, help="The HTML file to write.  [default: NAME-plan.html]")
@plan_date_option
@force_option
def plan(
    file: str | None,
    bed: str | None,
    out: Path | None,
    start_date: datetime.date | None,
    force: bool,
) -> None:
    """Write the planting plan of a bed, without changing its layout."""
    from garden_design.planting_plan import render_planting_plan

    path, loaded_bed = _load_bed_argument(file, bed)
    out = out or _get_sibling_path(file or bed, path, "-plan.html")
    check_outputs([out], force, [path, loaded_bed.weather_file])
    write_atomically(out, render_planting_plan(loaded_bed, start_date))
    click.echo(f"Wrote {out}; open it in a browser to print it.")


@command.command("species")
@json_option
def list_species(as_json: bool) -> None:
    """List the catalogue, and where each species' traits come from."""
    from garden_core.bed.species import Species, load_catalogue_entries

    if as_json:
        species = {
            name: {
                "traits": entry.traits,
                "aliases": entry.aliases,
                "provenance": entry.provenance,
                "note": entry.note,
                "field_note": entry.field_note,
            }
            for name, entry in load_catalogue_entries().items()
        }
        print_json({"species": species})
        return
    notes = list(dict.fromkeys(entry.note for entry in load_catalogue_entries().values()))
    rows = []
    for name, entry in load_catalogue_entries().items():
        traits = Species(**entry.traits)
        rows.append(
            {
                "species": name,
                "radius_m": traits.max_radius_m,
                "spacing_m": round(traits.min_spacing_m, 2),
                "days": traits.maturation_days,
                "traits": f"{entry.provenance} [{notes.index(entry.note) + 1}]",
                "also called": ", ".join(entry.aliases),
            }
        )
    print_table(rows)
    click.echo("".join(f"\n[{note_number}] {note}" for note_number, note in enumerate(notes, 1)))


def _load_bed_argument(file: str | None, bed: str | None) -> tuple[Path, Bed]:
    from garden_core.bed.loader import load_bed, resolve_bed_path

    if file and bed:
        raise InputError("name the bed once, as FILE or with --bed")
    path = resolve_bed_path(file or bed or "bed.yaml")
    return path, load_bed(path)


def _get_sibling_path(argument: str | None, path: Path, suffix: str) -> Path:
    """Return a path next to the bed file or, for an example bed, in the working directory."""
    return Path(argument or path).with_name(path.stem + suffix)


def _build_initial_keys(options: dict[str, Any], source: Path | None = None) -> dict[str, Any]:
    check_outputs([options["out"]], options["force"], [source])
    date = options["start_date"] and options["start_date"].date()
    keys = {"name": options["out"].stem, "soil": options["soil"], "days": options["days"]}
    return {key: value for key, value in (keys | {"start_date": date}).items() if value is not None}


def _write_new_bed(bed: Bed, notes: list[str], options: dict[str, Any]) -> None:
    from garden_design.bed_writer import format_bed_yaml

    out = options["out"]
    write_atomically(out, format_bed_yaml(bed, options["soil"]))
    if options["as_json"]:
        print_json(_summarize_bed(bed) | {"out": out, "notes": notes})
        return
    click.echo("\n".join([f"Wrote {out}: {_describe_bed(bed)}.", *notes]))
    click.echo("Next: `garden bed check` draws it, and `garden bed design` improves it.")


def _parse_plan_date(value: datetime.datetime | None) -> datetime.date | None:
    """Validate the date before a design's search starts."""
    from pydantic import TypeAdapter, ValidationError

    from garden_core.bed.schema import StartDate

    try:
        return TypeAdapter(StartDate).validate_python(value.date()) if value else None
    except ValidationError as error:
        raise click.BadParameter(error.errors()[0]["msg"]) from None


def _summarize_bed(bed: Bed) -> dict[str, Any]:
    from collections import Counter

    species = Counter(plant.species for plant in bed.plants)
    return {"size_m": bed.size_m, "days": bed.days, "plants": len(bed.plants), "species": species}


def _describe_bed(bed: Bed) -> str:
    plants = ", ".join(f"{count} {name}" for name, count in _summarize_bed(bed)["species"].items())
    return f"{bed.size_m[0]:g} × {bed.size_m[1]:g} m, {bed.days} days, {plants}"
