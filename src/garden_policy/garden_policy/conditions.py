"""What a policy is told each day besides the estimate."""

from typing import NamedTuple

from garden_core.bed import Bed
from garden_core.irrigation.scheduling import IrrigationAdvice
from garden_core.records import Weather


class DailyConditions(NamedTuple):
    weather: Weather
    # Arrays of [1, plant]. It may be None unless `needs_advice`.
    advice: IrrigationAdvice | None


def needs_advice(bed: Bed, policy: str) -> bool:
    return bed.soil.is_real or policy.lower() == "water_balance"


def get_planning_bed(bed: Bed, is_real_bed: bool) -> Bed:
    """Return the bed that a policy plans for. Real plants never grow in the thesis's soil."""
    return bed.changed(soil=bed.soil.to_real_soil()) if is_real_bed else bed
