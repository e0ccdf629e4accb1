"""The errors that a user, not a programmer, has to act on."""

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

MAX_LISTED_CHOICES = 60


class InputError(ValueError):
    """Invalid input. The message names the file, the location and the cause; commands exit 2."""


class RunError(RuntimeError):
    """The input was valid, but the operation failed; commands exit 1 without a traceback."""


def format_unknown_name_error(category: str, name: str, valid_names: Iterable[str]) -> str:
    """An error message for the unknown `name`, with the closest match or else all choices."""
    name = name[:80]
    choices = sorted(valid_names)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    listed = ", ".join(choices[:MAX_LISTED_CHOICES]) + (
        ", ..." if choices[MAX_LISTED_CHOICES:] else ""
    )
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {listed}"
    return f"unknown {category} '{name}'; {hint}"


def format_validation_error(error: ValidationError) -> str:
    """The first error's key path and message, like `tools > 0 > id: Field required`."""
    first = error.errors()[0]
    return ": ".join(filter(None, (" > ".join(map(str, first["loc"])), first["msg"])))
