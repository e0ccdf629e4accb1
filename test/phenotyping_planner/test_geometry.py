import json

import numpy as np
import pyproj
import pytest
import shapely
from geometry_msgs.msg import PoseStamped
from pyogrio import raw
from ruamel.yaml import YAML

from garden_core.tables import write_table
from phenotyping_planner.field.geometry import infer_site_properties, project_to_metres
from phenotyping_planner.field.layout_file import (
    LayoutColumns,
    build_field,
    open_layout,
    read_geometry,
)
from phenotyping_planner.nodes.conversions import to_pose

from test.phenotyping_planner.helpers import read_csv_rows

ROW, COL = np.divmod(np.arange(40), 5)
UTM_CRS = "EPSG:32614"
TO_DEGREES = pyproj.Transformer.from_crs(UTM_CRS, "OGC:CRS84", always_xy=True).transform


def make_outlines(alleys_after=(3,), angle_deg=30):
    """Return 1.2 × 4 m plots in UTM, at a pitch of 1.5 × 4.3 m, with 2 m more at alleys."""
    y_m = 4.3 * ROW + 2 * np.searchsorted(alleys_after, ROW, "right")
    shapes = shapely.box(1.5 * COL - 0.6, y_m - 2, 1.5 * COL + 0.6, y_m + 2)
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    return shapely.transform(shapes, lambda xy: xy @ [[cos, sin], [-sin, cos]] + (5e5, 4.4e6))


def write_layout(directory, file_format, outlines):
    degrees = shapely.transform(outlines, TO_DEGREES, interleaved=False)
    positions = {"row": ROW + 1, "col": COL + 1}
    if file_format.startswith("."):
        path = directory / f"plots{file_format}"
        # The shapefile is projected, and the GeoJSON file has no row and column numbers.
        shapes, crs, columns = (
            (outlines, UTM_CRS, positions)
            if file_format == ".shp"
            else (degrees, "OGC:CRS84", {"plot_id": np.arange(40)})
        )
        raw.write(
            path,
            shapely.to_wkb(shapes),
            list(columns.values()),
            list(columns),
            crs=crs,
            geometry_type="Polygon",
        )
        return path
    lon, lat = shapely.get_coordinates(shapely.centroid(degrees)).T
    columns = {
        "centres": {"longitude": lon, "latitude": lat},
        "wkt": {"geometry": shapely.to_wkt(degrees, rounding_precision=-1)},
        "cells": {
            "geo_coordinates": [
                json.dumps({"type": "Feature", "geometry": shape.__geo_interface__})
                for shape in degrees
            ]
        },
    }[file_format]
    write_table(directory / "plots.csv", positions | columns)
    return directory / "plots.csv"


@pytest.mark.parametrize("file_format", [".shp", ".geojson", "centres", "wkt", "cells"])
@pytest.mark.parametrize("alleys_after", [(), (3, 5)])
def test_geometry_gives_centres_alleys_and_sizes(tmp_path, file_format, alleys_after):
    outlines = make_outlines(alleys_after)
    table = open_layout(write_layout(tmp_path, file_format, outlines), LayoutColumns())
    field, geometry = build_field(table, LayoutColumns()), read_geometry(table, None)
    assert (field.row - 1).tolist() == ROW.tolist() and (field.col - 1).tolist() == COL.tolist()
    expected_centres = TO_DEGREES(*shapely.get_coordinates(shapely.centroid(outlines)).T)
    assert geometry.centres == pytest.approx(np.transpose(expected_centres), abs=1e-7)
    properties = infer_site_properties(field, geometry)
    assert (properties["alley_every"], properties["alleys_after"]) == (0, alleys_after)
    sizes = [
        properties.get(name, 2) for name in ("plot_length_m", "lane_spacing_m", "alley_width_m")
    ]
    assert sizes == pytest.approx([4.3, 1.5, 2], abs=0.005) and properties["columns_run"] == "right"


def test_field_without_alleys_changes_lanes_on_headlands_only(run_cli, tmp_path):
    layout = write_layout(tmp_path, "centres", make_outlines(()))
    for options, expected_count in ((), 2), (("--alley-every", 2), 5):
        run_cli("survey", "plan", layout, "--out", tmp_path, "--force", *options)
        alley_positions = {
            row["y_m"] for row in read_csv_rows(tmp_path / "route.csv") if not row["row"]
        }
        assert len(alley_positions) == expected_count


def test_waypoints_face_the_next_waypoint(run_cli, tmp_path):
    run_cli("survey", "plan", write_layout(tmp_path, ".shp", make_outlines()), "--out", tmp_path)
    goal, gps_goal = (
        YAML(typ="safe").load(tmp_path / f"{name}.yaml") for name in ("waypoints", "gps_waypoints")
    )
    degrees = np.array(
        [
            [pose["position"][key] for key in ("longitude", "latitude")]
            for pose in gps_goal["gps_poses"]
        ]
    )
    east, north = np.diff(project_to_metres(degrees, degrees[0]), axis=0).T
    gps_yaws = [
        2 * np.arctan2(pose["orientation"]["z"], pose["orientation"]["w"])
        for pose in gps_goal["gps_poses"]
    ]
    assert np.cos(np.arctan2(north, east) - gps_yaws[:-1]).min() > 0.999
    poses = []
    for entry in goal["poses"]:
        message = PoseStamped()
        message.header.frame_id = entry["header"]["frame_id"]
        for part, values in entry["pose"].items():
            setattr(message.pose, part, type(getattr(message.pose, part))(**values))
        poses.append(to_pose(message.pose))
    dx, dy, _ = np.diff(poses, axis=0).T
    assert len(poses) > 5 and np.cos(np.arctan2(dy, dx) - np.array(poses)[:-1, 2]).min() > 0.999
    assert np.hypot(east, north) == pytest.approx(np.hypot(dx, dy), abs=0.05)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.geojson", "row,col\n1,1\n", "not a readable GIS file"),
        ("a.geojson", '{"type": "FeatureCollection", "features": []}', "no feature has a geometry"),
        ("a.csv", "row,col,geometry\n1,1,POLYGON ((\n", "row 2, column 'geometry'"),
        ("a.csv", "row,col,geometry\n1,1,POINT (500000 4400000)\n", "not in degrees"),
    ],
)
def test_invalid_geometry_exits_2(run_cli, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert message in run_cli("survey", "plan", tmp_path / name, code=2).output
