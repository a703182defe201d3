"""The stack on a recording."""

from dronenav.ros.launch_description import describe
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe("replay")
