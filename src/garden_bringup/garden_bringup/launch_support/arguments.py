"""Declares a launch file's arguments and parses their values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.launch_description import LaunchDescription
from rclpy.context import Context

from garden_core.errors import InputError
from garden_runtime.dds import check_namespace

# Argument name to (default, description). A default of None makes the argument required.
ArgumentDeclarations = Mapping[str, tuple[str | None, str]]


@dataclass(frozen=True)
class LaunchArguments:
    """Launch argument values. `job` is the stem of the .yaml and .rviz in `config_directory`."""

    values: Mapping[str, str]
    config_directory: Path
    job: str

    def __post_init__(self) -> None:
        check_namespace(self.namespace)
        # With an invalid parameter file, every node would crash and respawn indefinitely.
        context = Context()
        try:
            ros_arguments = ["--ros-args", "--params-file", str(self.params_file)]
            context.init(ros_arguments, initialize_logging=False)
        except Exception as error:
            raise InputError(f"params_file:={self.params_file}: {error}") from None
        context.shutdown()

    def __getitem__(self, name: str) -> str:
        return self.values[name]

    @property
    def namespace(self) -> str:
        return self["namespace"].strip("/")

    @property
    def params_file(self) -> Path:
        return Path(self["params_file"]).expanduser()

    def get_flag(self, name: str) -> bool:
        return self[name].lower() == "true"

    def get_path(self, name: str) -> Path | None:
        return Path(self[name]).expanduser() if self[name] else None

    def get_integer(self, name: str, minimum: int, maximum: int) -> int | None:
        text = self[name]
        if text and not (text.isdecimal() and minimum <= int(text) <= maximum):
            raise InputError(
                f"{name}:={text}: should be a whole number from {minimum} to {maximum}"
            )
        return int(text) if text else None


def create_launch_description(
    launch_file: str,
    job: str,
    declared: ArgumentDeclarations,
    start: Callable[[LaunchArguments], list[Any]],
) -> LaunchDescription:
    """Build a launch description. `declared` extends or overrides the common arguments."""
    config_directory = Path(launch_file).absolute().parent.parent / "config"
    declarations: ArgumentDeclarations = {
        "out": ("", "The run's directory. By default a new one."),
        "namespace": ("", "A namespace for every node and topic."),
        "params_file": (str(config_directory / f"{job}.yaml"), "The nodes' parameters."),
        "use_sim_time": ("true", "Take the time from /clock."),
        "ros_network": ("false", "Let other machines reach the nodes."),
        "rviz": ("false", "Open RViz."),
        **declared,
    }

    def create_actions(context: Any) -> list[Any]:
        values = {name: context.launch_configurations[name] for name in declarations}
        return start(LaunchArguments(values, config_directory, job))

    return LaunchDescription(
        [
            *(_declare_argument(name, *declaration) for name, declaration in declarations.items()),
            OpaqueFunction(function=create_actions),
        ]
    )


def _declare_argument(name: str, default: str | None, description: str) -> DeclareLaunchArgument:
    choices = ["true", "false", "True", "False"] if default in ("true", "false") else None
    return DeclareLaunchArgument(
        name, default_value=default, description=description, choices=choices
    )
