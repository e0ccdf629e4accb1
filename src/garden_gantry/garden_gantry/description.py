"""The gantry's URDF, for RViz and Gazebo."""

from pathlib import Path

from garden_core.bed import Bed
from garden_gantry.config import GantryConfig
from garden_runtime.gazebo.templates import fill_template

# The base link, then the child links of the joints gantry_x, gantry_y and gantry_z.
LINKS = ("bed", "gantry_bridge", "gantry_carriage", "tool_mount")


def build_gantry_urdf(bed: Bed, on_hardware: bool) -> str:
    """Return the URDF. Joint positions equal the tool mount's coordinates in the bed frame."""
    machine = GantryConfig.from_bed(bed, on_hardware)
    template = Path(__file__).with_name("gantry.urdf")
    return fill_template(template, links=LINKS, low=machine.low_m, high=machine.high_m)
