"""The three launches as plain data, which `ros2 launch` and `dronenav launch` both run."""

import atexit
import json
import os
import re
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dronenav.assembly import facts_of, imported, load_setup
from dronenav.core.calibration import kalibr_of
from dronenav.core.errors import InputError
from dronenav.core.files import CONFIG, new_output, write_yaml
from dronenav.core.schema import parse
from dronenav.graph import (
    ACCELEROMETER,
    CAMERA_TOPICS,
    DEPTH_CAMERA,
    EXTERNAL_ODOMETRY,
    GYROSCOPE,
    IMU,
    LEFT_IMAGE,
    LEFT_INFO,
    RIGHT_IMAGE,
    RIGHT_INFO,
    STAGES,
    runnable_stages,
)
from dronenav.ros.arguments import LAUNCHES, Drone, Launch, Replay, Sim
from dronenav.ros.presets import PRESETS
from dronenav.ros.process import loopback_environment
from dronenav.ros.rehearsal import rehearsal, simulated_rig

_ONLOOKERS = ("display", "rviz")
_DRONENAV = [sys.executable, "-m", "dronenav"]
_Nodes = dict[str, dict[str, Any]]
REFUSED = 2


@dataclass(frozen=True)
class Plan:
    check: list[str]
    """A command that must succeed before anything else starts, or none."""
    processes: dict[str, list[str]]
    live: bool

    def ends_with(self, process: str, exit_status: int) -> bool:
        """On a drone only a refusal to start ends the launch, so that the supervisor outlives any other node."""
        return process not in _ONLOOKERS and (not self.live or exit_status == REFUSED)


def plan(launch: str, given: Mapping[str, str]) -> Plan:
    arguments = parse(LAUNCHES[launch], given, f"{launch} launch")
    sources = _sources(arguments)
    nodes = _nodes(arguments, sources)
    shared = ["--network", arguments.network, "--ros-args", *_remappings(arguments, sources)]
    processes = {}
    for group in _groups(arguments.groups, list(nodes)):
        # ROS's own `-p node:key:=value` does not reach a node inside a namespace.
        values = json.dumps({name: nodes[name] for name in group})
        processes["_".join(group)] = [*_DRONENAV, "node", *group, "--values", values, *shared]
    if arguments.rviz:
        processes["rviz"] = _rviz(arguments, shared[2:])
    check = []
    if isinstance(arguments, Drone) and arguments.autopilot and not arguments.calibrate:
        check = [*_DRONENAV, "doctor", "--autopilot", arguments.autopilot, "--calibration", arguments.calibration]
        check += ["--autopilot-imu"] * (arguments.imu == "autopilot") + shared
        check += ["-r", f"{IMU}:={sources[GYROSCOPE]}"] if GYROSCOPE in sources else []
    return Plan(check, processes, live=isinstance(arguments, Drone))


def _sources(arguments: Launch) -> dict[str, str]:
    """For each input that there is, the driver's topic. What the user has named overrules a preset."""
    imus = ["autopilot/imu"] if arguments.imu == "autopilot" else arguments.imu.split("+", 1)
    sources = {LEFT_IMAGE: arguments.left_image, RIGHT_IMAGE: arguments.right_image}
    sources |= dict(zip((GYROSCOPE, ACCELEROMETER) if len(imus) > 1 else (IMU,), imus, strict=True))
    if driver := PRESETS.get(arguments.preset):
        usual = {topic: f"{driver.namespace}/{name}" for topic, name in driver.topics.items()}
        named = {topic: name for topic, name in sources.items() if name != topic}
        sources = {
            topic: name for topic, name in usual.items() if topic in CAMERA_TOPICS or arguments.imu == IMU
        } | named
    stand_ins = {EXTERNAL_ODOMETRY: arguments.odometry, DEPTH_CAMERA: arguments.depth_image}
    return sources | {topic: name for topic, name in stand_ins.items() if name}


def _nodes(arguments: Launch, sources: dict[str, str]) -> _Nodes:
    """Each node's parameters."""
    autopilot, calibration = getattr(arguments, "autopilot", ""), arguments.calibration
    if isinstance(arguments, Replay) and arguments.input:
        sources, calibration = _played(arguments, sources)
    elif isinstance(arguments, Sim):
        calibration = simulated_rig(calibration, autopilot)
    if not calibration:
        raise InputError("calibration:=FILE is required")
    if not arguments.vehicle and autopilot and not getattr(arguments, "calibrate", False):
        raise InputError("vehicle:=FILE is required to fly")
    if not autopilot and (arguments.imu == "autopilot" or getattr(arguments, "calibrate", False)):
        raise InputError("imu:=autopilot and calibrate:=true need an autopilot")
    files = {"calibration": calibration, "vehicle": arguments.vehicle or "racer", "course": arguments.course}
    setup = load_setup(**files, parameters=arguments.parameters)
    stages = runnable_stages([*sources, *["autopilot"] * bool(autopilot)])
    nodes: _Nodes = {name: {**files, **setup.parameters.get(name, {})} for name in stages}
    if arguments.speed and "controller" in nodes:
        nodes["controller"]["speed"] = arguments.speed
    if arguments.learned:
        nodes["mono_depth"]["learned"] = str(_expanded(arguments.learned))
    for name in filter(None, arguments.external.split(",")):
        if name in ("supervisor", "link") or nodes.pop(name, None) is None:
            raise InputError(f"external: '{name}' is not a stage of this launch that may be left out")
    if arguments.record not in ("", "none"):
        nodes["recorder"] = {"bag": str(new_output(_expanded(arguments.record))), "facts": json.dumps(facts_of(setup))}

    if isinstance(arguments, Drone):
        nodes["supervisor"]["when_ready"] = "wait"
        nodes.get("recorder", {})["limit"] = arguments.record_limit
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
        player = {
            "input": arguments.input,
            "topics": json.dumps(sources),
            "calibration": calibration,
            "fail": arguments.fail,
        }
        nodes = {name: values | {"use_sim_time": True} for name, values in nodes.items()}
        nodes = _paced_by(nodes, "player", player) if arguments.input else nodes
    return nodes | {"display": files | {"use_sim_time": not isinstance(arguments, Drone)}}


def _played(arguments: Replay, sources: dict[str, str]) -> tuple[dict[str, str], str]:
    """The recording's topics, and a file of its calibration."""
    named = {topic: name for topic, name in sources.items() if name != topic and not arguments.preset}
    recording = imported("dronenav.recording.replay:open_recording")(Path(arguments.input), named, arguments.preset)
    if arguments.calibration:
        return recording.sources, arguments.calibration
    content, path = kalibr_of(recording.rig()), Path(tempfile.mkdtemp()) / "calibration.yaml"
    atexit.register(shutil.rmtree, path.parent)
    write_yaml(path, content)
    return recording.sources, str(path)


def _expanded(path: str) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    # A drone's computer may start at the same time of day on every boot.
    unique = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(2)}"
    return Path(path.replace("$XDG_STATE_HOME", state).replace("$TIME", unique)).expanduser()


def _rviz(arguments: Launch, ros_arguments: list[str]) -> list[str]:
    if not shutil.which("rviz2"):
        raise InputError("rviz:=true needs rviz2, which is not on the path")
    closed = [f"{key}={value}" for key, value in loopback_environment().items() if arguments.network != "open"]
    clock = ["-p", f"use_sim_time:={str(not isinstance(arguments, Drone)).lower()}"]
    return ["env", *closed, "rviz2", "-d", str(CONFIG / "rviz" / "dronenav.rviz"), *ros_arguments, *clock]


def _paced_by(nodes: _Nodes, source: str, values: dict[str, Any]) -> _Nodes:
    followers = {name: own | {"use_sim_time": True, "followers": len(nodes)} for name, own in nodes.items()}
    return followers | {source: values | {"waits_for": ",".join(nodes)}}


def _remappings(arguments: Launch, sources: dict[str, str]) -> list[str]:
    rules = dict(sources)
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
    allowed = [name for name in nodes if name in (*STAGES, "display") and name not in ("supervisor", "link")]
    for name in grouped:
        if name not in allowed or grouped.count(name) > 1:
            raise InputError(f"groups: '{name}' is not one of {', '.join(allowed)}, or is named twice")
    return groups + [[name] for name in nodes if name not in grouped]
