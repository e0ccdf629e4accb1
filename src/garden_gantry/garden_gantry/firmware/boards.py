"""Pin assignments and capabilities of FarmBot's boards."""

import re
from dataclasses import dataclass
from typing import Self

CUTTER_FORWARD_PIN, CUTTER_REVERSE_PIN = CUTTER_PINS = (2, 3)
SOIL_PIN = 59
CUTTER_LOAD_PIN = 60
TOOL_PIN = 63
WATER_PIN = 8
# Genesis boards before 1.3.
LEGACY_WATER_PIN = 9
VACUUM_PIN = 9
LEGACY_VACUUM_PIN = 10
MAX_PIN = 69
MAX_ADC_COUNT = 1023


@dataclass(frozen=True)
class Board:
    version: str
    express: bool
    revision: int  # 16 is 1.6

    @classmethod
    def from_version(cls, version: str) -> Self | None:
        """Parse a firmware version string. Return None for an unsupported board."""
        match = re.fullmatch(r"[\d.]+[A-Z]\.(genesis|express)K(1\d)(-\w+\+?)?", version)
        return cls(version, match[1] == "express", int(match[2])) if match else None

    def is_genesis(self, min_revision: int = 0) -> bool:
        return not self.express and self.revision >= min_revision

    @property
    def water_pin(self) -> int:
        return WATER_PIN if self.express or self.revision >= 13 else LEGACY_WATER_PIN

    @property
    def vacuum_pin(self) -> int:
        return VACUUM_PIN if self.water_pin == WATER_PIN else LEGACY_VACUUM_PIN

    @property
    def supports_cutter(self) -> bool:
        return self.is_genesis(min_revision=16)


GENESIS = Board("6.6.26.I.genesisK16-52053ec8", express=False, revision=16)
EXPRESS = Board("6.6.26.D.expressK11-52053ec8", express=True, revision=11)
