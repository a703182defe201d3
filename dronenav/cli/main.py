"""Finds the subcommand, and turns bad input into one line and exit status 2."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from dronenav.core.errors import InputError

_COMMANDS = {
    "sim": "fly in the simulator, from cameras and IMU",
    "replay": "run the stages on a bag or a EuRoC folder",
    "doctor": "check the computer, the calibration, the sensors and the autopilot",
    "calibrate": "measure thrust and mount from one flight by hand",
    "identify": "learn from flight logs what a vehicle's model misses",
    "map": "survey a course from one lap by hand",
    "gates": "find racing gates in images",
    "report": "write an HTML page about a recorded flight",
    "bench": "time each stage on this computer",
    "train": "train one of the networks",
    "launch": "start a launch on ROS 2 without launch_ros",
    "node": "run single ROS 2 nodes",
}
_BAD_INPUT, _INTERRUPTED = 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = _Parser(prog="dronenav", description="Fly a quadrotor from its cameras and IMU.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    try:
        for name, summary in _COMMANDS.items():
            subparser = commands.add_parser(name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
            if name in argv[:1]:  # Importing the others would only cost time.
                module = import_module(f"dronenav.cli.{name}")
                subparser.description = module.__doc__
                subparser.set_defaults(run=module.run)
                module.add_arguments(subparser)
        arguments = parser.parse_args(argv)
        return int(arguments.run(arguments))
    except InputError as error:
        print("dronenav:", *str(error).splitlines(), file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
