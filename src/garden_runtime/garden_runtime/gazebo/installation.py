"""Locates the Gazebo installation and builds the environment of its processes."""

import os
import sys
import uuid
from pathlib import Path

from garden_core.errors import InputError

PREFIX_VARIABLE = "POLYGARDEN_GAZEBO"
GZ = "bin/gz"
PYTHON = "bindings/bin/python"
LOOPBACK = Path("preload/loopback.so")
# Everything else is left out: ROS's library and Python paths would break Gazebo's own.
INHERITED_VARIABLES = (
    "HOME",
    "LANG",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
)


def find_gazebo_prefix() -> Path:
    """The conda environment with Gazebo. `make install-gazebo` links it into the Python one."""
    prefix = Path(os.environ.get(PREFIX_VARIABLE) or Path(sys.prefix, "gazebo"))
    if not all((prefix / program).is_file() for program in (GZ, PYTHON, LOOPBACK)):
        raise InputError(
            f"Gazebo is not installed in {prefix}. Run `make install-gazebo`, "
            f"or set {PREFIX_VARIABLE} to the directory that it made"
        )
    return prefix.resolve()


def has_display() -> bool:
    return bool(os.environ.get("DISPLAY"))


def build_private_environment(prefix: Path) -> dict[str, str]:
    """Processes with this environment discover each other on loopback, and no other Gazebo."""
    return {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ} | {
        "PATH": f"{prefix}/bin:{os.defpath}",
        "CONDA_PREFIX": str(prefix),
        "OGRE2_RESOURCE_PATH": f"{prefix}/lib/OGRE-Next",
        "QT_QPA_PLATFORM": "xcb",
        "GZ_IP": "127.0.0.1",
        # By name alone, since LD_PRELOAD cannot hold a path with a space.
        "LD_PRELOAD": LOOPBACK.name,
        "LD_LIBRARY_PATH": str(prefix / LOOPBACK.parent),
        "GZ_PARTITION": f"polygarden-{uuid.uuid4().hex}",
    }
