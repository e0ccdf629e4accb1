"""The colcon packages say and install what their source holds."""

import ast
import configparser
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = sorted(path.parent for path in ROOT.glob("src/*/setup.py"))
ROS_MODULE = re.compile(r"rclpy|\w+_(msgs|srvs|interfaces)|launch(_ros)?|ament_\w+|rosidl_\w+")
parametrize_packages = pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)


def iterate_imported_packages(package):
    for path in (package / package.name).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def list_files(directory):
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def test_the_wheel_and_colcon_have_the_same_packages():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    in_wheel = project["tool"]["scikit-build"]["wheel"]["packages"]
    assert sorted((ROOT / path).parent for path in in_wheel) == PACKAGES
    for manifest in ROOT.glob("src/*/package.xml"):
        assert ElementTree.parse(manifest).findtext("version") == project["project"]["version"]


@parametrize_packages
def test_package_xml_names_the_ros_packages_that_are_imported(package):
    others = {path.name for path in PACKAGES} - {package.name}

    def filter_ros_packages(names):
        return {name for name in names if name in others or ROS_MODULE.fullmatch(name)}

    manifest = ElementTree.parse(package / "package.xml")
    declared = (element.text for element in manifest.iter("exec_depend"))
    # Bringup also depends on the packages whose nodes and commands it loads by name.
    loaded = others if package.name == "garden_bringup" else set()
    assert filter_ros_packages(declared) == loaded | filter_ros_packages(
        iterate_imported_packages(package)
    )


@parametrize_packages
def test_setup_py_installs_every_file_and_node(package, tmp_path):
    steps = ["egg_info", "--egg-base", tmp_path, "build_py", "--build-lib", tmp_path / "lib"]
    steps += ["install_data", "--install-dir", tmp_path]
    subprocess.run([sys.executable, "setup.py", "-q", *steps], cwd=package, check=True)
    assert list_files(tmp_path / "lib" / package.name) == list_files(package / package.name)
    assert (tmp_path / "share/ament_index/resource_index/packages" / package.name).is_file()

    entry_points = configparser.ConfigParser()
    entry_points.read_dict({"console_scripts": {}})
    entry_points.read(tmp_path / f"{package.name}.egg-info" / "entry_points.txt")
    nodes = {path.stem: path for path in package.glob(f"{package.name}/nodes/*_node.py")}
    assert entry_points["console_scripts"].keys() == nodes.keys()
    assert all("\ndef main(" in path.read_text() for path in nodes.values())
    if package.name == "garden_bringup":
        for name in "launch", "config":
            assert list_files(tmp_path / "share" / package.name / name) == list_files(ROOT / name)
