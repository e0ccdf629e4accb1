"""Converts each day's samples to readings, and rejects implausible or stuck values."""

from collections.abc import Sequence

import numpy as np

from garden_core.arrays import StateDict
from garden_core.bed.probes import Probe
from garden_core.records import SoilReadings
from garden_perception.probes.calibration import compute_water_content
from garden_perception.probes.sample import ProbeError, ProbeFaultType, ProbeSample, SampleResult

STUCK_AFTER_DAYS = 3


class SampleValidator:
    """Validates samples. A raw value repeated on `STUCK_AFTER_DAYS` days is a stuck probe.

    Saturated soil does read the same every day, so a value above `saturation_moisture` never is.
    """

    def __init__(
        self,
        probes: Sequence[Probe],
        state_dict: StateDict | None = None,
        saturation_moisture: float = np.inf,
    ) -> None:
        self._probes = probes
        self._saturation_moisture = saturation_moisture
        self._last_raw = np.full(len(probes), np.nan)
        self._repeats = np.zeros(len(probes), int)
        if state_dict is not None:
            stored_count = min(len(probes), len(state_dict["repeats"]))
            self._last_raw[:stored_count] = state_dict["last_raw"][:stored_count]
            self._repeats[:stored_count] = state_dict["repeats"][:stored_count]

    def state_dict(self) -> StateDict:
        return {"last_raw": self._last_raw.copy(), "repeats": self._repeats.copy()}

    def validate_samples(self, results: Sequence[SampleResult]) -> list[float | ProbeError]:
        """Return each probe's water content in m³/m³, or its error. Call it once a day."""
        return [
            self._validate_sample(index, result) if isinstance(result, ProbeSample) else result
            for index, result in enumerate(results)
        ]

    def _validate_sample(self, index: int, sample: ProbeSample) -> float | ProbeError:
        try:
            water = compute_water_content(self._probes[index], sample)
        except ProbeError as fault:
            return fault
        same = sample.raw == self._last_raw[index]
        self._repeats[index] = self._repeats[index] + 1 if same else 1
        self._last_raw[index] = sample.raw
        if self._repeats[index] >= STUCK_AFTER_DAYS and water <= self._saturation_moisture:
            reason = f"it has given {sample.raw:g} on {self._repeats[index]} days running"
            return ProbeError(
                ProbeFaultType.STUCK, reason, "Cut its power for a moment, or replace it."
            )
        return water


def make_soil_readings(
    day: int, probes: Sequence[Probe], results: Sequence[float | ProbeError]
) -> SoilReadings:
    return SoilReadings(
        day,
        x_m=np.array([probe.x_m for probe in probes]),
        y_m=np.array([probe.y_m for probe in probes]),
        moisture=np.array([np.nan if isinstance(v, ProbeError) else v for v in results]),
        fault=tuple(str(v) if isinstance(v, ProbeError) else "" for v in results),
    )
