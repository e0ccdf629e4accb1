import numpy as np

from garden_core.bed import bed_from_dict
from garden_core.records import GardenState, Treatment
from garden_core.records.treatment import PRUNE_FACTOR
from garden_sim_ros.sensing import PROBE_SD, sense


def make_small_bed(*plants, **overrides):
    """Plants are (species, x_m, y_m) with an optional dict of further keys."""
    plants = plants or [("kale", 0.3, 0.3), ("cilantro", 0.55, 0.35), ("turnip", 0.75, 0.3)]
    rows = [{"species": p[0], "x_m": p[1], "y_m": p[2], **dict(*p[3:])} for p in plants]
    return bed_from_dict({"size_m": [1.0, 0.7], "plants": rows, **overrides})


def make_estimate(batch):
    """Return a calibrated estimate of a one-member batch with a probe at each plant."""
    readings = sense(batch)
    count = batch.plants.shape[1]
    return GardenState(
        day=int(batch.members["day"][0]),
        photographed=True,
        radius_m=readings.radius_m[0],
        radius_sd_m=readings.radius_sd_m[0],
        height_m=batch.height_m[0],
        stage=batch.stage[0],
        flags=np.zeros(count, np.uint8),
        visible_share=readings.visible_share[0],
        moisture=readings.probe_moisture[0],
        moisture_sd=np.full(count, PROBE_SD),
        moisture_trusted=np.ones(count, bool),
        cover=readings.cover[0],
    )


def apply_treatment(batch, dose_ml, prune=False):
    """Step a one-member batch and return the `Treatment` record."""
    dose, cut = (np.broadcast_to(a, batch.plants.shape)[0] * 1.0 for a in (dose_ml, prune))
    day, cut_radius = int(batch.members["day"][0]), cut * batch.radius_m[0] * PRUNE_FACTOR
    batch.step(dose_ml, prune)
    return Treatment(day, dose, cut_radius, cut)
