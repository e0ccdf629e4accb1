"""Runs the soil and growth fits, and cross-validates the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from garden_core.arrays import FloatArray
from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_sim_ros.calibration.growth import RadiusMeasurements, fit_growth
from garden_sim_ros.calibration.least_squares import FitResult
from garden_sim_ros.calibration.results import GrowthResult, SoilResult
from garden_sim_ros.calibration.simulation import simulate_mean_trajectory
from garden_sim_ros.calibration.soil import MoistureMeasurements, fit_soil
from garden_sim_ros.forecasting.measurements import MeasurementSet

FOLD_COUNT = 3
# The soil and growth fits depend on each other, so they alternate.
ALTERNATION_COUNT = 2


@dataclass
class CalibrationResult:
    """The fitted bed, each fitted parameter, the fit errors and notes for the user."""

    bed: Bed
    fitted: list[FitResult] = field(default_factory=list)
    growth: GrowthResult | None = None
    soil: SoilResult | None = None
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        result_dict: dict[str, Any] = {"species": {}, "soil": {}, "notes": self.notes}
        for row in self.fitted:
            values = (
                result_dict["species"].setdefault(row.species, {})
                if row.species
                else result_dict["soil"]
            )
            values[row.key] = row.value
            values.setdefault("sd", {})[row.key] = row.sd
        if self.growth:
            curves = self.growth.compute_mean_curves()
            for errors in self.growth.compute_errors():
                name = errors.pop("species")
                result_dict["species"][name] |= {**errors, "curve": curves[name]}
            result_dict |= self.growth.compute_mean_errors()
        return result_dict | (self.soil.compute_errors() if self.soil else {})


def count_fits(measurements: MeasurementSet) -> int:
    """Return how many times `calibrate_bed` calls `on_fit`."""
    return (
        ALTERNATION_COUNT * 2 + FOLD_COUNT
        if measurements.radii_m and _has_soil_data(measurements)
        else 1 + FOLD_COUNT * bool(measurements.radii_m)
    )


def calibrate_bed(
    measurements: MeasurementSet, bed: Bed | None, on_fit: Callable[[], object] = lambda: None
) -> CalibrationResult:
    """Fit species traits to radii, and the soil to probe readings and doses.

    Args:
        measurements: The measured radii, moisture and treatments.
        bed: The measured bed. If None, the result has one plant of each measured species.
        on_fit: Called after each fit, to report progress.

    Returns:
        The fitted bed and the fit's errors.

    Raises:
        InputError: `measurements` constrains neither a species nor the soil.
    """
    radius_data, raw = (
        RadiusMeasurements.from_measurements(measurements, bed)
        if measurements.radii_m
        else (None, np.zeros(0))
    )
    if radius_data and np.isnan(radius_data.radius_m).all():
        raise InputError("no plant has come up in these measurements, so there is nothing to fit")
    original = bed or (radius_data and radius_data.bed)
    if not (original and (radius_data or _has_soil_data(measurements))):
        raise InputError("nothing to fit: give radii, or both a probe log and a watering log")
    moisture_data = (
        MoistureMeasurements.from_measurements(measurements, original, radius_data)
        if _has_soil_data(measurements)
        else None
    )
    result = CalibrationResult(original)
    before = radius_data.simulate_radii({}) if radius_data else raw
    species_results: list[FitResult] = []
    for _ in range(ALTERNATION_COUNT if radius_data and moisture_data else 1):
        result.fitted = []
        if moisture_data:
            soil, result.fitted = fit_soil(result.bed.changed(soil=original.soil), moisture_data)
            result.bed = result.bed.changed(soil=soil)
            on_fit()
        if radius_data:
            radius_data = radius_data._replace(bed=radius_data.bed.changed(soil=result.bed.soil))
            traits, species_results = fit_growth(radius_data, species_results)
            result.bed = result.bed.changed(species=original.species | traits)
            result.fitted += species_results
            on_fit()
    if moisture_data:
        curves = (
            moisture_data.fill_missing_radii(variant).simulate_moisture(variant)
            for variant in (original, result.bed)
        )
        result.soil = SoilResult(moisture_data, *curves)
    if radius_data:
        held_out = _cross_validate(radius_data, species_results, on_fit)
        result.growth = GrowthResult(
            radius_data, raw, before, radius_data.simulate_radii(traits), held_out
        )
    result.notes = _collect_notes(measurements, result, bed is not None)
    return result


def _has_soil_data(measurements: MeasurementSet) -> bool:
    return bool(measurements.moisture and measurements.treatments)


def _cross_validate(
    radius_data: RadiusMeasurements, warm_start: Sequence[FitResult], on_fit: Callable[[], object]
) -> FloatArray:
    """Return out-of-fold predictions of the radii; NaN for a species with one plant."""
    species = radius_data.species
    used = ~np.isnan(radius_data.radius_m).all(axis=0)
    fold = np.full(len(species), -1)
    for index in np.unique(species):
        species_mask = used & (species == index)
        fold[species_mask] = (
            np.arange(species_mask.sum()) % FOLD_COUNT if species_mask.sum() > 1 else -1
        )
    predicted = np.full(radius_data.radius_m.shape, np.nan)
    for test_mask in (fold == index for index in range(FOLD_COUNT)):
        if test_mask.any():
            traits, _ = fit_growth(radius_data.apply_mask(~test_mask), warm_start)
            predicted[:, test_mask] = radius_data.simulate_radii(traits)[:, test_mask]
        on_fit()
    return predicted


def _collect_notes(
    measurements: MeasurementSet, result: CalibrationResult, has_bed: bool
) -> list[str]:
    notes = []
    if measurements.moisture and not measurements.treatments:
        notes.append("The soil was not fitted: that needs a watering log too.")
    if growth := result.growth:
        if has_bed and not measurements.matches_bed:
            notes.append(
                "The measured plants are not the bed's, so each was fitted as grown alone."
            )
        if not growth.measured.past_treatments:
            notes.append("With no watering log, plants are taken to have had the water they need.")
        elif deaths := round(
            simulate_mean_trajectory(
                result.bed, growth.measured.past_treatments, len(growth.raw)
            ).deaths
        ):
            notes.append(f"In the model, {deaths} plants die on the logged water; is any missing?")
        unfitted = {
            subject.species for subject in measurements.radii_m
        } - growth.compute_mean_curves().keys()
        notes += [f"No {name} came up, so its traits are unchanged." for name in sorted(unfitted)]
    return notes
