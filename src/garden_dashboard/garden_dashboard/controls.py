"""The interface between the web routes and the running nodes."""

from dataclasses import dataclass
from typing import Protocol

from garden_core.records.treatment import GantryStatus, PendingCuts

# Levels of diagnostic_msgs/DiagnosticStatus.
LEVEL_WARN = 1
LEVEL_STALE = 3
# The message of a node whose first diagnostics are not overdue yet.
NO_REPORT_YET = "…"


@dataclass(frozen=True)
class CommandResponse:
    """The JSON response to a command; the field names are its keys."""

    success: bool
    message: str


@dataclass(frozen=True)
class NodeHealth:
    """`level` is the ROS diagnostic level: 0 OK, 1 warning, 2 error, 3 stale."""

    name: str
    level: int
    message: str


class SeasonControls(Protocol):
    gantry: GantryStatus | None
    cuts: PendingCuts | None

    def get_node_health(self) -> list[NodeHealth]: ...

    async def emergency_stop(self) -> CommandResponse: ...

    async def unlock_gantry(self) -> CommandResponse: ...

    async def set_paused(self, paused: bool) -> CommandResponse: ...

    async def decide_cut(self, cut_id: int, approve: bool) -> CommandResponse: ...

    async def water_plant(self, plant: int, dose_ml: float) -> CommandResponse: ...


class SurveyControls(Protocol):
    def get_node_health(self) -> list[NodeHealth]: ...

    async def emergency_stop(self) -> CommandResponse: ...

    async def resume_survey(self) -> CommandResponse: ...
