"""Perception: masks and tracking on real photos, stitching, simulated seasons, and speed.

    python benchmarks/perception.py [masks] [real] [seams] [seasons] [gantry] [speed]
        [--photos DIR] [--season DIR] [--widths PX...] [--surface DIR] [--seeds N]

--photos has a directory for each set of photos, with images/ and masks/ in it. --season has
photos/, bed.yaml and reference.csv. --surface is garden-surface-data's images/.
See docs/benchmarks/perception.md.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate

from garden_core.bed import bed_from_dict, bed_to_yaml, load_bed
from garden_core.bed.camera import GantryCamera
from garden_core.bed.species import get_catalogue
from garden_core.metrics import compute_season_scores
from garden_core.records import Treatment, Weather
from garden_core.records.treatment import PRUNE_FACTOR
from garden_gantry.config import GantryConfig
from garden_gantry.operations.scan import plan_scan_positions
from garden_perception.camera.photos import find_photos, read_photo
from garden_perception.camera.stitching import GantryPhoto, Stitcher
from garden_perception.estimator import Estimator
from garden_perception.segmentation.segmenter import Segmenter
from garden_perception.segmentation.training.growingsoy import is_held_out
from garden_policy.baselines import select_actions
from garden_policy.conditions import DailyConditions
from garden_policy.registry import load_policy
from garden_sim_ros.garden import Garden
from garden_sim_ros.model.water_demand import compute_required_doses_ml
from garden_sim_ros.render import Renderer
from garden_sim_ros.sensing import read_probes

TILE = 64
Z_90 = 1.645
SEAM_PATCH_PX, SEAM_PIXEL_M = 96, 0.0006
GARDEN = Path(sys.executable).with_name("garden")


def segment_excess_green(rgb):
    red, green, blue = np.moveaxis(rgb / (rgb.sum(axis=-1, keepdims=True) + 1e-6), -1, 0)
    index = cv2.normalize(2 * green - red - blue, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.threshold(index, 0, 255, cv2.THRESH_OTSU)[1] > 0


def segment_farmbot_hsv(rgb):
    return cv2.inRange(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV), (30, 50, 50), (90, 255, 255)) > 0


METHODS = {
    "default": lambda rgb: Segmenter().segment_image(rgb).compute_mask_scores() > 0,
    "small network": lambda rgb: (
        Segmenter(pretrained=False).segment_image(rgb).compute_mask_scores() > 0
    ),
    "excess green + Otsu": segment_excess_green,
    "FarmBot HSV": segment_farmbot_hsv,
}


def average_tiles(image):
    rows, columns = (side // TILE for side in image.shape)
    return image[: rows * TILE, : columns * TILE].reshape(rows, TILE, columns, TILE).mean((1, 3))


def load_real_photos(directory):
    """Yield each held-out photo and its mask."""
    paths = find_photos([directory / "images"])
    if any(is_held_out(path.name) for path in paths):
        paths = [path for path in paths if is_held_out(path.name)]
    for path in paths:
        rgb, mask = read_photo(path), read_photo(directory / "masks" / f"{path.stem}.png").any(-1)
        yield rgb, mask


def benchmark_masks(options):
    directories = (
        sorted(path.parent for path in options.photos.glob("*/masks")) if options.photos else []
    )
    for directory in directories:
        name, photos = directory.name, list(load_real_photos(directory))
        for method, segment in METHODS.items():
            overlaps, bare = [], []
            for rgb, mask in photos:
                predicted = segment(rgb)
                overlaps.append((predicted & mask).sum() / max((predicted | mask).sum(), 1))
                bare += average_tiles(predicted)[average_tiles(mask) == 0].tolist()
            yield {
                "photos": f"{name} ({len(photos)})",
                "method": method,
                "mean IoU": np.mean(overlaps),
                "bare tiles called plant %": 100 * np.mean(bare),
            }


def benchmark_real_season(options):
    """`garden perceive` on a photographed season, with the photos resized to each width."""
    if not options.season:
        return
    with (options.season / "reference.csv").open() as file:
        reference = {
            (row["date"], row["plant"]): float(row["radius_cm"]) for row in csv.DictReader(file)
        }
    bed_path = options.season / "bed.yaml"
    red_numbers = {
        str(number)
        for number, plant in enumerate(load_bed(bed_path).plants, 1)
        if plant.species == "red_lettuce"
    }
    for width in options.widths:
        with tempfile.TemporaryDirectory() as directory:
            for path in find_photos([options.season / "photos"]):
                bgr = cv2.imread(str(path))
                scale = width / bgr.shape[1]
                method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
                resized = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=method)
                cv2.imwrite(f"{directory}/{path.stem}.png", resized)
            command = [GARDEN, "perceive", directory, "--bed", bed_path, "--json"]
            result = subprocess.run(command, capture_output=True, text=True, check=True)
        rows = json.loads(result.stdout)["plants"]
        radii = {(row["date"], str(row["plant"]).split()[-1]): row["radius_cm"] for row in rows}
        measured = np.array([radii.get(key, 0) for key in reference])
        expected = np.array(list(reference.values()))
        is_red = np.array([number in red_numbers for _, number in reference])
        found_area = np.minimum(measured, expected)[is_red] ** 2
        final_radii = [row["radius_cm"] for row in rows if row["date"] == rows[-1]["date"]]
        yield {
            "width px": width,
            "MAE cm": np.abs(measured - expected).mean(),
            "lost %": 100 * (measured < expected / 2).mean(),
            "red area found %": 100 * found_area.sum() / (expected[is_red] ** 2).sum(),
            "smallest at the end cm": min(final_radii),
            "alerts": result.stderr.count(".png: "),
        }


def measure_seam_errors_m(photos, alignment, first, second):
    """Yield the shift between two warped photos, in patches on the line half-way between them."""
    centres_m = alignment.centres_m[[first, second]]
    along = np.diff(centres_m, axis=0)[0, ::-1] * (1, -1)
    offsets_m = SEAM_PIXEL_M * (np.indices((SEAM_PATCH_PX,) * 2).T - SEAM_PATCH_PX / 2)
    window = cv2.createHanningWindow((SEAM_PATCH_PX,) * 2, cv2.CV_32F)
    for distance_m in -0.08, 0, 0.08:
        points_m = centres_m.mean(axis=0) + distance_m * along / np.hypot(*along) + offsets_m
        patches = []
        for index in first, second:
            grey = photos[index].rgb.mean(axis=-1, dtype=np.float32)
            size_px = np.array(grey.shape[::-1])
            pixels = alignment.to_photo(index, points_m) * size_px[0] / 2 + (size_px - 1) / 2
            patches.append(cv2.remap(grey, pixels.astype(np.float32), None, cv2.INTER_LINEAR))
        yield SEAM_PIXEL_M * np.hypot(*cv2.phaseCorrelate(*patches, window)[0])


def benchmark_seams(options):
    """Stitch a 200 × 300 mm grid. Phase correlation is independent of the fitted keypoints."""
    if not options.surface:
        return
    camera = GantryCamera(
        pixel_size_m=0.000555, rotation_deg=83.23, origin="top_right", offset_m=(0.05, 0.1)
    )
    grid = [(x, y) for x in range(0, 2001, 200) for y in range(0, 2101, 300)]
    photos = [
        GantryPhoto((x / 1000, y / 1000), read_photo(options.surface / f"{x}.{y}.jpg"))
        for x, y in grid
    ]
    pairs = [
        (index, grid.index(neighbour))
        for index, (x, y) in enumerate(grid)
        for neighbour in ((x + 200, y), (x, y + 300))
        if neighbour in grid
    ]
    stitcher = Stitcher(camera, (2.1, 2.3))
    featureless = [photo._replace(rgb=np.zeros_like(photo.rgb)) for photo in photos]
    for name, inputs in ("as exported", featureless), ("refined", photos):
        alignment = stitcher.align_photos(inputs)
        errors = [e for pair in pairs for e in measure_seam_errors_m(photos, alignment, *pair)]
        yield {
            "calibration": name,
            "patches": len(errors),
            "median mm": 1000 * np.median(errors),
            "90th percentile mm": 1000 * np.percentile(errors, 90),
        }


def sample_bed(seed, size_m, count, **keys):
    rng = np.random.default_rng(seed)
    species_names = [
        name for name, traits in get_catalogue().items() if traits["max_radius_m"] <= 0.45
    ]
    species = rng.choice(rng.choice(species_names, 6, replace=False), count).tolist()
    positions = (rng.uniform(0.03, 0.97, (count, 2)) * size_m).round(2).tolist()
    plants = [
        {"species": s, "x_m": x, "y_m": y} for s, (x, y) in zip(species, positions, strict=True)
    ]
    return bed_from_dict({"size_m": size_m, "plants": plants} | keys)


def track_season(bed, seed, rule, days=100):
    """Yield each day's ground truth, visibility, estimate and CPU time under a baseline policy."""
    garden = Garden(bed, seed)
    renderer = Renderer(bed, seed)
    estimator = Estimator(bed)
    past_treatments = []
    for day in range(days):
        rgb = renderer.render_image(day, garden.radius_m, garden.height_m, garden.stage)
        started = time.process_time()
        state = estimator.update_state(day, rgb, read_probes(garden), past_treatments)
        estimator.state_dict()
        yield garden.get_ground_truth(), garden.visible_share, state, time.process_time() - started
        dose_ml, prune = (action[0] for action in select_actions(garden.batch, rule))
        if bed.soil.is_real:  # the rules' doses would not let a seed germinate
            dose_ml = compute_required_doses_ml(garden.batch)[0]
        past_treatments = [
            Treatment(day, dose_ml, prune * PRUNE_FACTOR * state.radius_m, 1.0 * prune)
        ]
        garden.step(dose_ml, prune)


def benchmark_seasons(options):
    probes = [{"x_m": 0.5, "y_m": 0.5}, {"x_m": 1.5, "y_m": 0.5}]
    beds = [
        (load_bed("thesis_b"), "analytic"),
        (load_bed("thesis_b_turnip"), "moisture"),
        (sample_bed(21, [1.2, 1.2], 16, name="random, crowded"), "analytic"),
        (sample_bed(22, [2, 1], 14, name="random, loam", soil="loam", probes=probes), "moisture"),
    ]
    for bed, rule in beds:
        days = [
            day for seed in range(300, 300 + options.seeds) for day in track_season(bed, seed, rule)
        ]
        truths, visible, states, seconds = zip(*days, strict=True)

        def compute_error(field, truths=truths, states=states):
            return np.abs(
                [vars(s)[field] - vars(t)[field] for s, t in zip(states, truths, strict=True)]
            )

        alive, is_visible = np.array([t.radius_m > 0 for t in truths]), np.array(visible) >= 0.5
        radius_covered = compute_error("radius_m") <= Z_90 * np.array(
            [state.radius_sd_m for state in states]
        )
        moisture_covered = compute_error("moisture") <= Z_90 * np.array(
            [state.moisture_sd for state in states]
        )
        cover = 100 * compute_error("cover")[:, :-1]
        yield {
            "bed": bed.name,
            "visible MAE cm": 100 * compute_error("radius_m")[alive & is_visible].mean(),
            "hidden MAE cm": 100 * compute_error("radius_m")[alive & ~is_visible].mean(),
            "in 90% interval": 100 * radius_covered[alive].mean(),
            "cover MAE, worst species": cover.mean(axis=0).max(),
            "cover within 1 point %": 100 * (cover <= 1).mean(),
            "moisture MAE": compute_error("moisture").mean(),
            "in its interval": 100 * moisture_covered.mean(),
            "CPU ms a day": 1000 * np.median(seconds),
        }


def run_closed_loop_season(bed, seed):
    """Return the scores of a season in which the shipped policy acts on the estimates."""
    garden, renderer, estimator = Garden(bed, seed), Renderer(bed, seed), Estimator(bed)
    policy, conditions = (
        load_policy("ppo", bed, seed),
        DailyConditions(Weather.merge_records([]), None),
    )
    if camera := bed.gantry_camera:
        stitcher = Stitcher(camera, bed.size_m)
        positions = plan_scan_positions(bed, GantryConfig.from_bed(bed, on_hardware=False))

    def capture_top_view(day):
        scene = day, garden.radius_m, garden.height_m, garden.stage
        if not camera:
            return renderer.render_image(*scene)
        photos = [
            GantryPhoto((x, y), renderer.render_gantry_photo(*scene, camera, (x, y)))
            for x, y, _ in positions
        ]
        return stitcher.stitch_photos(photos)

    past_treatments, covers, errors_m = [], [], []
    for day in range(bed.days):
        rgb = capture_top_view(day)
        state = estimator.update_state(day, rgb, read_probes(garden), past_treatments)
        errors_m += np.abs(state.radius_m - garden.radius_m)[garden.radius_m > 0].tolist()
        plan = policy.compute_plan(state, past_treatments, conditions)
        is_cut = plan.cut_radius_m > 0
        past_treatments = [Treatment(day, plan.dose_ml, plan.cut_radius_m, 1.0 * is_cut)]
        # The cut follows the planned radius, so an underestimate removes more of the plant.
        radius_factors = np.minimum(plan.cut_radius_m / np.maximum(garden.radius_m, 1e-9), 1)
        garden.step_physical(bed.positions_m, plan.dose_ml, np.where(is_cut, radius_factors, 1))
        covers.append(garden.cover())
    scores = compute_season_scores(np.array(covers))
    return {"mme_sum": float(scores["mme_sum"]), "radius MAE cm": 100 * np.mean(errors_m)}


def benchmark_gantry_camera(options):
    for seed in range(300, 300 + options.seeds):
        for name, camera in ("overhead", None), ("gantry", {"gantry": {}}):
            bed = load_bed("thesis_b").changed(camera=camera)
            yield {"seed": seed, "camera": name} | run_closed_loop_season(bed, seed)


def time_command(*arguments):
    started = time.monotonic()
    command = [GARDEN, "perceive", *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return np.array([time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss])


def benchmark_speed(_):
    """`garden perceive` on one photo, start-up included, and on each further one."""
    bed = sample_bed(3, [2, 1.5], 20)
    radius = 0.5 * bed.get_trait_array("max_radius_m")
    rgb = Renderer(bed, 0, 500).render_image(0, radius, radius, np.ones(20))
    for size in (640, 480), (4000, 3000):
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            (directory / "bed.yaml").write_text(bed_to_yaml(bed))
            paths = [directory / f"day_{day}.jpg" for day in range(5)]
            for path in paths:
                cv2.imwrite(str(path), cv2.resize(rgb[..., ::-1], size))
            for job, extra_options in (
                ("masks", []),
                ("masks and radii", ["--bed", directory / "bed.yaml"]),
            ):
                options = ["--masks", directory / "masks", "--force", *extra_options]
                time_command(paths[0], *options)  # compiles, and fills the caches
                one, five = time_command(paths[0], *options), time_command(*paths, *options)
                yield {
                    "photo": f"{size[0]} × {size[1]}",
                    "job": job,
                    "command s": one[0],
                    "command CPU s": one[1],
                    "further photo s": (five - one)[0] / 4,
                    "further photo CPU s": (five - one)[1] / 4,
                    "peak MB": five[2] / 1024,
                }


def main():
    parts = {
        "speed": benchmark_speed,
        "masks": benchmark_masks,
        "real": benchmark_real_season,
        "seams": benchmark_seams,
        "seasons": benchmark_seasons,
        "gantry": benchmark_gantry_camera,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--season", type=Path)
    parser.add_argument("--widths", type=int, nargs="+", default=[870, 1391, 1739])
    parser.add_argument("--surface", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    for name in options.parts or parts:
        print(tabulate(list(parts[name](options)), "keys", "github", floatfmt=".3g"), end="\n\n")


if __name__ == "__main__":
    main()
