"""Reads the ROS interface off running nodes. Run this file to update docs/ros-interface.md.

The page's tables are rewritten. What they say of a topic, service or action is kept; a parameter's
meaning is its descriptor's.
"""

import json
import os
import re
import tempfile
import time
import uuid
from collections import defaultdict
from pathlib import Path
from unittest import mock

from rclpy import action
from rclpy.qos import DurabilityPolicy
from std_msgs.msg import Empty

from garden_bringup.graph import NODE_ENTRY_POINTS as SEASON_NODES
from garden_bringup.graph import build_season_graph
from garden_core.bed import bed_from_dict
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_runtime.dds import reserve_private_domain
from garden_runtime.node_container import NodeContainer
from garden_runtime.node_spec import NodeSpec
from phenotyping_planner.session.graph import NODE_ENTRY_POINTS as SURVEY_NODES
from phenotyping_planner.session.graph import build_survey_graph
from phenotyping_planner.session.survey_run import SurveyConfig, prepare_survey

PAGE = Path(__file__).parents[2] / "docs" / "ros-interface.md"
# What every node has, what actions are made of, and what only an installed ROS has.
UNLISTED = re.compile(
    r"/(last_of_\w+|rosout|parameter_events|diagnostics|clock|tf|tf_static)$|.*/_action/"
    r"|.*/(\w+_parameter\w*|get_type_description|get_state|change_state|transition_event)$"
    r"|.*/get_(available_\w+|transition_graph)$"
)
COMMON_PARAMETERS = {"run_dir", "use_sim_time", "start_type_description_service"}
HEADERS = {
    "Topics": ("Topic", "Type", "From", "To", "Meaning"),
    "Services": ("Service", "Type", "Server", "Clients", "Meaning"),
    "Actions": ("Action", "Type", "Server", "Clients", "Meaning"),
    "Parameters": ("Node", "Parameter", "Default", "Range", "Meaning"),
}


def build_graphs(directory):
    """Between them these have every node. No season node runs beside a sensor, so none is read."""
    plants = [{"species": "kale", "x_m": 0.2, "y_m": 0.2}]
    bed = bed_from_dict({"size_m": [0.5, 0.5], "plants": plants})
    probe = {"x_m": 0.2, "y_m": 0.2, "type": "teros_12", "port": f"{directory}/no_port"}
    sensed = bed.changed(camera={"folder": directory}, probes=[probe], weather="unused.csv")

    def create_run(name, world="sim", run_bed=bed):
        return SeasonRun.create_directory(
            directory / name, run_bed, SeasonConfig(world=world, policy="analytic", days=0)
        )

    def make_node_spec(name, run):
        return NodeSpec(name, (SEASON_NODES | SURVEY_NODES)[name], {"run_dir": str(run.directory)})

    run, real = create_run("sim"), create_run("real", "hardware", sensed)
    yield [*build_season_graph(run), make_node_spec("view", run)]
    yield [make_node_spec(name, real) for name in ("camera", "probe", "scanner", "weather")]
    yield build_survey_graph(prepare_survey(directory / "survey", SurveyConfig()))
    yield [NodeSpec("canopy_sensor", SURVEY_NODES["canopy_sensor"])]
    with (
        mock.patch("garden_sim_ros.nodes.gazebo_node.BedScene"),
        mock.patch("phenotyping_planner.nodes.gazebo_base_node.GazeboBase"),
        mock.patch("garden_bags.nodes.player_node.read_source"),
        mock.patch("garden_bags.nodes.player_node.Recording"),
        mock.patch("garden_dashboard.nodes.mqtt_node.MqttBridge"),
    ):
        yield [
            make_node_spec("gazebo", create_run("gazebo", "gazebo")),
            make_node_spec("player", create_run("replay", "replay")),
            make_node_spec("mqtt", create_run("mqtt", run_bed=bed.changed(mqtt={"host": "::1"}))),
            make_node_spec("gazebo_base", prepare_survey(directory / "field")),
        ]


class RosInterface:
    def __init__(self):
        self.nodes = set()
        self.parameters = {}
        self._latched = set()
        self._ends = {section: defaultdict(lambda: (set(), set())) for section in HEADERS}
        with tempfile.TemporaryDirectory() as directory, mock.patch.dict(os.environ, DISPLAY=""):
            for graph in build_graphs(Path(directory)):
                # The graph is asked by name, and a domain's last nodes may linger in it.
                namespace = f"graph_{uuid.uuid4().hex}"
                with (
                    reserve_private_domain() as domain,
                    NodeContainer(domain, namespace=namespace) as container,
                ):
                    for spec in graph:
                        self._inspect_node(
                            container.add_node(spec.load_node_class(), spec.parameters), spec
                        )
                    container.raise_if_failed()

    def render_page(self, text):
        """`text` with its tables as the nodes have them."""
        descriptions = {
            row[0]: row[-1] for row in map(_split_cells, re.findall(r"^\|.*", text, re.M))
        }
        for section, header in HEADERS.items():
            rows = (
                self._iterate_parameter_rows()
                if section == "Parameters"
                else self._iterate_rows(section, descriptions)
            )
            lines = [header, ["---"] * len(header), *rows]
            table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
            old = re.search(rf"^\| {header[0]} \|.*\n(\|.*\n)*", text, re.M)
            text = text.replace(old[0], table)
        return text

    def _inspect_node(self, node, spec):
        name, node_id = node.get_name(), (node.get_name(), node.get_namespace())
        assert name == spec.name
        self.nodes.add(name)
        _wait_until_discovered(node)
        queries = {
            "Topics": (
                node.get_publisher_names_and_types_by_node(*node_id),
                node.get_subscriber_names_and_types_by_node(*node_id),
            ),
            "Services": (
                node.get_service_names_and_types_by_node(*node_id),
                node.get_client_names_and_types_by_node(*node_id),
            ),
            "Actions": (
                action.get_action_server_names_and_types_by_node(node, *node_id),
                action.get_action_client_names_and_types_by_node(node, *node_id),
            ),
        }
        for section, sides in queries.items():
            for side, endpoints in enumerate(sides):
                for full_path, (type_name, *_) in endpoints:
                    path = full_path.removeprefix(node.get_namespace())
                    if not UNLISTED.match(path):
                        self._ends[section][path[1:], type_name][side].add(name)
        self._latched |= {
            publisher.topic_name.removeprefix(node.get_namespace())[1:]
            for publisher in node.publishers
            if publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        }
        for key in node.get_parameters_by_prefix("").keys() - COMMON_PARAMETERS:
            default = None if key in spec.parameters else node.get_parameter(key).value
            self.parameters[name, key] = default, node.describe_parameter(key)

    def _iterate_rows(self, section, descriptions):
        for (path, type_name), ends in sorted(self._ends[section].items()):
            latched = ", latched" if section == "Topics" and path in self._latched else ""
            short = re.sub("/(msg|srv|action)/", "/", type_name).removeprefix("garden_msgs/")
            nodes = [", ".join(sorted(side)) if len(side) < 10 else "most" for side in ends]
            yield f"`{path}`", short + latched, *nodes, descriptions.get(f"`{path}`", "")

    def _iterate_parameter_rows(self):
        for (node, key), (default, descriptor) in sorted(self.parameters.items()):
            spans = [*descriptor.integer_range, *descriptor.floating_point_range]
            value_range = "".join(f"{span.from_value:g} to {span.to_value:g}" for span in spans)
            default_text = "set by the graph" if default is None else f"`{json.dumps(default)}`"
            yield node, f"`{key}`", default_text, value_range, descriptor.description


def _wait_until_discovered(node):
    """Endpoints appear in the graph in the order that they were made."""
    topic = f"last_of_{node.get_name()}"
    node.create_publisher(Empty, topic, 1)
    node.create_subscription(Empty, topic, print, 1)
    while not (node.count_publishers(topic) and node.count_subscribers(topic)):
        time.sleep(0.01)


def _split_cells(line):
    return [cell.strip() for cell in line.strip()[1:-1].split("|")]


if __name__ == "__main__":
    PAGE.write_text(RosInterface().render_page(PAGE.read_text()))
