"""The exceptions that interrupt gantry work."""

from garden_core.errors import RunError


class GantryError(RunError):
    """The connection or the board failed. Stopping, homing and retrying may recover."""


class StallError(GantryError):
    """An axis did not reach its target. `axis` and `position_m` locate the stall, if known."""

    def __init__(
        self, message: str, axis: int | None = None, position_m: float | None = None
    ) -> None:
        super().__init__(message)
        self.axis = axis
        self.position_m = position_m


class HomingError(StallError):
    """Homing failed in a way that a later homing would detect again. It is not retried today."""


class BladeJamError(StallError):
    """The rotary tool's load exceeded its limit."""


class OperatorRequiredError(RunError):
    """Motion is disabled until an operator has inspected and unlocked the machine."""


class OperationCancelledError(RunError):
    """The caller cancelled the operation."""


def format_unlock_advice(stop_reason: str) -> str:
    return f"the gantry is stopped: {stop_reason}. When it is safe, run `garden gantry unlock`"
