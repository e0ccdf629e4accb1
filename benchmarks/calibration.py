"""Fits species to measured radii and scores days 1 to 35, beside the catalogue's own traits.

python benchmarks/calibration.py radii.csv

The table has the columns species, plant, day and radius_cm; docs/calibration.md names a source.
"""

import argparse
import time

import numpy as np

from garden_core.cli import print_table
from garden_sim_ros.calibration.calibrate import calibrate_bed
from garden_sim_ros.calibration.growth import CurveAverager
from garden_sim_ros.forecasting.measurements import MeasurementSet

SCORED_DAYS = 36


def compute_curve_mae_cm(measured, model):
    curves = CurveAverager(measured)
    error = 100 * abs(curves(model - measured.radius_m))
    return np.mean(
        [
            error[curves.species == species_index].mean()
            for species_index in np.unique(curves.species)
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("radii")
    measurements = MeasurementSet.from_tables([parser.parse_args().radii], None)
    started = time.process_time()
    growth = calibrate_bed(measurements, None).growth
    print(
        f"Four fits (all plants, then each third held out): {time.process_time() - started:.0f} s"
    )
    print_table(
        [
            *growth.compute_errors(SCORED_DAYS),
            {"species": "mean", **growth.compute_mean_errors(SCORED_DAYS)},
        ]
    )
    scored = np.arange(len(growth.raw))[:, None] < SCORED_DAYS
    cleaned, raw = (
        growth.measured.apply_mask(scored),
        growth.measured._replace(radius_m=growth.raw).apply_mask(scored),
    )
    print(
        f"Mean curves of held-out plants: {compute_curve_mae_cm(cleaned, growth.held_out):.2f} cm"
    )
    raw_mae_cm = compute_curve_mae_cm(raw, growth.fitted)
    print(f"Mean curves with lost plants counted as 0 cm: {raw_mae_cm:.2f} cm")


if __name__ == "__main__":
    main()
