"""The survey's node graph, shared by `garden survey run` and the launch file."""

from importlib.util import find_spec

from garden_runtime.node_spec import NodeParameters, NodeSpec, apply_parameter_overrides
from phenotyping_planner.session.survey_run import SurveyRun

NODE_ENTRY_POINTS = {
    "canopy_sensor": "garden_perception.nodes.canopy_sensor_node:CanopySensorNode",
    "dashboard": "garden_dashboard.nodes.dashboard_node:DashboardNode",
    "survey_recorder": "garden_bags.nodes.survey_recorder_node:SurveyRecorderNode",
    "gazebo_base": "phenotyping_planner.nodes.gazebo_base_node:GazeboBaseNode",
    "planner": "phenotyping_planner.nodes.planner_node:PlannerNode",
    "rover": "phenotyping_planner.nodes.rover_node:RoverNode",
    "simulated_base": "phenotyping_planner.nodes.simulated_base_node:SimulatedBaseNode",
    "simulated_sensor": "phenotyping_planner.nodes.simulated_sensor_node:SimulatedSensorNode",
}
WORLD_NODES = {
    "sim": ("simulated_sensor", "simulated_base"),
    "gazebo": ("simulated_sensor", "gazebo_base"),
    "hardware": (),
}


def build_survey_graph(
    survey: SurveyRun, parameters: NodeParameters | None = None
) -> list[NodeSpec]:
    """Return the node specifications. `parameters` holds overrides by node name."""
    node_parameters = {
        name: {"run_dir": str(survey.directory)}
        for name in ("dashboard", *WORLD_NODES[survey.config.world], "rover", "planner")
    }
    if survey.config.sensor == "camera":
        node_parameters["canopy_sensor"] = {}
    recorder_parameters = {"survey_recorder": {"bag": str(survey.directory / "bag")}}
    graph = [
        NodeSpec(name, NODE_ENTRY_POINTS[name], values)
        for name, values in (recorder_parameters | node_parameters).items()
    ]
    # A rover may not have the packages of the recorder and the dashboard installed.
    installed_nodes = [spec for spec in graph if find_spec(spec.package)]
    return apply_parameter_overrides(installed_nodes, parameters or {})
