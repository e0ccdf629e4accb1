"""Sowing and weeding in a simulated season: renderer, estimator, gantry and emulator, no ROS."""

import argparse
import datetime
import io
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import shapely

from garden_core.bed import load_bed
from garden_core.cli import print_table
from garden_core.records import Day, Treatment
from garden_core.records.tool_activity import ToolActivity
from garden_gantry.config import GantryConfig
from garden_gantry.emulator.activity_log import ActivityLog
from garden_gantry.execution.treatment_summary import save_treatment
from garden_gantry.operations.scan import plan_scan_positions
from garden_gantry.operations.weeding_plan import (
    DETECTION_DAYS,
    get_protected_circles,
    list_confirmed_weeds,
    plan_mowing_pass,
)
from garden_perception.camera.photos import decode_image, read_photo
from garden_perception.camera.stitching import GantryPhoto, Stitcher
from garden_perception.estimator import Estimator
from garden_runtime.conversions import to_jpeg_array
from garden_sim_ros.garden import Garden
from garden_sim_ros.render import Renderer
from garden_sim_ros.sensing import read_probes
from garden_sim_ros.world import World

sys.path.insert(0, str(Path(__file__).parents[1]))
from test.garden_gantry.helpers import GantryFixture, make_order, make_state
from test.garden_gantry.imported_bed import make_imported_bed

WEEK_DAYS = 7
DOSE_ML = 200


def take_gantry_photo(renderer, scene, camera, position_m):
    """Render a photo and pass it through JPEG, as the nodes do."""
    jpeg = to_jpeg_array(renderer.render_gantry_photo(*scene, camera, position_m))
    return GantryPhoto(position_m, decode_image(io.BytesIO(jpeg), "a photo"))


def simulate_season(bed, seed, directory, is_overhead):
    """Count the weeds that were reachable throughout their first week, and those mown in it."""
    gantry = GantryFixture(directory, bed, on_hardware=False)
    machine, store, camera = gantry.machine, gantry.run.store, bed.gantry_camera
    log = ActivityLog(store, machine, gantry.mechanics)
    world, estimator = World(Garden(bed, seed)), Estimator(bed)
    garden, weeds = world.garden, world.weeds
    renderer = Renderer(bed, seed, weed_positions_m=weeds.positions_m)
    stitcher = Stitcher(camera, bed.size_m)
    is_reachable = weeds.emergence_day + WEEK_DAYS <= bed.days
    is_mown = np.zeros_like(is_reachable)
    counts, treatments = Counter({"crop contacts": 0}), []
    for day in range(bed.days):
        scene = world.get_scene()
        if is_overhead:
            image = renderer.render_image(*scene)
        else:
            image = stitcher.stitch_photos(
                [
                    take_gantry_photo(renderer, scene, camera, (x, y))
                    for x, y, _ in plan_scan_positions(bed, machine)
                ]
            )
        state = estimator.update_state(day, image, read_probes(garden), treatments)
        store.save_record(Day(day))
        store.save_record(state)
        count = len(bed.plants)
        gantry.execute_order(make_order([DOSE_ML] * count, [0] * count, day), state)
        treatments = [save_treatment(gantry.journal, day, count)]
        log.save_state()
        activity, tool_activity = log.close_day(day), store.get_record(ToolActivity, day)

        true_state = make_state(bed, day, radius_m=garden.radius_m)
        true_state.radius_sd_m[:] = 0
        circles = get_protected_circles(bed, [true_state], day)
        is_young = (weeds.emergence_day <= day) & (day < weeds.emergence_day + WEEK_DAYS)
        for index in np.flatnonzero(is_young & is_reachable):
            weed = (*weeds.positions_m[index], weeds.radius_m[index])
            is_reachable[index] = plan_mowing_pass(bed, machine, weed, circles) is not None
        stems = shapely.points(bed.positions_m)
        for *ends, _, radius_m in tool_activity.blade_segments_m if tool_activity else ():
            distance_m = shapely.distance(shapely.LineString(np.reshape(ends, (2, 2))), stems)
            is_touched = (distance_m <= radius_m + garden.radius_m) & ~world.lacks_seed
            counts["crop contacts"] += int(is_touched.sum())
        world.step(activity, tool_activity)
        is_mown |= is_young & (weeds.radius_m == 0)
    counts.update(
        {
            "plants": len(bed.plants),
            "sown": int((~world.lacks_seed).sum()),
            "weeds": int((weeds.emergence_day + WEEK_DAYS <= bed.days).sum()),
            "reachable": int(is_reachable.sum()),
            "mown in a week": int((is_reachable & is_mown).sum()),
            "mown by the end": int((is_reachable & (weeds.radius_m == 0)).sum()),
            "passes": len(gantry.journal.list_started_tasks("weed")),
        }
    )
    return counts


def describe_real_proposals(directory, day_count):
    """Yield each day's proposals in a photographed season, with a simulated gantry."""
    bed = load_bed(directory / "bed.yaml")
    machine = GantryConfig.from_bed(bed.changed(weeds={}), on_hardware=False)
    estimator, states = Estimator(bed, real_bed=True), []
    zeros = np.zeros(len(bed.plants))
    for path in sorted((directory / "photos").glob("*.jpg"))[:day_count]:
        day = (datetime.date.fromisoformat(path.stem) - bed.start_date).days
        # The treatments are unknown, so assume the maximum dose and no pruning.
        treatments = [
            Treatment(past_day, zeros + bed.max_dose_ml, zeros, zeros)
            for past_day in range(estimator.day, day)
        ]
        state = estimator.update_state(day, read_photo(path), None, treatments)
        states = [earlier for earlier in states if earlier.day >= day - DETECTION_DAYS]
        circles = get_protected_circles(bed, [*states, state], day)
        weeds = list_confirmed_weeds(state, states).round(3).tolist()
        proposals = [weed for weed in weeds if plan_mowing_pass(bed, machine, weed, circles)]
        yield f"{path.stem}: {len(state.weed_x_m)} seen, {len(weeds)} growing, proposed {proposals}"
        states.append(state)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--overhead", action="store_true", help="one photo instead of a scan")
    parser.add_argument("--real", type=Path, help="a directory with bed.yaml and photos/DATE.jpg")
    options = parser.parse_args()
    if options.real:
        for line in describe_real_proposals(options.real, options.days):
            print(line, flush=True)
        return
    total = Counter()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        bed = make_imported_bed(directory, options.days)
        for seed in range(options.seeds):
            counts = simulate_season(bed, seed, directory / str(seed), options.overhead)
            print(f"seed {seed}: {dict(counts)}", flush=True)
            total.update(counts)
    print_table([dict(total)])


if __name__ == "__main__":
    main()
