"""A bag through today's nodes. It has no gantry, and a ROS domain of its own."""

from garden_bringup.launch_support.arguments import create_launch_description
from garden_bringup.launch_support.replay import start_replay
from launch import LaunchDescription

ARGUMENTS = {
    "bag": (None, "A run directory, a rosbag2 directory, or an .mcap or .db3 file."),
    "bed": ("", "The bed. By default the bag's own."),
    "policy": ("", "The policy to try. By default the recorded one."),
    "remap": ("", "FROM:=TO pairs, separated by spaces."),
    "first_day": ("", "For a bag of photos alone: the first photo's day."),
    "each_photo": ("false", "For a bag of photos alone: make each a day of its own."),
}


def generate_launch_description() -> LaunchDescription:
    return create_launch_description(__file__, "season", ARGUMENTS, start_replay)
