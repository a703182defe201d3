"""Check that this computer and drone are fit to fly. It changes nothing and commands nothing.

  dronenav doctor
  dronenav doctor --autopilot /dev/ttyTHS1,921600 --calibration drone.yaml

With a calibration it also listens to the sensors. Give other topic names as ROS does:
  dronenav doctor --calibration drone.yaml --ros-args -r imu:=/camera/camera/imu
"""

import argparse
from importlib.metadata import version

import onnxruntime

from dronenav.assembly import imported
from dronenav.autopilot.inspection import inspect_autopilot
from dronenav.autopilot.mount import calibration_problems
from dronenav.cli.common import add_json_option, report
from dronenav.core.calibration import load_rig
from dronenav.core.errors import InputError
from dronenav.core.files import MODELS
from dronenav.core.network import Network
from dronenav.core.problem import Problem
from dronenav.core.rig import Rig
from dronenav.graph import STAGES
from dronenav.ros.process import add_network_option, prepare_ros, require_ros
from dronenav.ros.sensor_check import check_sensors

_Findings = tuple[list[str], list[Problem]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--autopilot", metavar="URL", help="as pymavlink spells it, or msp:DEVICE for Betaflight")
    parser.add_argument("--calibration", metavar="F", help="the file from 'dronenav calibrate'")
    parser.add_argument("--autopilot-imu", action="store_true", help="the autopilot is the source of the IMU")
    add_network_option(parser)
    add_json_option(parser)
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="a namespace and remappings")


def run(arguments: argparse.Namespace) -> int:
    rig = load_rig(arguments.calibration) if arguments.calibration else None
    name, unsafe = inspect_autopilot(arguments.autopilot) if arguments.autopilot else ("", [])
    sections = {"installation": _installation(), "networks": _networks()}
    if arguments.autopilot:
        sections["autopilot"] = [name] * bool(name), unsafe
    if rig:
        sections["calibration"] = [f"{len(rig.cameras)} cameras"], list(calibration_problems(rig, name))
        sections["sensors"] = _sensors(rig, arguments)

    unchecked = [section for section in ("autopilot", "calibration", "sensors") if section not in sections]
    problems = [problem._asdict() for _, found in sections.values() for problem in found]
    facts = {section: found for section, (found, _) in sections.items()}
    result = {"ok": not problems, "problems": problems, "facts": facts, "unchecked": unchecked}
    report(arguments, result, _as_text(sections, unchecked))
    return 1 if problems else 0


def _as_text(sections: dict[str, _Findings], unchecked: list[str]) -> str:
    lines = []
    for section, (facts, problems) in sections.items():
        lines.append(f"{'FAIL' if problems else 'ok  '} {section}: {', '.join(facts)}")
        lines += [f"       {problem}" for problem in problems]
    if unchecked:
        lines.append(f"not checked: {', '.join(unchecked)} (see --help)")
    return "\n".join(lines)


def _installation() -> _Findings:
    problems = []
    for name, stage in STAGES.items():
        try:
            imported(stage.path)
        except ImportError as error:
            problems.append(Problem(name, f"it cannot be loaded: {error}", "install dronenav's dependencies again"))
    facts = [f"{package} {version(package)}" for package in ("numpy", "numba")]
    try:
        require_ros()
    except InputError:
        return [*facts, "no ROS 2 is sourced, so only sim and replay run"], problems
    return [*facts, "ROS 2"], problems


def _networks() -> _Findings:
    facts, problems = [], []
    gpu_is_listed = bool(
        {"TensorrtExecutionProvider", "CUDAExecutionProvider"} & set(onnxruntime.get_available_providers())
    )
    for kind in (kind for stage in STAGES.values() for kind in stage.networks):
        try:
            provider = Network(MODELS / f"{kind}.onnx", kind).provider
        except InputError as error:
            problems.append(Problem(kind, str(error), "install dronenav again"))
            continue
        unused = gpu_is_listed and provider == "CPUExecutionProvider"
        facts.append(f"{kind} on {provider}" + " (a GPU provider is listed, but did not load)" * unused)
    return facts, problems


def _sensors(rig: Rig, arguments: argparse.Namespace) -> _Findings:
    try:
        prepare_ros(arguments.network)
    except InputError as error:
        return [], [Problem("ROS 2", str(error), "source it")]
    return check_sensors(rig, not arguments.autopilot_imu, ["--ros-args", *arguments.ros_args])
