"""Runs nodes in this process."""

import ctypes
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter

from garden_core.compilation_log import show_compilation_progress
from garden_core.errors import InputError, RunError
from garden_runtime.allocator import limit_retained_memory
from garden_runtime.dds import build_dds_environment, check_sockets_on_loopback, is_network_allowed
from garden_runtime.node_spec import EXIT_INVALID_CONFIG, SUPERVISED_VARIABLE

PR_SET_PDEATHSIG = 1


class _ContainerContext(Context):
    """Leaves destroying nodes to the container.

    rclpy's context would also call `destroy_node()` on a node whose `__init__` raised.
    """

    def track_node(self, node: Node) -> None:
        pass


class NodeContainer:
    """One ROS context whose nodes each spin on a thread of their own.

    A node class takes `**options` for `Node.__init__`. It may define `interrupt()` to cancel
    long-running work when the container stops, and override `destroy_node()` to release resources.
    Blocking work goes to a `WorkerThread`: rclpy's multi-threaded executor hides a callback's
    error until the next callback, and does not wait for running callbacks when it shuts down.

    Args:
        domain: The ROS domain id; by default that of `ROS_DOMAIN_ID`.
        namespace: The namespace of every node.
        network: Whether other machines may reach the nodes.
        arguments: ROS command-line arguments.

    Raises:
        InputError: DDS opened a socket outside loopback although `network` is false.
    """

    def __init__(
        self,
        domain: int | None = None,
        namespace: str = "",
        network: bool = False,
        arguments: Sequence[str] = (),
    ) -> None:
        limit_retained_memory()
        show_compilation_progress()
        os.environ.update(build_dds_environment(network=network))
        self.context = _ContainerContext()
        self.context.init(list(arguments), domain_id=domain)
        self.failure: BaseException | None = None
        self.stopping = threading.Event()
        self._namespace = namespace.strip("/")
        self._running_nodes: list[tuple[Node, Any, threading.Thread]] = []
        self._startup_node = None if is_network_allowed() else self._open_checked_participant()

    def add_node(
        self, node_factory: Callable[..., Any], parameters: Mapping[str, Any] | None = None
    ) -> Any:
        overrides = [Parameter(name, value=value) for name, value in (parameters or {}).items()]
        node = node_factory(
            context=self.context, namespace=self._namespace, parameter_overrides=overrides
        )
        executor = SingleThreadedExecutor(context=self.context)
        executor.add_node(node)
        thread = threading.Thread(
            target=self._spin_executor, args=(executor,), name=node.get_name()
        )
        self._running_nodes.append((node, executor, thread))
        thread.start()
        self._destroy_startup_node()
        return node

    def raise_if_failed(self) -> None:
        """Re-raise the exception that ended a node's thread, if any."""
        if self.failure is not None:
            raise self.failure

    def close(self) -> None:
        self.stopping.set()
        for node, executor, _ in self._running_nodes:
            getattr(node, "interrupt", lambda: None)()
            # After wake() alone, spin_once() would block again.
            executor.create_task(lambda: None)
        for _, _, thread in self._running_nodes:
            thread.join()
        for node, executor, _ in reversed(self._running_nodes):
            executor.shutdown()
            node.destroy_node()
        self._running_nodes.clear()
        self._destroy_startup_node()
        self.context.try_shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_checked_participant(self) -> Node:
        """Check DDS's sockets before any node that can act exists.

        The context's DDS participant, which owns the sockets, exists while at least one node does.
        """
        node = Node(
            "_socket_check",
            context=self.context,
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        try:
            check_sockets_on_loopback()
        except InputError:
            node.destroy_node()
            self.context.try_shutdown()
            raise
        return node

    def _destroy_startup_node(self) -> None:
        if self._startup_node is not None:
            self._startup_node.destroy_node()
            self._startup_node = None

    def _spin_executor(self, executor: Any) -> None:
        try:
            while not self.stopping.is_set():
                executor.spin_once()
        except BaseException as error:
            self.failure = self.failure or error
            self.stopping.set()


def run_node(node_factory: Callable[..., Any]) -> None:
    """The `main` of a node's executable."""
    run_nodes([(node_factory, {})])


def run_nodes(nodes: Sequence[tuple[Callable[..., Any], Mapping[str, Any]]]) -> None:
    """Run (factory, parameters) pairs until one fails. It ends cleanly on SIGINT and SIGTERM."""
    if os.environ.pop(SUPERVISED_VARIABLE, None):
        # A node must not keep driving a machine after its parent process was killed.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    started = False
    try:
        with NodeContainer(arguments=sys.argv) as container:
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(
                    signal_number,
                    lambda *_: threading.Thread(target=container.stopping.set).start(),
                )
            for node_factory, parameters in nodes:
                container.add_node(node_factory, parameters)
            started = True
            container.stopping.wait()
            container.raise_if_failed()
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        # EXIT_INVALID_CONFIG stops the whole graph, so a later failure must exit with 1.
        sys.exit(EXIT_INVALID_CONFIG if isinstance(error, InputError) and not started else 1)
