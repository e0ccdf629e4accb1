"""The season's node graph, shared by `garden run`, `garden replay` and the launch files."""

from collections.abc import Mapping
from typing import Any

from garden_bags.records import RecordedSeason
from garden_core.records import Forecast
from garden_core.storage.season_run import SeasonRun
from garden_gantry.description import build_gantry_urdf
from garden_runtime.node_spec import NodeParameters, NodeSpec, apply_parameter_overrides
from garden_season.node_names import INFERENCE_NODES, list_node_names

NODE_ENTRY_POINTS = {
    "camera": "garden_perception.nodes.camera_node:CameraNode",
    "dashboard": "garden_dashboard.nodes.dashboard_node:DashboardNode",
    "emulator": "garden_gantry.nodes.emulator_node:EmulatorNode",
    "estimator": "garden_perception.nodes.estimator_node:EstimatorNode",
    "forecast": "garden_sim_ros.nodes.forecast_node:ForecastNode",
    "gantry": "garden_gantry.nodes.gantry_node:GantryNode",
    "gazebo": "garden_sim_ros.nodes.gazebo_node:GazeboNode",
    "mqtt": "garden_dashboard.nodes.mqtt_node:MqttNode",
    "player": "garden_bags.nodes.player_node:PlayerNode",
    "policy": "garden_policy.nodes.policy_node:PolicyNode",
    "probe": "garden_perception.nodes.probe_node:ProbeNode",
    "recorder": "garden_bags.nodes.recorder_node:RecorderNode",
    "scanner": "garden_perception.nodes.scanner_node:ScannerNode",
    "season": "garden_season.nodes.season_node:SeasonNode",
    "view": "garden_dashboard.nodes.view_node:ViewNode",
    "weather": "garden_sim_ros.nodes.weather_node:WeatherNode",
    "world": "garden_sim_ros.nodes.world_node:WorldNode",
}


def make_node_spec(name: str, parameters: Mapping[str, Any], process_name: str = "") -> NodeSpec:
    """Describe the node `name`, which is a key of `NODE_ENTRY_POINTS`."""
    return NodeSpec(name, NODE_ENTRY_POINTS[name], parameters, process_name)


def get_process_name(node_name: str, run: SeasonRun) -> str:
    """Return the shared process of a node, or "" for the gantry. Each process costs about 60 MB.

    Cameras and image analysis can hang or exhaust the memory, so on a bed with photos they are
    apart from the schedule and the stop button.
    """
    if node_name == "gantry":
        return ""
    has_photos = not run.config.on_hardware or run.store.get_bed().has_real_camera
    is_inference = node_name in (*INFERENCE_NODES, "camera", "scanner")
    return "inference" if has_photos and is_inference else "supervision"


def build_season_graph(
    run: SeasonRun, parameters: NodeParameters | None = None, share_processes: bool = False
) -> list[NodeSpec]:
    """Return the run's nodes in start order.

    Args:
        run: The season to run.
        parameters: ROS parameter overrides, keyed by node name.
        share_processes: Assign the nodes to the processes of `get_process_name`.

    Raises:
        InputError: `parameters` names a node that is not in the graph.
    """
    common = {"run_dir": str(run.directory), "use_sim_time": not run.config.on_hardware}
    by_node: NodeParameters = {"season": {"wait_for_recorder": not run.config.on_hardware}}
    if run.config.world == "gazebo":
        by_node["gazebo"] = {
            "robot_description": build_gantry_urdf(run.store.get_bed(), on_hardware=False)
        }
    graph = [
        make_node_spec(
            name,
            common | by_node.get(name, {}),
            get_process_name(name, run) if share_processes else "",
        )
        for name in list_node_names(run)
    ]
    return apply_parameter_overrides(graph, parameters or {})


def build_replay_graph(
    run: SeasonRun, recording: RecordedSeason, parameters: NodeParameters
) -> list[NodeSpec]:
    """Return a replay's nodes. The forecast horizon defaults to the recorded one."""
    if forecast := next(iter(recording.get_records(Forecast).values()), None):
        recorded = {"horizon_days": forecast.horizon_days}
        parameters = parameters | {"forecast": recorded | parameters.get("forecast", {})}
    return build_season_graph(run, parameters)
