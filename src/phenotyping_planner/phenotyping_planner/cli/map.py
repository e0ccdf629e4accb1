"""`garden survey map`."""

import datetime
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from garden_core.cli import DIRECTORY_TYPE, force_option, json_option, print_json, print_table
from phenotyping_planner.cli import options
from phenotyping_planner.cli.imports import freeze_imported_objects

if TYPE_CHECKING:
    from phenotyping_planner.analysis.ranking import GenotypeRanking

LISTED_GENOTYPE_COUNT = 5


@click.command("map")
@click.argument("layout", metavar="FIELD", type=options.INPUT_FILE)
@click.argument("source", metavar="[READINGS]", type=options.INPUT_FILE, required=False)
@click.option(
    "--trait",
    required=True,
    multiple=True,
    help="The trait's column, or its name in a `trait` column. Repeat it for several.",
)
@options.auxiliary
@options.selection
@options.index
@click.option(
    "--out", type=DIRECTORY_TYPE, help="The output directory.  [default: a new one in runs/]"
)
@click.option(
    "--format",
    "suffix",
    type=click.Choice(["csv", "xlsx"]),
    default="csv",
    show_default=True,
    help="The tables' file format.",
)
@force_option
@options.reading_filters
@options.noise
@options.layout
@options.alleys
@json_option
def command(
    layout: Path,
    source: Path | None,
    out: Path | None,
    suffix: str,
    force: bool,
    date: datetime.date | None,
    as_json: bool,
    **option_values: Any,
) -> None:
    """Predict traits in every plot of FIELD and rank its genotypes.

    The values come from READINGS, or else from FIELD's own columns. Each site and date is fitted
    separately.
    """
    with freeze_imported_objects():
        from garden_core.files import check_outputs
        from garden_core.storage.run_directory import make_timestamped_path
        from phenotyping_planner.cli import inputs
        from phenotyping_planner.cli.site_inputs import load_sites
        from phenotyping_planner.outputs.trial_files import TrialFiles

    goal = inputs.build_goal(option_values)
    sites = load_sites(layout, source, date, option_values)
    outputs = TrialFiles(out or make_timestamped_path("map"), suffix, sites)
    check_outputs(outputs.paths, force, [layout, source, option_values["kinship"]])
    summaries, ranking = outputs.write_analysis(
        goal, inputs.build_noise(option_values), option_values["auxiliary"]
    )
    files = [path for path in outputs.paths if path.exists()]
    if as_json:
        selection = _summarize_ranking(ranking) if ranking else {}
        print_json(summaries[0] | selection | {"analyses": summaries, "files": files})
        return
    for summary in summaries:
        click.echo(_describe_analysis(summary))
    if ranking:
        click.echo()
        print_table(
            [
                {
                    "rank": rank,
                    "genotype": ranking.names[index],
                    f"P(top {100 * goal.top_fraction:g}%)": round(
                        ranking.top_probabilities[index], 2
                    ),
                }
                for rank, index in enumerate(ranking.order[:LISTED_GENOTYPE_COUNT], 1)
            ]
        )
    click.echo("\n".join(["", *map(str, files)]))


def _summarize_ranking(ranking: GenotypeRanking) -> dict[str, Any]:
    from phenotyping_planner.analysis.selection import count_selected

    candidates = ranking.order[ranking.is_candidate[ranking.order]]
    selected = candidates[: count_selected(len(candidates), ranking.goal.top_fraction)]
    summary = {"top_fraction": ranking.goal.top_fraction, "selected": ranking.names[selected]}
    if ranking.site_correlations:
        summary["site_correlations"] = ranking.site_correlations
    return summary


def _describe_analysis(summary: dict[str, Any]) -> str:
    text = f"{summary['site']}: " if summary["site"] else ""
    text += f"Predicted {summary['trait']}" + (f" on {summary['date']}" if summary["date"] else "")
    text += f" in {summary['plots']:,} plots from readings of {summary['plots_read']:,}."
    if not math.isnan(summary["heritability"]):
        text += f" Heritability: {summary['heritability']:.2f}."
    if summary["outliers"]:
        text += f" Outliers to check in the map's table: {summary['outliers']:,}."
    return text
