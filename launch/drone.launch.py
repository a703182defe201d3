"""The stack on a drone, fed by its camera and IMU drivers."""

from dronenav.ros.launch_description import describe
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe("drone")
