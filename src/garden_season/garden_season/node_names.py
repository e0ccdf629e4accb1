"""Selects the nodes that a season needs."""

from garden_core.storage.season_run import SeasonRun

MONITORING_NODES = ("recorder", "dashboard")
INFERENCE_NODES = ("estimator", "forecast", "policy")
CONTROL_NODES = ("gantry", "season")


def list_node_names(run: SeasonRun) -> list[str]:
    """Return the run's node names in start order. The node that publishes the day is last."""
    bed = run.store.get_bed()
    scanner = ["scanner"] if bed.gantry_camera else []
    match run.config.world:
        case "replay":
            return [*INFERENCE_NODES, "player"]
        case "hardware":
            camera = (scanner or ["camera"]) if bed.has_real_camera else []
            probes = ["probe"] if bed.has_real_probes else []
            world_nodes = camera + probes
        case "gazebo":
            world_nodes = ["emulator", "gazebo"]
        case "sim":
            world_nodes = ["emulator", "world", *scanner]
    weather_nodes = ["weather"] if bed.weather else []
    # A simulation or a dry run of the same bed file must not publish as the real bed.
    has_bridge = bed.mqtt and run.config.on_hardware and not run.config.dry_run
    monitoring_nodes = [*MONITORING_NODES, *(["mqtt"] if has_bridge else [])]
    return [*monitoring_nodes, *weather_nodes, *world_nodes, *INFERENCE_NODES, *CONTROL_NODES]
