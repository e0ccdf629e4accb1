"""Options shared by the survey commands. Each has the name of the configuration field it sets."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from garden_core.cli import FiniteFloatRange, combine_options
from phenotyping_planner.strategies import MAX_BUDGET, MAX_SLACK, OBJECTIVES, STRATEGIES

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class CommaSeparatedList(click.ParamType):
    name = "list"

    def __init__(self, parse_item: Callable[[str], Any]) -> None:
        self._parse_item = parse_item

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[Any, ...]:
        if isinstance(value, tuple):
            return value
        try:
            return tuple(
                self._parse_item(item.strip()) for item in value.split(",") if item.strip()
            )
        except ValueError:
            self.fail(f"write it like {param and param.metavar}, not {value!r}", param, ctx)


def _parse_blocked_lane(text: str) -> tuple[int, int | None]:
    col, colon, row = text.partition(":")
    return int(col), int(row) if colon else None


def _parse_trait_weight(text: str) -> tuple[str, float]:
    trait, _, weight = text.rpartition("=")
    if not (trait and math.isfinite(float(weight))):
        raise ValueError(text)
    return trait.strip(), float(weight)


def get_only_trait(
    context: click.Context, option: click.Parameter, traits: tuple[str, ...]
) -> str | None:
    """The callback of a repeatable `--trait` that must not be repeated."""
    if len(set(traits)) > 1:
        raise click.BadParameter("this command takes one trait; `map` and `run` take several")
    return traits[0] if traits else None


NOISE_SD = FiniteFloatRange(1e-9, 1e12)
SIZE_M = FiniteFloatRange(0.1, 1000)

layout = combine_options(
    click.option(
        "--covariates",
        type=CommaSeparatedList(str),
        metavar="A,B",
        help="Numeric columns that are known before the survey.",
    ),
    click.option("--genotype", metavar="COLUMN", help="The column of entries or varieties."),
    click.option(
        "--id-column",
        "id",
        metavar="COLUMN",
        help="The column of plot ids.  [default: plot_id or similar]",
    ),
    click.option(
        "--row-column",
        "row",
        metavar="COLUMN",
        help="The column of row numbers.  [default: row or range]",
    ),
    click.option(
        "--col-column",
        "col",
        metavar="COLUMN",
        help="The column of lane numbers.  [default: col or column]",
    ),
    click.option("--sheet", help="The sheet of FIELD to read, if several have a layout."),
    click.option(
        "--lanes",
        type=click.IntRange(1),
        help="The field's number of columns, for a layout that only numbers its plots.",
    ),
    click.option("--serpentine", is_flag=True, help="With --lanes: numbers run back and forth."),
    click.option("--along-lanes", is_flag=True, help="With --lanes: numbers run up the columns."),
    click.option(
        "--corner",
        type=click.Choice(["bottom-left", "bottom-right", "top-left", "top-right"]),
        help="With --lanes: the corner of the first plot.  "
        "[default: bottom-left, row 1 and column 1]",
    ),
    click.option(
        "--coordinates",
        "order",
        type=click.Choice(["lat-lon", "lon-lat"]),
        help="The order in geo_coordinates, if the values are ambiguous.",
    ),
    click.option(
        "--site-column",
        metavar="COLUMN",
        help="The column of sites.  [default: site, location or similar]",
    ),
    click.option("--site", metavar="NAME", help="Use only this site of a file with several."),
    click.option(
        "--replicate", metavar="COLUMN", help="The column of replicates.  [default: rep or similar]"
    ),
    click.option(
        "--block",
        metavar="COLUMN",
        help="The column of blocks within replicates.  [default: block]",
    ),
    click.option(
        "--checks", type=CommaSeparatedList(str), metavar="A,B", help="The check genotypes."
    ),
    click.option(
        "--check-column",
        metavar="COLUMN",
        help="The column that marks checks.  [default: check or similar]",
    ),
    click.option(
        "--parents",
        type=CommaSeparatedList(str),
        metavar="FEMALE,MALE",
        help="The columns of each genotype's parents.",
    ),
    click.option("--kinship", type=INPUT_FILE, help="A table with the genotypes' kinship matrix."),
)

alleys = combine_options(
    click.option(
        "--alley-every",
        type=click.IntRange(0, 10**6),
        help="Rows between cross alleys; 0 for headlands only.  "
        "[default: from the plots' coordinates, or 5]",
    ),
    click.option(
        "--alleys-after",
        type=CommaSeparatedList(int),
        metavar="4,9,17",
        help="The rows that an alley follows, for unevenly spaced alleys.",
    ),
)

site = combine_options(
    alleys,
    click.option(
        "--blocked",
        type=CommaSeparatedList(_parse_blocked_lane),
        metavar="7,12:3",
        help="Lanes that cannot be driven: a column, or column:row for that stretch of it.",
    ),
    click.option("--start-col", type=int, help="The column to start in.  [default: the first]"),
    click.option(
        "--start-end",
        type=click.Choice(["first", "last"]),
        help="Start on the headland by the first row or by the last.  [default: first]",
    ),
)

sizes = combine_options(
    click.option(
        "--plot-length-m", type=SIZE_M, help="A plot's length along the lane.  [default: 3]"
    ),
    click.option(
        "--lane-spacing-m", type=SIZE_M, help="The distance between lane centres.  [default: 1.5]"
    ),
    click.option("--alley-width-m", type=SIZE_M, help="The width of an alley.  [default: 2]"),
    click.option(
        "--columns-run",
        type=click.Choice(["right", "left"]),
        help="Which way columns count up, seen from the first row.  [default: right]",
    ),
)

selection = combine_options(
    click.option(
        "--top",
        "top_fraction",
        type=FiniteFloatRange(0, 1, min_open=True, max_open=True),
        metavar="FRACTION",
        help="The fraction of the genotypes to select.  [default: 0.1]",
    ),
    click.option(
        "--low", multiple=True, metavar="TRAIT", help="Select low values of this trait, not high."
    ),
)
auxiliary = click.option(
    "--auxiliary",
    multiple=True,
    metavar="TRAIT",
    help="A trait that is read in more plots, and informs each --trait.",
)
index = click.option(
    "--index",
    type=CommaSeparatedList(_parse_trait_weight),
    metavar="yield=2,height=-1",
    help="Each trait's weight per genetic SD.  [default: 1 each, or -1 with --low]",
)

mission = combine_options(
    click.option(
        "--objective",
        type=click.Choice(OBJECTIVES),
        help="Map every plot, or select the top genotypes.  [default: map]",
    ),
    selection,
    click.option(
        "--budget",
        type=click.IntRange(1, MAX_BUDGET),
        help="Steps for each rover. A plot or alley costs 1, a lane change 2.  [default: 250]",
    ),
    click.option(
        "--stop-cost", type=FiniteFloatRange(0), help="Steps that a stop takes.  [default: 0]"
    ),
    click.option(
        "--stop-every",
        type=click.IntRange(1, 10**6),
        help="The strategy best stops at most once in this many steps.  [default: 15]",
    ),
    click.option(
        "--slack",
        type=click.IntRange(0, MAX_SLACK),
        help="Steps that maxent may add to each shortest path.  [default: 0]",
    ),
    click.option(
        "--return-to-base", is_flag=True, default=None, help="End the route at its start."
    ),
)

noise = combine_options(
    click.option(
        "--static-sd", type=NOISE_SD, help="A static reading's noise.  [default: 0.04 trait SDs]"
    ),
    click.option(
        "--mobile-sd", type=NOISE_SD, help="A mobile reading's noise.  [default: 0.2 trait SDs]"
    ),
)

strategy = click.option(
    "--strategy", type=click.Choice(STRATEGIES), help="The planning strategy.  [default: best]"
)
rovers = click.option(
    "--rovers",
    type=click.IntRange(1),
    help="The number of rovers. Each gets its own lanes.  [default: 1]",
)
reading_filters = combine_options(
    click.option(
        "--date",
        type=click.DateTime(["%Y-%m-%d"]),
        callback=lambda _context, _option, time: time and time.date(),
        help="Use only this day's readings.",
    ),
    click.option("--readings-sheet", help="The sheet of readings, if several have the trait."),
)
