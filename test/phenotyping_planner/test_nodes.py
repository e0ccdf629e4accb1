import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from garden_msgs import action, msg
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry, Path
from rclpy.action import ActionClient
from rclpy.node import Node
from std_msgs.msg import Bool

from garden_core.errors import InputError
from garden_runtime.qos import EVENTS, LATCHED
from phenotyping_planner.field.lane_graph import NO_INDEX
from phenotyping_planner.field.site import Site
from phenotyping_planner.field.synthetic import generate_field
from phenotyping_planner.nodes import topics
from phenotyping_planner.nodes.conversions import to_pose_message
from phenotyping_planner.nodes.planner_node import PlannerNode
from phenotyping_planner.nodes.rover_node import RoverNode
from phenotyping_planner.nodes.simulated_base_node import SimulatedBaseNode
from phenotyping_planner.nodes.simulated_sensor_node import SimulatedSensorNode
from phenotyping_planner.planning.problem import PlannerConfig
from phenotyping_planner.rover.steering import Pose
from phenotyping_planner.session.coordinator import SurveyCoordinator
from phenotyping_planner.session.survey_run import SurveyConfig, SurveyRun, prepare_survey

from test.phenotyping_planner.helpers import read_csv_rows, write_field_file

SMALL_SITE = Site(plot_length_m=0.6, lane_spacing_m=0.9, alley_width_m=0.6)


class OperatorNode(Node):
    def __init__(self, **options):
        super().__init__("operator", **options)
        self.client = ActionClient(self, action.Survey, topics.SURVEY_ACTION)
        self.stop = self.create_publisher(Bool, topics.STOP, LATCHED)
        self.odometry = self.create_publisher(Odometry, topics.ODOMETRY, 1)
        self.paths, self.maps, self.commands, self.feedback = [], [], [], []
        self.create_subscription(Path, topics.PATH, self.paths.append, LATCHED)
        self.create_subscription(msg.FieldMap, topics.MAP, self.maps.append, LATCHED)
        self.create_subscription(Twist, topics.VELOCITY, self.commands.append, EVENTS)


@pytest.fixture
def survey(tmp_path):
    spec = SurveyConfig(site=SMALL_SITE, mission=PlannerConfig(budget=40))
    return prepare_survey(tmp_path / "survey", spec, *generate_field(10, 6))


@pytest.fixture
def operator(container, wait_until):
    node = container.add_node(OperatorNode)

    def send_goal():
        wait_until(node.client.server_is_ready)
        return wait_until(
            node.client.send_goal_async(action.Survey.Goal(), node.feedback.append).result
        )

    node.send_goal, node.outcome = (
        send_goal,
        lambda goal: wait_until(goal.get_result_async().result),
    )
    return node


def start_nodes(host, survey, *nodes):
    for node in nodes:
        host.add_node(node, {"run_dir": str(survey.directory)})


def assert_every_plot_was_read_once(survey):
    plots = survey.lanes.get_route_plots(survey.load_plan().route)
    assert survey.journal.get_measured_steps() == np.flatnonzero(plots != NO_INDEX).tolist()


def test_survey_finishes_after_cancel_and_stop(container, survey, operator, wait_until):
    start_nodes(container, survey, SimulatedSensorNode, SimulatedBaseNode, RoverNode, PlannerNode)
    goal = operator.send_goal()
    assert not operator.send_goal().accepted
    wait_until(lambda: survey.journal.count_readings() > 0 and operator.feedback)
    goal.cancel_goal_async()
    assert operator.outcome(goal).status == GoalStatus.STATUS_CANCELED
    wait_until(
        lambda: survey.load_rover_status().state == "idle" and operator.commands[-1] == Twist()
    )

    goal = operator.send_goal()
    operator.stop.publish(Bool(data=True))
    result = operator.outcome(goal).result
    assert (result.error_code, result.message) == (result.HALTED, "a stop was sent")

    operator.stop.publish(Bool(data=False))
    wait_until(lambda: operator.outcome(operator.send_goal()).status == GoalStatus.STATUS_SUCCEEDED)
    assert_every_plot_was_read_once(survey)
    assert len(operator.paths[-1].poses) == survey.load_rover_status().step + 1
    wait_until(lambda: list(operator.maps[-1].predicted) == survey.load_map().predicted.tolist())


def test_rover_requires_fresh_poses_and_sensor(container, survey, operator, wait_until):
    start_nodes(container, survey, RoverNode, PlannerNode)
    operator.send_goal()

    def publish_pose(frame="map"):
        message = Odometry()
        message.header.frame_id, message.header.stamp = frame, operator.get_clock().now().to_msg()
        message.pose.pose = to_pose_message(Pose(0.0, 0.0, np.pi / 2))
        operator.odometry.publish(message)

    wait_until(lambda: publish_pose("odom") or "frame 'odom'" in survey.load_rover_status().reason)
    wait_until(lambda: publish_pose() or "sensor/measure" in survey.load_rover_status().reason)
    assert all(command == Twist() for command in operator.commands)
    start_nodes(container, survey, SimulatedSensorNode)
    wait_until(lambda: publish_pose() or any(command != Twist() for command in operator.commands))
    wait_until(
        lambda: "stale" in survey.load_rover_status().reason and operator.commands[-1] == Twist()
    )


@pytest.mark.parametrize("topic", ["diff_drive_controller/cmd_vel", topics.VELOCITY])
def test_rover_sends_stamped_commands(container, survey, wait_until, topic):
    class BaseNode(Node):
        def __init__(self, **options):
            super().__init__("base", **options)

    base, commands = container.add_node(BaseNode), []
    base.create_subscription(TwistStamped, topic, commands.append, EVENTS)
    odometry_publisher = base.create_publisher(Odometry, topics.ODOMETRY, 1)
    parameters = {"run_dir": str(survey.directory)}
    container.add_node(RoverNode, parameters | {"stamped_velocity_topic": topic})
    container.add_node(PlannerNode, parameters | {"autostart": True})
    start_nodes(container, survey, SimulatedSensorNode)

    def publish_pose():
        message = Odometry()
        message.header.frame_id, message.header.stamp = "map", base.get_clock().now().to_msg()
        message.pose.pose = to_pose_message(Pose(0.0, 0.0, np.pi / 2))
        odometry_publisher.publish(message)

    wait_until(lambda: publish_pose() or any(command.twist != Twist() for command in commands))
    assert commands[-1].header.frame_id == "base_link" and commands[-1].header.stamp.sec > 0


def test_one_pass_measures_several_traits_and_resume_checks_options(run_cli, tmp_path):
    layout, out = write_field_file(tmp_path / "field.csv", other=range(80)), tmp_path / "out"
    arguments = ("survey", "run", layout, "--trait", "height", "--out", out)
    options = ("--genotype", "entry", "--objective", "select", "--auxiliary", "ndvi")
    sizes = ("--budget", 45, "--stop-every", 5, "--plot-length-m", 0.6, "--lane-spacing-m", 0.9)
    summary = run_cli(*arguments, *options, *sizes, "--json").json
    rows = read_csv_rows(out / "readings.csv")
    assert summary["phase"] == "finished" and summary["readings"] == len(rows) > 20
    assert all(row["ndvi"] and bool(row["height"]) == (row["reading"] == "static") for row in rows)
    assert {"height_predicted", "ndvi_predicted"} <= read_csv_rows(out / "map.csv")[0].keys()
    days = [row["timestamp"][:10] for row in rows]
    day = max(days, key=days.count)
    map_options = ("--trait", "ndvi", "--out", tmp_path / "map", "--date", day, "--json")
    mapped = run_cli("survey", "map", layout, out / "readings.csv", *map_options).json
    assert mapped["readings"] == days.count(day)

    run_cli(*arguments, *options)
    for changed in (
        ("--genotype", "other"),
        ("--covariates", "other"),
        ("--checks", "G001", *options),
    ):
        assert "this survey began with" in run_cli(*arguments, *changed, code=2).output
    assert "need a FIELD" in run_cli("survey", "run", "--out", out, *options[:2], code=2).output


def test_planner_lock_is_exclusive_and_restart_pauses(survey):
    first = SurveyCoordinator(survey, autostart=True)
    with pytest.raises(InputError, match="already running"):
        SurveyCoordinator(SurveyRun(survey.directory))
    assert first.is_running
    first.close()
    assert SurveyCoordinator(survey).progress.phase == "paused"


def test_survey_directory_rejects_mismatched_config_and_newer_format(survey):
    assert prepare_survey(survey.directory).config == survey.config
    with pytest.raises(InputError, match="began with budget = 40, not 90"):
        prepare_survey(survey.directory, SurveyConfig(mission=PlannerConfig(budget=90)))
    with pytest.raises(InputError, match="another field"):
        prepare_survey(survey.directory, field=generate_field(6, 10)[0])
    (survey.directory / "survey.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="another release"):
        SurveyRun(survey.directory)


def test_killed_survey_resumes_and_writes_report(run_cli, tmp_path, wait_until):
    layout, out = (
        write_field_file(tmp_path / "field.csv", entry=["<b>x</b>"] * 80),
        tmp_path / "out",
    )
    arguments = ["survey", "run", layout, "--trait", "height", "--genotype", "entry", "--out", out]
    arguments += ["--budget", "70", "--plot-length-m", "0.6", "--lane-spacing-m", "0.9"]
    launch = [sys.executable, "-c", "from garden_bringup.cli import main; main()"]
    with subprocess.Popen([*launch, *map(str, arguments)]) as process:
        try:
            wait_until(lambda: SurveyRun.is_run_directory(out))
            survey = SurveyRun(out)
            wait_until(lambda: survey.journal.count_readings() >= 8)
        finally:
            os.kill(process.pid, signal.SIGKILL)
    before = survey.journal.get_readings()

    summary = run_cli("survey", "run", "--out", out, "--json").json
    assert summary["phase"] == "finished" and summary["readings"] > len(before)
    assert survey.journal.get_readings()[: len(before)] == before
    assert_every_plot_was_read_once(survey)
    assert summary["field_mae"] < 0.4 * survey.truth.std()
    report = (out / "report.html").read_text()
    assert "&lt;b&gt;x" in report and "<b>x" not in report and "<script src" not in report
