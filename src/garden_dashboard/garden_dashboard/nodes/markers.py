"""The bed, its plants and the gantry's route as RViz markers, in the bed's frame."""

from collections.abc import Iterable, Sequence

from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from garden_core.bed import Bed
from garden_core.records import GardenState

SOIL_RGBA = (0.35, 0.25, 0.17, 1.0)
LEAF_RGBA = {"green": (0.25, 0.6, 0.2, 0.85), "red": (0.55, 0.12, 0.2, 0.85)}
LABEL_RGBA = (1.0, 1.0, 1.0, 1.0)
ROUTE_RGBA = (0.15, 0.4, 0.8, 1.0)
MIN_PLANT_SIZE_M = 0.01
BED_DEPTH_M = 0.1
TEXT_HEIGHT_M = 0.03
LINE_WIDTH_M = 0.004


def build_bed_markers(bed: Bed, state: GardenState | None) -> list[Marker]:
    """Return markers for the bed and its plants. A plant with no size gets a minimum size."""
    width, length = bed.size_m
    centre = (width / 2, length / 2, -BED_DEPTH_M / 2)
    markers = [_make_marker("bed", 0, Marker.CUBE, centre, (width, length, BED_DEPTH_M), SOIL_RGBA)]
    for index, plant in enumerate(bed.plants):
        has_estimate = state is not None and index < len(state.radius_m)
        radius, height = (
            (state.radius_m[index], state.height_m[index]) if state and has_estimate else (0, 0)
        )
        diameter = max(2 * radius, MIN_PLANT_SIZE_M)
        height = max(height, MIN_PLANT_SIZE_M)
        color = LEAF_RGBA[bed.get_species(plant.species).leaf_colour]
        plant_centre = plant.x_m, plant.y_m, height / 2
        label_position = plant.x_m, plant.y_m, height + TEXT_HEIGHT_M
        body = _make_marker(
            "plants", index, Marker.SPHERE, plant_centre, (diameter, diameter, height), color
        )
        label = _make_marker(
            "labels",
            index,
            Marker.TEXT_VIEW_FACING,
            label_position,
            (0, 0, TEXT_HEIGHT_M),
            LABEL_RGBA,
        )
        label.text = bed.get_plant_label(index)
        markers += [body, label]
    return markers


def build_route_marker(positions: Iterable[Sequence[float]]) -> Marker:
    marker = _make_marker(
        "route", 0, Marker.LINE_STRIP, (0, 0, 0), (LINE_WIDTH_M, 0, 0), ROUTE_RGBA
    )
    marker.points = [Point(x=x, y=y, z=z) for x, y, z in positions]
    return marker


def _make_marker(
    namespace: str,
    marker_id: int,
    shape: int,
    centre: Sequence[float],
    size: Sequence[float],
    color: Sequence[float],
) -> Marker:
    marker = Marker(ns=namespace, id=marker_id, type=shape)
    marker.header.frame_id = "bed"
    marker.pose.position = Point(**dict(zip("xyz", map(float, centre), strict=True)))
    marker.scale = Vector3(**dict(zip("xyz", map(float, size), strict=True)))
    marker.color = ColorRGBA(**dict(zip("rgba", color, strict=True)))
    return marker
