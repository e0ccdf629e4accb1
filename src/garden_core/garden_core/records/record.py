"""The base of all daily records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

import numpy as np


@dataclass
class Record:
    """Fields are scalars, `tuple[str, ...]` or the array types of `garden_core.arrays`.

    A subclass states its `type_name`: its key in the journal and its `garden_msgs` type. Field
    names are those of that message, and are stored too. A field that is added later needs a
    default, which records of earlier releases get.
    """

    type_name: ClassVar[str]

    day: int

    def __init_subclass__(cls, type_name: str) -> None:
        cls.type_name = type_name

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Build from a message's or a stored row's values, whatever their container types."""
        hints = get_field_types(cls)
        return cls(
            **{
                name: _convert_value(hints[name], values[name])
                for name in hints.keys() & values.keys()
            }
        )


def _read_field_types(record_type: type) -> dict[str, Any]:
    hints = get_type_hints(record_type)
    return {field.name: hints[field.name] for field in fields(record_type)}


get_field_types: Callable[[type], dict[str, Any]] = cache(_read_field_types)


def _convert_value(hint: Any, value: Any) -> Any:
    if get_origin(hint) is None:
        return hint(value.item() if isinstance(value, np.ndarray) else value)
    if get_origin(hint) is tuple:
        return tuple(map(str, value))
    dtype = get_args(hint)[-1]
    return np.array(value, dtype=(get_args(dtype) or (dtype,))[0])
