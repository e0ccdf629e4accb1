"""docs/ros-interface.md and config/ against the running nodes."""

import pytest
from ruamel.yaml import YAML

from test.garden_bringup.interface import PAGE, RosInterface
from test.garden_bringup.launch_helpers import ROOT


@pytest.fixture(scope="module")
def interface():
    return RosInterface()


def test_every_node_was_read(interface):
    in_source = {path.stem.removesuffix("_node") for path in ROOT.glob("src/*/*/nodes/*_node.py")}
    assert interface.nodes == in_source


def test_the_page_is_the_running_graph(interface):
    text = PAGE.read_text()
    assert text == interface.render_page(text), (
        "To update it: python test/garden_bringup/interface.py"
    )
    assert not [line for line in text.splitlines() if line.endswith("|  |")], "has no meaning"


@pytest.mark.parametrize("job", ["season", "survey"])
def test_the_config_files_hold_real_parameters_at_their_defaults(interface, job):
    for pattern, section in YAML(typ="safe").load(ROOT / "config" / f"{job}.yaml").items():
        for name, value in section["ros__parameters"].items():
            default, _ = interface.parameters[pattern.removeprefix("/**/"), name]
            assert (value, type(value)) == (default, type(default)), name


@pytest.mark.parametrize("job", ["season", "survey"])
def test_rviz_shows_topics_that_exist(job):
    displays = YAML(typ="safe").load(ROOT / "config" / f"{job}.rviz")["Visualization Manager"]
    for display in displays["Displays"]:
        topic = (display.get("Topic") or display["Description Topic"])["Value"]
        assert f"| `{topic}` |" in PAGE.read_text()
