"""Node processes never listen outside loopback. Each runs in a private network namespace."""

import shutil
import subprocess
import sys

import pytest

from garden_runtime.dds import LOOPBACK_PROFILE, NETWORK_OPT_IN
from garden_runtime.node_spec import EXIT_INVALID_CONFIG

# The namespace has one interface besides loopback, and it is connected to nothing outside.
NAMESPACE_SETUP = """
ip link set lo up && ip link add lan type veth peer name peer &&
ip address add 192.0.2.1/24 dev lan && ip link set lan up && ip link set peer up && exec "$@"
"""
IN_NAMESPACE = ["unshare", "--map-root-user", "--net", "sh", "-c", NAMESPACE_SETUP, "sh"]
NODE_SCRIPT = """
import os, pathlib, signal, sys
import psutil
from rclpy.node import Node
from garden_runtime.node_container import run_node

def create_node(**options):
    node = Node("listener", **options)
    print(*{connection.laddr.ip for connection in psutil.Process().net_connections("inet")})
    os.kill(os.getpid(), signal.SIGTERM)
    return node

if profile := os.environ.get("TEST_PROFILE"):
    sys.modules["garden_runtime.dds"].LOOPBACK_PROFILE = pathlib.Path(profile)
run_node(create_node)
"""
OPEN_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<dds xmlns="http://www.eprosima.com"><profiles>
  <participant profile_name="open" is_default_profile="true"><rtps/></participant>
</profiles></dds>
"""


@pytest.fixture
def run_node_process(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*IN_NAMESPACE, "true"]).returncode:
        pytest.skip("this user cannot create a network namespace, or iproute2 is missing")

    def run_process():
        command = [*IN_NAMESPACE, sys.executable, "-c", NODE_SCRIPT]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run_process


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET"),
        ("FASTDDS_DEFAULT_PROFILES_FILE", "open.xml"),
        ("FASTRTPS_DEFAULT_PROFILES_FILE", "open.xml"),
        ("FASTDDS_BUILTIN_TRANSPORTS", "LARGE_DATA"),
        ("ROS2_EASY_MODE", "127.0.0.1"),
    ],
)
def test_shell_variables_are_overridden(run_node_process, tmp_path, monkeypatch, variable, value):
    (tmp_path / "open.xml").write_text(OPEN_PROFILE)
    monkeypatch.setenv(variable, value)
    result = run_node_process()
    assert (result.returncode, result.stdout.split(), result.stderr) == (0, ["127.0.0.1"], "")


@pytest.mark.parametrize("name", ["DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml"])
def test_profile_in_working_directory_is_ignored(run_node_process, tmp_path, name):
    (tmp_path / name).write_text(OPEN_PROFILE)
    assert run_node_process().stdout.split() == ["127.0.0.1"]


def test_process_exits_before_creating_its_node_if_the_profile_is_rejected(
    run_node_process, tmp_path, monkeypatch
):
    profile = LOOPBACK_PROFILE.read_text().replace("heartbeat_period", "unknown_element")
    (tmp_path / "rejected.xml").write_text(profile)
    monkeypatch.setenv("TEST_PROFILE", str(tmp_path / "rejected.xml"))
    result = run_node_process()
    assert result.returncode == EXIT_INVALID_CONFIG
    assert "listens on 0.0.0.0:" in result.stderr
    assert "127.0.0.1" not in result.stdout.split()


def test_opt_in_allows_other_interfaces(run_node_process, monkeypatch):
    monkeypatch.setenv(NETWORK_OPT_IN, "1")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    monkeypatch.delenv("FASTDDS_DEFAULT_PROFILES_FILE", raising=False)
    result = run_node_process()
    assert result.returncode == 0
    assert "0.0.0.0" in result.stdout.split()
