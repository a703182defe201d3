"""A simulated race, with the simulator as one more node."""

from dronenav.ros.launch_description import describe
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe("sim")
