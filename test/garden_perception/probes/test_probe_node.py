import numpy as np
import pytest
from garden_msgs.srv import ReadSoil
from rclpy.node import Node

from garden_core.records import Day
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_perception.nodes.probe_node import ProbeNode
from garden_runtime import topics
from garden_runtime.node_container import NodeContainer
from garden_runtime.season_context import SeasonContext

from test.garden_perception.probes.emulators import Sdi12Emulator, TerosModel
from test.garden_perception.probes.helpers import make_probe_bed


class SoilSubscriberNode(Node):
    """Publishes days, records soil readings, and serves the gantry's ReadSoil service."""

    def __init__(self, **options):
        super().__init__("season", **options)
        season_context = SeasonContext(self)
        self.received = {}
        self.publish_day = season_context.create_publisher(topics.DAY)
        season_context.create_subscription(
            topics.SOIL, lambda soil: self.received.update({soil.day: soil})
        )
        self.create_service(ReadSoil, topics.READ_SOIL, self.read_soil)

    def read_soil(self, request, response):
        response.counts = [{0.1: 550, 0.2: 1023, 0.3: -1}[x] for x in request.x_m]
        response.message = "stalled"
        return response


@pytest.fixture
def run_probe_day(domain, wait_until):
    """Start the nodes, read one day, and stop them again."""

    def run_day(run, day):
        parameters = {"run_dir": str(run.directory), "adapter_boot_s": 0.0, "reply_s": 10.0}
        with NodeContainer(domain) as host:
            season = host.add_node(SoilSubscriberNode, parameters)
            host.add_node(ProbeNode, parameters)
            season.publish_day(Day(day))
            return wait_until(lambda: host.raise_if_failed() or season.received.get(day))

    return run_day


def test_stuck_probe_is_detected_across_restarts_and_recovers(tmp_path, run_probe_day):
    with Sdi12Emulator({"0": TerosModel(2500)}) as bus:
        bed = make_probe_bed({"type": "teros_12", "port": bus.port, "name": "north"})
        run = SeasonRun.create_directory(tmp_path / "run", bed, SeasonConfig(world="hardware"))
        days = [run_probe_day(run, day) for day in (0, 1, 1, 2)]
        assert bus.requests.count(b"0MC!") == 3
        bus.probes["0"].counts = 2650
        days.append(run_probe_day(run, 3))
    moisture = [soil.moisture[0] for soil in days]
    assert moisture == pytest.approx([0.274] * 3 + [np.nan, 0.332], abs=1e-3, nan_ok=True)
    assert days[3].fault[0].startswith("stuck")
    assert [(alert.day, alert.text[:5]) for alert in run.store.get_alerts()] == [(2, "north")]


def test_farmbot_sensor_is_read_through_gantry(tmp_path, run_probe_day):
    sensor = {"type": "farmbot", "calibration": [[250, 0.05], [850, 0.45]]}
    bed = make_probe_bed(*(sensor | {"x_m": x} for x in (0.1, 0.2, 0.3)), {})
    soil = run_probe_day(
        SeasonRun.create_directory(tmp_path / "run", bed, SeasonConfig(world="hardware")), 0
    )
    assert soil.moisture == pytest.approx([0.25, np.nan, np.nan, np.nan], nan_ok=True)
    reasons = ["", "bad contact", "stalled", "only in simulation"]
    assert all(reason in fault for reason, fault in zip(reasons, soil.fault, strict=True))
