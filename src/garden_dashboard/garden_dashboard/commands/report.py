"""`garden report`: regenerate a run's report."""

from pathlib import Path

import click

from garden_core.cli import json_option, print_json


@click.command()
@click.argument("run_directory", metavar="DIR", type=click.Path(path_type=Path))
@json_option
def command(run_directory: Path, as_json: bool) -> None:
    """Write report.html for the season or survey in DIR, even if it is unfinished."""
    from garden_core.storage.season_run import SeasonRun
    from garden_dashboard.report import write_report
    from garden_season.results import write_scores
    from phenotyping_planner.outputs import report as survey_report
    from phenotyping_planner.session.survey_run import SurveyRun

    if SurveyRun.is_run_directory(run_directory):
        survey_report.write_survey_results(SurveyRun(run_directory))
    else:
        run = SeasonRun(run_directory)
        write_report(run, write_scores(run))
    report = run_directory.absolute() / "report.html"
    if as_json:
        print_json({"report": report})
    else:
        click.echo(f"Report: {report}")
