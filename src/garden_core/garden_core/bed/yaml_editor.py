"""Changes a bed file's text while keeping its comments and layout."""

import io
import sys
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from garden_core.bed.schema import Bed
from garden_core.bed.yaml_loader import read_text


def load_document(source: Path, bed: Bed, output_path: Path) -> Any:
    """The file that `bed` came from, ready to be changed and saved as `out`."""
    # The round-trip parser rejects tabs, even where YAML allows them.
    document = YAML().load(read_text(source).expandtabs(1))
    if source.parent.resolve() != output_path.parent.resolve():
        _make_paths_absolute(document, bed.model_dump(exclude_unset=True, exclude={"plants"}))
    return document


def to_flow_style(value: Any) -> Any:
    node = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    node.fa.set_flow_style()
    return node


def dump_document(document: Any) -> str:
    yaml = YAML()
    text = io.StringIO()
    yaml.width = sys.maxsize
    yaml.indent(sequence=4, offset=2)
    yaml.dump(document, text)
    return text.getvalue()


def _make_paths_absolute(node: Any, values: Any) -> None:
    """Paths are relative to the bed file, so a file saved elsewhere needs absolute ones."""
    for key, value in values.items() if isinstance(values, dict) else enumerate(values):
        if isinstance(value, Path):
            node[key] = str(value)
        elif key == "weather" and isinstance(node.get(key), str):
            node[key] = str(value["file"])
        elif isinstance(value, dict | tuple) and _contains_key(node, key):
            _make_paths_absolute(node[key], value)


def _contains_key(node: Any, key: str | int) -> bool:
    return key in node if isinstance(node, dict) else isinstance(node, list)
