import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenotyping_planner.field.frame import cells_to_metres, get_start_pose
from phenotyping_planner.field.lane_graph import NO_INDEX
from phenotyping_planner.planning.problem import RoutePlan
from phenotyping_planner.rover.route_follower import ZERO_VELOCITY, RouteFollower, RoverStatus
from phenotyping_planner.rover.simulated_base import SimulatedBase
from phenotyping_planner.rover.steering import Pose, RoverLimits

from test.phenotyping_planner.helpers import make_initial_plan, make_lane_graph


class RoverFixture:
    """A driver on the simulated base, with a sensor that answers after `delay` steps."""

    def __init__(self, lanes, seed=0, speed_m_s=1.0, delay=2, budget=45):
        self.lanes, self.delay, self.failure = lanes, delay, None
        self.route = make_initial_plan(lanes, budget=budget, stop_every=8).route
        self.plan = RoutePlan(self.route, self.route.length)
        self.base = SimulatedBase(Pose(*get_start_pose(lanes)), seed)
        self.requests, self.track, self.command, self.due = [], [], ZERO_VELOCITY, None
        self.restart_follower(RoverStatus(*get_start_pose(lanes)), speed_m_s)
        self.follower.follow_plan(self.plan, 1)

    def restart_follower(self, status, speed_m_s=1.0):
        steps, measurable = (
            [r.step for r, *_ in self.requests],
            np.ones(len(self.lanes.field), bool),
        )
        limits = RoverLimits(speed_m_s=speed_m_s)
        self.follower = RouteFollower(
            self.lanes, limits, status, steps, measurable, self.record_request, id
        )

    def record_request(self, request):
        self.requests.append((request, self.base.true_pose, self.base.velocity.forward_m_s))
        self.due = len(self.track) + self.delay

    def run(self, steps=20_000):
        for _ in range(steps):
            pose = self.base.step(self.command)
            self.track.append(self.base.true_pose[:2])
            if self.due is not None and len(self.track) >= self.due:
                self.due = None
                self.follower.on_measurement_result(self.failure)
            self.command = self.follower.compute_velocity(pose, self.base.velocity.forward_m_s)
            if self.follower.status.state in ("waiting", "halted"):
                break
        return self.follower.status


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    speed_m_s=st.floats(0.5, 2),
    delay=st.sampled_from([1, 40]),
    plot_length_m=st.floats(0.5, 5),
    lane_spacing_m=st.floats(0.76, 3),
    alley_width_m=st.floats(0.8, 3),
    columns_run=st.sampled_from(["left", "right"]),
    start_end=st.sampled_from(["first", "last"]),
)
def test_rover_stays_in_lane_and_measures_every_plot(seed, speed_m_s, delay, **site):
    rover = RoverFixture(make_lane_graph(6, 5, alley_every=3, **site)[0], seed, speed_m_s, delay)
    status = rover.run()
    assert (status.state, status.step) == ("waiting", rover.route.length)

    points, track = cells_to_metres(rover.lanes, rover.route.cells), np.array(rover.track)[:, None]
    low, high = np.minimum(points[1:], points[:-1]), np.maximum(points[1:], points[:-1])
    assert np.linalg.norm(track - track.clip(low, high), axis=2).min(axis=1).max() < 0.2
    plots = rover.lanes.get_route_plots(rover.route)
    assert [request.step for request, *_ in rover.requests] == np.flatnonzero(
        plots != NO_INDEX
    ).tolist()
    for request, pose, speed in rover.requests:
        assert abs(pose.y_m - points[request.step, 1]) < site["plot_length_m"] / 2
        assert request.stationary == rover.route.stops[request.step]
        assert speed < 0.05 or not request.stationary


@pytest.fixture
def rover():
    moving = RoverFixture(make_lane_graph()[0])
    assert moving.run(40).state == "driving" and moving.command != ZERO_VELOCITY
    return moving


def test_lane_deviation_halts_rover(rover):
    rover.base.true_pose = rover.base.true_pose._replace(x_m=rover.base.true_pose.x_m - 0.6)
    assert "out of its lane" in rover.run(1).reason
    rover.follower.follow_plan(rover.plan, 2)
    assert rover.run(1).state == "halted" and rover.command == ZERO_VELOCITY


def test_stop_persists_until_release_and_new_attempt(rover):
    rover.follower.set_stop_active(True)
    rover.follower.follow_plan(rover.plan, 2)
    assert rover.run(1).state == "halted" and rover.command == ZERO_VELOCITY
    rover.follower.set_stop_active(False)
    assert rover.run(1).state == "halted" and "lifted" in rover.follower.status.reason
    rover.restart_follower(rover.follower.status)
    rover.follower.follow_plan(rover.plan, 2)
    assert rover.run(1).state == "halted" and rover.command == ZERO_VELOCITY
    rover.follower.follow_plan(rover.plan, 3)
    assert rover.run().state == "waiting"


def test_consecutive_sensor_failures_halt_rover(rover):
    rover.failure = "lens cap"
    assert rover.run().reason == "5 readings in a row failed: lens cap"


def test_rover_waits_at_committed_step(rover):
    rover.follower.follow_plan(RoutePlan(rover.route, 12), 1)
    assert (rover.run().step, rover.command) == (12, ZERO_VELOCITY)
    rover.follower.follow_plan(rover.plan, 1)
    assert rover.run().step == rover.route.length
