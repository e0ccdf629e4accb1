"""The result of reading a probe: a sample or an error."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class ProbeSample:
    """`raw` is in the probe's own unit: counts for TEROS and FarmBot, else m³/m³."""

    raw: float
    temperature_c: float | None = None


class ProbeFaultType(StrEnum):
    ABSENT = "absent"
    GARBLED = "garbled"
    FAILED = "failed"
    IMPOSSIBLE = "impossible"
    STALE = "stale"
    STUCK = "stuck"


class ProbeError(Exception):
    """A failed reading. The message gives the reason, and `advice` the remedy."""

    def __init__(self, fault_type: ProbeFaultType, reason: str, advice: str) -> None:
        super().__init__(f"{fault_type}: {reason}")
        self.fault_type = fault_type
        self.advice = advice


SampleResult = ProbeSample | ProbeError
