"""`garden forecast`: predict a bed's next days."""

import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from garden_core.cli import (
    FILE_TYPE,
    FiniteFloatRange,
    force_option,
    json_option,
    print_json,
    print_table,
    seed_option,
)
from garden_core.errors import InputError
from garden_sim_ros.commands import table_options

if TYPE_CHECKING:
    from garden_core.arrays import FloatArray
    from garden_core.bed import Bed
    from garden_core.records import Forecast
    from garden_core.tables import DateOrder

QUANTILE_NAMES = ("low", "median", "high")
PLANT_QUANTITIES = ("radius_m", "moisture", "water_need_ml")


@click.command()
@table_options
@click.option("--bed", "source", metavar="FILE", help="A bed file or example.  [default: thesis_b]")
@click.option(
    "--day",
    type=click.IntRange(0, 3650),
    help="The first day of the forecast.  [default: the latest known]",
)
@click.option(
    "--days",
    type=click.IntRange(1, 365),
    default=14,
    show_default=True,
    help="The number of days to predict.",
)
@click.option(
    "--dose-ml",
    type=FiniteFloatRange(0, 10_000),
    help="Assume this daily dose for each plant, and no pruning.",
)
@click.option(
    "--out", type=FILE_TYPE, help="Also write each plant's daily values to a .csv or .xlsx file."
)
@force_option
@seed_option
@json_option
def command(
    tables: tuple[str, ...],
    run_directory: str | None,
    start_date: datetime.datetime | None,
    date_order: DateOrder | None,
    source: str | None,
    day: int | None,
    days: int,
    dose_ml: float | None,
    out: Path | None,
    force: bool,
    seed: int,
    as_json: bool,
) -> None:
    """Predict radius, cover, moisture and water need, with 90% intervals and warnings.

    Starts from a season's latest estimate (--run), from a bed and each TABLE of its
    measurements (as for `garden calibrate`), or from a bed file alone.
    """
    from garden_core.bed import load_bed
    from garden_core.files import check_outputs
    from garden_core.irrigation.peak_demand import list_limit_warnings
    from garden_core.storage.season_run import SeasonRun
    from garden_core.tables import write_table
    from garden_sim_ros.forecasting.forecast import compute_forecast
    from garden_sim_ros.forecasting.initial_state import (
        load_state_from_measurements,
        load_state_from_run,
    )
    from garden_sim_ros.forecasting.measurements import MeasurementSet
    from garden_sim_ros.weather.loading import load_weather

    if run_directory and (tables or source):
        raise InputError("a season has its own bed and measurements; give --run alone")
    if tables and not source:
        raise InputError("name the bed that these measurements are of with --bed")
    if run_directory:
        run = SeasonRun(run_directory)
        bed, state, past_treatments = load_state_from_run(run, day)
        check_outputs([out], force, [*run.managed_paths, bed.weather_file])
        weather = run.store.get_weather(state.day)
    else:
        bed = load_bed(source or "thesis_b")
        check_outputs([out], force, [*tables, source, bed.weather_file])
        weather = load_weather(bed)
        measurements = MeasurementSet.from_tables(
            tables, bed, start_date and start_date.date(), date_order
        )
        if not measurements.matches_bed:
            reason = (
                f"name each plant by its number in {source}, or like '{bed.get_plant_label(0)}'"
            )
            raise InputError(f"{', '.join(tables)}: these are not the bed's plants; {reason}")
        state, past_treatments = load_state_from_measurements(bed, measurements, day)
    result = compute_forecast(bed, state, days, seed, past_treatments, dose_ml, weather)
    result.warnings += tuple(list_limit_warnings(bed, weather))
    if out:
        write_table(out, _to_table_rows(bed, result), overwrite=force)
    assumption = (
        "care as lately"
        if any(t.day < state.day for t in past_treatments)
        else "water as needed, no cuts"
    )
    assumption = assumption if dose_ml is None else f"{dose_ml:g} mL a day, no cuts"
    if as_json:
        print_json({"assumes": assumption, **_to_json_dict(bed, result)})
    else:
        click.echo(
            f"{bed.name} on day {state.day + days}, seen from day {state.day}, with {assumption}:"
        )
        _print_report(bed, result)


def _to_json_dict(bed: Bed, result: Forecast) -> dict[str, Any]:
    def label_quantiles(values: FloatArray) -> dict[str, FloatArray]:
        return dict(zip(QUANTILE_NAMES, values, strict=True))

    plants = [
        {"plant": index + 1, "name": bed.get_plant_label(index), "species": plant.species}
        | {key: label_quantiles(getattr(result, key)[..., index]) for key in PLANT_QUANTITIES}
        for index, plant in enumerate(bed.plants)
    ]
    return {
        "day": result.day,
        "days": [result.day + day_offset + 1 for day_offset in range(result.horizon_days)],
        "interval": 0.9,
        "plants": plants,
        "cover": {
            name: label_quantiles(result.cover[..., i]) for i, name in enumerate(bed.species_names)
        },
        "bare_soil": label_quantiles(result.cover[..., -1]),
        "warnings": result.warnings,
    }


def _to_table_rows(bed: Bed, result: Forecast) -> list[dict[str, Any]]:
    return [
        {"day": result.day + day_offset + 1, "plant": index + 1, "name": bed.get_plant_label(index)}
        | {
            f"{level}_{key}": round(getattr(result, key)[row, day_offset, index], 4)
            for key in PLANT_QUANTITIES
            for row, level in enumerate(QUANTILE_NAMES)
        }
        for day_offset in range(result.horizon_days)
        for index in range(len(bed.plants))
    ]


def _print_report(bed: Bed, result: Forecast) -> None:
    def format_interval(values: FloatArray, scale: float, digits: int) -> str:
        low, median, high = (f"{value * scale:.{digits}f}" for value in values)
        return f"{median} ({low}–{high})"

    print_table(
        [
            {
                "plant": bed.get_plant_label(index),
                "radius cm (90%)": format_interval(result.radius_m[:, -1, index], 100, 1),
                "moisture %": format_interval(result.moisture[:, -1, index], 100, 1),
                "needs mL a day": format_interval(result.water_need_ml[:, -1, index], 1, 0),
            }
            for index in range(len(bed.plants))
        ]
    )
    click.echo()
    covers = enumerate([*bed.species_names, "bare soil"])
    print_table(
        [
            {"cover": name, "%": format_interval(result.cover[:, -1, i], 100, 1)}
            for i, name in covers
        ]
    )
    click.echo("\n".join(["", *(result.warnings or ["No warnings."])]))
