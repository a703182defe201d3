"""The three launches as plain data, which `ros2 launch` and `dronenav launch` both run."""

import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from dronenav.assembly import facts_of, imported, load_setup
from dronenav.core.errors import InputError
from dronenav.core.files import new_output
from dronenav.core.schema import Schema, parse, setting
from dronenav.graph import (
    DEPTH_CAMERA,
    EXTERNAL_ODOMETRY,
    IMU,
    LEFT_IMAGE,
    LEFT_INFO,
    RIGHT_IMAGE,
    RIGHT_INFO,
    SENSOR_TOPICS,
    STAGES,
    runnable_stages,
)
from dronenav.ros.rehearsal import rehearsal, simulated_rig

_NAMESPACE = "The namespace of every node and topic."
_VEHICLE = "A vehicle file, or `racer`."
_COURSE = "A course file, `split-s`, `forest` or `room`."
_CALIBRATION = "A Kalibr file of the cameras and the IMU."
_FAIL = "SENSOR@SECONDS; several are separated by commas."
_LEARNED = "The file, or the folder of one for each camera, that keeps what mono depth learns."
_STATE_FOLDER = "$XDG_STATE_HOME/dronenav"
_DRONENAV = [sys.executable, "-m", "dronenav"]
_Nodes = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class _Launch(Schema):
    namespace: str = setting("", _NAMESPACE)
    vehicle: str = setting("racer", _VEHICLE)
    calibration: str = setting("", _CALIBRATION + " Required.")
    course: str = setting("", _COURSE + " Without one it flies to goals, within 5.5 m of its start.")
    left_image: str = setting(LEFT_IMAGE, "The left camera's topic.")
    right_image: str = setting(RIGHT_IMAGE, "The right camera's topic.")
    imu: str = setting(IMU, "The IMU's topic, or `autopilot` for the autopilot's own.")
    odometry: str = setting("", "A topic of nav_msgs/Odometry to use in place of VIO.")
    depth_image: str = setting("", "A depth camera's topic to use in place of stereo, registered to the left image.")
    speed: float = setting(0.0, "m/s at most. 0 is the policy's own pace in a race, and else 1.", ge=0)
    learned: str = setting("", _LEARNED)
    parameters: str = setting("", "A YAML file of `stage: {parameter: value}`.")
    record: str = setting("", "A new bag to record every topic in.")
    external: str = setting("", "Stages to leave out, separated by commas, so that your own nodes take their topics.")
    groups: str = setting("", "Stages that share a process, such as `vio+gate_detector,mono_depth+depth_switch`.")
    network: Literal["loopback", "open"] = setting("loopback", "`open` lets anyone on the network see and command it.")


@dataclass(frozen=True)
class Drone(_Launch):
    vehicle: str = setting("", _VEHICLE + " Required to fly.")
    autopilot: str = setting("", "Its URL. Without one the stack runs, and can fly nothing.")
    learned: str = setting(_STATE_FOLDER, _LEARNED)
    calibrate: bool = setting(False, "Only listen to the autopilot, to record the calibration flight.")


@dataclass(frozen=True)
class Sim(_Launch):
    namespace: str = setting("sim", _NAMESPACE)
    calibration: str = setting("racer", _CALIBRATION)
    course: str = setting("split-s", _COURSE)
    seed: int = setting(0, "Draws the vehicle, the hall and the noise.", ge=0)
    fail: str = setting("", _FAIL)
    autopilot: Literal["", "px4", "ardupilot", "betaflight"] = setting("", "A simulated one to fly through.")


@dataclass(frozen=True)
class Replay(_Launch):
    namespace: str = setting("replay", _NAMESPACE)
    input: str = setting("", "A bag or EuRoC folder to play. Without one, it follows another player's /clock.")
    fail: str = setting("", _FAIL)


LAUNCHES: dict[str, type[_Launch]] = {"drone": Drone, "sim": Sim, "replay": Replay}
REFUSED = 2


@dataclass(frozen=True)
class Plan:
    check: list[str]
    """A command that must succeed before anything else starts, or none."""
    processes: dict[str, list[str]]
    live: bool

    def ends_with(self, exit_status: int) -> bool:
        """On a drone only a refusal to start ends the launch, so that the supervisor outlives any other node."""
        return not self.live or exit_status == REFUSED


def plan(launch: str, given: Mapping[str, str]) -> Plan:
    arguments = parse(LAUNCHES[launch], given, f"{launch} launch")
    nodes, shared = _nodes(arguments), ["--network", arguments.network, "--ros-args", *_remappings(arguments)]
    processes = {}
    for group in _groups(arguments.groups, list(nodes)):
        # ROS's own `-p node:key:=value` does not reach a node inside a namespace.
        values = json.dumps({name: nodes[name] for name in group})
        processes["_".join(group)] = [*_DRONENAV, "node", *group, "--values", values, *shared]
    check = []
    if isinstance(arguments, Drone) and arguments.autopilot and not arguments.calibrate:
        check = [*_DRONENAV, "doctor", "--autopilot", arguments.autopilot, "--calibration", arguments.calibration]
        check += ["--autopilot-imu"] * (arguments.imu == "autopilot") + shared
    return Plan(check, processes, live=isinstance(arguments, Drone))


def _nodes(arguments: _Launch) -> _Nodes:
    """Each node's parameters."""
    autopilot = getattr(arguments, "autopilot", "")
    if not arguments.calibration:
        raise InputError("calibration:=FILE is required")
    if not arguments.vehicle and autopilot and not getattr(arguments, "calibrate", False):
        raise InputError("vehicle:=FILE is required to fly")
    if not autopilot and (arguments.imu == "autopilot" or getattr(arguments, "calibrate", False)):
        raise InputError("imu:=autopilot and calibrate:=true need an autopilot")
    files = {"calibration": arguments.calibration, "vehicle": arguments.vehicle or "racer", "course": arguments.course}
    if isinstance(arguments, Sim):
        files["calibration"] = simulated_rig(arguments.calibration, autopilot)
    setup = load_setup(**files, parameters=arguments.parameters)
    chosen = setup.parameters
    stand_ins = {"autopilot": autopilot, EXTERNAL_ODOMETRY: arguments.odometry, DEPTH_CAMERA: arguments.depth_image}
    available = [*SENSOR_TOPICS, *filter(stand_ins.get, stand_ins)]
    if isinstance(arguments, Replay) and arguments.input:
        available = imported("dronenav.recording.replay:open_recording")(Path(arguments.input), {}).sources
    nodes: _Nodes = {name: {**files, **chosen.get(name, {})} for name in runnable_stages(available)}
    if arguments.speed and "controller" in nodes:
        nodes["controller"]["speed"] = arguments.speed
    if arguments.learned:
        state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
        nodes["mono_depth"]["learned"] = str(Path(arguments.learned.replace("$XDG_STATE_HOME", state)).expanduser())
    for name in filter(None, arguments.external.split(",")):
        if name in ("supervisor", "link") or nodes.pop(name, None) is None:
            raise InputError(f"external: '{name}' is not a stage of this launch that may be left out")
    if arguments.record:
        nodes["recorder"] = {"bag": str(new_output(Path(arguments.record))), "facts": json.dumps(facts_of(setup))}

    if isinstance(arguments, Drone):
        nodes["supervisor"]["when_ready"] = "wait"
        if autopilot:
            nodes["link"] |= {"url": autopilot, "calibrate": arguments.calibrate}
    elif isinstance(arguments, Sim):
        nodes["supervisor"].setdefault("when_ready", "start")
        simulator: dict[str, Any] = files | {"seed": arguments.seed, "fail": arguments.fail, "autopilot": autopilot}
        simulator["speed"] = nodes.get("controller", {}).get("speed", 0.0)
        simulator["fail"] += ",imu@0" * (arguments.imu == "autopilot")
        if autopilot:
            simulator["address"], nodes["link"]["url"] = rehearsal(autopilot)
        nodes = _paced_by(nodes, "simulator", simulator)
    elif isinstance(arguments, Replay):
        nodes.get("supervisor", {}).setdefault("when_ready", "hold")
        player = {"input": arguments.input, "calibration": arguments.calibration, "fail": arguments.fail}
        nodes = {name: values | {"use_sim_time": True} for name, values in nodes.items()}
        nodes = _paced_by(nodes, "player", player) if arguments.input else nodes
    return nodes


def _paced_by(nodes: _Nodes, source: str, values: dict[str, Any]) -> _Nodes:
    followers = {name: own | {"use_sim_time": True, "followers": len(nodes)} for name, own in nodes.items()}
    return followers | {source: values | {"waits_for": ",".join(nodes)}}


def _remappings(arguments: _Launch) -> list[str]:
    imu = "autopilot/imu" if arguments.imu == "autopilot" else arguments.imu
    rules = {LEFT_IMAGE: arguments.left_image, RIGHT_IMAGE: arguments.right_image, IMU: imu}
    rules |= {
        EXTERNAL_ODOMETRY: arguments.odometry or EXTERNAL_ODOMETRY,
        DEPTH_CAMERA: arguments.depth_image or DEPTH_CAMERA,
    }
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
    allowed = [name for name in nodes if name in STAGES and name not in ("supervisor", "link")]
    for name in grouped:
        if name not in allowed or grouped.count(name) > 1:
            raise InputError(f"groups: '{name}' is not one of {', '.join(allowed)}, or is named twice")
    return groups + [[name] for name in nodes if name not in grouped]
