"""A season in the built-in world."""

from garden_bringup.launch_support.arguments import create_launch_description
from garden_bringup.launch_support.season import SEASON_ARGUMENTS, start_season
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return create_launch_description(
        __file__, "season", SEASON_ARGUMENTS, lambda given: start_season(given, "sim")
    )
