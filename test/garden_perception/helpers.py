import cv2
import numpy as np

from garden_core.bed import bed_from_dict
from garden_core.records import Treatment
from garden_sim_ros.garden import Garden
from garden_sim_ros.render import Renderer
from garden_sim_ros.sensing import read_probes

POSITIONS_M = {"kale": (0.22, 0.2), "red_lettuce": (0.6, 0.42), "green_lettuce": (0.58, 0.14)}
RADII_M = np.array([0.14, 0.1, 0.08])
# The lens and pose of a camera that looks down at an angle on the 0.8 × 0.6 m bed.
LENS = {"focal_px": 620.0, "distortion": [-0.22, 0.05]}
PHOTO_SIZE = (640, 480)
CAMERA_POSITION_M = np.array([0.5, 0.15, 1.35])
MARKERS = [(3, -0.06, -0.06), (7, 0.86, -0.06), (11, 0.86, 0.66), (20, -0.06, 0.66)]


def make_small_bed(grown=False, **overrides):
    plants = [{"species": name, "x_m": x, "y_m": y} for name, (x, y) in POSITIONS_M.items()]
    if grown:
        for plant, radius in zip(plants, RADII_M, strict=True):
            plant["transplant_radius_m"] = float(radius)
    return bed_from_dict({"size_m": [0.8, 0.6], "plants": plants} | overrides)


def render_photo(radius_m=RADII_M, day=0, seed=0, **options):
    radius_m = np.array(radius_m, float)
    renderer = Renderer(make_small_bed(), seed, **options)
    return renderer.render_image(day, radius_m, 0.43 * radius_m, np.ones(3, np.uint8))


def simulate_season(bed, days, seed=0, dose_ml=200.0):
    """Yield each day's ground truth, and the arguments of that day's `Estimator.update`."""
    garden = Garden(bed, seed)
    renderer = Renderer(bed, seed)
    past_treatments = []
    for day in range(days):
        rgb = renderer.render_image(day, garden.radius_m, garden.height_m, garden.stage)
        yield garden.get_ground_truth(), (day, rgb, read_probes(garden), past_treatments)
        past_treatments = [Treatment.create_zeros(day, len(bed.plants))]
        past_treatments[0].dose_ml += dose_ml
        garden.step(dose_ml)


def project_points(points_m):
    """Project soil points to the tilted camera's pixel coordinates."""
    rotation = np.array([np.pi - 0.12, 0.1, 0.06])
    translation = -cv2.Rodrigues(rotation)[0] @ CAMERA_POSITION_M
    matrix = np.array([[LENS["focal_px"], 0, 319.5], [0, LENS["focal_px"], 239.5], [0, 0, 1]])
    points = np.column_stack([points_m, np.zeros(len(points_m))])
    return cv2.projectPoints(
        points, rotation, translation, matrix, np.array([*LENS["distortion"], 0, 0])
    )[0][:, 0]


def simulate_tilted_camera(top_view, markers=MARKERS):
    """Add markers around a top view of 300 px/m, and project it into the tilted camera."""
    scene = cv2.copyMakeBorder(top_view, 36, 36, 36, 36, cv2.BORDER_CONSTANT, value=(200,) * 3)
    scene = cv2.resize(scene, None, fx=4, fy=4)
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    for marker_id, x, y in markers:
        left, top = round((x + 0.12) * 1200) - 48, round((0.72 - y) * 1200) - 48
        scene[top : top + 96, left : left + 96] = dictionary.generateImageMarker(marker_id, 96)[
            ..., None
        ]
    scene = cv2.resize(scene, None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA)
    rows, columns = np.indices(scene.shape[:2]).reshape(2, -1)
    on_soil = np.column_stack([(columns + 0.5) / 900 - 0.12, 0.72 - (rows + 0.5) / 900])
    u, v = np.rint(project_points(on_soil)).astype(int).T
    inside = (u >= 0) & (u < 640) & (v >= 0) & (v < 480)
    pixel = (v * 640 + u)[inside]
    sums = [np.bincount(pixel, plane.ravel()[inside], 640 * 480) for plane in cv2.split(scene)]
    counts = np.maximum(np.bincount(pixel, minlength=640 * 480), 1)
    return (np.stack(sums, axis=-1) / counts[:, None]).reshape(480, 640, 3).astype(np.uint8)


def save_image(path, rgb, **options):
    from PIL import Image

    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(path, **options)
    return path


def get_alert_codes(estimator):
    return [alert.code for alert in estimator.alerts]
