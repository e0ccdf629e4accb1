"""CPU time and peak memory of `garden survey map` on generated fields with every plot read.

python benchmarks/survey_map.py [--baseline OTHER_CHECKOUT/.venv/bin/garden]
"""

import tempfile
from pathlib import Path

import click
from command_timing import baseline_option, get_programs, measure_command

from garden_core.cli import print_table
from garden_core.tables import write_table
from phenotyping_planner.field.synthetic import generate_field

# Ranges and lanes. The first size only fills the caches.
SIZES = [(5, 10), (50, 100), (200, 250)]


@click.command(help=__doc__)
@baseline_option
def main(baseline):
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "field.csv")
        arguments = ["survey", "map", path, "--trait", "height", "--genotype", "gen"]
        arguments += ["--out", Path(directory, "map"), "--force"]
        for size in SIZES:
            field, truth = generate_field(*size)
            columns = {"row": field.row, "col": field.col, "gen": field.genotypes, "height": truth}
            write_table(path, columns, overwrite=True)
            rows.append(row := {"plots": len(field)})
            for name, program in get_programs(baseline).items():
                measured = measure_command([program, *arguments])
                row[f"{name} s"], row[f"{name} MB"] = measured.cpu_s, measured.peak_mb
    print_table(rows[1:])


if __name__ == "__main__":
    main()
