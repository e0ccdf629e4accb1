"""How a graph of nodes is described, for the commands and the launch files alike."""

import json
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ruamel.yaml import YAML, YAMLError

from garden_core.errors import InputError, format_unknown_name_error

# Set in the environment of a node's process that must end with its parent.
SUPERVISED_VARIABLE = "POLYGARDEN_SUPERVISED"
# The exit code of a node whose configuration is invalid.
EXIT_INVALID_CONFIG = 2

# Parameter values by node name.
type NodeParameters = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class NodeSpec:
    """One node of a graph.

    Attributes:
        name: The ROS node name.
        entry_point: The node's class as `module:Class`. The module's last component is the name
            of the node's executable.
        parameters: ROS parameter values.
        process_name: When a graph runs as several processes, nodes with the same `process_name`
            share one until it fails. By default a node has its own.
    """

    name: str
    entry_point: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    process_name: str = ""

    @property
    def module(self) -> str:
        return self.entry_point.partition(":")[0]

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def executable(self) -> str:
        return self.module.rpartition(".")[2]

    def load_node_class(self) -> Any:
        return pkgutil.resolve_name(self.entry_point)


def group_by_process(graph: Sequence[NodeSpec]) -> dict[str, list[NodeSpec]]:
    """Return the nodes of each process, by the name of the process."""
    groups: dict[str, list[NodeSpec]] = {}
    for spec in graph:
        groups.setdefault(spec.process_name or spec.name, []).append(spec)
    return groups


def build_host_arguments(specs: Sequence[NodeSpec]) -> list[str]:
    """Return the arguments with which Python runs `specs` in one process."""
    nodes = [(spec.name, spec.entry_point, dict(spec.parameters)) for spec in specs]
    return ["-m", "garden_runtime.node_host", json.dumps(nodes)]


def apply_parameter_overrides(
    graph: Sequence[NodeSpec], parameters: NodeParameters
) -> list[NodeSpec]:
    names = {spec.name for spec in graph}
    if unknown := parameters.keys() - names:
        raise InputError(format_unknown_name_error("node", min(unknown), names))
    return [
        replace(spec, parameters={**spec.parameters, **parameters.get(spec.name, {})})
        for spec in graph
    ]


def parse_parameter_overrides(settings: Iterable[str]) -> NodeParameters:
    """Read `node.parameter=value` settings; values are YAML, as on ROS's command line."""
    parameters: NodeParameters = {}
    for text in settings:
        try:
            target, value = text.split("=", 1)
            node, name = target.split(".", 1)
            parameters.setdefault(node, {})[name] = YAML(typ="safe").load(value)
        except ValueError, YAMLError:
            raise InputError(f"--set {text}: write it like dashboard.port=9000") from None
    return parameters
