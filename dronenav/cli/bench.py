"""Time each stage on this computer during a simulated flight, and say whether it will keep up with 30 Hz cameras.

dronenav bench
dronenav bench --calibration drone.yaml --course forest
"""

import argparse
import os

from dronenav.assembly import load_setup
from dronenav.cli.common import add_json_option, report, whole_number
from dronenav.sim.bench import measure_stages
from dronenav.sim.sensors import CAMERA_HZ

_USABLE_SHARE = 0.7  # ROS, the drivers and the system need the rest.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--calibration", default="racer", metavar="F", help="your cameras (default: the racer's)")
    parser.add_argument("--course", default="split-s", metavar="F", help="what to fly (default: split-s)")
    parser.add_argument("--seconds", type=whole_number(1), default=5, metavar="N", help="to measure for (default: 5)")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    stages = measure_stages(load_setup(arguments.calibration, "racer", arguments.course), arguments.seconds)
    whole, cores, budget = stages.pop("all"), len(os.sched_getaffinity(0)), _USABLE_SHARE * 1000 / CAMERA_HZ
    slow = [name for name, cost in stages.items() if cost["mean_ms"] > budget]
    keeps_up = not slow and whole["mean_ms"] < cores * budget

    lines = [f"{'':14} ms a frame    99%  MB added"]
    lines += [
        "{:14} {mean_ms:10.1f} {p99_ms:6.1f} {mb:9}".format(name, **cost)
        for name, cost in (stages | {"all": whole}).items()
    ]
    load = f"the stages need {whole['mean_ms'] * CAMERA_HZ / 1000:.2f} of {cores} cores"
    lines.append(f"it will keep up: {load}" if keeps_up else f"it will not keep up: {', '.join(slow) or load}")
    report(arguments, {"stages": stages, "all": whole, "cores": cores, "keeps_up": bool(keeps_up)}, "\n".join(lines))
    return 0 if keeps_up else 1
