"""Starts a graph without `ros2 launch`: in this process, or in child processes."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from garden_core.errors import InputError
from garden_runtime.dds import build_dds_environment
from garden_runtime.node_spec import (
    EXIT_INVALID_CONFIG,
    SUPERVISED_VARIABLE,
    NodeSpec,
    build_host_arguments,
    group_by_process,
)

MIN_RESTART_DELAY_S = 0.5
MAX_RESTART_DELAY_S = 30.0
# Long enough for a gantry to finish a pulse and make its outputs safe.
STOP_TIMEOUT_S = 20


class Supervisor(Protocol):
    def raise_if_failed(self) -> None:
        """Call this regularly, from the main thread: it restarts nodes, or raises their error."""


@contextmanager
def launch_nodes(
    graph: Sequence[NodeSpec],
    domain: int,
    *,
    namespace: str = "",
    network: bool = False,
    processes: bool = False,
) -> Iterator[Supervisor]:
    """Nodes start in the graph's order, and all have stopped when the block ends."""
    if processes:
        group = ProcessGroup(graph, build_dds_environment(domain, network), namespace)
        try:
            group.raise_if_failed()
            yield group
        finally:
            group.stop_processes()
    else:
        from garden_runtime.node_container import NodeContainer  # rclpy takes 35 MB

        with NodeContainer(domain, namespace, network) as container:
            for spec in graph:
                container.add_node(spec.load_node_class(), spec.parameters)
            yield container


class ProcessGroup:
    """Restarts processes that exit.

    The nodes of a shared process restart in separate ones, so that a node which keeps failing
    does not stop the others.

    Attributes:
        nodes: The process of each node, or of each `NodeSpec.process_name`.
    """

    def __init__(
        self, graph: Sequence[NodeSpec], dds_environment: dict[str, str], namespace: str
    ) -> None:
        self._environment = os.environ | dds_environment | {SUPERVISED_VARIABLE: "1"}
        self._namespace = namespace
        self.nodes = {
            name: NodeProcess(name, specs, self._environment, namespace)
            for name, specs in group_by_process(graph).items()
        }

    def raise_if_failed(self) -> None:
        for name, node in list(self.nodes.items()):
            if node.check_exit() and len(node.specs) > 1:
                del self.nodes[name]
                for spec in node.specs:
                    self.nodes[spec.name] = NodeProcess(
                        spec.name, [spec], self._environment, self._namespace, node.start_count
                    )
        for node in self.nodes.values():
            node.start_if_due()

    def stop_processes(self) -> None:
        running = [node.process for node in reversed(self.nodes.values()) if node.process]
        for process in running:
            process.send_signal(signal.SIGINT)
        deadline = time.monotonic() + STOP_TIMEOUT_S
        for process in running:
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


class NodeProcess:
    def __init__(
        self,
        name: str,
        specs: Sequence[NodeSpec],
        environment: dict[str, str],
        namespace: str,
        start_count: int = 0,
    ) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self.specs = specs
        self.start_count = start_count
        self._name = name
        self._environment = environment
        self._command = [sys.executable, *build_host_arguments(specs)]
        self._command += ["--ros-args", "-r", f"__ns:=/{namespace.strip('/')}"]
        self._start_at = 0.0
        self._restart_delay_s = MIN_RESTART_DELAY_S

    def check_exit(self) -> bool:
        """Return whether the process has just exited, and if so schedule its restart."""
        if self.process is None or (code := self.process.poll()) is None:
            return False
        # After start-up, one node's failure must not stop the others.
        if code == EXIT_INVALID_CONFIG and self.start_count == 1:
            raise InputError(f"the {self._name} process refused its settings; see above")
        now = time.monotonic()
        if now - self._start_at > MAX_RESTART_DELAY_S:
            self._restart_delay_s = MIN_RESTART_DELAY_S
        print(f"The {self._name} process ended with code {code}; restarting.", file=sys.stderr)
        self.process = None
        self._start_at = now + self._restart_delay_s
        self._restart_delay_s = min(2 * self._restart_delay_s, MAX_RESTART_DELAY_S)
        return True

    def start_if_due(self) -> None:
        now = time.monotonic()
        if self.process is None and now >= self._start_at:
            # In a process session of its own, a node receives SIGINT only once, from stop().
            self.process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=2,
                start_new_session=True,
            )
            self.start_count += 1
            self._start_at = now
