import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenotyping_planner.benchmark import SurveyTrial
from phenotyping_planner.field.lane_graph import NO_INDEX, LaneGraph
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.readings import PlotReadings, ReadingNoise
from phenotyping_planner.field.site import Site
from phenotyping_planner.field.synthetic import generate_field
from phenotyping_planner.model.posterior import Posterior
from phenotyping_planner.planning.beam_search import BeamSearch
from phenotyping_planner.planning.low_rank_model import LowRankErrorModel
from phenotyping_planner.planning.path_search import CorridorPathSearch, compute_bounding_box_bound
from phenotyping_planner.planning.planner import RoutePlanner, create_prior_model
from phenotyping_planner.planning.problem import PlannerConfig
from phenotyping_planner.strategies import STRATEGIES

from test.phenotyping_planner.helpers import (
    assert_drivable,
    make_initial_plan,
    make_lane_graph,
    make_planner,
)


@st.composite
def draw_survey(draw):
    ranges, lanes = draw(st.integers(1, 14)), draw(st.integers(1, 8))
    row, col = np.divmod(np.arange(ranges * lanes), lanes)
    missing = draw(st.sets(st.integers(0, len(row) - 1), max_size=8)) - {0, len(row) - 1}
    row, col = (np.delete(numbers, list(missing)) + 1 for numbers in (row, col))
    genotypes = [f"G{index % 9}" if index % 7 < 6 else "" for index in range(len(row))]
    field = TrialField.from_positions(row, col, genotypes=genotypes)
    rows, cols = st.integers(1, ranges), st.integers(1, lanes)
    site = Site(
        alley_every=draw(st.integers(0, 6)),
        alleys_after=draw(st.lists(rows, max_size=3)),
        blocked=draw(st.lists(st.tuples(cols, st.none() | rows), max_size=5)),
        start_col=draw(st.none() | cols),
        start_end=draw(st.sampled_from(["first", "last"])),
    )
    mission = PlannerConfig(
        strategy=draw(st.just("best") | st.sampled_from(STRATEGIES)),
        budget=draw(st.integers(1, 140)),
        stop_cost=draw(st.sampled_from([0, 0.01, 2.5])),
        stop_every=draw(st.sampled_from([3, 15])),
        slack=draw(st.sampled_from([0, 6])),
        return_to_base=draw(st.booleans()),
        rovers=draw(st.integers(1, max(lanes // 2, 1))),
        objective=draw(st.sampled_from(["map", "select"])) if len(row) > 1 else "map",
    )
    return field, site, mission


@settings(max_examples=150, deadline=None, derandomize=True)
@given(draw_survey())
def test_every_route_is_drivable_and_within_budget(survey):
    field, site, mission = survey
    lanes, rng = LaneGraph(field, site), np.random.default_rng(0)
    planner = RoutePlanner(
        lanes, mission, create_prior_model(field, mission.strategy, ReadingNoise())
    )
    plans, readings = [], PlotReadings.from_values()
    while not plans or not all(plan.is_final for plan in plans):
        previous_plans, plans = plans, planner.plan_routes(readings, plans)
        for old, new in zip(previous_plans, plans, strict=False):
            assert np.array_equal(new.route.cells[: old.committed_step + 1], old.committed.cells)
            assert np.array_equal(new.route.stops[: old.committed_step + 1], old.committed.stops)
        for route, _ in plans:
            assert_drivable(route, field, site)
            assert route.length + mission.stop_cost * route.stops.sum() <= mission.budget + 1e-9
            assert NO_INDEX not in lanes.get_route_plots(route)[route.stops]
            assert not mission.return_to_base or (route.cells[0] == route.cells[-1]).all()
            if mission.strategy == "best":
                assert route.stops.sum() <= mission.budget // mission.stop_every
        plots = np.concatenate([lanes.get_route_plots(plan.committed) for plan in plans])
        readings = PlotReadings.from_values(
            plots[plots != NO_INDEX], rng.random((plots != NO_INDEX).sum()), False
        )
    cells = [set(map(tuple, plan.route.cells.tolist())) for plan in plans]
    assert len(set.union(*cells)) == sum(map(len, cells)), "two rovers share a cell"


def test_step_costs_match_paper():
    lanes, _ = make_lane_graph(10, 3)
    route = make_initial_plan(lanes, strategy="naive-mobile").route
    assert route.cells[route.turns].tolist() == [[0, 0], [0, 12], [2, 12], [2, 0], [4, 0], [4, 12]]
    assert route.length == 3 * 2 * 6 + 2 * 2


def enumerate_paths(lanes, path, remaining_corridors, remaining_distance):
    if not remaining_corridors:
        yield path, remaining_distance
        return
    moves = lanes.graph[path[-1]]
    for state, length in zip(moves.indices.tolist(), moves.data, strict=True):
        if length <= remaining_distance:
            next_corridors = remaining_corridors - {lanes.incoming_corridor[state]}
            yield from enumerate_paths(
                lanes, [*path, state], next_corridors, remaining_distance - length
            )


@pytest.mark.parametrize(("corridors", "slack"), [([2, 5], 0), ([3, 4], 6), ([1, 6, 11], 4)])
def test_path_search_matches_brute_force(corridors, slack):
    lanes, _ = make_lane_graph(9, 4, alley_every=3, blocked=[(2, 8)])
    paths = CorridorPathSearch(lanes, lanes.start, corridors, slack)
    expected = list(
        enumerate_paths(lanes, [lanes.start], set(corridors), paths.shortest_length + slack)
    )
    assert max(remaining_distance for _, remaining_distance in expected) == slack
    assert compute_bounding_box_bound(lanes, corridors)[lanes.start] <= paths.shortest_length
    actual = paths.find_best_paths(np.random.default_rng(0).random(lanes.is_open.size), 10_000)
    assert sorted(actual) == sorted(path for path, _ in expected)


def test_slack_increases_maxent_reading_count():
    lanes, _ = make_lane_graph(30, 30)
    tight, loose = (make_initial_plan(lanes, strategy="maxent", slack=s).committed for s in (0, 15))
    assert tight.stops.sum() == loose.stops.sum() == 4
    assert tight.length < loose.length <= tight.length + 15
    assert len(set(lanes.get_route_plots(loose))) > len(set(lanes.get_route_plots(tight)))


def test_low_rank_variance_approximates_exact_variance():
    lanes, _ = make_lane_graph(20, 20)
    model, plots = create_prior_model(lanes.field, "best", ReadingNoise()), np.arange(400)
    measured_plots = np.setdiff1d(
        lanes.get_route_plots(make_initial_plan(lanes, budget=150).route), [NO_INDEX]
    )
    exact = (
        Posterior(model, measured_plots, np.full(len(measured_plots), 25.0))
        .compute_variance(plots)
        .sum()
    )
    assert LowRankErrorModel(model).compute_total_variance(
        25.0 * np.isin(plots, measured_plots)
    ) == pytest.approx(exact, rel=0.1)


def test_best_has_lower_error_than_baselines():
    field, truth = generate_field(20, 30, seed=3)
    trials = [SurveyTrial(LaneGraph(field, Site()), truth, seed) for seed in range(2)]

    def compute_field_error(**mission):
        return sum(trial.run(PlannerConfig(**mission)).scores["field_mae"] for trial in trials)

    best_error = compute_field_error(budget=160)
    assert best_error < compute_field_error(strategy="maxent", budget=250)
    assert best_error < compute_field_error(strategy="spaced", budget=160)


def test_best_terminates_after_covering_small_field():
    lanes, _ = make_lane_graph(10, 5)
    route = make_initial_plan(lanes, budget=5000).route
    assert set(lanes.get_route_plots(route)) == {NO_INDEX, *range(50)}
    assert route.length < 100


def test_best_plans_a_field_without_cross_alleys():
    lanes, _ = make_lane_graph(150, 12, alley_every=0)
    route = make_initial_plan(lanes, budget=330).route
    first, second = np.unique(
        lanes.field.col[np.setdiff1d(lanes.get_route_plots(route), [NO_INDEX])]
    )[:2]
    assert route.length == 330 and second - first > 1


def test_best_omits_stops_when_stop_cost_is_high():
    lanes, _ = make_lane_graph(15, 25)
    stops = [
        make_initial_plan(lanes, budget=150, stop_cost=cost).route.stops.sum() for cost in (0.01, 5)
    ]
    assert stops[0] >= 9 and stops[1] == 0


def test_best_avoids_measured_plots():
    lanes, truth = make_lane_graph(10, 8)
    measured_plots = np.flatnonzero(lanes.field.col <= 4)
    [plan] = make_planner(lanes, budget=45).plan_routes(
        PlotReadings.from_values(measured_plots, truth[measured_plots], True)
    )
    assert set(lanes.get_route_plots(plan.route)).isdisjoint(measured_plots)


def test_best_adds_zero_cost_stops_to_baseline_route(monkeypatch):
    # A search that goes nowhere leaves only the rival.
    monkeypatch.setattr(
        BeamSearch, "search_route", lambda self, *_: lanes.build_route([lanes.start])
    )
    lanes, _ = make_lane_graph()
    route = make_initial_plan(lanes, budget=60).route
    assert route.length > 40 and route.stops.sum() >= 3
