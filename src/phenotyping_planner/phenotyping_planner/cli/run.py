"""`garden survey run`."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from garden_core.cli import DIRECTORY_TYPE, json_option, print_json, print_table, settings_option
from garden_core.errors import RunError
from phenotyping_planner.cli import options

if TYPE_CHECKING:
    from phenotyping_planner.session.survey_run import SurveyConfig, SurveyRun

EXIT_INTERRUPTED = 130
CAMERA_TRAITS = ("canopy_cover", "greenness")
SIZE_OPTIONS = ("plot_length_m", "lane_spacing_m", "alley_width_m", "columns_run")


@click.command("run")
@click.argument("layout", metavar="[FIELD]", type=options.INPUT_FILE, required=False)
@click.option(
    "--trait",
    multiple=True,
    help="The trait's name; in a simulation, the column of its true values. "
    "Repeat it to measure several in "
    "one pass; the first steers the route.",
)
@options.auxiliary
@options.index
@click.option(
    "--sensor",
    type=click.Choice(["external", "camera"]),
    help="On hardware, camera measures canopy_cover and greenness.  [default: external]",
)
@click.option(
    "--world",
    type=click.Choice(["sim", "gazebo", "hardware"]),
    help="Where the rover drives.  [default: sim]",
)
@click.option(
    "--out", type=DIRECTORY_TYPE, help="The survey's directory. An existing survey is resumed."
)
@options.strategy
@options.mission
@options.noise
@options.layout
@options.site
@options.sizes
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), help="Random seed.  [default: 0]")
@click.option("--namespace", default="", help="The nodes' ROS namespace, such as rover_2.")
@click.option("--processes", is_flag=True, help="One process a node, as always on hardware.")
@settings_option
@click.option("--ros-network", is_flag=True, help="Let other machines reach the ROS nodes.")
@json_option
def command(
    layout: Path | None,
    out: Path | None,
    namespace: str,
    processes: bool,
    settings: tuple[str, ...],
    ros_network: bool,
    as_json: bool,
    **option_values: Any,
) -> None:
    """Drive a rover through FIELD over ROS 2. With no FIELD, a generated one is surveyed."""
    from garden_runtime.node_spec import parse_parameter_overrides
    from phenotyping_planner.nodes.client import run_survey
    from phenotyping_planner.outputs.report import write_survey_results

    parameters = parse_parameter_overrides(settings)
    survey = prepare_survey_from_options(layout, out, option_values)
    click.echo(f"Survey directory: {survey.directory}", err=True)
    resume_hint = f"To resume: garden survey run --out {survey.directory}"
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run_survey(survey, parameters, processes, namespace, ros_network)
    except KeyboardInterrupt:
        click.echo(f"Stopped. {resume_hint}", err=True)
        _print_summary(write_survey_results(survey), as_json)
        raise SystemExit(EXIT_INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    _print_summary(summary := write_survey_results(survey), as_json)
    if summary["phase"] != "finished":
        raise RunError(f"the survey ended early: {summary['reason']}. {resume_hint}")


def prepare_survey_from_options(
    layout: Path | None, out: Path | None, option_values: dict[str, Any]
) -> SurveyRun:
    """Create the survey that the options describe, or open the one in `out` if they match it."""
    import numpy as np

    from garden_core.storage.run_directory import make_timestamped_path
    from phenotyping_planner.cli import inputs
    from phenotyping_planner.field.layout_file import LayoutColumns, read_measurements
    from phenotyping_planner.session.survey_run import SurveyRun, make_resume_error, prepare_survey

    option_values = {"trait": (), "auxiliary": (), "low": (), "index": None} | option_values
    out = out or make_timestamped_path("survey")
    stored = SurveyRun(out) if SurveyRun.is_run_directory(out) else None
    config = _build_config(option_values, stored.config if stored else None)
    # Default dimensions could steer a real rover into the crop.
    sizes = inputs.select_provided_options(option_values, SIZE_OPTIONS)
    if config.on_hardware and not stored and len(sizes) < len(SIZE_OPTIONS):
        required_options = ", ".join(f"--{name.replace('_', '-')}" for name in SIZE_OPTIONS)
        raise click.UsageError(f"--world hardware needs {required_options}")
    if layout is None:
        if inputs.build_layout_columns(option_values) != LayoutColumns():
            raise click.UsageError("options about the layout, such as --genotype, need a FIELD")
        return prepare_survey(out, config)
    if not option_values["trait"]:
        raise click.UsageError("a FIELD needs --trait")
    table, columns, lanes = inputs.load_layout(layout, option_values, config.traits)
    if stored:
        design = stored.field.design
        if (columns.design.kinship or columns.design.parents) and design.kinship_root is None:
            raise make_resume_error(out, "no --kinship or --parents")
        if (columns.design.checks or columns.design.check_column) and design.is_check is None:
            raise make_resume_error(out, "no checks")
        if (columns.design.replicate or columns.design.block) and design.factor_levels is None:
            raise make_resume_error(out, "no replicates or blocks")
        return prepare_survey(out, config, lanes.field)
    config = config.model_copy(update={"site": lanes.site})
    truth = None
    if not config.on_hardware:
        truth = np.array([read_measurements(table, trait) for trait in config.traits])
    inputs.report_columns(table)
    return prepare_survey(out, config, lanes.field, truth)


def _build_config(option_values: dict[str, Any], stored: SurveyConfig | None) -> SurveyConfig:
    """Return a configuration in which only the fields that the options give are set."""
    from phenotyping_planner.cli import inputs
    from phenotyping_planner.session.survey_run import SurveyConfig

    values = inputs.select_provided_options(option_values, ("world", "seed", "sensor"))
    traits = inputs.list_traits(option_values)
    if traits:
        values["trait"] = traits[0]
    if len(traits) > 1 or option_values["index"]:
        values["extra_traits"] = traits[1:]
        values["auxiliary_traits"] = option_values["auxiliary"]
        values["trait_weights"] = tuple(inputs.build_goal(option_values).weights.items())
    traits = traits or list((stored or SurveyConfig()).traits)
    inputs.check_trait_names("--low", option_values["low"], traits)
    if dict(values.get("trait_weights", ())).get(traits[0], 0) < 0:
        option_values = option_values | {"low": traits[:1]}
    config = SurveyConfig(
        site=inputs.build_site(option_values),
        mission=inputs.build_mission(option_values, traits[0]),
        noise=inputs.build_noise(option_values),
        **values,
    )
    if config.sensor == "camera" and not stored:
        if not config.on_hardware:
            raise click.UsageError("--sensor camera needs --world hardware")
        if not set(traits) <= set(CAMERA_TRAITS):
            raise click.UsageError(f"--sensor camera measures only {' and '.join(CAMERA_TRAITS)}")
    return config


def _print_summary(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(summary)
    else:
        print_table([{k: v for k, v in summary.items() if k not in ("reason", "out", "report")}])
        click.echo(f"\nReport: {summary['report']}")
