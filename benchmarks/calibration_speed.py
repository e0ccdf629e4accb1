"""CPU time and fit errors of `garden calibrate` on simulated beds of 10 plants per m².

python benchmarks/calibration_speed.py [--baseline OTHER_CHECKOUT/.venv/bin/garden]
"""

import json
import tempfile
from pathlib import Path

import click
import numpy as np
from command_timing import baseline_option, get_programs, measure_command
from simulator import make_random_bed

from garden_core.bed import bed_to_yaml
from garden_core.cli import print_table
from garden_core.tables import write_table
from garden_sim_ros.model import Batch, water_demand

# Plant counts and bed sizes in m. The first only fills the caches.
SIZES = {5: (1, 0.5), 125: (5, 2.5), 500: (10, 5), 2000: (20, 10)}
DAY_COUNT = 46
PERTURBED_TRAITS = ("max_radius_m", "germination_days", "water_use_efficiency")


def simulate_radius_table(bed):
    """Return daily radii with 5% noise, for traits up to 30% from the catalogue's."""
    rng = np.random.default_rng(1)
    species = {
        name: {
            key: getattr(bed.get_species(name), key) * rng.uniform(0.7, 1.3)
            for key in PERTURBED_TRAITS
        }
        for name in bed.species_names
    }
    batch = Batch.draw(bed.changed(species=species), [1])
    days = water_demand.replay_treatments(batch, (), range(DAY_COUNT))
    radius_m = np.array([batch.radius_m[0] for _ in days])
    day, plant_index = np.indices(radius_m.shape).reshape(2, -1)
    noisy_cm = 100 * radius_m.ravel() * rng.normal(1, 0.05, radius_m.size)
    return {"day": day, "plant": plant_index + 1, "radius_cm": noisy_cm.round(2)}


@click.command(help=__doc__)
@baseline_option
def main(baseline):
    programs = get_programs(baseline)
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        bed_path, table_path = Path(directory, "bed.yaml"), Path(directory, "radii.csv")
        arguments = ["calibrate", table_path, "--bed", bed_path, "--json", "--force"]
        arguments += ["--out", Path(directory, "fitted.yaml")]
        for plant_count, size_m in SIZES.items():
            bed = make_random_bed("random", size_m, plant_count)
            bed_path.write_text(bed_to_yaml(bed))
            write_table(table_path, simulate_radius_table(bed), overwrite=True)
            for name, program in programs.items():
                measured = measure_command([program, *arguments])
                result = json.loads(measured.stdout)
                errors = {key: value for key, value in result.items() if key.endswith("mae_cm")}
                rows.append(
                    {"plants": plant_count, "version": name, "cpu_s": measured.cpu_s, **errors}
                )
    print_table(rows[len(programs) :])


if __name__ == "__main__":
    main()
