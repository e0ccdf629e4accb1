"""Converts a probe's sample to water content, and rejects implausible values."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from garden_core.bed.probes import SDI12_TYPES, Probe
from garden_perception.probes.sample import ProbeError, ProbeFaultType, ProbeSample

# METER's polynomials in raw counts, highest power first.
TEROS_CURVES = {
    "mineral": (3.879e-4, -0.6956),
    "soilless": (6.771e-10, -5.105e-6, 1.302e-2, -10.848),
}
MAX_WATER_CONTENT = {"mineral": 0.7, "soilless": 0.9}
MIN_WATER_CONTENT = 0.01
TEROS_AIR_COUNTS = 1860
FARMBOT_CONTACT_COUNTS = (100, 1000)
SOIL_TEMPERATURE_C = (-40, 65)


def compute_water_content(probe: Probe, sample: ProbeSample) -> float:
    """Return the water content in m³/m³. Raise ProbeError if `sample` is implausible."""
    _check_temperature(sample.temperature_c)
    low, high = FARMBOT_CONTACT_COUNTS
    if probe.type == "farmbot" and not low <= sample.raw <= high:
        advice = "Clean the tool mount's pins, and check that the sensor sits flat."
        raise _make_implausible_error(f"{sample.raw:g} counts means a bad contact", advice)
    if probe.calibration:
        water = _interpolate_calibration(probe.calibration, sample.raw)
    elif probe.type in SDI12_TYPES:
        water = float(np.polyval(TEROS_CURVES[probe.medium], sample.raw))
    else:
        water = sample.raw
    # A probe in air reads as dry, and would otherwise trigger watering indefinitely.
    if water < MIN_WATER_CONTENT or sample.raw <= (
        TEROS_AIR_COUNTS if probe.type in SDI12_TYPES else 0
    ):
        raise _make_implausible_error("it reads as air does", "Push it fully into firm soil.")
    if not water <= MAX_WATER_CONTENT[probe.medium]:
        advice = "Check `type`, `medium` and `calibration`, and that it is not under water."
        raise _make_implausible_error(
            f"{water:.2f} m³/m³ is more than {probe.medium} soil holds", advice
        )
    return water


def _check_temperature(degrees: float | None) -> None:
    if degrees is None:
        return
    if not SOIL_TEMPERATURE_C[0] <= degrees <= SOIL_TEMPERATURE_C[1]:
        advice = "Check that `type` names this probe's model."
        raise _make_implausible_error(f"it gives a soil temperature of {degrees:g} °C", advice)
    if degrees < 0:
        advice = "It will be used again after the thaw."
        raise _make_implausible_error(
            f"the soil is at {degrees:g} °C, and ice reads as dry", advice
        )


def _make_implausible_error(reason: str, advice: str) -> ProbeError:
    return ProbeError(ProbeFaultType.IMPOSSIBLE, reason, advice)


def _interpolate_calibration(points: Sequence[tuple[float, float]], raw: float) -> float:
    """Interpolate between (raw, water) points, and extrapolate along the first or last segment."""
    stop = bisect_left(points, (raw,), 1, len(points) - 1)
    (raw_0, water_0), (raw_1, water_1) = points[stop - 1], points[stop]
    return water_0 + (water_1 - water_0) * (raw - raw_0) / (raw_1 - raw_0)
