import numpy as np

from garden_core.bed import bed_from_dict
from garden_core.records import GardenState, Treatment
from garden_sim_ros.garden import Garden
from garden_sim_ros.sensing import sense


def make_plant(species, x_m, y_m, **keys):
    return {"species": species, "x_m": x_m, "y_m": y_m, **keys}


def make_lettuce_bed(**keys):
    coordinates = (0.17, 0.5, 0.83)
    plants = [make_plant("green_lettuce", x, y) for x in coordinates for y in coordinates]
    return bed_from_dict({"size_m": [1, 1], "plants": plants, **keys})


def make_state(garden):
    """What `garden evaluate` shows of a garden with a probe at each plant."""
    readings, count = sense(garden.batch), len(garden.bed.plants)
    return GardenState(
        day=garden.day,
        photographed=True,
        radius_m=readings.radius_m[0],
        radius_sd_m=readings.radius_sd_m[0],
        height_m=garden.height_m,
        stage=garden.stage,
        flags=np.zeros(count, np.uint8),
        visible_share=garden.visible_share,
        moisture=readings.probe_moisture[0],
        moisture_sd=np.full(count, 0.01),
        moisture_trusted=np.ones(count, bool),
        cover=readings.cover[0],
    )


class PolicyRunner:
    """A garden that carries out each plan in full."""

    def __init__(self, bed, seed=0):
        self.garden, self.past_treatments = Garden(bed, seed), []

    def run_policy(self, policy, days, observe=make_state):
        plans = []
        for _ in range(days):
            plan = policy.compute_plan(observe(self.garden), self.past_treatments)
            cut = plan.cut_radius_m > 0
            self.garden.step(plan.dose_ml, cut)
            self.past_treatments = [Treatment(plan.day, plan.dose_ml, plan.cut_radius_m, cut * 1.0)]
            plans.append((plan.dose_ml, plan.cut_radius_m))
        return np.array(plans).swapaxes(0, 1)
