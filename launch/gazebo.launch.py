"""A season in Gazebo."""

from typing import Any

from garden_bringup.launch_support.arguments import LaunchArguments, create_launch_description
from garden_bringup.launch_support.season import SEASON_ARGUMENTS, start_season
from garden_runtime.gazebo.installation import has_display
from launch import LaunchDescription

ARGUMENTS = {
    **SEASON_ARGUMENTS,
    "bed": ("thesis_a", "A bed file, or the name of an example bed."),
    "gui": (str(has_display()).lower(), "Open Gazebo's window. By default, if there is a display."),
}


def start_gazebo_season(arguments: LaunchArguments) -> list[Any]:
    return start_season(arguments, "gazebo", {"gazebo": {"gui": arguments.get_flag("gui")}})


def generate_launch_description() -> LaunchDescription:
    return create_launch_description(__file__, "season", ARGUMENTS, start_gazebo_season)
