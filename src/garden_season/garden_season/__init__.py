"""Season set-up, the day scheduler, plant edits, results and notifications."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from garden_season.controller import Controller

__all__ = ["Controller"]


def __getattr__(name: str) -> Any:
    # The import is lazy, because the season node needs neither perception nor the model.
    if name == "Controller":
        from garden_season.controller import Controller

        return Controller
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
