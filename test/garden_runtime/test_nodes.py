"""What all nodes share: heartbeats, workers and exit codes."""

import subprocess
import sys

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from garden_runtime.dds import build_dds_environment
from garden_runtime.diagnostics import DIAGNOSTICS_TOPIC, DiagnosticsPublisher
from garden_runtime.node_container import NodeContainer
from garden_runtime.node_spec import EXIT_INVALID_CONFIG
from garden_runtime.worker_thread import WorkerThread

FAILING_NODE = """
from rclpy.node import Node
from garden_core.errors import InputError
from garden_runtime.node_container import run_node

def fail():
    raise InputError("the model is gone")

def make(**options):
    node = Node("failing", **options)
    {failure}
    return node

run_node(make)
"""


def make_node_factory(name):
    return lambda **options: Node(name, **options)


def test_diagnostics_are_published_only_while_subscribed(container, wait_until):
    listener, messages = container.add_node(make_node_factory("listener")), []
    subscription = listener.create_subscription(
        DiagnosticArray, DIAGNOSTICS_TOPIC, messages.append, 1
    )
    node = container.add_node(make_node_factory("patient"))
    DiagnosticsPublisher(node, "bed")
    assert wait_until(lambda: messages)[0].status[0].name == "/patient"
    listener.destroy_subscription(subscription)
    wait_until(lambda: all(timer.is_canceled() for timer in node.timers))


def test_worker_exception_stops_an_idle_node(domain):
    with NodeContainer(domain) as container:
        worker = WorkerThread(container.add_node(make_node_factory("idle")))
        worker.submit_job(lambda: 1 / 0)
        assert container.stopping.wait(120)
        worker.close()
    assert isinstance(container.failure, ZeroDivisionError)


@pytest.mark.parametrize(
    ("failure", "code"), [("fail()", EXIT_INVALID_CONFIG), ("node.create_timer(0.01, fail)", 1)]
)
def test_only_a_startup_error_exits_with_invalid_config(domain, monkeypatch, failure, code):
    for name, value in build_dds_environment(domain).items():
        monkeypatch.setenv(name, value)
    script = FAILING_NODE.format(failure=failure)
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == code
