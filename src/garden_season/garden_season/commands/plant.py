"""`garden plant`: record what a person did in a season's bed."""

import datetime
import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from garden_core.cli import (
    FiniteFloatRange,
    combine_options,
    json_option,
    print_json,
    print_table,
    run_option,
)

if TYPE_CHECKING:
    from garden_core.storage.season_run import SeasonRun

COORDINATE_TYPE = FiniteFloatRange()
position_options = combine_options(
    click.option("--x", "x_m", type=float, required=True, help="Metres from the bed's corner."),
    click.option("--y", "y_m", type=float, required=True, help="Metres from the bed's corner."),
)
radius_option = click.option(
    "--radius", "radius_m", type=float, help="A transplant's radius in metres."
)


def add_run_option(handler: Callable[..., str]) -> Callable[..., None]:
    """Pass the season to `handler`, and print its message and the tasks that it cancelled."""

    @run_option
    @functools.wraps(handler)
    def run_handler(run_directory: str | None, **options: Any) -> None:
        from garden_core.storage.paths import find_run
        from garden_season.bed_revisions import CANCELLED_TASK_ALERT_CODE

        run = find_run(run_directory)
        earlier_alert_count = len(run.store.get_alerts())
        click.echo(handler(run, **options))
        for alert in run.store.get_alerts()[earlier_alert_count:]:
            if alert.code == CANCELLED_TASK_ALERT_CODE:
                click.echo(alert.text)

    return run_handler


def _find_plant(run: SeasonRun, name: str) -> tuple[int, str]:
    """Return the index and the label of the plant with this number or name."""
    bed = run.store.get_bed()
    index = bed.find_plant_index(name)
    return index, bed.get_plant_label(index)


def _parse_day(run: SeasonRun, text: str, option: str) -> int:
    if re.fullmatch(r"-?\d{1,4}", text):
        return int(text)
    try:
        return (datetime.date.fromisoformat(text) - run.config.start_date).days
    except ValueError:
        raise click.BadParameter(
            "give a date such as 2030-05-31, or a day of the season", param_hint=option
        ) from None


@click.group()
def command() -> None:
    """Tell a season what you sowed, harvested or pulled out."""


@command.command()
@click.argument("species")
@position_options
@radius_option
@click.option("--name", help="The plant's name.")
@add_run_option
def add(
    run: SeasonRun, species: str, x_m: float, y_m: float, radius_m: float | None, name: str | None
) -> str:
    """Record a sowing or a transplant. It is tended from the next day."""
    from garden_season.plant_edits import add_plant

    index = add_plant(run, species, x_m, y_m, radius_m, name)
    return f"Added {run.store.get_bed().get_plant_label(index)} as plant {index + 1}."


@command.command()
@click.argument("species")
@click.option(
    "--from",
    "start_m",
    type=COORDINATE_TYPE,
    nargs=2,
    required=True,
    metavar="X Y",
    help="The first plant, in metres.",
)
@click.option(
    "--to",
    "end_m",
    type=COORDINATE_TYPE,
    nargs=2,
    required=True,
    metavar="X Y",
    help="The row's end, in metres.",
)
@click.option(
    "--spacing", "spacing_m", type=COORDINATE_TYPE, required=True, help="Metres between plants."
)
@radius_option
@add_run_option
def row(
    run: SeasonRun,
    species: str,
    start_m: tuple[float, float],
    end_m: tuple[float, float],
    spacing_m: float,
    radius_m: float | None,
) -> str:
    """Record a row of sowings or transplants."""
    from garden_season.plant_edits import sow_row

    indices = sow_row(run, species, start_m, end_m, spacing_m, radius_m)
    return f"Added {len(indices)} {species} as plants {indices[0] + 1} to {indices[-1] + 1}."


@command.command()
@click.argument("plant")
@position_options
@add_run_option
def move(run: SeasonRun, plant: str, x_m: float, y_m: float) -> str:
    """Record that PLANT, a number or a name, is at another position."""
    from garden_season.plant_edits import move_plant

    index, label = _find_plant(run, plant)
    move_plant(run, index, x_m, y_m)
    return f"From the next day {label} is tended at x {x_m:g} m, y {y_m:g} m."


@command.command()
@click.argument("plant")
@click.option("--sown", metavar="DATE", help="A date, or a day of the season.")
@click.option("--harvest", metavar="DATE", help="When its watering ends: a date, a day or 'never'.")
@add_run_option
def redate(run: SeasonRun, plant: str, sown: str | None, harvest: str | None) -> str:
    """Change when PLANT is sown or harvested."""
    from garden_season.plant_edits import set_plant_dates

    days: dict[str, int | None] = {"sow_day": _parse_day(run, sown, "--sown")} if sown else {}
    if harvest:
        days["harvest_day"] = None if harvest == "never" else _parse_day(run, harvest, "--harvest")
    if not days:
        raise click.UsageError("give --sown, --harvest or both")
    index, label = _find_plant(run, plant)
    set_plant_dates(run, index, **days)
    updated = run.store.get_bed().plants[index]
    end = "on" if updated.harvest_day is None else f"until day {updated.harvest_day}"
    return f"{label} is tended from day {updated.sow_day} {end}."


@command.command()
@click.argument("plant")
@add_run_option
def pick(run: SeasonRun, plant: str) -> str:
    """Record that fruit or leaves were picked from PLANT. It is still watered."""
    from garden_season.plant_edits import pick_plant

    index, label = _find_plant(run, plant)
    pick_plant(run, index)
    return _describe_harvest(index, label, is_removed=False)


@command.command()
@click.argument("plant")
@add_run_option
def harvest(run: SeasonRun, plant: str) -> str:
    """Record a harvest: `pick` for a fruiting plant, and `remove` for a leaf or root crop."""
    from garden_season.plant_edits import harvest_plant

    index, label = _find_plant(run, plant)
    return _describe_harvest(index, label, harvest_plant(run, index))


@command.command()
@click.argument("plant")
@add_run_option
def remove(run: SeasonRun, plant: str) -> str:
    """Record that PLANT, a number or a name, is out of the ground."""
    from garden_season.plant_edits import remove_plant

    index, label = _find_plant(run, plant)
    remove_plant(run, index)
    return _describe_harvest(index, label, is_removed=True)


def _describe_harvest(index: int, label: str, is_removed: bool) -> str:
    if is_removed:
        return f"{label} is not tended after today. To undo: garden plant restore {index + 1}"
    return f"Picked {label}, which is still watered. To end that: garden plant remove {index + 1}"


@command.command()
@click.argument("plant")
@add_run_option
def restore(run: SeasonRun, plant: str) -> str:
    """Undo the harvest or removal of PLANT."""
    from garden_season.plant_edits import restore_plant

    index, label = _find_plant(run, plant)
    restore_plant(run, index)
    return f"From the next day {label} is tended again."


@command.command("resow")
@click.argument("plant")
@add_run_option
def resow(run: SeasonRun, plant: str) -> str:
    """Have the seeder sow PLANT again, as a new plant at its position."""
    from garden_season.plant_edits import resow_plant

    index, label = _find_plant(run, plant)
    return f"{label} is sown again on the next day, as plant {resow_plant(run, index) + 1}."


@command.command("list")
@run_option
@json_option
def list_plants(run_directory: str | None, as_json: bool) -> None:
    """Show the season's plants and their numbers."""
    from garden_core.storage.paths import find_run

    bed = find_run(run_directory).store.get_bed()
    keys = {"species", "x_m", "y_m", "sow_day", "harvest_day"}
    rows = [
        {"plant": index + 1, "name": bed.get_plant_label(index), **plant.model_dump(include=keys)}
        for index, plant in enumerate(bed.plants)
    ]
    if as_json:
        print_json({"plants": rows})
    else:
        print_table(rows)
