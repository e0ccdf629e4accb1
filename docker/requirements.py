"""Prints what pip must add to an installed ROS 2: pyproject.toml's libraries, less ROS."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    if not requirement.startswith("ros-"):
        print(requirement)
