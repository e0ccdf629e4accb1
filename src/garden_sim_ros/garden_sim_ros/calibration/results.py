"""Fitted curves, their measurements and the errors between them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from garden_core.arrays import FloatArray
from garden_sim_ros.calibration.growth import CurveAverager, RadiusMeasurements
from garden_sim_ros.calibration.soil import MoistureMeasurements


@dataclass
class GrowthResult:
    """Radii in m as [day, series]. `held_out` is from fits that excluded the series."""

    measured: RadiusMeasurements
    raw: FloatArray
    before: FloatArray
    fitted: FloatArray
    held_out: FloatArray

    def compute_errors(self, days: int | None = None) -> list[dict[str, Any]]:
        """Return per-species MAEs in cm over the first `days`, for the mean curve and plants."""
        days = len(self.raw) if days is None else days
        scored = np.arange(len(self.raw))[:, None] < days
        measured = self.measured.apply_mask(scored)
        curves = CurveAverager(measured)
        is_measured = ~np.isnan(measured.radius_m)
        before, fitted, held_out = (
            100 * (model - measured.radius_m) for model in (self.before, self.fitted, self.held_out)
        )
        rows = []
        for species_index in np.unique(curves.species):
            species_mask, points = (
                measured.species == species_index,
                curves.species == species_index,
            )
            rows.append(
                {
                    "species": measured.bed.species_names[species_index],
                    "plants": (is_measured & species_mask).any(axis=0).sum(),
                    "set_aside": (scored & species_mask & ~is_measured & ~np.isnan(self.raw)).sum(),
                    "before_mae_cm": abs(curves(before)[points]).mean(),
                    "mae_cm": abs(curves(fitted)[points]).mean(),
                    "plant_mae_cm": abs(fitted[is_measured & species_mask]).mean(),
                    "held_out_mae_cm": abs(held_out[is_measured & species_mask]).mean(),
                }
            )
        return rows

    def compute_mean_errors(self, days: int | None = None) -> dict[str, float]:
        """Return each error's mean over the species for which it is defined."""
        rows = self.compute_errors(days)
        columns = {key: [r[key] for r in rows if r[key] >= 0] for key in rows[0] if "mae" in key}
        return {key: float(np.mean(values or np.nan)) for key, values in columns.items()}

    def compute_mean_curves(self) -> dict[str, dict[str, np.ndarray]]:
        curves = CurveAverager(self.measured)
        radii = {"measured": self.measured.radius_m, "before": self.before, "fitted": self.fitted}
        columns = {"day": curves.age, **{f"{k}_cm": 100 * curves(v) for k, v in radii.items()}}
        return {
            self.measured.bed.species_names[species_index]: {
                key: values[curves.species == species_index] for key, values in columns.items()
            }
            for species_index in np.unique(curves.species)
        }


@dataclass
class SoilResult:
    """Moisture as [day, probe]."""

    moisture_data: MoistureMeasurements
    before: FloatArray
    fitted: FloatArray

    def compute_errors(self) -> dict[str, float]:
        return {
            name: float(np.nanmean(abs(model - self.moisture_data.moisture)))
            for name, model in (("before_moisture_mae", self.before), ("moisture_mae", self.fitted))
        }
