"""FAO-56's dual crop coefficient water balance for the ground of each plant."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, IntArray, stack_padded
from garden_core.bed import Bed
from garden_core.irrigation import fao56
from garden_core.irrigation.canopy import CanopyModel
from garden_core.irrigation.et0 import DAYS_PER_YEAR
from garden_core.irrigation.parameters import BalanceParameters
from garden_core.irrigation.probe_filter import DEPLETION, LOG_FACTOR, ProbeFilter
from garden_core.irrigation.zones import get_ground_zones
from garden_core.records.weather import ET0, RAIN, TMAX, TMIN

ML_PER_MM_M2 = 1000.0
MIN_AREA_M2 = 1e-4
# Rain of this depth wets the whole surface, not only the ground under the nozzle.
WETTING_RAIN_MM = 3.0
# After the last measured ET0, the assumed one returns to the typical one with this daily factor.
ET0_PERSISTENCE = 0.85
MAX_LOG_FACTOR = np.log(2.0)
# The weight of a probe's correction for a species other than the one that it stands by.
OTHER_SPECIES_WEIGHT = 0.5
# A probe tells whether the soil is saturated, or below the moisture floor, up to this distance.
PROBE_RANGE_M = 0.75


class DailyFluxes(NamedTuple):
    """Unstressed rates in mm a day over each plant's ground."""

    transpiration_mm: FloatArray
    evaporation_mm: FloatArray
    # The fraction of the ground from which water evaporates.
    evaporating_fraction: FloatArray


class SoilWaterBalance:
    """Tracks the depletion of each plant's root zone and surface layer. Arrays are [bed, plant].

    Each morning, call `assimilate_measurements`; once the day is over, call `advance_day`.

    Args:
        beds: The beds. One without a soil preset is taken to be loam.
        repeats: The number of consecutive rows for each bed.

    Attributes:
        day: The day that starts now.
        depletion_mm: The water missing from field capacity in the root zone.
        surface_depletion_mm: The same for the surface layer, where it was last wetted.
        probe_moisture: Today's reading of the nearest probe in range, in m³/m³, or NaN.
    """

    def __init__(self, beds: Sequence[Bed], repeats: int = 1) -> None:
        self.parameters = parameters = BalanceParameters.from_beds(beds, repeats)
        self.canopy = CanopyModel(parameters)
        self.day = 0
        shape = parameters.sow_day.shape
        self._zones = [get_ground_zones(bed) for bed in beds]
        self._repeats = repeats
        probe_positions_m = stack_padded([bed.probe_positions_m[None] for bed in beds])
        offset_m = parameters.position_m[:, :, None] - probe_positions_m.repeat(repeats, 0)[:, None]
        self._probe_distance_m = np.linalg.norm(offset_m, axis=-1)
        probe_counts = np.repeat([len(bed.probe_positions_m) for bed in beds], repeats)
        self._probe_exists = np.arange(probe_positions_m.shape[1]) < probe_counts[:, None]
        self._probe_filter = ProbeFilter((shape[0], probe_positions_m.shape[1]))
        self.in_ground: BoolArray = np.zeros(shape, bool)
        self.area_m2 = np.full(shape, MIN_AREA_M2)
        self._update_plant_state()
        self.depletion_mm = parameters.initial_depletion_fraction * self.available_mm
        self.surface_depletion_mm = np.zeros(shape) + parameters.evaporable_mm
        self._wetted_fraction = np.ones(shape)
        self._log_factor = np.zeros(shape)
        self._et0_anomaly_mm = np.zeros((shape[0], 1))
        self._was_rain_known = np.ones((shape[0], 1), bool)
        self.probe_moisture = np.full(shape, np.nan)

    @property
    def available_mm(self) -> FloatArray:
        """The root zone's total available water (TAW)."""
        return self.parameters.available_mm_per_m * self.root_depth_m

    @property
    def nozzle_fraction(self) -> FloatArray:
        """The fraction of each plant's ground that a dose wets."""
        return np.minimum(self.parameters.wetted_area_m2 / self.area_m2, 1)

    def fill_et0_mm(self, et0_mm: FloatArray) -> FloatArray:
        """Replace NaN in today's ET0 [bed, 1] by the typical value, shifted by recent weather."""
        typical_mm = self.parameters.typical_et0_mm[:, self.day % DAYS_PER_YEAR, None]
        return np.where(np.isnan(et0_mm), np.maximum(typical_mm + self._et0_anomaly_mm, 0), et0_mm)

    def compute_fluxes(self, et0_mm: FloatArray) -> DailyFluxes:
        """Return today's rates for a reference evapotranspiration of `et0_mm` [bed, 1]."""
        parameters = self.parameters
        density = fao56.compute_density_coefficient(self.cover, parameters.height_m)
        initial = fao56.INITIAL_CROP_COEFFICIENT
        basal = initial + density * (parameters.crop_coefficient - initial)
        maximum = np.maximum(fao56.MAX_CROP_COEFFICIENT, basal + 0.05)
        # Equation 76: foliage shades less of the ground than its outline encloses.
        shaded = ((basal - initial) / (maximum - initial)).clip(0) ** (1 + parameters.height_m / 2)
        evaporating = np.minimum(1 - shaded, self._wetted_fraction).clip(0.01)
        remaining_mm = parameters.evaporable_mm - self.surface_depletion_mm
        reduction = remaining_mm / (parameters.evaporable_mm - parameters.readily_evaporable_mm)
        evaporation = np.minimum(reduction.clip(0, 1) * (maximum - basal), evaporating * maximum)
        scaled_et0_mm = et0_mm * np.exp(self._log_factor)
        evaporation_mm = evaporation * parameters.evaporation_factor * scaled_et0_mm
        return DailyFluxes(basal * scaled_et0_mm, evaporation_mm, evaporating)

    def advance_day(self, dose_ml: FloatArray, weather: FloatArray) -> None:
        """Apply the day that has ended.

        Args:
            dose_ml: The water that each plant received.
            weather: [bed, field] in the order of `WEATHER_FIELDS`; NaN where unknown.
        """
        parameters = self.parameters
        weather = weather[..., None]
        rain_mm = np.nan_to_num(weather[:, RAIN])
        et0_mm = self.fill_et0_mm(weather[:, ET0])
        # A trial's factor is relative to full irrigation, so the balance must not make up for it.
        full_dose_ml = dose_ml / np.where(parameters.dose_factor > 0, parameters.dose_factor, 1)
        irrigation_mm = full_dose_ml / self.area_m2 / ML_PER_MM_M2
        self._wetted_fraction = np.where(
            rain_mm >= WETTING_RAIN_MM,
            1,
            np.where(irrigation_mm > 0, self.nozzle_fraction, self._wetted_fraction),
        )
        fluxes = self.compute_fluxes(et0_mm)
        # Stress is not deducted: it would let an underestimated depletion justify itself.
        et_mm = fluxes.transpiration_mm * self.in_ground + fluxes.evaporation_mm
        inflow_mm = rain_mm + irrigation_mm
        depletion_mm = self.depletion_mm + et_mm - inflow_mm
        self.depletion_mm = depletion_mm.clip(0, self.available_mm)
        surface_inflow_mm = rain_mm + irrigation_mm / self.nozzle_fraction
        self.surface_depletion_mm = np.minimum(
            np.maximum(self.surface_depletion_mm - surface_inflow_mm, 0)
            + fluxes.evaporation_mm / fluxes.evaporating_fraction,
            parameters.evaporable_mm,
        )
        self._was_rain_known = ~np.isnan(weather[:, RAIN])
        is_et0_known = ~np.isnan(weather[:, ET0])
        self._probe_filter.predict_covariance(
            self._get_at_probes(et_mm),
            self._get_at_probes(inflow_mm),
            self._get_at_probes(depletion_mm),
            is_et0_known,
            self._was_rain_known,
        )
        anomaly_mm = et0_mm - parameters.typical_et0_mm[:, self.day % DAYS_PER_YEAR, None]
        self._et0_anomaly_mm = np.where(
            is_et0_known, (anomaly_mm + self._et0_anomaly_mm) / 2, ET0_PERSISTENCE * anomaly_mm
        )
        self.canopy.advance_day(self.in_ground, (weather[:, TMIN] + weather[:, TMAX]) / 2)
        self.day += 1
        self.probe_moisture = np.full(self.in_ground.shape, np.nan)
        self._update_plant_state()

    def assimilate_measurements(self, radius_m: FloatArray, probe_moisture: FloatArray) -> None:
        """Correct the state with this morning's measurements. NaN is no measurement.

        Args:
            radius_m: [bed, plant], from a photo.
            probe_moisture: [bed, probe] in m³/m³, taken as the mean of the root zone.
        """
        self.canopy.set_measured_radius(radius_m)
        self._update_plant_state()
        # A probe in a trial group says nothing about plants that are watered normally.
        is_usable = self._get_at_probes(self.parameters.is_control & self.in_ground)
        probe_moisture = np.where(is_usable & self._probe_exists, probe_moisture, np.nan)
        if not np.isnan(probe_moisture).all():
            self._assimilate_probes(probe_moisture)

    def _assimilate_probes(self, measured: FloatArray) -> None:
        parameters = self.parameters
        root_depth_m = self._get_at_probes(self.root_depth_m)
        depletion = self._get_at_probes(self.depletion_mm) / (1000 * root_depth_m)
        # The balance holds no water above capacity, so it cannot explain more than a small excess.
        limited = np.minimum(measured, parameters.capacity + self._probe_filter.bias + 0.01)
        corrections = self._probe_filter.assimilate_readings(
            limited, parameters.capacity - depletion, root_depth_m
        )
        distance_m = np.where(np.isnan(measured)[:, None], np.inf, self._probe_distance_m)
        nearest = distance_m.argmin(axis=-1)
        correction = np.take_along_axis(corrections, nearest[..., None], 1)
        probed_species = np.take_along_axis(self._get_at_probes(parameters.species), nearest, 1)
        # Without a rain gauge most of the error is the weather's, which all plants share.
        is_alike = (probed_species == parameters.species) | ~self._was_rain_known
        weight = np.where(is_alike, 1, OTHER_SPECIES_WEIGHT)
        change_mm = weight * correction[..., DEPLETION]
        self.depletion_mm = (self.depletion_mm + change_mm).clip(0, self.available_mm)
        unmeasured_rain_mm = np.maximum(-change_mm, 0) * ~self._was_rain_known
        self.surface_depletion_mm = np.maximum(self.surface_depletion_mm - unmeasured_rain_mm, 0)
        log_factor = self._log_factor + weight * correction[..., LOG_FACTOR]
        self._log_factor = log_factor.clip(-MAX_LOG_FACTOR, MAX_LOG_FACTOR)
        in_range = distance_m.min(axis=-1) <= PROBE_RANGE_M
        self.probe_moisture = np.where(in_range, np.take_along_axis(measured, nearest, 1), np.nan)

    def _get_at_probes(self, values: np.ndarray) -> np.ndarray:
        """Return [bed, probe]: the value of the plant nearest to each probe."""
        return np.take_along_axis(values, self._probed_plants, 1)

    def _update_plant_state(self) -> None:
        parameters = self.parameters
        in_ground = (parameters.sow_day <= self.day) & (self.day < parameters.harvest_day)
        changed_beds = np.flatnonzero((in_ground != self.in_ground)[:: self._repeats].any(axis=1))
        for bed_index in changed_beds:
            rows = slice(bed_index * self._repeats, (bed_index + 1) * self._repeats)
            areas_m2 = self._zones[bed_index].compute_areas_m2(in_ground[rows.start])
            self.area_m2[rows] = np.maximum(areas_m2, MIN_AREA_M2)
        if len(changed_beds) or not in_ground.any():
            distance_m = np.where(in_ground[..., None], self._probe_distance_m, np.inf)
            self._probed_plants: IntArray = distance_m.argmin(axis=1)
        self.in_ground = in_ground
        self.cover = self.canopy.compute_cover(in_ground, self.area_m2)
        self.root_depth_m = self.canopy.compute_root_depth_m()
