"""Turns a plan into what `ros2 launch` runs."""

from dataclasses import fields
from functools import partial
from typing import Any

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from dronenav.ros.arguments import LAUNCHES
from dronenav.ros.plans import plan
from launch import LaunchContext, LaunchDescription


def describe(launch: str) -> LaunchDescription:
    arguments = fields(LAUNCHES[launch])

    def actions(context: LaunchContext) -> list[Any]:
        planned = plan(launch, {argument.name: context.launch_configurations[argument.name] for argument in arguments})

        def after_node(name: str, event: Any, _: LaunchContext) -> Any:
            return Shutdown() if planned.ends_with(name, event.returncode) else None

        def after_check(event: Any, _: LaunchContext) -> Any:
            return Shutdown(reason="the checks failed") if event.returncode else nodes

        nodes = [
            Node(
                executable=command[0],
                arguments=command[1:],
                exec_name=name,
                output="screen",
                on_exit=partial(after_node, name),
            )
            for name, command in planned.processes.items()
        ]
        if planned.check:
            return [ExecuteProcess(cmd=planned.check, name="doctor", output="screen", on_exit=after_check)]
        return nodes

    declarations = [
        DeclareLaunchArgument(field.name, default_value=str(field.default), description=field.metadata["description"])
        for field in arguments
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=actions)])
