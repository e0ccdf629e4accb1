from garden_core.bed import bed_from_dict
from garden_perception.probes.sampling import ProbeTiming, sample_probes
from garden_perception.probes.validation import SampleValidator

# A reply ends the wait, so the long timeout costs nothing. Use the short one if none is expected.
LONG_TIMEOUT = ProbeTiming(reply_s=10, adapter_boot_s=0)
SHORT_TIMEOUT = ProbeTiming(reply_s=0.03, adapter_boot_s=0)


def make_probe_bed(*probes, **overrides):
    return bed_from_dict(
        {
            "size_m": [1, 1],
            "plants": [{"species": "kale", "x_m": 0.5, "y_m": 0.5}],
            "probes": [{"x_m": 0.5, "y_m": 0.5, **probe} for probe in probes],
            **overrides,
        }
    )


def read_moisture(*probes, timing=LONG_TIMEOUT, **overrides):
    bed = make_probe_bed(*probes, **overrides)
    return SampleValidator(bed.probes).validate_samples(sample_probes(bed, timing, None))
