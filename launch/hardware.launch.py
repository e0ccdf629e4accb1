"""A real bed. Its bed file names the gantry's port, the camera and the probes."""

from garden_bringup.launch_support.arguments import create_launch_description
from garden_bringup.launch_support.season import SEASON_ARGUMENTS, start_season
from launch import LaunchDescription

ARGUMENTS = {
    **SEASON_ARGUMENTS,
    "bed": (None, "The real bed's file."),
    "out": ("", "The season's directory. By default the one that `garden run` uses for this bed."),
    "use_sim_time": ("false", "Must stay false: a real bed keeps real time."),
}


def generate_launch_description() -> LaunchDescription:
    return create_launch_description(
        __file__, "season", ARGUMENTS, lambda given: start_season(given, "hardware")
    )
