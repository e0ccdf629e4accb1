"""A rover's survey of a field: simulated, in Gazebo or on hardware."""

from garden_bringup.launch_support.arguments import create_launch_description
from garden_bringup.launch_support.survey import start_survey
from garden_runtime.gazebo.installation import has_display
from launch import LaunchDescription

ARGUMENTS = {
    "field": ("", "The field's layout file. By default a generated field."),
    "trait": ("", "The trait's name; in a simulation, the column of true values."),
    "world": ("", "sim (the default), gazebo or hardware."),
    "budget": ("", "How far the rover may drive, in plot lengths."),
    "seed": ("", "Random seed."),
    "options": ("", "Further options of `garden survey run` about the field and the mission."),
    "gui": (str(has_display()).lower(), "Open Gazebo's window. By default, if there is a display."),
    "use_sim_time": ("false", "Take the time from /clock, which another program must publish."),
}


def generate_launch_description() -> LaunchDescription:
    return create_launch_description(__file__, "survey", ARGUMENTS, start_survey)
