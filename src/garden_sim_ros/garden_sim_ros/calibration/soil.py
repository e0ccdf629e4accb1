"""Fits soil parameters to probe readings, given the watering log."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.bed.soil import Soil
from garden_core.records import Treatment
from garden_sim_ros.calibration.growth import RadiusMeasurements
from garden_sim_ros.calibration.least_squares import (
    FitParameter,
    FitResult,
    fit_least_squares,
    round_significant,
)
from garden_sim_ros.calibration.outliers import ESTABLISHED_M
from garden_sim_ros.calibration.simulation import (
    simulate_mean_trajectory,
    simulate_probe_moisture,
    stack_series,
)
from garden_sim_ros.forecasting.measurements import MeasurementSet
from garden_sim_ros.sensing import PROBE_SD

# The minimum of capacity minus wilting point, in m³/m³.
MIN_AVAILABLE_CAPACITY = 0.02
MAX_ROUNDS = 8


class MoistureMeasurements(NamedTuple):
    """`moisture[day, probe]` at `positions_m`, and `radius_m[day, plant]`, NaN if unmeasured."""

    positions_m: Sequence[tuple[float, float]]
    moisture: FloatArray
    past_treatments: Sequence[Treatment]
    radius_m: FloatArray

    @classmethod
    def from_measurements(
        cls, measurements: MeasurementSet, bed: Bed, measured: RadiusMeasurements | None
    ) -> Self:
        readings = stack_series(list(measurements.moisture.values()))
        radius_m = np.full((len(readings), len(bed.plants)), np.nan)
        if measured and measurements.matches_bed:
            for plant, radii in zip(measured.plant, measured.radius_m.T, strict=True):
                if len(days := np.flatnonzero(radii >= ESTABLISHED_M)):
                    every_day = np.arange(len(readings))
                    radius_m[:, plant] = np.interp(every_day, days, radii[days], np.nan, np.nan)
        return cls(
            list(measurements.moisture), readings, list(measurements.treatments.values()), radius_m
        )

    def fill_missing_radii(self, bed: Bed) -> Self:
        """Return a copy whose unmeasured radii are simulated on `bed`."""
        simulated = simulate_mean_trajectory(bed, self.past_treatments, len(self.moisture)).radius_m
        return self._replace(radius_m=np.where(np.isnan(self.radius_m), simulated, self.radius_m))

    def simulate_moisture(self, bed: Bed) -> FloatArray:
        probed_bed = bed.changed(probes=[{"x_m": x, "y_m": y} for x, y in self.positions_m])
        return simulate_probe_moisture(probed_bed, self.past_treatments, self.radius_m)


def fit_soil(bed: Bed, moisture_data: MoistureMeasurements) -> tuple[Soil, list[FitResult]]:
    """Fit the soil. Radii are updated only between fits, as their response is discontinuous.

    The wetted radius is not fitted: at a probe, it is confounded with the soil depth.
    """
    soil = bed.soil
    is_measured = ~np.isnan(moisture_data.moisture)
    driest, wettest = np.quantile(moisture_data.moisture[is_measured], [0.01, 0.99])
    use_key, max_use = ("water_use_mm", 20) if soil.water_use_mm else ("uptake_share", 4)
    nominal_use = getattr(soil, use_key)
    parameters = [
        FitParameter("depth_m", soil.depth_m, 0.2, 0.005, 0.02, 2),
        FitParameter("capacity", soil.capacity, 0.1, 0.002, 2 * MIN_AVAILABLE_CAPACITY, 0.9),
        FitParameter("wilting_point", soil.wilting_point, 0.05, 0.002, 0, 0.8),
        FitParameter("initial_moisture", soil.start_moisture, 0.1, 0.002, 0, 0.9),
        FitParameter("evaporation", soil.evaporation, 0.05, 0.001, 0, 0.5),
        FitParameter(
            use_key, nominal_use, max(nominal_use, 1), max(nominal_use, 0.25) / 50, 0.01, max_use
        ),
    ]
    # Start the limits near the readings' range, because the gradient is zero far from it.
    keys = {parameter.key: parameter.prior for parameter in parameters} | {
        "capacity": np.clip(soil.capacity, wettest, wettest + 0.03),
        "wilting_point": max(min(soil.wilting_point, driest - PROBE_SD), 0.002),
        "initial_moisture": np.nanmean(moisture_data.moisture[is_measured.any(axis=1)][0]),
    }

    def build_bed(values: FloatArray) -> Bed:
        return bed.changed(soil=_update_soil(soil, dict(zip(keys, values.tolist(), strict=True))))

    def compute_residuals(completed_data: MoistureMeasurements, values: FloatArray) -> FloatArray:
        return (completed_data.simulate_moisture(build_bed(values)) - moisture_data.moisture)[
            is_measured
        ] / PROBE_SD

    values = np.array([*keys.values()])
    groups = np.zeros(is_measured.sum(), int)
    for _ in range(MAX_ROUNDS):
        completed_data = moisture_data.fill_missing_radii(build_bed(values))
        previous_values = values
        values, sds = fit_least_squares(
            partial(compute_residuals, completed_data), groups, parameters, values
        )
        if (abs(values - previous_values) < sds).all():
            break
    best = build_bed(np.array([round(round_significant(value), 4) for value in values])).soil
    return best, [
        FitResult(None, parameter.key, parameter.prior, getattr(best, parameter.key), sd)
        for parameter, sd in zip(parameters, sds, strict=True)
    ]


def _update_soil(soil: Soil, keys: Mapping[str, float]) -> Soil:
    """Enforce wilting point ≤ initial moisture ≤ capacity, which box bounds cannot express."""
    wilting_point = min(keys["wilting_point"], round(keys["capacity"] - MIN_AVAILABLE_CAPACITY, 4))
    start = min(max(keys["initial_moisture"], wilting_point), keys["capacity"])
    return soil.model_copy(
        update={**keys, "wilting_point": wilting_point, "initial_moisture": start}
    )
