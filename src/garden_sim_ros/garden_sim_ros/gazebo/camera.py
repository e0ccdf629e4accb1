"""The overhead camera of the Gazebo world."""

import math

from garden_core.bed import Bed
from garden_sim_ros.render.renderer import MAX_PIXELS, PIXELS_PER_M

# The field of view relative to the bed. Parallax moves tall plants at the edge outwards.
VIEW_SCALE = 1.25
MAX_SIDE_PX = 8192


def compute_pixels_per_m(bed: Bed) -> float:
    """Return the image resolution at soil level."""
    max_resolution = min(
        math.sqrt(MAX_PIXELS / math.prod(bed.size_m)), MAX_SIDE_PX / max(bed.size_m)
    )
    return min(PIXELS_PER_M, max_resolution / VIEW_SCALE)


def with_gazebo_camera(bed: Bed) -> Bed:
    """Return `bed` with a `camera` section that describes this camera."""
    width, length = bed.size_m
    scale = compute_pixels_per_m(bed)
    columns, rows = (max(round(VIEW_SCALE * side * scale), 16) for side in bed.size_m)
    corners = [
        (
            (columns - 1 + right * width * scale) / 2,
            (rows - 1 - up * length * scale) / 2,
        )
        for right, up in ((-1, -1), (1, -1), (1, 1), (-1, 1))
    ]
    height_m = 3 + 1.5 * max(width, length)
    return bed.changed(
        camera={
            "image_size_px": (columns, rows),
            "corners_px": corners,
            "position_m": (width / 2, length / 2, height_m),
        }
    )
