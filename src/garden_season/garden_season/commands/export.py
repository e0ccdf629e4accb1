"""`garden export`: each plant's history as a table."""

from pathlib import Path

import click

from garden_core.cli import FILE_TYPE, force_option, run_option
from garden_core.errors import InputError


@click.command()
@run_option
@click.option("--plant", help="Only this plant, by number or name.")
@click.option("--out", type=FILE_TYPE, help="A .csv or .xlsx file.  [default: CSV on stdout]")
@force_option
def command(run_directory: str | None, plant: str | None, out: Path | None, force: bool) -> None:
    """Write each plant's estimates, water and cuts, day by day."""
    from garden_core.files import check_outputs
    from garden_core.storage.paths import find_run
    from garden_core.tables import format_csv, write_table
    from garden_season.export import build_plant_history_table

    run = find_run(run_directory)
    check_outputs([out], force, run.managed_paths)
    rows = list(
        build_plant_history_table(
            run, None if plant is None else run.store.get_bed().find_plant_index(plant)
        )
    )
    if not rows:
        raise InputError(f"{run.directory}: the season has no finished day to export yet")
    if out is None:
        click.echo(format_csv(rows), nl=False)
    else:
        write_table(out, rows, overwrite=force)
