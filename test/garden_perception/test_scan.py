import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garden_core.bed import bed_to_yaml
from garden_core.bed.camera import GantryCamera
from garden_core.errors import InputError
from garden_core.records import GardenState, Truth
from garden_core.storage.season_run import SeasonRun
from garden_gantry.config import GantryConfig
from garden_gantry.farmbot_export import build_camera_section
from garden_gantry.operations.scan import plan_scan_positions
from garden_perception.camera.scan_files import parse_coordinates_mm
from garden_perception.camera.stitching import GantryPhoto, Stitcher
from garden_sim_ros.render import Renderer

from test.garden_perception.helpers import RADII_M, make_small_bed, save_image

CAMERA = {
    "image_size_px": [320, 240],
    "pixel_size_m": 0.0012,
    "rotation_deg": 83.23,
    "origin": "top_right",
    "offset_m": [0.05, 0.1],
}


def make_scanned_bed(**overrides):
    return make_small_bed(grown=True, camera={"gantry": CAMERA | overrides})


def render_scan(bed, radius_m=RADII_M):
    renderer = Renderer(bed, 0)
    plants = radius_m, 0.2 * radius_m, np.ones(3)
    return [
        GantryPhoto((x, y), renderer.render_gantry_photo(0, *plants, bed.gantry_camera, (x, y)))
        for x, y, _ in plan_scan_positions(bed, GantryConfig.from_bed(bed, on_hardware=False))
    ]


@pytest.mark.parametrize(
    ("rotation_deg", "origin", "right_m", "down_m"),
    [
        (0, "top_left", (1, 0), (0, 1)),
        (0, "bottom_right", (-1, 0), (0, -1)),
        (90, "top_right", (0, 1), (1, 0)),
        (180, "top_left", (-1, 0), (0, -1)),
    ],
)
def test_pixel_axes_follow_farmbot_convention(rotation_deg, origin, right_m, down_m):
    camera = GantryCamera(pixel_size_m=0.001, rotation_deg=rotation_deg, origin=origin)
    assert pytest.approx(np.array([right_m, down_m]), abs=1e-9) == 1000 * camera.pixel_to_bed.T


def test_overlaps_correct_scale_and_rotation():
    bed, bare = make_scanned_bed(), np.zeros(3)
    miscalibrated = make_scanned_bed(pixel_size_m=0.00111, rotation_deg=85).gantry_camera
    stitcher = Stitcher(miscalibrated, bed.size_m)
    top_view = stitcher.stitch_photos(render_scan(bed, bare))
    lens = Stitcher(miscalibrated, bed.size_m, stitcher.state_dict()).state_dict()["lens"]
    assert pytest.approx(bed.gantry_camera.pixel_to_bed, abs=2e-5) == lens[:2].T / 160
    expected = Renderer(bed, 0).render_image(0, bare, bare, np.ones(3))
    details = [
        cv2.Laplacian(
            cv2.resize(image[..., 0], (120, 90), interpolation=cv2.INTER_AREA), cv2.CV_32F
        )
        for image in (top_view, expected)
    ]
    assert np.corrcoef(details[0].ravel(), details[1].ravel())[0, 1] > 0.8


def test_perceive_measures_directory_of_gantry_photos(tmp_path, run_cli):
    bed = make_scanned_bed().changed(start_date="2030-05-01")
    (tmp_path / "bed.yaml").write_text(bed_to_yaml(bed))
    for (x, y), rgb in render_scan(bed):
        if x >= 0:
            save_image(tmp_path / f"scans/2030-05-03/{1000 * x:.0f}.{1000 * y:.0f}.jpg", rgb)
    arguments = "perceive", tmp_path / "scans", "--bed", tmp_path / "bed.yaml"
    plants = run_cli(*arguments, "--overlays", tmp_path / "overlays", "--json").json["plants"]
    assert [plant["radius_cm"] for plant in plants] == pytest.approx(100 * RADII_M, abs=1)
    assert plants[0]["day"] == 2 and (tmp_path / "overlays/2030-05-03.jpg").exists()
    save_image(tmp_path / "scans/2030-05-03/holiday.jpg", rgb)
    assert "holiday.jpg: is not named by" in run_cli(*arguments, code=2).output


def test_simulated_season_runs_on_gantry_camera_alone(tmp_path, run_cli):
    (tmp_path / "bed.yaml").write_text(bed_to_yaml(make_scanned_bed()))
    run_cli("run", "--bed", tmp_path / "bed.yaml", "--days", 2, "--out", tmp_path / "run")
    store = SeasonRun(tmp_path / "run").store
    for day in 0, 1:
        state, truth = store.get_record(GardenState, day), store.get_record(Truth, day)
        assert state.photographed
        assert state.radius_m == pytest.approx(truth.radius_m, abs=0.012)


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("200.350", (200, 350)),
        ("200.350.-461", (200, 350)),
        ("200.5_350.25_0", (200.5, 350.25)),
        ("scan_X-200_Y350_Z0", (-200, 350)),
        ("200, 350", (200, 350)),
        ("200,5_350", None),
        ("IMG_4711", None),
        ("1618000000", None),
    ],
)
def test_coordinates_are_parsed_from_names(stem, expected):
    assert parse_coordinates_mm(stem) == expected


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(-9999, 9999), st.integers(-9999, 9999), st.sampled_from(["{}.{}", "x{}y{}"]))
def test_coordinates_round_trip(x, y, template):
    assert parse_coordinates_mm(template.format(x, y)) == (x, y)


def test_scan_limits_and_conflicting_keys_are_reported():
    bed = make_scanned_bed(pixel_size_m=1e-5)
    with pytest.raises(InputError, match="the limit is 1000"):
        plan_scan_positions(bed, GantryConfig.from_bed(bed, on_hardware=False))
    with pytest.raises(InputError, match="is for a fixed camera"):
        make_small_bed(camera={"gantry": CAMERA, "position_m": [0, 0, 2]})
    with pytest.raises(InputError, match="is not the shape of"):
        photo = GantryPhoto((0, 0), np.zeros((90, 160, 3), np.uint8))
        Stitcher(bed.gantry_camera, bed.size_m).stitch_photos([photo])


def test_calibration_is_imported_from_export():
    def import_camera(firmware_config=None, **values):
        settings = [{"key": f"CAMERA_CALIBRATION_{k}", "value": v} for k, v in values.items()]
        return build_camera_section({"farmware_envs": settings, "firmware_config": firmware_config})

    values = {
        "coord_scale": "1.2",
        "total_rotation_angle": "83.23",
        "image_bot_origin_location": '"TOP_RIGHT"',
        "center_pixel_location_x": "120",
        "center_pixel_location_y": "160",
    }
    assert import_camera(**values) == {"gantry": CAMERA | {"z_m": 0}}
    mirrored = import_camera({"movement_home_up_x": 1}, **values)["gantry"]
    assert (mirrored["origin"], mirrored["offset_m"]) == ("top_left", [-0.05, 0.1])
    assert import_camera(coord_scale="0") == {}
    with pytest.raises(InputError, match="coord_scale"):
        import_camera(coord_scale="wide")
