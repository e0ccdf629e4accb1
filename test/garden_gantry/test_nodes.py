"""The gantry and emulator nodes over DDS and a pty."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from garden_msgs.action import Treat
from garden_msgs.srv import DecideCut, ReadSoil
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.action import ActionClient
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from garden_core.bed import bed_from_dict
from garden_core.errors import RunError
from garden_core.records import Day, MachineActivity, Treatment
from garden_core.records.treatment import GantryState
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_gantry.config import GantryConfig
from garden_gantry.driver.errors import GantryError
from garden_gantry.emulator.activity_log import create_mechanical_model
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.ports import PtyServer
from garden_gantry.execution.gantry_store import GantryStore
from garden_gantry.nodes import topics as gantry_topics
from garden_gantry.nodes.emulator_node import EmulatorNode
from garden_gantry.nodes.gantry_node import GantryNode
from garden_gantry.port_registry import create_port_factory
from garden_runtime import topics
from garden_runtime.dds import build_dds_environment
from garden_runtime.season_context import SeasonContext

from test.garden_gantry.helpers import make_bed_dict, make_hardware_bed, make_order, make_state

pytestmark = pytest.mark.usefixtures("wide_dose_bounds")


class FakeSeasonNode(Node):
    """Stands in for the rest of the graph."""

    def __init__(self, **options):
        super().__init__("test_season", **options)
        self.season_context = context = SeasonContext(self)
        self.latest_messages = {}
        for topic in topics.ACTIVITY, gantry_topics.STATUS, gantry_topics.PENDING_CUTS:
            context.create_subscription(
                topic, lambda record, name=topic.name: self.latest_messages.update({name: record})
            )
        self.create_subscription(
            JointState,
            "joint_states",
            lambda joints: self.latest_messages.update(joints=joints),
            10,
        )
        self.publish_day = context.create_publisher(topics.DAY)
        self.action = ActionClient(self, Treat, topics.TREAT_ACTION)

    def begin_day(self, day, **flags):
        self.season_context.store.save_record(make_state(self.season_context.bed, day))
        self.season_context.store.save_record(Day(day, **flags))
        self.publish_day(Day(day, **flags))

    def await_result(self, future):
        self.wait_until(future.done)
        return future.result()

    def send_goal(self, order, run_id=None):
        self.wait_until(self.action.server_is_ready)
        plan = self.season_context.to_message(topics.PLAN, order.plan)
        plan.run_id = run_id or plan.run_id
        goal = Treat.Goal(treatment_id=order.id, daily=order.daily, plan=plan)
        return self.await_result(self.action.send_goal_async(goal))

    def execute_order(self, order, run_id=None):
        return self.await_result(self.send_goal(order, run_id).get_result_async()).result

    def call_service(self, service_type, name, **request):
        client = self.create_client(service_type, name)
        self.wait_until(client.service_is_ready)
        return self.await_result(client.call_async(service_type.Request(**request)))

    def wait_for_message(self, name, predicate):
        self.wait_until(
            lambda: name in self.latest_messages and predicate(self.latest_messages[name])
        )
        return self.latest_messages[name]


@pytest.fixture
def start_nodes(container, tmp_path, wait_until):
    def start_nodes(bed, speed=0.0, gantry=True, **spec):
        run = SeasonRun.create_directory(tmp_path / "run", bed, SeasonConfig(**spec))
        parameters = {"run_dir": str(run.directory)}
        if gantry:
            container.add_node(GantryNode, parameters)
        if not run.config.on_hardware:
            container.add_node(EmulatorNode, parameters | {"speed": speed})
        season = container.add_node(FakeSeasonNode, parameters)
        season.wait_until = wait_until
        season.begin_day(0)
        return season

    return start_nodes


def make_simulated_bed(**gantry):
    return bed_from_dict(make_bed_dict() | {"gantry": gantry})


def test_emulator_publishes_executed_activity(start_nodes):
    season = start_nodes(make_simulated_bed())
    result = season.execute_order(make_order([200, 0, 500], [0, 0.06, 0]))
    assert (result.error_code, list(result.done.dose_ml)) == (Treat.Result.NONE, [200, 0, 500])
    assert result.done.plan_done and list(result.done.cut_share) == [0, 1, 0]
    season.execute_order(make_order([200, 0, 500]))
    assert (
        season.execute_order(make_order([9, 9, 9], name="x"), "another run").error_code
        == Treat.Result.REFUSED
    )
    assert "is for day 5" in season.execute_order(make_order([9, 9, 9], day=5)).message
    assert "another run" in season.call_service(ReadSoil, topics.READ_SOIL, run_id="x").message
    assert season.wait_for_message("joints", bool).name == list(gantry_topics.JOINTS)
    season.begin_day(1)
    activity = season.wait_for_message(topics.ACTIVITY.name, bool)
    waterings = sorted(zip(activity.pour_x_m, activity.pour_y_m, activity.pour_ml, strict=True))
    assert np.array(waterings) == pytest.approx(np.array([(0.2, 0.2, 200), (0.7, 0.15, 500)]))
    radius_m = np.linalg.norm(activity.cut_segments_m[:, :2] - (0.5, 0.3), axis=1)
    assert radius_m == pytest.approx(0.06, abs=0.003)


def test_approval_stop_and_unlock_services(start_nodes):
    season = start_nodes(make_simulated_bed(approve_cuts=True))
    season.execute_order(make_order([100, 0, 0], [0.06, 0.06, 0]))
    first, second = season.wait_for_message(
        "gantry/pending_cuts", lambda cuts: len(cuts.plant)
    ).cut_id.tolist()
    assert season.call_service(
        DecideCut, gantry_topics.DECIDE_CUT, cut_id=first, approve=False
    ).success
    assert not season.call_service(
        DecideCut, gantry_topics.DECIDE_CUT, cut_id=first, approve=True
    ).success
    assert season.call_service(
        DecideCut, gantry_topics.DECIDE_CUT, cut_id=second, approve=True
    ).success
    season.wait_until(
        lambda: season.season_context.store.get_record(Treatment, 0).cut_share.tolist() == [0, 1, 0]
    )

    assert season.call_service(Trigger, gantry_topics.STOP).success
    season.wait_for_message("gantry/status", lambda status: status.state == GantryState.STOPPED)
    assert season.execute_order(make_order([50, 0, 0], name="a")).error_code == Treat.Result.LOCKED
    assert season.call_service(Trigger, gantry_topics.UNLOCK).success
    assert list(season.execute_order(make_order([50, 0, 0], name="b")).done.dose_ml) == [150, 0, 0]


def test_goal_cancellation_and_lifecycle_deactivation(start_nodes):
    season = start_nodes(make_simulated_bed(flow_ml_per_s=1), speed=1.0)
    goal = season.send_goal(make_order([500, 500, 500]))
    season.wait_for_message("gantry/status", lambda status: status.state == GantryState.WORKING)
    assert "under way" in season.execute_order(make_order([500, 500, 500])).message
    goal.cancel_goal_async()
    assert season.await_result(goal.get_result_async()).result.error_code == Treat.Result.CANCELLED
    deactivate = Transition(id=Transition.TRANSITION_DEACTIVATE)
    assert season.call_service(ChangeState, "gantry/change_state", transition=deactivate).success
    assert "not active" in season.execute_order(make_order([50, 0, 0], name="a")).message


def test_restarted_node_resumes_without_repeating_pulse(start_nodes, domain, monkeypatch):
    season = start_nodes(make_simulated_bed(), speed=20.0, gantry=False)
    run, journal = season.season_context.run, GantryStore(season.season_context.store)
    command = [sys.executable, "-m", GantryNode.__module__, "--ros-args", "-p"]
    for name, value in build_dds_environment(domain).items():
        monkeypatch.setenv(name, value)
    for kill_early in True, False:
        with subprocess.Popen([*command, f"run_dir:={run.directory}"]) as node:
            try:
                if kill_early:
                    season.send_goal(make_order([500, 500, 500]))
                    season.wait_until(journal.get_history)
                else:
                    season.wait_until(
                        lambda: (t := run.store.get_record(Treatment, 0)) and t.plan_done
                    )
            finally:
                node.kill()
    season.begin_day(1)
    season.wait_for_message(topics.ACTIVITY.name, bool)
    dispensed_ml = run.store.get_record(MachineActivity, 0).pour_ml
    # Only a pulse that was journalled and never sent may be missing.
    assert dispensed_ml.max() == 500 and dispensed_ml.sum() >= 1300


def test_hardware_node_locks_port_and_handles_stop_command(start_nodes, tmp_path, run_cli):
    bed = make_hardware_bed(port=str(tmp_path / "tty"), cutter=None)
    firmware = FirmwareEmulator(
        create_mechanical_model(GantryConfig.from_bed(bed, on_hardware=True))
    )
    with closing(PtyServer(firmware, tmp_path / "tty", speed=0)):
        season = start_nodes(bed, world="hardware")
        assert list(season.execute_order(make_order([100, 0, 0])).done.dose_ml) == [100, 0, 0]
        assert any(
            "no cutter" in text for text in season.wait_for_message("gantry/status", bool).lacks
        )
        port = ("--port", tmp_path / "tty")
        assert "another process" in run_cli("gantry", "water", "--ml", 5, *port, code=1).output
        run_cli("gantry", "stop", *port)
        assert firmware.chip.locked
        assert (
            season.execute_order(make_order([50, 0, 0], name="a")).error_code == Treat.Result.LOCKED
        )
        run_cli("gantry", "unlock", *port)
        season.begin_day(1, paused=True)
        assert "paused" in season.execute_order(make_order([50, 0, 0], day=1)).message


def test_dry_run_opens_no_port(start_nodes, tmp_path):
    season = start_nodes(
        make_hardware_bed(port=str(tmp_path / "no such port")), world="hardware", dry_run=True
    )
    result = season.execute_order(make_order([100, 0, 0]))
    assert result.error_code == Treat.Result.NONE
    assert result.done.plan_done and not any(result.done.dose_ml)
    assert "F44 P8" in (season.season_context.run.directory / "dry-run" / "day-0.txt").read_text()
    assert not GantryStore(season.season_context.store).get_history()


def test_second_node_cannot_acquire_gantry_lock(start_nodes, container):
    season = start_nodes(make_simulated_bed())
    with pytest.raises(RunError, match="another process"):
        container.add_node(GantryNode, {"run_dir": str(season.season_context.run.directory)})


@pytest.mark.parametrize("world", ["sim", "gazebo", "replay"])
def test_only_hardware_run_opens_real_port(tmp_path, world):
    (device := tmp_path / "ttyACM0").touch()
    bed = make_hardware_bed(port=str(device))
    run = SeasonRun.create_directory(tmp_path / "run", bed, SeasonConfig(world=world))
    run.emulator_port.symlink_to(device)
    with pytest.raises(GantryError, match="opens no other port"):
        create_port_factory(run, GantryConfig.from_bed(bed, on_hardware=False), lambda: False)()
