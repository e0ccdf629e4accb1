import datetime
import os

import cv2
import numpy as np
import pytest
from PIL import Image

from garden_core.bed import bed_from_dict
from garden_core.errors import InputError
from garden_core.records import Level
from garden_perception.camera.checks import check_camera
from garden_perception.camera.motion import detect_landmarks, estimate_motion
from garden_perception.camera.photos import read_capture_time, read_photo
from garden_perception.estimator import Estimator
from garden_sim_ros.render import Renderer

from test.garden_perception import helpers
from test.garden_perception.helpers import (
    RADII_M,
    get_alert_codes,
    make_small_bed,
    project_points,
    render_photo,
    save_image,
    simulate_tilted_camera,
)

CORNERS = project_points([(0, 0), (0.8, 0), (0.8, 0.6), (0, 0.6)]).tolist()
MARKERS = [{"id": marker_id, "x_m": x, "y_m": y} for marker_id, x, y in helpers.MARKERS]
OPTICS = {"lens": helpers.LENS, "image_size_px": helpers.PHOTO_SIZE}


@pytest.fixture(scope="module")
def tilted():
    return simulate_tilted_camera(render_photo(viewpoint_m=tuple(helpers.CAMERA_POSITION_M)))


def estimate_from_photo(rgb, **camera):
    estimator = Estimator(make_small_bed(grown=True, camera=camera or None), real_bed=True)
    return estimator, estimator.update_state(0, rgb, None, [])


@pytest.mark.parametrize("anchors", [{"corners_px": CORNERS}, {"markers": MARKERS}])
@pytest.mark.parametrize("scale", [1, 2.5])
def test_rectification_corrects_perspective_distortion_and_parallax(tilted, anchors, scale):
    estimator, state = estimate_from_photo(
        cv2.resize(tilted, None, fx=scale, fy=scale), **anchors, **OPTICS
    )
    assert not estimator.alerts
    assert estimator.view.geometry.viewpoint_m == pytest.approx(helpers.CAMERA_POSITION_M, abs=0.03)
    assert state.radius_m == pytest.approx(RADII_M, abs=0.005)


def test_radius_is_overestimated_without_camera_position():
    rgb = render_photo(viewpoint_m=(0.4, 0.3, 0.5))
    assert estimate_from_photo(rgb)[1].radius_m[0] > RADII_M[0] + 0.01
    assert estimate_from_photo(rgb, position_m=(0.4, 0.3, 0.5))[1].radius_m == pytest.approx(
        RADII_M, abs=0.005
    )


def test_occluded_marker_fails_only_before_calibration(tilted):
    covered = tilted.copy()
    cv2.circle(
        covered, project_points([helpers.MARKERS[1][1:]])[0].astype(int), 30, (90, 70, 50), -1
    )
    estimator, state = estimate_from_photo(covered, markers=MARKERS, **OPTICS)
    assert not state.photographed and "missing: 7" in estimator.alerts[0].text
    estimator.update_state(1, tilted, None, [])
    assert estimator.update_state(2, covered, None, []).radius_m == pytest.approx(RADII_M, abs=0.01)
    assert estimator.top_view is not None


def test_swapped_markers_are_rejected(tilted):
    swapped = [marker | {"id": n} for marker, n in zip(MARKERS, (7, 3, 11, 20), strict=True)]
    assert get_alert_codes(estimate_from_photo(tilted, markers=swapped)[0]) == ["markers_misplaced"]


@pytest.mark.parametrize("anchors", [{"corners_px": CORNERS}, {"markers": MARKERS}])
def test_camera_motion_is_reported_once_and_compensated(tilted, anchors):
    estimator, before = estimate_from_photo(tilted, **anchors, **OPTICS)
    displacement = cv2.getRotationMatrix2D((100, 150), 3, 1)
    displaced = cv2.warpAffine(tilted, displacement, helpers.PHOTO_SIZE)
    alerts = [["camera_moved"], []] if "markers" in anchors else [[], ["camera_moved"], []]
    for expected in alerts:
        state = estimator.update_state(0, displaced, None, [])
        assert get_alert_codes(estimator) == expected
        assert state.radius_m == pytest.approx(before.radius_m, abs=0.004)


def test_one_displaced_photo_is_corrected_without_changing_the_calibration():
    rgb = render_photo(pixels_per_m=500)
    estimator, before = estimate_from_photo(rgb)
    displaced = cv2.warpAffine(rgb, np.array([[1.0, 0, -40], [0, 1, 25]]), rgb.shape[1::-1])
    for photo in displaced, rgb, rgb:
        state = estimator.update_state(0, photo, None, [])
        assert not estimator.alerts
        assert state.radius_m == pytest.approx(before.radius_m, abs=0.004)
    np.testing.assert_array_equal(estimator.view.drift, np.eye(3))


def test_photo_of_another_scene_is_rejected():
    estimator, _ = estimate_from_photo(render_photo())
    for day in 1, 2:
        state = estimator.update_state(day, render_photo([0, 0, 0], seed=5), None, [])
        assert get_alert_codes(estimator) == ["camera_moved"] and not state.photographed
    assert estimator.update_state(3, render_photo(), None, []).photographed


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda rgb: rgb // 10, "dark_frame"),
        (lambda rgb: cv2.add(rgb, (230,) * 4), "bright_frame"),
        (lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 5), "blurred_frame"),
        (lambda rgb: np.full_like(rgb, 120), "blurred_frame"),
        (lambda rgb: np.rot90(rgb).copy(), "wrong_shape"),
    ],
)
def test_unusable_frame_is_skipped(spoil, code):
    estimator, state = estimate_from_photo(spoil(render_photo()))
    assert get_alert_codes(estimator) == [code]
    assert not state.photographed and estimator.top_view is None
    assert state.radius_m == pytest.approx(RADII_M, abs=0.002)


@pytest.mark.parametrize(
    ("camera", "cause"),
    [
        ({"device": 0, "folder": "photos"}, "not both"),
        ({"corners_px": [[0, 0], [9, 9], [9, 0], [0, 9]]}, "must go round the bed"),
        ({"lens": {"focal_px": 500}}, "needs image_size_px"),
        ({"markers": [MARKERS[0]] * 4}, "same id"),
        ({"markers": [{"id": n, "x_m": n, "y_m": 0} for n in range(4)]}, "one line"),
    ],
)
def test_invalid_camera_section_is_reported(camera, cause):
    with pytest.raises(InputError, match=cause):
        make_small_bed(camera=camera)


def test_exif_orientation_and_capture_time_are_read(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    exif.get_ifd(0x8769)[0x9003] = "2026:05:04 08:30:00"
    path = save_image(tmp_path / "2020-01-01.jpg", np.rot90(render_photo()), exif=exif, quality=95)
    assert np.abs(read_photo(path).astype(int) - render_photo()).mean() < 4
    assert read_capture_time(path) == datetime.datetime(2026, 5, 4, 8, 30)
    assert read_capture_time(save_image(tmp_path / "IMG_20260506_1.png", render_photo())).day == 6
    assert read_capture_time(save_image(tmp_path / "IMG_4711.png", render_photo())) is None


def test_oversized_photo_is_rejected_before_decoding(tmp_path):
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match=r"huge\.png: is over the limit of 64 megapixels"):
        read_photo(tmp_path / "huge.png")


def test_camera_check_reports_each_fault(tmp_path, tilted):
    def get_worst_result(**camera):
        return max(check_camera(make_small_bed(camera=camera)), key=lambda result: result.level)

    assert "no such camera" in get_worst_result(device=str(tmp_path / "video9")).text
    camera_config = {"folder": str(tmp_path), "corners_px": CORNERS, **OPTICS}
    os.utime(save_image(tmp_path / "old.png", tilted), (0, 0))
    assert "no photo from the last" in get_worst_result(**camera_config).text
    save_image(tmp_path / "new.png", tilted // 12)
    assert "too dark" in get_worst_result(**camera_config).text
    save_image(tmp_path / "new.png", tilted)
    assert get_worst_result(**camera_config).level == Level.INFO


@pytest.mark.parametrize("radii_m", [(0.24, 0.27), (0.32, 0.29)])
def test_plant_growth_is_not_detected_as_camera_motion(radii_m):
    plants = [{"species": "kale", "x_m": 0.25, "y_m": 0.25}]
    renderer = Renderer(bed_from_dict({"size_m": [0.5, 0.5], "plants": plants}), 0)
    first, grown = (
        renderer.render_image(0, *np.full((2, 1), size), np.ones(1)) for size in radii_m
    )
    assert estimate_motion(*map(detect_landmarks, (first, grown)), (150, 150)).motion is None


def test_moving_leaves_are_not_detected_as_camera_motion():
    bed = make_small_bed()
    plants = [plant.model_dump() | {"x_m": plant.x_m + 0.03} for plant in bed.plants]
    first, leaning = (
        Renderer(variant, 0, 500).render_image(0, 2 * RADII_M, RADII_M, np.ones(3))
        for variant in (bed, bed.changed(plants=plants))
    )
    assert estimate_motion(*map(detect_landmarks, (first, leaning)), (400, 300)).motion is None
