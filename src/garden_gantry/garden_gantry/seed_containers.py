"""The geometry of FarmBot's seed tray, troughs and bin."""

from garden_core.bed.gantry import SeedContainer
from garden_gantry.config import GantryConfig, Point
from garden_gantry.firmware.parameters import X, Y, Z

WELL_PITCH_M = 0.0125
WELL_LETTERS = "ABCD"
CENTRE_WELL_INDEX = 1.5
# How far FarmBot's own sequences lower the needle's tip below a container's slot.
PICKUP_DEPTHS_M = {"tray": 0.005, "trough": 0.01, "bin": 0.02}


def get_pickup_position(machine: GantryConfig, container: SeedContainer, mount_x_m: float) -> Point:
    """Return the mount's position with the needle in the seed.

    A trough travels with the gantry, so its position has the x of `mount_x_m`.
    """
    coordinates_m = list(container.position_m)
    if container.well:
        pitch_m = WELL_PITCH_M if container.pull_out == "+x" else -WELL_PITCH_M
        letter, number = container.well[0].upper(), container.well[1]
        coordinates_m[X] += pitch_m * (CENTRE_WELL_INDEX - WELL_LETTERS.index(letter))
        coordinates_m[Y] += pitch_m * (int(number) - 1 - CENTRE_WELL_INDEX)
    position = machine.to_bed_frame(tuple(map(abs, coordinates_m)))
    seeder = machine.tools["seeder"]
    depth_m = container.pickup_depth_m
    return (
        mount_x_m if container.kind == "trough" else position[X] - seeder.offset_m[X],
        position[Y] - seeder.offset_m[Y],
        position[Z]
        + seeder.length_m
        - (PICKUP_DEPTHS_M[container.kind] if depth_m is None else depth_m),
    )
