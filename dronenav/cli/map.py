"""Survey a course from one lap, walked or flown by hand. Start on the pad, and go through each gate in its turn.

dronenav map my_lap --calibration drone.yaml --opening 1.2 --out my_track.yaml
"""

import argparse
from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dronenav.assembly import load_setup
from dronenav.cli.common import add_json_option, report
from dronenav.core.errors import InputError
from dronenav.core.files import new_output, write_yaml
from dronenav.graph import runnable_stages
from dronenav.recording.replay import check_image_sizes, open_recording
from dronenav.report import figures
from dronenav.survey.course import survey
from dronenav.survey.sightings import STAGES, watch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG")
    parser.add_argument("--calibration", metavar="F", help="a Kalibr file (default: the recording's own calibration)")
    parser.add_argument("--opening", type=float, default=1.5, metavar="METRES", help="of each gate (default: 1.5)")
    parser.add_argument("--start-height", type=float, default=0.5, metavar="METRES", help="on its pad (default: 0.5)")
    parser.add_argument("--model", default="", metavar="F", help="from 'train gates'")
    parser.add_argument("--out", type=Path, required=True, metavar="COURSE", help="a picture goes beside it, as PNG")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (0.2 <= arguments.opening <= 10 and 0 <= arguments.start_height <= 10):
        raise InputError("--opening must be from 0.2 to 10 m, and --start-height from 0 to 10 m")
    out, picture = new_output(arguments.out), new_output(arguments.out.with_name(arguments.out.name + ".png"))
    recording = open_recording(arguments.bag, {})
    setup = load_setup(arguments.calibration or recording.rig(), "racer", "")
    check_image_sizes(recording, setup.rig)
    stages = [name for name in runnable_stages(recording.sources) if name in STAGES]
    if len(stages) < 2:
        raise InputError(f"{arguments.bag}: a survey needs an IMU or odometry")
    messages = tqdm(recording.messages(), total=recording.length, unit=" messages", disable=None)
    path, sightings = watch(setup.preferring("gate_detector", model=arguments.model), stages, messages)
    result = survey(path, sightings, setup.rig, arguments.opening, arguments.start_height)

    write_yaml(out, result.course)
    figures.path(np.pad(result.path, ((0, 0), (1, 1))), np.empty((0, 5)), result.course).savefig(picture)
    summary = f"wrote {out} and {picture}: {len(result.course.gates)} gates, measuring {result.measured_opening:.2f} m"
    details = {
        "course": asdict(result.course),
        "measured_opening": result.measured_opening,
        "warnings": result.warnings,
    }
    report(arguments, details, "\n".join([summary, *result.warnings]))
    return 0
