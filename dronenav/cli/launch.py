"""Start one of the three launches on ROS 2, a process for each node, without launch_ros.

dronenav launch sim seed:=3 record:=flight
dronenav launch replay input:=my_bag calibration:=camchain-imucam.yaml
"""

import argparse

from dronenav.core.errors import InputError
from dronenav.ros.arguments import LAUNCHES
from dronenav.ros.plans import plan
from dronenav.ros.process import require_ros
from dronenav.ros.starter import start


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("launch", choices=LAUNCHES)
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE", help="as the launch file takes them")


def run(arguments: argparse.Namespace) -> int:
    for text in arguments.arguments:
        if ":=" not in text:
            raise InputError(f"'{text}' is not NAME:=VALUE")
    planned = plan(arguments.launch, dict(text.split(":=", 1) for text in arguments.arguments))
    require_ros()
    return start(planned)
