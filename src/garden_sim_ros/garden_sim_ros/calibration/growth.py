"""Fits species' traits to measured radii."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, IntArray
from garden_core.bed import Bed, Species, bed_from_dict
from garden_core.bed.schema import MAX_DAYS
from garden_core.bed.species import get_catalogue
from garden_core.records import Treatment
from garden_sim_ros.calibration.least_squares import (
    FitParameter,
    FitResult,
    fit_least_squares,
    round_significant,
)
from garden_sim_ros.calibration.outliers import remove_dropouts
from garden_sim_ros.calibration.simulation import (
    MIN_MEMBER_COUNT,
    simulate_mean_trajectory,
    stack_series,
)
from garden_sim_ros.forecasting.measurements import MeasurementSet
from garden_sim_ros.model.kernels.growth import MAX_RADIAL_FRACTION

# The initial traits of a species that is in neither the catalogue nor the bed file.
DEFAULT_SPECIES = {
    "max_radius_m": 0.25,
    "germination_days": 7,
    "maturation_days": 60,
    "reproductive_days": 10,
    "senescence_days": 18,
    "water_use_efficiency": 0.15,
}
# The SD of one plant about its species' mean: a constant term, and a fraction of the radius.
SCATTER_M, SCATTER_FRACTION = 0.007, 0.15
# A species has wilted once its mean radius stays below this fraction of its peak.
WILTED_FRACTION = 0.6
# A central difference is the mean slope over ± one step, so it holds for a move of that size.
JACOBIAN_REUSE_STEPS = 1.0


class RadiusMeasurements(NamedTuple):
    """`radius_m[day, series]`, and the index in `bed` of the plant that models each series."""

    bed: Bed
    past_treatments: Sequence[Treatment]
    radius_m: FloatArray
    plant: IntArray

    @classmethod
    def from_measurements(
        cls, measurements: MeasurementSet, bed: Bed | None
    ) -> tuple[Self, FloatArray]:
        """Return the measurements without dropouts, and the raw radii."""
        plant_ids = list(measurements.radii_m)
        raw = stack_series(list(measurements.radii_m.values()))
        species_names = np.array([plant_id.species for plant_id in plant_ids])
        cleaned = remove_dropouts(raw, species_names)
        if bed and measurements.matches_bed:
            plants = np.array([plant_id.plant_index for plant_id in plant_ids])
            return cls(bed, list(measurements.treatments.values()), cleaned, plants), raw
        peaks = np.nan_to_num(cleaned).max(axis=0)
        max_radius = {
            species_name: np.median(peaks[species_names == species_name])
            for species_name in species_names.tolist()
        }
        isolated_bed = _make_isolated_bed(max_radius, bed)
        return cls(
            isolated_bed,
            (),
            cleaned,
            np.array([*map(isolated_bed.species_names.index, species_names)]),
        ), raw

    @property
    def species(self) -> IntArray:
        return self.bed.species_index[self.plant]

    @property
    def age(self) -> IntArray:
        """[day, series]: days since sowing."""
        sown = np.array([plant.sow_day for plant in self.bed.plants])[self.plant]
        return np.arange(len(self.radius_m))[:, None] - sown

    def apply_mask(self, mask: BoolArray) -> Self:
        return self._replace(radius_m=np.where(mask, self.radius_m, np.nan))

    def simulate_radii(
        self, traits: Mapping[str, Species], min_member_count: int = MIN_MEMBER_COUNT
    ) -> FloatArray:
        bed = self.bed.changed(species=self.bed.species | dict(traits))
        trajectory = simulate_mean_trajectory(
            bed, self.past_treatments, len(self.radius_m), min_member_count
        )
        return trajectory.radius_m[:, self.plant]


class CurveAverager:
    """Averages [day, series] arrays over the measured plants of each species and age."""

    def __init__(self, measured: RadiusMeasurements) -> None:
        self._is_measured = ~np.isnan(measured.radius_m)
        species = np.broadcast_to(measured.species, self._is_measured.shape)[self._is_measured]
        span = 4 * MAX_DAYS
        codes = species * span + measured.age[self._is_measured] + MAX_DAYS
        points, self._point, self.count = np.unique(codes, return_inverse=True, return_counts=True)
        self.species, self.age = points // span, points % span - MAX_DAYS

    def __call__(self, values: FloatArray) -> FloatArray:
        return np.bincount(self._point, values[self._is_measured]) / self.count


def fit_growth(
    measured: RadiusMeasurements, warm_start: Sequence[FitResult] = ()
) -> tuple[dict[str, Species], list[FitResult]]:
    """Fit the traits of every species that has measurements.

    Values in `warm_start` replace the optimizer's initial guess. They do not change the prior.
    """
    bed, species_names = measured.bed, measured.bed.species_names
    start_values = {(row.species, row.key): row.value for row in warm_start}
    curves = CurveAverager(measured)
    observed = curves(measured.radius_m)
    sd = (SCATTER_M + SCATTER_FRACTION * observed) / np.sqrt(curves.count)
    parameters, start = [], []
    for species_index in np.unique(curves.species).tolist():
        species_mask = curves.species == species_index
        name = species_names[species_index]
        prior = bed.get_species(name)
        for key, guess in _estimate_initial_traits(
            prior, curves.age[species_mask], observed[species_mask]
        ).items():
            parameters.append(_make_parameter(key, getattr(prior, key), guess, species_index))
            start.append(start_values.get((name, key), guess))

    def build_traits(values: Sequence[float] | FloatArray) -> dict[str, Species]:
        changes: dict[str, dict[str, float]] = {}
        for parameter, value in zip(parameters, values, strict=True):
            changes.setdefault(species_names[parameter.group], {})[parameter.key] = float(value)
        return {
            name: bed.get_species(name).model_copy(update=keys) for name, keys in changes.items()
        }

    def compute_residuals(
        values: FloatArray, min_member_count: int = MIN_MEMBER_COUNT
    ) -> FloatArray:
        radius_m = measured.simulate_radii(build_traits(values), min_member_count)
        return (curves(radius_m) - observed) / sd

    if not parameters:
        return {}, []
    values, sds = fit_least_squares(
        compute_residuals,
        curves.species,
        parameters,
        np.array(start),
        partial(compute_residuals, min_member_count=1),
        JACOBIAN_REUSE_STEPS,
    )
    fitted = [
        FitResult(
            species_names[parameter.group],
            parameter.key,
            parameter.prior,
            round_significant(value),
            value_sd,
        )
        for parameter, value, value_sd in zip(parameters, values, sds, strict=True)
    ]
    return build_traits([row.value for row in fitted]), fitted


def _estimate_initial_traits(
    prior: Species, age: IntArray, radius_m: FloatArray
) -> dict[str, float]:
    """Return initial values for the traits that a species' mean growth curve constrains."""
    peak = radius_m.max()
    emergence_age = age[radius_m >= min(0.007, peak)][0]
    pre_emergence_ages = age[age < emergence_age]
    germination = (
        (pre_emergence_ages[-1] + emergence_age) / 2
        if len(pre_emergence_ages)
        else min(prior.germination_days, emergence_age)
    )
    max_radius = max(1.15 * peak, prior.max_radius_m if peak < 0.03 else 0)
    # Unconstrained growth is logistic from 1 cm. Its rate follows from the time to half the peak.
    half = max(peak / 2, 0.011)
    odds = half / (max_radius - half) * (max_radius / 0.01 - 1)
    days = max(age[np.argmax(radius_m >= peak / 2)] - germination, 1)
    guess = {
        "max_radius_m": max_radius,
        "germination_days": germination,
        "water_use_efficiency": np.log(odds) / days / (MAX_RADIAL_FRACTION * np.sqrt(np.pi)),
    }
    if age[-1] > age[radius_m.argmax()] and radius_m[-3:].max() < WILTED_FRACTION * peak:
        wilting_age = age[radius_m >= 0.9 * peak][-1]
        guess["maturation_days"] = max(wilting_age - prior.reproductive_days, wilting_age / 2)
        guess["senescence_days"] = prior.senescence_days
    elif age[-1] > prior.maturation_days:
        guess["maturation_days"] = max(age[-1] - prior.reproductive_days, prior.maturation_days)
    return guess


def _make_parameter(key: str, prior: float, guess: float, species: int) -> FitParameter:
    low, high = {
        "max_radius_m": (0.02, 2),
        "water_use_efficiency": (0.005, 2),
        "germination_days": (1, 365),
    }.get(key, (1, MAX_DAYS))
    step = 0.04 * guess
    if key.endswith("_days"):
        step = 0.5 if key == "germination_days" else 1
    return FitParameter(key, prior, max(prior, guess) / 2, max(step, low / 10), low, high, species)


def _make_isolated_bed(peak_radii_m: Mapping[str, float], bed: Bed | None) -> Bed:
    """Return a bed with one isolated plant of each species and the soil of `bed`."""
    columns = int(np.ceil(np.sqrt(len(peak_radii_m))))
    rows = -(-len(peak_radii_m) // columns)
    pitch = round(float(np.clip(2 * max(peak_radii_m.values()), 0.5, 14 / columns)), 2)
    bed_species = bed.species if bed else {}
    new = {name: DEFAULT_SPECIES for name in peak_radii_m if name not in get_catalogue()}
    plants = [
        {
            "species": name,
            "x_m": round((i % columns + 0.5) * pitch, 3),
            "y_m": round((i // columns + 0.5) * pitch, 3),
        }
        for i, name in enumerate(peak_radii_m)
    ]
    keys = bed.model_dump(include={"soil", "max_dose_ml"}, exclude_unset=True) if bed else {}
    size_m = [round(columns * pitch, 2), round(rows * pitch, 2)]
    return bed_from_dict({"size_m": size_m, "species": new | bed_species, "plants": plants, **keys})
