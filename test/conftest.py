import json
import signal
import time

import pytest
from click.testing import CliRunner

# Started in the background, pytest ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolate_home_directory(tmp_path_factory, monkeypatch):
    """No test may find, or add to, the journals of the user's real beds."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))


@pytest.fixture
def run_cli():
    """Run the `garden` command in this process; `.json` is the parsed output under --json."""
    from garden_bringup.cli import main

    def invoke(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        if "--json" in arguments and code == 0:
            result.json = json.loads(result.stdout)
        return result

    return invoke


@pytest.fixture
def domain():
    from garden_runtime.dds import reserve_private_domain

    with reserve_private_domain() as reserved:
        yield reserved


@pytest.fixture
def container(domain):
    """A NodeHost on a ROS domain of its own; a node that raises fails the test."""
    from garden_runtime.node_container import NodeContainer

    with NodeContainer(domain) as nodes:
        yield nodes
        nodes.raise_if_failed()


@pytest.fixture
def wait_until():
    def poll_condition(condition, timeout_s=120):
        deadline = time.monotonic() + timeout_s
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never came true"
            time.sleep(0.01)
        return value

    return poll_condition
