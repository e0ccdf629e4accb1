"""Builds a forecast's initial state from a run directory or from measurement tables."""

import numpy as np

from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_core.records import GardenState, Stage, Treatment
from garden_core.storage.season_run import SeasonRun
from garden_sim_ros.calibration.outliers import ESTABLISHED_M, SEEDLING_M
from garden_sim_ros.calibration.simulation import simulate_mean_trajectory
from garden_sim_ros.forecasting.measurements import MeasurementSet
from garden_sim_ros.model.kernels.growth import MAX_RADIAL_FRACTION
from garden_sim_ros.sensing import PROBE_SD, RADIUS_SD_M

# The SD of the growth since a plant's last measurement, as a fraction of that growth.
GROWTH_SD_FRACTION = 0.3
# A probe's reading applies to plants within this distance.
PROBE_RANGE_M = 0.05


def load_state_from_run(
    run: SeasonRun, day: int | None
) -> tuple[Bed, GardenState, list[Treatment]]:
    store = run.store
    state = (
        store.get_latest_record(GardenState) if day is None else store.get_record(GardenState, day)
    )
    if state is None:
        when = "yet" if day is None else f"of day {day}"
        raise InputError(f"{run.directory}: the season has no estimate {when}")
    bed = store.get_bed()
    bed = bed.changed(plants=bed.plants[: len(state.radius_m)])
    return bed, state, store.get_records(Treatment, 0, state.day)


def load_state_from_measurements(
    bed: Bed, measurements: MeasurementSet, day: int | None
) -> tuple[GardenState, list[Treatment]]:
    """Extrapolate each plant's latest radius to `day`. Unmeasured values are NaN."""
    if day is None:
        measured = [
            max(days) for days in (*measurements.radii_m.values(), *measurements.moisture.values())
        ]
        day = max(measured or [max(measurements.treatments, default=-1) + 1])
    measurements = measurements.truncate_after(day)
    count = len(bed.plants)
    past_treatments = list(measurements.treatments.values())
    expected = simulate_mean_trajectory(bed, past_treatments, day + 1)
    radius_m, radius_sd_m, moisture = np.full((3, count), np.nan)
    stage = expected.stage[day]
    for plant_id, radii in measurements.radii_m.items():
        plant = plant_id.plant_index
        measured_day = max(radii)
        expected_at_measurement, expected_radius = expected.radius_m[[measured_day, day], plant]
        if radii[measured_day] >= 0.005:
            growth = (expected_radius - expected_at_measurement) * min(
                radii[measured_day] / max(expected_at_measurement, 0.01), 1
            )
            radius_m[plant] = max(radii[measured_day] + growth, 0.01)
            radius_sd_m[plant] = np.hypot(RADIUS_SD_M, GROWTH_SD_FRACTION * growth)
            outlived = stage[plant] == Stage.DEAD and measured_day == day
            stage[plant] = Stage.REPRODUCTIVE if outlived else max(stage[plant], Stage.GROWING)
        elif max(radii.values()) >= SEEDLING_M or expected_at_measurement > 2 * ESTABLISHED_M:
            radius_m[plant], radius_sd_m[plant], stage[plant] = 0, 0, Stage.DEAD
        elif measured_day == day and stage[plant] <= Stage.GROWING:
            radius_m[plant], radius_sd_m[plant], stage[plant] = 0, 0, Stage.GERMINATING
    for position, readings in measurements.moisture.items():
        near = np.hypot(*(bed.positions_m - position).T) <= PROBE_RANGE_M
        moisture[near] = readings.get(day, np.nan)
    state = GardenState(
        day=day,
        photographed=False,
        radius_m=radius_m,
        radius_sd_m=radius_sd_m,
        height_m=radius_m * (1 - MAX_RADIAL_FRACTION) / MAX_RADIAL_FRACTION,
        stage=stage,
        flags=np.zeros(count, np.uint8),
        visible_share=np.full(count, np.nan),
        moisture=moisture,
        moisture_sd=np.full(count, PROBE_SD),
        moisture_trusted=~np.isnan(moisture),
        cover=np.full(len(bed.species_names) + 1, np.nan),
    )
    return state, past_treatments
