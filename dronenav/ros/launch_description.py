"""Turns a plan into what `ros2 launch` runs."""

from dataclasses import fields

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from dronenav.ros.plans import LAUNCHES, plan
from launch import LaunchContext, LaunchDescription


def describe(launch: str) -> LaunchDescription:
    arguments = fields(LAUNCHES[launch])

    def nodes(context: LaunchContext) -> list[Node]:
        given = {argument.name: context.launch_configurations[argument.name] for argument in arguments}
        return [
            Node(
                executable=process.command[0],
                arguments=process.command[1:],
                exec_name=process.name,
                output="screen",
                on_exit=Shutdown() if process.ends_launch else None,
            )
            for process in plan(launch, given)
        ]

    declarations = [
        DeclareLaunchArgument(field.name, default_value=str(field.default), description=field.metadata["description"])
        for field in arguments
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=nodes)])
