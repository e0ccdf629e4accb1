"""What all sections of a bed file have in common."""

from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

from garden_core.errors import format_unknown_name_error


def make_validation_error(reason: str, *key_path: str | int) -> PydanticCustomError:
    """An error for a validator to raise about the key at `key_path` below its value."""
    return PydanticCustomError("bed", "{reason}", {"reason": reason, "key_path": key_path})


class BedConfigModel(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key, value in data.items():
            if isinstance(key, int):
                raise make_validation_error(
                    f"stray number {key}; write decimals with a point, not a comma", str(key)
                )
            field = cls.model_fields.get(key)
            if field is None:
                raise make_validation_error(
                    format_unknown_name_error("key", str(key), cls.model_fields), str(key)
                )
            items = value if isinstance(value, list) else [value]
            annotation = field.annotation
            if bool in map(type, items) and bool not in (annotation, *get_args(annotation)):
                raise make_validation_error(
                    "cannot be true or false; give a number, or leave it out", key
                )
        # A key with nothing after it, such as a section whose lines are all comments.
        return {
            key: value
            for key, value in data.items()
            if value is not None or cls.model_fields[key].default is None
        }


def _resolve_bed_relative_path(path: Path, info: ValidationInfo) -> Path:
    directory = (info.context or {}).get("directory", Path())
    try:
        return (directory / path.expanduser()).absolute()
    except RuntimeError:
        raise make_validation_error(
            f"{path.parts[0]} is no user's home directory; yours is ~/"
        ) from None


BedPath = Annotated[Path, AfterValidator(_resolve_bed_relative_path)]
