"""This package's subcommands of `garden`, and the options that they share."""

import click

from garden_core.cli import combine_options

# Measurements come from tables or from a run directory.
table_options = combine_options(
    click.argument("tables", nargs=-1, metavar="[TABLE]..."),
    click.option(
        "--run", "run_directory", metavar="DIR", help="A run directory, instead of tables."
    ),
    click.option(
        "--start-date",
        type=click.DateTime(["%Y-%m-%d"]),
        help="The date of day 0.  [default: the bed's start_date]",
    ),
    click.option(
        "--date-order",
        type=click.Choice(["day-first", "month-first"]),
        help="How to read dates like 03/04/2030.",
    ),
)
