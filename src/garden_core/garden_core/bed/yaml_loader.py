"""A bed file as YAML: its text, its values, and the line that a value is on."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from garden_core.errors import InputError
from garden_core.files import read_limited

MAX_FILE_BYTES = 1_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 20
# YAML would make the name 1.10 a number, and refuse 2027-02-30 without saying where it is.
TEXT_KEYS = ("name", "start_date")


class _Constructor(SafeConstructor):
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        for key, value in node.value if isinstance(node, nodes.MappingNode) else ():
            has_value = isinstance(value, nodes.ScalarNode) and ":null" not in str(value.tag)
            if has_value and key.value in TEXT_KEYS:
                value.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def read_text(path: Path) -> str:
    content = read_limited(path, MAX_FILE_BYTES, "a bed file")
    try:
        # JSON and YAML allow the same encodings.
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None
    # Text pasted from a web page has no-break spaces, which YAML takes for letters.
    return text.replace("\u00a0", " ")


def parse_yaml(text: str, path: Path) -> Any:
    yaml = YAML(typ="safe")
    yaml.Constructor = _Constructor
    try:
        _check_size_limits(text)
        return yaml.load(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark
        tab = text[mark.index : mark.index + 1] == "\t"
        reason = "indent with spaces, not tabs" if tab else error.problem
        raise InputError(f"{path}, line {mark.line + 1}: not valid YAML: {reason}") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{path}: not a bed's YAML: {str(error).splitlines()[0]}") from None


def find_line_number(text: str, key_path: Sequence[str | int]) -> int:
    """The line of the value at `key_path`, or else of its nearest existing ancestor."""
    node, line = YAML(typ="safe").compose(text), 0
    for step in key_path:
        if isinstance(node, nodes.MappingNode):
            matches = [pair for pair in node.value if pair[0].value == str(step)]
        elif isinstance(node, nodes.SequenceNode) and isinstance(step, int):
            matches = [(item, item) for item in node.value[step : step + 1]]
        else:
            matches = []
        if not matches:
            break
        line, node = matches[0][0].start_mark.line, matches[0][1]
    return line + 1


def _check_size_limits(text: str) -> None:
    """Limit size and depth: aliases can expand to billions of values, and the parser recurses."""
    count = 0
    unclosed = []
    sizes: dict[str, int] = {}
    for event in YAML(typ="safe").parse(text):
        count += sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if isinstance(event, events.CollectionStartEvent):
            unclosed.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # what an alias inside it would stand for
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = unclosed.pop()
            sizes[anchor] = count - before
        if count > MAX_VALUES:
            raise ValueError(f"it has over {MAX_VALUES:,} values, counting what aliases stand for")
        if len(unclosed) > MAX_DEPTH:
            raise ValueError(f"it is nested over {MAX_DEPTH} deep")
