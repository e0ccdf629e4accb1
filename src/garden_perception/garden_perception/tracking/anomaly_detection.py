"""Detects failed germination, wilting and missing plants."""

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, StateDict, UInt8Array
from garden_core.bed import Bed
from garden_core.records import PlantFlag

EMERGED_RADIUS_CM, ESTABLISHED_CM = 0.7, 3.0
# Germination has failed this many days after twice the nominal germination time.
GRACE_DAYS = 7
# A plant below this fraction of its peak radius is wilting.
WILTED_FRACTION = 0.82
# The daily decay of the peak radius, so that the flag clears once a plant stops shrinking.
PEAK_DECAY = 0.99
MISSING_PHOTO_LIMIT = 5
# A flag is raised once photos of this many days in a row show its symptom.
SYMPTOM_DAY_LIMIT = 3


class PlantAnomalyDetector:
    def __init__(self, bed: Bed, state_dict: StateDict | None) -> None:
        count = len(bed.plants)
        sown = np.array([plant.sow_day for plant in bed.plants])
        self._germination_deadline = sown + 2 * bed.get_trait_array("germination_days") + GRACE_DAYS
        self.has_emerged = np.array([bool(plant.transplant_radius_m) for plant in bed.plants])
        self.peak_radius = np.zeros(count)
        self.missing_count = np.zeros(count, int)
        self.flags: UInt8Array = np.zeros(count, np.uint8)
        self._symptom_days = np.zeros(count, int)
        self._last_day = -1
        if state_dict is not None:
            stored_count = len(state_dict["came_up"])
            self.has_emerged[:stored_count] = state_dict["came_up"]
            self.peak_radius[:stored_count] = state_dict["peak"]
            self.missing_count[:stored_count] = state_dict["missing"]
            self.flags[:stored_count] = state_dict["flags"]
            self._symptom_days[:stored_count] = state_dict.get(
                "symptom_days", SYMPTOM_DAY_LIMIT * (state_dict["flags"] > 0)
            )
            self._last_day = int(state_dict.get("symptom_last_day", -1))

    @property
    def is_missing(self) -> BoolArray:
        return self.missing_count >= MISSING_PHOTO_LIMIT

    def state_dict(self) -> StateDict:
        return {
            "came_up": self.has_emerged.copy(),
            "peak": self.peak_radius.copy(),
            "missing": self.missing_count.copy(),
            "flags": self.flags.copy(),
            "symptom_days": self._symptom_days.copy(),
            "symptom_last_day": np.array(self._last_day),
        }

    def predict_step(self, radius_factors: FloatArray, in_bed: BoolArray) -> None:
        self.peak_radius *= radius_factors * PEAK_DECAY
        self.flags[~in_bed] = 0

    def update_flags(self, day: int, radius: FloatArray, unoccluded: BoolArray) -> None:
        """Update the flags of the plants in `unoccluded`, given their radii in cm."""
        is_counted = unoccluded & (day > self._last_day)
        self._last_day = day
        is_detected = radius >= EMERGED_RADIUS_CM
        # The higher threshold keeps a false detection from being reported later as a lost plant.
        self.has_emerged |= unoccluded & (radius >= 2 * EMERGED_RADIUS_CM)
        self.peak_radius = np.where(
            unoccluded, np.maximum(self.peak_radius, radius), self.peak_radius
        )
        self.missing_count = np.where(
            is_detected, 0, self.missing_count + (is_counted & self.has_emerged)
        )
        failed = ~self.has_emerged & ~is_detected & (day >= self._germination_deadline)
        is_wilting = (
            is_detected
            & (self.peak_radius >= ESTABLISHED_CM)
            & (radius < WILTED_FRACTION * self.peak_radius)
        )
        flags = failed * PlantFlag.FAILED_GERMINATION + is_wilting * PlantFlag.WILTING
        self._symptom_days = np.where(flags > 0, self._symptom_days + is_counted, 0)
        flags *= self._symptom_days >= SYMPTOM_DAY_LIMIT
        self.flags = np.where(unoccluded, flags, self.flags).astype(np.uint8)
