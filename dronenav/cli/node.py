"""Run one or more ROS 2 nodes in this process.

dronenav node vio --ros-args -p calibration:=camchain-imucam.yaml -p landmarks:=80
"""

import argparse
import json

from dronenav.graph import STAGES
from dronenav.ros.process import OTHER_NODES, add_network_option, host, prepare_ros


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("nodes", nargs="+", choices=[*STAGES, *OTHER_NODES])
    parser.add_argument("--values", type=json.loads, default={}, metavar="JSON", help="parameters, by node")
    add_network_option(parser)
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="remappings and parameters")


def run(arguments: argparse.Namespace) -> int:
    prepare_ros(arguments.network)
    return host({name: arguments.values.get(name, {}) for name in arguments.nodes}, ["--ros-args", *arguments.ros_args])
