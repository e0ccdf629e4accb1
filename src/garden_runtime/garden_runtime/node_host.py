"""The executable that runs the nodes that `build_host_arguments` describes."""

import json
import sys

from garden_runtime.node_container import run_nodes
from garden_runtime.node_spec import NodeSpec


def main() -> None:
    specs = [NodeSpec(*fields) for fields in json.loads(sys.argv[1])]
    run_nodes([(spec.load_node_class(), spec.parameters) for spec in specs])


if __name__ == "__main__":
    main()
