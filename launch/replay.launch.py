"""The stack on a recording."""

from launch import LaunchDescription

from dronenav.ros.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("replay")
