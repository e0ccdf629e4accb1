from pathlib import Path

from setuptools import find_packages, setup

NAME = "garden_sim_ros"
NODES = sorted(path.stem for path in Path(NAME, "nodes").glob("*_node.py"))

setup(
    name=NAME,
    version="0.2.0",
    packages=find_packages(),
    package_data={NAME: ["**/*"]},
    exclude_package_data={NAME: ["*/__pycache__/*", "__pycache__/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
    ],
    entry_points={"console_scripts": [f"{node} = {NAME}.nodes.{node}:main" for node in NODES]},
)
