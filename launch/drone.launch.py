"""The stack on a drone, fed by its camera and IMU drivers."""

from launch import LaunchDescription

from dronenav.ros.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("drone")
