"""Train a network in the simulator, on the CPU, and write it as ONNX.

dronenav train gates --out gates.onnx
dronenav train race --course my_track.yaml --out my_track.onnx
"""

import argparse
from importlib.util import find_spec
from pathlib import Path

from dronenav.assembly import imported, load_setup
from dronenav.cli.common import add_json_option, report, whole_number
from dronenav.core.errors import InputError
from dronenav.core.files import new_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", choices=["gates", "depth", "race"])
    parser.add_argument("--out", type=Path, required=True, metavar="F", help="the new model file")
    parser.add_argument("--seed", type=whole_number(0), default=0, metavar="N", help="below 1000 (default: 0)")
    parser.add_argument("--steps", type=whole_number(1), metavar="N", help="default: as the shipped model had")
    parser.add_argument("--course", default="split-s", metavar="F", help="for race (default: split-s)")
    parser.add_argument("--vehicle", default="racer", metavar="F", help="for race (default: racer)")
    parser.add_argument("--calibration", default="racer", metavar="F", help="for race: where the camera points")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError("training needs torch and onnx; install dronenav with its 'train' extra")
    options = {"out": new_output(arguments.out), "seed": arguments.seed}
    if arguments.steps:
        options["steps"] = arguments.steps
    if arguments.network == "race":
        setup = load_setup(arguments.calibration, arguments.vehicle, arguments.course)
        if not setup.course.gates:
            raise InputError(f"{arguments.course}: it has no gates to race through")
        options |= {"course": setup.course, "vehicle": setup.vehicle, "rig": setup.rig}
    quality = imported(f"dronenav.training.{arguments.network}:train_{arguments.network}")(**options)
    report(
        arguments,
        quality,
        f"wrote {arguments.out}: " + ", ".join(f"{key} {value:.3g}" for key, value in quality.items()),
    )
    return 0
