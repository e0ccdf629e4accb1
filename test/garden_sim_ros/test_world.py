"""Seeds and weeds in the simulated world."""

import numpy as np

from garden_core.bed import bed_from_dict, load_bed
from garden_core.records import MachineActivity
from garden_core.records.tool_activity import ToolActivity
from garden_sim_ros.garden import Garden
from garden_sim_ros.world import World

from test.garden_gantry.helpers import SEEDER, make_bed_dict


def step_world(world, day_count, seeds_m=(), blade_segments_m=()):
    x_m, y_m = world.garden.bed.positions_m.T
    for _ in range(day_count):
        day = world.garden.day
        species = ("radish",) * len(seeds_m)
        world.step(
            MachineActivity(day, x_m, y_m, np.full(len(x_m), 200.0), np.zeros(0)),
            ToolActivity(day, np.array(seeds_m), species, np.array(blade_segments_m)),
        )


def test_thesis_bed_is_identical_to_plain_garden():
    bed = load_bed("thesis_a")
    world, garden = World(Garden(bed, 3)), Garden(bed, 3)
    step_world(world, 30)
    for _ in range(30):
        garden.step(200)
    assert not len(world.weeds.radius_m)
    np.testing.assert_equal(world.garden.state_dict(), garden.state_dict())


def test_plant_germinates_only_after_its_seed_is_in_the_soil():
    keys = make_bed_dict(seeder=SEEDER)
    keys["plants"][1]["species"] = "radish"
    world = World(Garden(bed_from_dict(keys)))
    step_world(world, 20, seeds_m=[(0.5, 0.3, 0.1), (0.55, 0.3, -0.01)])
    assert world.garden.radius_m[0] > 0 == world.garden.radius_m[1]
    step_world(world, 20, seeds_m=[(0.5, 0.3, -0.01)])
    assert world.garden.radius_m[1] > 0


def test_weeds_slow_crops_survive_a_restart_and_are_mown():
    bed = bed_from_dict(make_bed_dict())
    clean, weedy = (
        World(Garden(bed.changed(weeds=weeds))) for weeds in (None, {"seedlings_per_m2_day": 3})
    )
    step_world(clean, 40)
    step_world(weedy, 40)
    assert weedy.garden.radius_m.sum() < clean.garden.radius_m.sum()

    state_dict = weedy.state_dict()
    restored = World(Garden(weedy.garden.bed, 0, state_dict), state_dict)
    index = weedy.weeds.radius_m.argmax()
    x_m, y_m = weedy.weeds.positions_m[index]
    for height_m, is_alive in (0.2, True), (0.005, False):
        step_world(
            restored, 1, blade_segments_m=[(x_m - 0.01, y_m, x_m + 0.01, y_m, height_m, 0.02)]
        )
        assert (restored.weeds.radius_m[index] > 0) == is_alive
