"""Runs a prepared season's node graph to completion, and writes its results."""

from collections.abc import Iterator
from contextlib import contextmanager

from garden_bringup.graph import build_season_graph
from garden_core.storage.season_run import SeasonRun
from garden_runtime.dds import check_namespace, reserve_namespace, reserve_private_domain
from garden_runtime.node_spec import NodeParameters
from garden_runtime.process_manager import launch_nodes
from garden_season.results import Scores, is_finished, wait_until_finished, write_scores


@contextmanager
def reserve_ros_domain(
    run: SeasonRun, namespace: str = "", network: bool = False
) -> Iterator[None]:
    """Reserve a ROS domain and namespace, and save them in the run's configuration."""
    check_namespace(namespace)
    if run.config.dry_run:
        namespace = f"dry_run_{run.config.run_id}"
    with (
        reserve_namespace(namespace)
        if run.config.on_hardware
        else reserve_private_domain() as domain
    ):
        run.update_config(ros_domain=domain, ros_network=network, namespace=namespace)
        yield


def run_season(
    run: SeasonRun,
    parameters: NodeParameters | None = None,
    processes: bool = False,
    namespace: str = "",
    network: bool = False,
) -> None:
    """Start the run's nodes, and block until the season is finished.

    Args:
        run: The season to run.
        parameters: ROS parameter overrides, keyed by node name.
        processes: Run each node in a separate process. Otherwise a simulation runs in this
            process, and a real bed in two or three.
        namespace: The nodes' ROS namespace.
        network: Allow ROS discovery from other machines.
    """
    if is_finished(run):
        return
    graph = build_season_graph(run, parameters, share_processes=not processes)
    with (
        reserve_ros_domain(run, namespace, network),
        launch_nodes(
            graph,
            run.config.ros_domain,
            namespace=run.config.namespace,
            network=network,
            processes=processes or run.config.on_hardware,
        ) as nodes,
    ):
        wait_until_finished(run, nodes.raise_if_failed)


def write_results(run: SeasonRun) -> Scores:
    """Write scores.json and report.html for the days so far, and return the scores."""
    from garden_dashboard.report import write_report

    scores = write_scores(run)
    write_report(run, scores)
    return scores
