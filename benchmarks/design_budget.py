"""Run time and memory of `garden bed design` on 2,000 plants in 200 m² of loam.

python benchmarks/design_budget.py [--baseline OTHER_CHECKOUT/.venv/bin/garden]
"""

import json
import tempfile
from pathlib import Path

import click
from command_timing import GARDEN, baseline_option, measure_command

from garden_core.cli import print_table

SPECIES = ("kale:300", "lettuce:500", "beet:500", "basil:300", "radish:400")


@click.command(help=__doc__)
@baseline_option
def main(baseline):
    runs = {"default": [GARDEN], "--time-limit 60": [GARDEN, "--time-limit", "60"]}
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "bed.yaml")
        measure_command([GARDEN, "bed", "new", "--size", "20x10", *SPECIES, "--out", path])
        for name, (program, *options) in (
            runs | ({"baseline": [baseline]} if baseline else {})
        ).items():
            *costs, stdout = measure_command(
                [program, "bed", "design", path, "--force", "--json", *options]
            )
            scores = {key: json.loads(stdout)[key]["canopy_sum"] for key in ("before", "after")}
            rows.append(
                {
                    "run": name,
                    **dict(zip(("wall_s", "cpu_s", "peak_mb"), costs, strict=True)),
                    **scores,
                }
            )
    print_table(rows)


if __name__ == "__main__":
    main()
