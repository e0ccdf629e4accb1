"""The canopy and root depth that the water balance assumes for each plant."""

import numpy as np

from garden_core.arrays import BoolArray, FloatArray
from garden_core.irrigation import fao56
from garden_core.irrigation.parameters import BalanceParameters

# A photo can lower the radius only to this fraction of the nominal one: it may have missed leaves.
MIN_NOMINAL_FRACTION = 0.6
# A seedling still depends on the surface layer for this many days after it emerges.
SEEDLING_DAYS = 3


class CanopyModel:
    """Logistic growth in thermal time, corrected by photos. No plant ends before its harvest.

    Attributes:
        age_days: The days of each plant's calendar that have passed.
        nominal_radius_m: The radius without measurements.
        radius_m: The radius grown on from the latest measurement.
    """

    def __init__(self, parameters: BalanceParameters) -> None:
        self._parameters = parameters
        self.age_days = np.maximum(-parameters.sow_day, 0).astype(float)
        growing_days = self.age_days - parameters.emergence_days
        grown_m = self._grow_radius(parameters.initial_radius_m, np.maximum(growing_days, 0))
        self.nominal_radius_m = grown_m * (growing_days >= 0)
        self.radius_m = self.nominal_radius_m.copy()

    @property
    def needs_moist_surface(self) -> BoolArray:
        emergence_days = self._parameters.emergence_days
        return (emergence_days > 0) & (self.age_days < emergence_days + SEEDLING_DAYS)

    def advance_day(self, in_ground: BoolArray, mean_temperature_c: FloatArray) -> None:
        """Grow for one day. An unknown temperature, NaN, counts as warm."""
        parameters = self._parameters
        rate = fao56.compute_development_rate(mean_temperature_c, parameters.base_temperature_c)
        elapsed_days = np.where(np.isnan(rate), 1, rate) * in_ground
        self.age_days += elapsed_days
        min_radius_m = parameters.initial_radius_m * (self.age_days >= parameters.emergence_days)
        for radius_m in self.nominal_radius_m, self.radius_m:
            radius_m[:] = np.maximum(self._grow_radius(radius_m, elapsed_days), min_radius_m)

    def set_measured_radius(self, radius_m: FloatArray) -> None:
        """Correct the radii. NaN leaves a plant unchanged."""
        measured_m = np.maximum(radius_m, MIN_NOMINAL_FRACTION * self.nominal_radius_m)
        np.copyto(self.radius_m, measured_m, where=~np.isnan(radius_m))

    def compute_cover(self, in_ground: BoolArray, area_m2: FloatArray) -> FloatArray:
        """Return the fraction of each plant's ground that its own or a neighbour's leaves cover."""
        parameters = self._parameters
        radius_m = self.radius_m * in_ground
        zone_radius_m = np.sqrt(area_m2 / np.pi) + 1e-6
        neighbour_radius_m = radius_m[
            np.arange(len(radius_m))[:, None, None], parameters.neighbours
        ]
        overhang_m = (neighbour_radius_m - parameters.neighbour_distance_m).max(axis=-1)
        cover = np.maximum((radius_m / zone_radius_m) ** 2, overhang_m / zone_radius_m / 2 + 0.5)
        return cover.clip(0, 1)

    def compute_root_depth_m(self) -> FloatArray:
        """Roots deepen in proportion to the plant's leaf area."""
        parameters = self._parameters
        progress = np.minimum(self.radius_m / parameters.max_radius_m, 1) ** 2
        initial_m = np.minimum(fao56.INITIAL_ROOT_DEPTH_M, parameters.max_root_depth_m)
        return initial_m + progress * (parameters.max_root_depth_m - initial_m)

    def _grow_radius(self, radius_m: FloatArray, elapsed_days: FloatArray) -> FloatArray:
        max_radius_m = np.maximum(self._parameters.max_radius_m, radius_m)
        decay = np.exp(-np.minimum(self._parameters.growth_rate * elapsed_days, 50))
        return max_radius_m * radius_m / (radius_m + (max_radius_m - radius_m) * decay)
