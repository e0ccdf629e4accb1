"""Converts a node graph to launch actions."""

import asyncio
import atexit
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any

from ament_index_python import get_packages_with_prefixes
from launch.actions import LogInfo, OpaqueCoroutine, RegisterEventHandler
from launch.event_handlers import OnProcessExit
from launch.events import Shutdown
from launch_ros.actions import Node

from garden_bringup.launch_support.arguments import LaunchArguments
from garden_core.errors import InputError
from garden_runtime.dds import build_dds_environment
from garden_runtime.node_spec import (
    EXIT_INVALID_CONFIG,
    SUPERVISED_VARIABLE,
    NodeSpec,
    build_host_arguments,
    group_by_process,
)
from garden_runtime.process_manager import MIN_RESTART_DELAY_S, STOP_TIMEOUT_S

# Blocks until the run is complete, periodically calling the function that it receives.
CompletionWaiter = Callable[[Callable[[], None]], None]


class LaunchInterruptedError(Exception):
    """Raised by the periodic check once the launch is shutting down."""


def enter_until_exit[T](reservation: AbstractContextManager[T]) -> T:
    """Enter the context manager `reservation`, and exit it when the process exits."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(reservation)


def start_graph(
    graph: Sequence[NodeSpec],
    arguments: LaunchArguments,
    domain: int,
    wait_for_completion: CompletionWaiter,
) -> list[Any]:
    environment = build_dds_environment(domain, arguments.get_flag("ros_network"))
    node_environment = environment | {SUPERVISED_VARIABLE: "1"}
    actions = []
    for name, specs in group_by_process(graph).items():
        nodes = [_create_node_action(spec, arguments, node_environment) for spec in specs]
        if len(specs) == 1:
            process, separate_nodes = nodes[0], []
        else:
            process = _create_host_action(name, specs, arguments, node_environment)
            separate_nodes = nodes
        actions += [_handle_first_exit(name, process, separate_nodes), process]
    viewers = [_create_rviz_action(arguments, environment)] if arguments.get_flag("rviz") else []
    return [
        LogInfo(msg=f"The nodes are on ROS_DOMAIN_ID={domain}"),
        *actions,
        *viewers,
        OpaqueCoroutine(coroutine=_shut_down_after, args=[wait_for_completion]),
    ]


def _create_node_action(
    spec: NodeSpec, arguments: LaunchArguments, environment: dict[str, str]
) -> Node:
    built_by_colcon = os.environ.get("AMENT_PREFIX_PATH") and (
        spec.package in get_packages_with_prefixes()
    )
    program: dict[str, Any] = (
        {"package": spec.package, "executable": spec.executable}
        if built_by_colcon
        else {"executable": sys.executable, "arguments": ["-m", spec.module]}
    )
    return Node(
        **program,
        exec_name=spec.name,
        respawn=True,
        respawn_delay=2 * MIN_RESTART_DELAY_S,
        **_build_process_options(arguments, environment, spec.parameters),
    )


def _create_host_action(
    name: str, specs: Sequence[NodeSpec], arguments: LaunchArguments, environment: dict[str, str]
) -> Node:
    return Node(
        executable=sys.executable,
        arguments=build_host_arguments(specs),
        exec_name=name,
        **_build_process_options(arguments, environment, {}),
    )


def _build_process_options(
    arguments: LaunchArguments, environment: dict[str, str], parameters: Mapping[str, Any]
) -> dict[str, Any]:
    return {
        "namespace": f"/{arguments.namespace}",
        "parameters": [
            arguments.params_file,
            {**parameters, "use_sim_time": arguments.get_flag("use_sim_time")},
        ],
        "additional_env": environment,
        "output": "screen",
        "sigterm_timeout": str(STOP_TIMEOUT_S),
    }


def _create_rviz_action(arguments: LaunchArguments, environment: dict[str, str]) -> Node:
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=f"/{arguments.namespace}",
        arguments=[
            "--display-config",
            str(Path(arguments.config_directory, f"{arguments.job}.rviz")),
        ],
        remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
        additional_env=environment,
    )


def _handle_first_exit(
    name: str, process: Node, separate_nodes: list[Node]
) -> RegisterEventHandler:
    """Abort on an invalid configuration. Otherwise start a shared process's nodes separately."""

    def on_exit(event: Any, context: Any) -> list[Node]:
        if event.returncode == EXIT_INVALID_CONFIG:
            raise InputError(f"the {name} process refused its settings; see above")
        return [] if context.is_shutdown else separate_nodes

    # Only on the first exit: a later failure of one node must not stop the others.
    return RegisterEventHandler(
        OnProcessExit(target_action=process, on_exit=on_exit, handle_once=True)
    )


async def _shut_down_after(context: Any, wait_for_completion: CompletionWaiter) -> None:
    def raise_if_shutting_down() -> None:
        if context.is_shutdown:
            raise LaunchInterruptedError

    task = asyncio.ensure_future(asyncio.to_thread(wait_for_completion, raise_if_shutting_down))
    try:
        await asyncio.wait([task])  # cancelling the wait does not cancel the task
    except asyncio.CancelledError:
        # Wait for the thread to write the results of the completed days.
        await asyncio.gather(task, return_exceptions=True)
    else:
        with suppress(LaunchInterruptedError):
            task.result()
        await context.emit_event(Shutdown(reason="the work is done"))
