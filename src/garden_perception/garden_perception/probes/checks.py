"""The probe checks of `garden doctor`."""

from collections.abc import Sequence

from garden_core.bed import Bed
from garden_core.bed.probes import Probe
from garden_core.checks import CheckResult
from garden_core.records import Level
from garden_perception.probes.sample import ProbeError, ProbeFaultType, ProbeSample, SampleResult
from garden_perception.probes.sampling import ProbeTiming, sample_probes
from garden_perception.probes.validation import SampleValidator


def check_probes(bed: Bed, timing: ProbeTiming | None = None) -> list[CheckResult]:
    """Read each probe once. FarmBot's sensor is skipped, because reading it moves the gantry."""
    probes = bed.probes or ()
    if not any(probe.is_real for probe in probes):
        advice = "To water by need, list probes with their `type` under `probes`."
        return [
            CheckResult(Level.WARNING, "No soil probes: each plant gets the fixed dose.", advice)
        ]
    samples = sample_probes(bed, timing or ProbeTiming(), _skip_gantry_probes)
    readings = SampleValidator(probes).validate_samples(samples)
    results = []
    for index, (probe, sample, reading) in enumerate(zip(probes, samples, readings, strict=True)):
        name = f"{probe.get_label(index)} ({probe.type})"
        if isinstance(reading, ProbeError):
            level = Level.WARNING if probe.type in ("farmbot", "simulated") else Level.ERROR
            results.append(
                CheckResult(level, f"{name}: {reading}{_format_details(sample)}", reading.advice)
            )
        else:
            results.append(
                CheckResult(Level.INFO, f"{name}: {reading:.3f} m³/m³{_format_details(sample)}")
            )
    return results


def _skip_gantry_probes(probes: Sequence[Probe]) -> list[SampleResult]:
    advice = "A season reads it every day and raises an alert if that fails."
    raise ProbeError(ProbeFaultType.ABSENT, "not read, as the gantry would have to move", advice)


def _format_details(sample: SampleResult) -> str:
    if not isinstance(sample, ProbeSample):
        return ""
    temperature = "" if sample.temperature_c is None else f", {sample.temperature_c:.1f} °C"
    return f" (reading {sample.raw:g}{temperature})"
