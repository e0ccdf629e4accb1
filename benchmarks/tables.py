"""Reading a table into typed columns, beside the bare libraries on the same files.

python benchmarks/tables.py
"""

import csv
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from python_calamine import CalamineWorkbook

from garden_core.cli import print_table
from garden_core.tables import LENGTH_M, read_table, write_table


def read_with_polygarden(path):
    table = read_table(path, ["plant", "day", "radius"])
    return table.texts("plant"), table.get_integers("day"), table.quantities("radius", LENGTH_M)


def read_with_bare_library(path):
    """With no checks, for a file known to be clean."""
    if path.suffix == ".csv":
        rows = list(csv.reader(path.read_text().splitlines()))
    else:
        rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    plants, days, radii = zip(*rows[1:], strict=True)
    return plants, np.array(days, int), np.array(radii, float) / 100


def measure_cpu_ms(read, path):
    times = []
    for _ in range(3):
        start = time.process_time()
        read(path)
        times.append(1000 * (time.process_time() - start))
    return min(times)


def main():
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as directory:
        for count in (5_000, 50_000):
            columns = {
                "plant": [f"kale {index % 500}" for index in range(count)],
                "day": np.arange(count) // 500,
                "radius_cm": rng.uniform(0, 40, count).round(2),
            }
            for extension in ("csv", "xlsx"):
                write_table(path := Path(directory, f"{count}.{extension}"), columns)
                row = {"file": path.name, "ours_ms": measure_cpu_ms(read_with_polygarden, path)}
                row["bare_ms"] = measure_cpu_ms(read_with_bare_library, path)
                tracemalloc.start()
                read_with_polygarden(path)
                rows.append(row | {"peak_mb": tracemalloc.get_traced_memory()[1] / 1e6})
                tracemalloc.stop()
    print_table(rows)


if __name__ == "__main__":
    main()
