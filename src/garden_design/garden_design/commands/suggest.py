"""`garden plant suggest`: propose sowings for a running season."""

import click

from garden_core.cli import json_option, print_json, print_table, run_option


@click.command("suggest")
@run_option
@json_option
def command(run_directory: str | None, as_json: bool) -> None:
    """Suggest sowings for free ground. Record one with `garden plant add`."""
    from garden_core.records import GardenState
    from garden_core.storage.paths import find_run
    from garden_design.suggestions import suggest_sowing

    store = find_run(run_directory).store
    state = store.get_latest_record(GardenState)
    rows = [
        {"species": sowing.species, "x_m": sowing.x_m, "y_m": sowing.y_m, "reason": sowing.reason}
        for sowing in (suggest_sowing(store.get_bed(), state) if state else ())
    ]
    if as_json:
        print_json({"sowings": rows})
    elif rows:
        print_table(rows)
    else:
        click.echo("Nothing is worth sowing now.")
