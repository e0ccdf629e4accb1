"""The result of checking one part of a set-up."""

from dataclasses import dataclass

from garden_core.records import Level


@dataclass(frozen=True)
class CheckResult:
    level: Level
    text: str
    advice: str = ""
