"""`garden calibrate`: fit species and soil to measurements."""

import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from garden_core.cli import (
    FILE_TYPE,
    create_progress_bar,
    force_option,
    json_option,
    print_json,
    print_table,
)
from garden_core.errors import InputError
from garden_sim_ros.commands import table_options

if TYPE_CHECKING:
    from garden_core.tables import DateOrder
    from garden_sim_ros.calibration.calibrate import CalibrationResult

PLOT_FORMATS = ("png", "svg", "pdf")


@click.command()
@table_options
@click.option("--bed", "source", metavar="FILE", help="The bed that was measured.")
@click.option("--until-day", type=click.IntRange(1), help="Ignore measurements after this day.")
@click.option("--out", type=FILE_TYPE, help="The fitted bed.  [default: NAME-calibrated.yaml]")
@click.option(
    "--plot", type=FILE_TYPE, help="The .png, .svg or .pdf plot.  [default: beside --out]"
)
@force_option
@json_option
def command(
    tables: tuple[str, ...],
    run_directory: str | None,
    start_date: datetime.datetime | None,
    date_order: DateOrder | None,
    source: str | None,
    until_day: int | None,
    out: Path | None,
    plot: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Fit species' traits and the soil to measurements, and write them into a bed file.

    Each TABLE (CSV or XLSX) has a column `day` or `date`, and one or more of:

    \b
      radius_cm, with species or plant    fits the species
      moisture, with probe or plant       fits the soil, given the doses too
      dose_ml, optionally with plant      is the watering log
    """
    from garden_core.bed import load_bed
    from garden_core.bed.loader import resolve_bed_path
    from garden_core.files import check_outputs, write_atomically
    from garden_core.storage.season_run import SeasonRun
    from garden_sim_ros.calibration.bed_writer import format_calibrated_bed
    from garden_sim_ros.calibration.calibrate import calibrate_bed, count_fits
    from garden_sim_ros.calibration.plots import render_plot
    from garden_sim_ros.forecasting.measurements import MeasurementSet

    if bool(tables) == bool(run_directory):
        raise InputError("give either tables of measurements or --run with a run directory")
    path = resolve_bed_path(source) if source else None
    source_bed = bed = load_bed(path) if path else None
    out = out or Path(
        f"{(path or Path(run_directory or tables[0]).absolute()).stem}-calibrated.yaml"
    )
    run = SeasonRun(run_directory) if run_directory else None
    # The bed file is not a protected input: --out may overwrite it with the fitted values.
    inputs = [
        *tables,
        *(run.managed_paths if run else ()),
        source_bed.weather_file if source_bed else None,
    ]
    check_outputs([out], force, inputs)
    plot = plot or out.with_suffix(".png")
    plot_format = plot.suffix.lower().removeprefix(".")
    if plot_format not in PLOT_FORMATS or plot == out:
        raise InputError(f"{plot}: the plot should be a .png, .svg or .pdf file of its own")
    check_outputs([plot], force, inputs)
    if run:
        measurements, bed = MeasurementSet.from_store(run.store), run.store.get_bed()
    else:
        measurements = MeasurementSet.from_tables(
            tables, bed, start_date and start_date.date(), date_order
        )
    if until_day is not None:
        measurements = measurements.truncate_after(until_day)
    with create_progress_bar(count_fits(measurements), "fit") as bar:
        calibration = calibrate_bed(measurements, bed, bar.update)
    plot_bytes = render_plot(calibration, plot_format)
    write_atomically(out, format_calibrated_bed(calibration, path, source_bed, out))
    write_atomically(plot, plot_bytes)
    if as_json:
        print_json({"bed": out, "plot": plot, **calibration.to_dict()})
    else:
        _print_report(calibration)
        click.echo(f"Wrote {out} and {plot}")


def _print_report(calibration: CalibrationResult) -> None:
    print_table(
        [
            {
                "of": row.species or "soil",
                "key": row.key,
                "was": row.initial_value,
                "value": row.value,
                "sd": row.sd,
            }
            for row in calibration.fitted
        ]
    )
    if calibration.growth:
        click.echo(
            "\nMean absolute errors of each mean curve, of its plants, and of plants held out:"
        )
        print_table(
            [
                *calibration.growth.compute_errors(),
                {"species": "mean", **calibration.growth.compute_mean_errors()},
            ]
        )
    if calibration.soil:
        before, after = calibration.soil.compute_errors().values()
        click.echo(f"\nMean absolute error of moisture: {after:.4f} m³/m³ (before: {before:.4f})")
    click.echo("\n".join(["", *calibration.notes]))
