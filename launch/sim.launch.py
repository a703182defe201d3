"""A simulated race, with the simulator as one more node."""

from launch import LaunchDescription

from dronenav.ros.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("sim")
