"""Train a network on the CPU, and write it as ONNX.

dronenav train gates --photos corners.csv --out my_gates.onnx
dronenav train depth --bags flight_1 flight_2 --out my_depth.onnx
dronenav train race --course my_track.yaml --out my_track.onnx
"""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dronenav.assembly import imported, load_setup
from dronenav.cli.common import add_json_option, report, whole_number
from dronenav.core.calibration import load_rig
from dronenav.core.errors import InputError
from dronenav.core.files import make_folder_for, new_output

_TRAININGS = {
    "gates": "dronenav.training.gates.train:train_gates",
    "depth": "dronenav.training.depth.train:train_depth",
    "avoid": "dronenav.training.avoid:train_avoid",
    "race": "dronenav.training.race.train:train_race",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", choices=_TRAININGS)
    parser.add_argument("--out", type=Path, required=True, metavar="F", help="the new model file")
    parser.add_argument("--seed", type=whole_number(0), default=0, metavar="N", help="below 1000 (default: 0)")
    parser.add_argument("--steps", type=whole_number(1), metavar="N", help="more take longer, and learn more")
    parser.add_argument("--photos", type=Path, metavar="CSV", help="for gates: learn your own from labelled photos")
    parser.add_argument("--bags", nargs="+", type=Path, metavar="BAG", help="for depth: adapt it to your recordings")
    parser.add_argument("--course", default="split-s", metavar="F", help="for race, or 'any' (default: split-s)")
    parser.add_argument("--start", type=Path, metavar="F", help="for race: go on from this policy")
    parser.add_argument("--vehicle", default="racer", metavar="F", help="for race (default: racer)")
    parser.add_argument("--calibration", metavar="F", help="the cameras (default: the racer's, or the bags' own)")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError("training needs torch and onnx; install dronenav with its 'train' extra")
    for option, network in (("photos", "gates"), ("bags", "depth"), ("start", "race")):
        if getattr(arguments, option) and arguments.network != network:
            raise InputError(f"--{option} is for 'train {network}'")
    options: dict[str, Any] = (
        _race_options(arguments) if arguments.network == "race" else {"out": new_output(arguments.out)}
    )
    if arguments.network == "avoid":
        options["rig"] = load_rig(arguments.calibration or "racer")
        if len(options["rig"].cameras) < 2:
            raise InputError(f"{arguments.calibration}: 'train avoid' needs two cameras")
    if arguments.bags:
        options |= {"bags": arguments.bags, "calibration": arguments.calibration}
    options |= {
        key: value for key in ("seed", "steps", "photos", "start") if (value := getattr(arguments, key)) is not None
    }
    quality = imported(_TRAININGS[arguments.network])(**options)

    figures = [f"{key} {value:.4g}" for key, value in quality.items() if key != "written" and value is not None]
    outcome = f"wrote {arguments.out}" if quality.get("written", True) else f"kept the better {arguments.out}"
    report(arguments, quality, f"{outcome}: {', '.join(figures)}")
    return 0


def _race_options(arguments: argparse.Namespace) -> dict[str, Any]:
    any_course = arguments.course == "any"
    setup = load_setup(arguments.calibration or "racer", arguments.vehicle, "" if any_course else arguments.course)
    if not (any_course or setup.course.gates):
        raise InputError(f"{arguments.course}: it has no gates to race through")
    course = None if any_course else setup.course
    return {"out": make_folder_for(arguments.out), "course": course, "vehicle": setup.vehicle, "rig": setup.rig}
