"""Reads and writes bed files, with errors that name the line and the key."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML

from garden_core.bed.schema import Bed
from garden_core.bed.yaml_loader import find_line_number, parse_yaml, read_text
from garden_core.errors import InputError

EXAMPLES = Path(__file__).with_name("examples")


def resolve_bed_path(source: str | Path) -> Path:
    """The file that `source` means: itself or, failing that, the example bed of that name."""
    examples = {path.stem: path for path in sorted(EXAMPLES.glob("*.yaml"))}
    if Path(source).is_file():
        return Path(source)
    if str(source) in examples:
        return examples[str(source)]
    raise InputError(f"{source}: no such bed file; the examples are {', '.join(examples)}")


def load_bed(source: str | Path) -> Bed:
    """Read and validate a bed file.

    Args:
        source: The path of a YAML file, or the name of an example bed such as `thesis_b`.

    Returns:
        The immutable bed, with its paths made absolute.

    Raises:
        InputError: The file is missing or invalid; the message names the line and the key.
    """
    path = resolve_bed_path(source)
    text = read_text(path)
    data = parse_yaml(text, path)
    if not isinstance(data, dict):
        reason = "is empty" if data is None else "is not a set of `key: value` lines"
        raise InputError(f"{path}: the file {reason}; a bed needs size_m and plants")
    try:
        return Bed.model_validate({"name": path.stem, **data}, context={"directory": path.parent})
    except ValidationError as error:
        key_path, reason = _get_first_error(error)
        line = find_line_number(text, key_path)
        raise InputError(f"{path}, line {line}: {_format_key_path(key_path)}: {reason}") from None


def bed_from_dict(data: dict[str, Any], source: str = "bed") -> Bed:
    try:
        return Bed.model_validate(data)
    except ValidationError as error:
        key_path, reason = _get_first_error(error)
        raise InputError(f"{source}: {_format_key_path(key_path)}: {reason}") from None


def bed_to_yaml(bed: Bed) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.width = 200
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    yaml.dump(bed.model_dump(mode="json", exclude_unset=True), text)
    return text.getvalue()


def _get_first_error(error: ValidationError) -> tuple[tuple[str | int, ...], str]:
    first = error.errors()[0]
    key_path = (*first["loc"], *first.get("ctx", {}).get("key_path", ()))
    reason = first["msg"].removeprefix("Input ").removeprefix("Value error, ")
    match first["type"]:
        case "missing":
            reason = "is missing"
        case "model_type" | "dict_type":
            reason = "should be a set of `key: value` pairs"
        case "tuple_type":
            reason = "should be a list"
        case "too_short" | "too_long":
            reason = reason.replace("Tuple ", "").replace(" after validation", "")
        case _ if isinstance(first["input"], str | float | int) and first["type"] != "bed":
            reason += f", not {first['input']!r:.80}"
    return key_path, reason


def _format_key_path(key_path: Sequence[str | int]) -> str:
    return " > ".join(f"item {step + 1}" if isinstance(step, int) else step for step in key_path)
