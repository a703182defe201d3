"""Run every stage that a recording's data allows. The supervisor holds the first valid pose.

dronenav replay MH_01_easy --out result
dronenav replay my_bag --calibration camchain-imucam.yaml --fail right-camera@10 --out result
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from dronenav.assembly import load_setup
from dronenav.cli.common import add_stack_options, learning, recorder, report
from dronenav.core.calibration import kalibr_of
from dronenav.core.files import new_output, write_yaml
from dronenav.core.messages import DepthStatus, Diagnosis, Message
from dronenav.graph import DIAGNOSTICS, STAGES
from dronenav.recording.bag_recording import BagRecording
from dronenav.recording.departure import FlightRecord
from dronenav.recording.failures import Failures
from dronenav.recording.replay import check_image_sizes, open_recording, replay, replay_runner
from dronenav.recording.topics import OPTIONS
from dronenav.ros.presets import PRESETS

_OPTIONAL = ("link", "_input")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a rosbag2, a ROS 1 bag or a EuRoC folder")
    parser.add_argument("--calibration", metavar="F", help="a Kalibr file (default: the recording's own calibration)")
    parser.add_argument("--course", default="", metavar="F", help="correct the pose with this course's gates")
    parser.add_argument("--out", type=Path, metavar="BAG", help="write every output topic to a new bag")
    parser.add_argument("--preset", choices=PRESETS, default="", help="take the topics of this camera's driver")
    parser.add_argument(
        "--write-calibration", type=Path, metavar="F", help="also write the calibration as a Kalibr file"
    )
    for topic, option in OPTIONS.items():
        parser.add_argument(f"--{option}", metavar="TOPIC", help=f"the bag's topic to use as {topic}, or 'none'")
    add_stack_options(parser)


def run(arguments: argparse.Namespace) -> int:
    failures = Failures(arguments.fail)
    chosen = {topic: getattr(arguments, option) for topic, option in OPTIONS.items()}
    recording = open_recording(arguments.input, chosen, arguments.preset)
    setup = load_setup(
        arguments.calibration or recording.rig(), arguments.vehicle, arguments.course, arguments.parameters
    )
    failures.check(recording.sources)
    check_image_sizes(recording, setup.rig)
    if arguments.write_calibration:
        write_yaml(new_output(arguments.write_calibration), kalibr_of(setup.rig))
    flight = FlightRecord(recording.bag) if isinstance(recording, BagRecording) and recording.is_our_flight else None
    counts: Counter[str] = Counter()
    depth_sources: Counter[str] = Counter()
    faults: dict[str, dict[str, float | str]] = {}

    with recorder(arguments.out and new_output(arguments.out), setup) as record:

        def listen(topic: str, message: Message) -> None:
            record(topic, message)
            counts[topic] += 1
            if topic == "depth/status" and isinstance(message, DepthStatus):
                depth_sources[message.source.value] += 1
            if isinstance(message, Diagnosis) and message.fault not in ("", "starting"):
                faults.setdefault(f"{message.subject}: {message.fault}", dict(message.figures))
            if flight and (departure := flight.compare(topic, message)):
                record(DIAGNOSTICS, departure)

        runner = replay_runner(recording, setup, listen)
        runner.admits = flight.admits if flight else runner.admits
        with learning(arguments.learned, runner):
            messages = tqdm(recording.messages(), total=recording.length, unit=" messages", disable=None)
            replay(runner, messages, failures)

    for cause, count in recording.dropped.items():
        print(f"dropped {count} messages: {cause}", file=sys.stderr)
    for fault, figures in faults.items():
        print(f"{fault} ({', '.join(f'{key} {value}' for key, value in figures.items())})", file=sys.stderr)
    served = {topic for name in runner.stages for topic in STAGES[name].outputs[:1]}
    skipped = [name for name, row in STAGES.items() if row.outputs[0] not in served and not name.endswith(_OPTIONAL)]
    result: dict[str, object] = {"inputs": recording.sources, "stages": list(runner.stages), "skipped": skipped}
    lines = [f"{topic}: {source}" for topic, source in recording.sources.items()]
    lines += recording.notes
    lines.append(f"ran {', '.join(runner.stages)}")
    lines += [f"did not run {name}, which needs {' and '.join(STAGES[name].needs)}" for name in skipped]
    depths = ", ".join(f"{count} {source}" for source, count in depth_sources.items())
    lines.append(
        f"{counts['odometry']} poses, {counts['command']} commands, {counts['depth/image']} depth images ({depths})"
    )
    if flight:
        lines.append(flight.verdict)
        result["departure"] = flight.departure and {"stamp": flight.departure.stamp, "what": flight.departure.fault}
    totals = {"messages": counts, "depth_sources": depth_sources, "dropped": recording.dropped, "faults": faults}
    report(arguments, result | totals, "\n".join(lines))
    return 0
