import csv
from itertools import pairwise

import numpy as np

from garden_core.tables import write_table
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.field.readings import PlotReadings, ReadingNoise
from phenotyping_planner.field.site import Site
from phenotyping_planner.field.synthetic import generate_field
from phenotyping_planner.planning.planner import RoutePlanner, create_prior_model
from phenotyping_planner.planning.problem import PlannerConfig


def make_lane_graph(ranges=10, lanes=6, seed=0, **site):
    field, truth = generate_field(ranges, lanes, seed)
    return LaneGraph(field, Site(**site)), truth


def make_planner(lanes, **mission):
    mission = PlannerConfig(**mission)
    return RoutePlanner(
        lanes, mission, create_prior_model(lanes.field, mission.strategy, ReadingNoise())
    )


def make_initial_plan(lanes, **mission):
    return make_planner(lanes, **mission).plan_routes(PlotReadings.from_values())[0]


def sample_readings(truth, count, seed=0):
    plots = np.random.default_rng(seed).permutation(len(truth))[:count]
    return PlotReadings.from_values(plots, truth[plots], np.arange(count) % 3 == 0)


def write_field_file(path, ranges=10, lanes=8, **extra_columns):
    field, truth = generate_field(ranges, lanes)
    columns = {"plot_id": field.ids, "row": field.row, "col": field.col, "height": truth}
    write_table(
        path, columns | {"ndvi": field.covariates[:, 0], "entry": field.genotypes} | extra_columns
    )
    return path


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def assert_drivable(route, field, site):
    """Checked from the site's own description, without the planner's graph."""
    ranges, lanes = field.shape
    after = site.alleys_after or range(site.alley_every or ranges, ranges, site.alley_every or 1)
    strip = [None]
    for row in range(1, ranges + 1):
        strip += [row, None] if row in after or row == ranges else [row]
    band = np.cumsum([row is None for row in strip])
    steps = np.diff(route.cells, axis=0)
    assert (abs(steps).sum(axis=1) == 1).all()
    assert all((step + next_step).any() for step, next_step in pairwise(steps)), "it reverses"
    for (across, along), stop in zip(route.cells, route.stops, strict=True):
        assert 0 <= across <= 2 * (lanes - 1) and 0 <= along < len(strip)
        if strip[along] is None:
            assert not stop
            continue
        assert across % 2 == 0, "it drives between two lanes"
        for col, row in site.blocked:
            in_corridor = row is None or band[strip.index(row)] == band[along]
            assert not (col == across // 2 + 1 and in_corridor), "it enters a blocked lane"
