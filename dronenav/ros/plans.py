"""The three launches as plain data, which `ros2 launch` and `dronenav launch` both run."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dronenav.assembly import load_parameters
from dronenav.core.course import load_course
from dronenav.core.errors import InputError
from dronenav.core.files import new_output
from dronenav.core.schema import Schema, parse, setting
from dronenav.graph import IMU, LEFT_IMAGE, LEFT_INFO, RIGHT_IMAGE, RIGHT_INFO, SENSOR_TOPICS, STAGES, runnable_stages

_NAMESPACE = "The namespace of every node and topic."
_COURSE = "A course file or `split-s`."
_CALIBRATION = "A Kalibr file of the cameras and the IMU."


@dataclass(frozen=True)
class Drone(Schema):
    namespace: str = setting("", _NAMESPACE)
    vehicle: str = setting("racer", "A vehicle file or `racer`.")
    calibration: str = setting("", _CALIBRATION + " Required.")
    course: str = setting("", _COURSE + " Without one, no controller runs.")
    left_image: str = setting(LEFT_IMAGE, "The left camera's topic.")
    right_image: str = setting(RIGHT_IMAGE, "The right camera's topic.")
    imu: str = setting(IMU, "The IMU's topic.")
    parameters: str = setting("", "A YAML file of `stage: {parameter: value}`.")
    record: str = setting("", "A new bag to record every topic in.")
    groups: str = setting("", "Stages that share a process, such as `vio+gate_detector,mono_depth+depth_switch`.")


@dataclass(frozen=True)
class Sim(Drone):
    namespace: str = setting("sim", _NAMESPACE)
    calibration: str = setting("racer", _CALIBRATION)
    course: str = setting("split-s", _COURSE)
    seed: int = setting(0, "Draws the vehicle, the hall and the noise.", ge=0)
    fail: str = setting("", "SENSOR@SECONDS; several are separated by commas.")


@dataclass(frozen=True)
class Replay(Drone):
    namespace: str = setting("replay", _NAMESPACE)
    input: str = setting("", "A bag or EuRoC folder to play. Without one, it follows another player's /clock.")
    fail: str = setting("", "SENSOR@SECONDS; several are separated by commas.")


LAUNCHES: dict[str, type[Drone]] = {"drone": Drone, "sim": Sim, "replay": Replay}


@dataclass(frozen=True)
class Process:
    name: str
    command: list[str]
    ends_launch: bool
    """On a drone nothing does, so that the supervisor outlives any other node."""


def plan(launch: str, given: Mapping[str, str]) -> list[Process]:
    arguments = parse(LAUNCHES[launch], given, f"{launch} launch")
    nodes, ros_arguments = _nodes(arguments), _remappings(arguments)
    processes = []
    for group in _groups(arguments.groups, list(nodes)):
        # ROS's own `-p node:key:=value` does not reach a node inside a namespace.
        values = json.dumps({name: nodes[name] for name in group})
        command = [sys.executable, "-m", "dronenav", "node", *group, "--values", values, "--ros-args", *ros_arguments]
        processes.append(Process("_".join(group), command, ends_launch=launch != "drone"))
    return processes


def _nodes(arguments: Drone) -> dict[str, dict[str, Any]]:
    """Each node's parameters."""
    if not arguments.calibration:
        raise InputError("calibration:=FILE is required")
    if arguments.course:
        load_course(arguments.course)
    files = {key: getattr(arguments, key) for key in ("calibration", "vehicle", "course")}
    chosen = load_parameters(Path(arguments.parameters)) if arguments.parameters else {}
    stages = runnable_stages([*SENSOR_TOPICS, *["course"] * bool(arguments.course)])
    nodes = {name: files | chosen.get(name, {}) for name in stages}
    if arguments.record:
        nodes["recorder"] = {"bag": str(new_output(Path(arguments.record)))}
    if not isinstance(arguments, Sim | Replay):
        return nodes

    nodes["supervisor"].setdefault("when_ready", "start" if isinstance(arguments, Sim) else "hold")
    paced = isinstance(arguments, Sim) or bool(arguments.input)
    nodes = {name: values | {"use_sim_time": True, "paced": paced} for name, values in nodes.items()}
    source = {"waits_for": ",".join(nodes), "fail": arguments.fail}
    if isinstance(arguments, Sim):
        nodes["simulator"] = source | files | {"seed": arguments.seed}
    elif paced:
        nodes["player"] = source | {"input": arguments.input, "calibration": arguments.calibration}
    return nodes


def _remappings(arguments: Drone) -> list[str]:
    rules = {LEFT_IMAGE: arguments.left_image, RIGHT_IMAGE: arguments.right_image, IMU: arguments.imu}
    for info, image in ((LEFT_INFO, LEFT_IMAGE), (RIGHT_INFO, RIGHT_IMAGE)):
        rules[info] = re.sub(r"[^/]*$", "camera_info", rules[image], count=1)
    if namespace := arguments.namespace.strip("/"):
        rules["__ns"] = f"/{namespace}"
    for name in rules.values():
        if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
            raise InputError(f"'{name}' is not a valid ROS name")
    return [part for name, target in rules.items() if name != target for part in ("-r", f"{name}:={target}")]


def _groups(text: str, nodes: list[str]) -> list[list[str]]:
    groups = [group.split("+") for group in text.split(",") if group]
    grouped = [name for group in groups for name in group]
    allowed = [name for name in nodes if name in STAGES and name != "supervisor"]
    for name in grouped:
        if name not in allowed or grouped.count(name) > 1:
            raise InputError(f"groups: '{name}' is not one of {', '.join(allowed)}, or is named twice")
    return groups + [[name] for name in nodes if name not in grouped]
