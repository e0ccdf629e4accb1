"""Cutting paths and the order of stops."""

import itertools

import numpy as np
import pytest

from garden_core.bed import bed_from_dict
from garden_gantry.config import GantryConfig
from garden_gantry.operations.pruning_path import InfeasiblePathError, plan_cut_path
from garden_gantry.routing import estimate_travel_time_s, sort_waypoints

from test.garden_gantry.helpers import CUTTER, make_bed_dict, make_hardware_bed, make_state


def sample_path_points(path):
    fraction = np.linspace(0, 1, 9)[:, None, None]
    arcs = [np.array(arc) for arc in path.arcs]
    return np.vstack([(arc[:-1] + fraction * np.diff(arc, axis=0)).reshape(-1, 2) for arc in arcs])


@pytest.mark.parametrize("seed", range(20))
def test_cut_path_clears_walls_and_stems(seed):
    random = np.random.default_rng(seed)
    stems = random.uniform((0.1, 0.1), (0.7, 0.4), (6, 2))
    plants = [{"species": "kale", "x_m": x, "y_m": y} for x, y in stems.tolist()]
    bed = bed_from_dict(make_bed_dict() | {"plants": plants})
    radius_m = random.uniform(0.06, 0.2)
    points = sample_path_points(
        plan_cut_path(bed, GantryConfig.from_bed(bed, True), 0, radius_m, None, 0)
    )
    blade_m = CUTTER["radius_m"]
    distance_m = np.linalg.norm(points[:, None] - stems, axis=2) - blade_m
    assert distance_m[:, 0] == pytest.approx(radius_m, abs=0.002)
    assert distance_m[:, 1:].min() >= 0.04
    assert min(points.min(), (bed.size_m - points).min()) - blade_m >= 0.03 - 1e-4


def test_cut_path_avoids_only_neighbours_above_blade_height():
    bed = make_hardware_bed()
    machine = GantryConfig.from_bed(bed, True)
    low, tall = (
        plan_cut_path(bed, machine, 1, 0.1, make_state(bed, radius_m=0.17, height_m=height_m), 0)
        for height_m in (0.02, 0.2)
    )
    assert low.fraction == 1 and 0.6 < tall.fraction < 0.9
    assert np.linalg.norm(sample_path_points(tall) - (0.7, 0.15), axis=1).min() >= 0.17


@pytest.mark.parametrize(("radius_m", "reason"), [(0.03, "close to its stem"), (2, "no room")])
def test_infeasible_cut_reports_reason(radius_m, reason):
    bed = make_hardware_bed()
    with pytest.raises(InfeasiblePathError, match=reason):
        plan_cut_path(bed, GantryConfig.from_bed(bed, True), 1, radius_m, None, 0)


@pytest.mark.parametrize("seed", range(5))
def test_tour_is_near_optimal_for_unequal_axis_speeds(seed):
    bed_dict = make_bed_dict()
    bed_dict["gantry"]["parameters"] = bed_dict["gantry"]["parameters"] | {72: 90}
    machine = GantryConfig.from_bed(bed_from_dict(bed_dict), True)
    stops = np.random.default_rng(seed).uniform(0, (0.8, 0.5), (7, 2)).tolist()
    seconds = estimate_travel_time_s(machine, stops)
    assert seconds[1, 2] + 0.3 == pytest.approx(
        machine.estimate_move_duration_s((*stops[0], 0), (*stops[1], 0)), abs=0.03
    )

    def compute_tour_s(order):
        node_indices = [0, *(stop + 1 for stop in order), 0]
        return seconds[node_indices[:-1], node_indices[1:]].sum()

    order = sort_waypoints(machine, stops)
    assert sorted(order) == list(range(7))
    assert compute_tour_s(order) <= 1.05 * min(
        map(compute_tour_s, itertools.permutations(range(7)))
    )
