"""Message definitions in the form that rosbag2 embeds."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

SEPARATOR = "=" * 80


def get_type_name(message_type: Any) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


def build_full_definition(message_type: Any) -> str:
    """Return the type's .msg file, followed by those of all its nested types."""
    root_type, *nested_types = _collect_types(message_type)
    sections = [
        f"MSG: {get_type_name(nested_type).replace('/msg/', '/')}\n{_read_msg_file(nested_type)}"
        for nested_type in nested_types
    ]
    return f"\n{SEPARATOR}\n".join([_read_msg_file(root_type), *sections])


def _collect_types(message_type: Any) -> list[Any]:
    message_types = [message_type]
    for slot in message_type.SLOT_TYPES:
        item = getattr(slot, "value_type", slot)
        # Only a nested message type (rosidl's NamespacedType) has `namespaces`.
        if hasattr(item, "namespaces"):
            module = importlib.import_module(".".join(item.namespaces))
            message_types += _collect_types(getattr(module, item.name))
    return list(dict.fromkeys(message_types))


def _read_msg_file(message_type: Any) -> str:
    # ROS installed from wheels lives in the Python environment, with no ament prefix set.
    prefixes = [*filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(":")), sys.prefix]
    files = (Path(prefix, "share", f"{get_type_name(message_type)}.msg") for prefix in prefixes)
    return next(file for file in files if file.is_file()).read_text(encoding="utf-8")
