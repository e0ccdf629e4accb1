"""Options and output that all commands share. Results go to stdout, progress to stderr."""

import json
import math
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from tqdm import tqdm

FILE_TYPE = click.Path(dir_okay=False, path_type=Path)
DIRECTORY_TYPE = click.Path(file_okay=False, path_type=Path)
PROGRESS_LOCK = threading.RLock()

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
force_option = click.option("--force", is_flag=True, help="Replace files that exist.")
bed_option = click.option(
    "--bed",
    default="thesis_b",
    show_default=True,
    metavar="FILE",
    help="A bed file, or the name of an example bed.",
)
run_option = click.option(
    "--run",
    "run_directory",
    metavar="DIR",
    help="The season's run directory.  [default: this machine's only season on hardware]",
)
settings_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NODE.PARAMETER=VALUE",
    help="Set a node's parameter, such as dashboard.port=9000.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True, help="Random seed."
)


class FiniteFloatRange(click.FloatRange):
    """A `FloatRange` that also rejects NaN and infinity."""

    name = "number"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number", param, ctx)
        return number


def combine_options(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several options as one decorator."""

    def apply_options(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply_options


def print_json(result: Mapping[str, Any]) -> None:
    click.echo(json.dumps(to_json_compatible(result), allow_nan=False))


def to_json_compatible(value: Any) -> Any:
    """`value` in JSON's own types. JSON has no NaN, so a missing number becomes null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): to_json_compatible(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_compatible(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    from tabulate import tabulate

    click.echo(tabulate(to_json_compatible(rows), headers="keys", floatfmt=".4g", missingval="-"))


def create_progress_bar(
    total: int | None, unit: str, description: str = "", initial: int = 0
) -> tqdm[Any]:
    """A progress bar, which redraws rarely when stderr is a log."""
    interval_s = 0.1 if sys.stderr.isatty() else 10
    return _load_tqdm()(
        total=total, unit=unit, desc=description, initial=initial, mininterval=interval_s
    )


def print_progress_message(message: str) -> None:
    """Print on stderr, above any progress bar."""
    _load_tqdm().write(message, sys.stderr)


def _load_tqdm() -> type[tqdm[Any]]:
    from tqdm import tqdm

    # The default lock is a multiprocessing one, which starts a resource tracker process.
    tqdm.set_lock(PROGRESS_LOCK)
    return tqdm
