"""Which of a bag's topics are the sensors."""

import re
from collections.abc import Mapping

from dronenav.core.errors import InputError
from dronenav.graph import (
    ACCELEROMETER,
    DEPTH_CAMERA,
    EXTERNAL_ODOMETRY,
    GYROSCOPE,
    IMU,
    LEFT_IMAGE,
    RIGHT_IMAGE,
    STAGES,
)
from dronenav.ros.presets import PRESETS

OPTIONS = {
    LEFT_IMAGE: "left",
    RIGHT_IMAGE: "right",
    IMU: "imu",
    GYROSCOPE: "gyro",
    ACCELEROMETER: "accel",
    DEPTH_CAMERA: "depth",
    EXTERNAL_ODOMETRY: "odometry",
}
"""The option with which users choose each topic."""
NONE = "none"
_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_TYPES = dict.fromkeys((IMU, GYROSCOPE, ACCELEROMETER), ("sensor_msgs/msg/Imu",)) | {
    EXTERNAL_ODOMETRY: ("nav_msgs/msg/Odometry",)
}
_DEPTH = re.compile(r"depth", re.IGNORECASE)
_NOT_A_SENSOR = re.compile(r"stddev|disparity|confidence|bias|truth|mocap|vicon|\bgt\b", re.IGNORECASE)
_REGISTERED = re.compile(r"aligned|registered", re.IGNORECASE)
_HALVES = {GYROSCOPE: re.compile(r"gyro", re.IGNORECASE), ACCELEROMETER: re.compile(r"accel", re.IGNORECASE)}
_LEFT = re.compile(r"left|cam(era)?_?0|(infra|fisheye)1", re.IGNORECASE)
_RIGHT = re.compile(r"right|cam(era)?_?1|(infra|fisheye)2", re.IGNORECASE)


def choose_topics(types: Mapping[str, str], chosen: Mapping[str, str], preset: str = "") -> dict[str, str]:
    """For each of our inputs, the bag's topic. Stand-ins are taken unasked only where VIO or stereo cannot run."""
    sources: dict[str, str] = {}
    for topic, option in OPTIONS.items():
        fitting = [name for name, kind in types.items() if kind in _TYPES.get(topic, _IMAGES)]
        if (wanted := chosen.get(topic)) == NONE:
            continue
        if wanted:
            candidates = [name for name in fitting if name.lstrip("/") == wanted.lstrip("/")]
            if not candidates:
                raise InputError(f"--{option} {wanted} is not one of [{', '.join(fitting)}]")
        elif preset and topic not in (DEPTH_CAMERA, EXTERNAL_ODOMETRY):
            usual = PRESETS[preset].topics.get(topic)
            candidates = [name for name in fitting if usual and name.removesuffix("/compressed").endswith("/" + usual)]
            candidates = [name for name in candidates if not _is_no_sensor(name, types)]
        else:
            free = [name for name in fitting if name not in sources.values() and not _is_no_sensor(name, types)]
            candidates = _likeliest(topic, free, sources)
        if len(candidates) > 1:
            raise InputError(f"choose one of {', '.join(candidates)} with --{option}")
        sources |= dict.fromkeys([topic], candidates[0]) if candidates else {}
    return sources


def _is_no_sensor(name: str, types: Mapping[str, str]) -> bool:
    """What dronenav itself has put out is not, nor is the compressed copy of a topic that is there raw."""
    ours = [topic for stage in STAGES.values() for topic in stage.outputs if "/" in topic and topic != "autopilot/imu"]
    recorded_by_us = any(other.endswith("/supervisor/status") for other in types)
    return (
        name.endswith(tuple("/" + topic for topic in (*ours, "odometry")) if recorded_by_us else ())
        or bool(_NOT_A_SENSOR.search(name))
        or re.sub(r"/compressed(Depth)?$", "", name) in types.keys() - {name}
    )


def _likeliest(topic: str, names: list[str], sources: Mapping[str, str]) -> list[str]:
    named_as_ours = [name for name in names if name.endswith("/" + topic) and not name.endswith("autopilot/imu")]
    if named_as_ours and not (topic in _HALVES and IMU in sources):
        return named_as_ours
    if topic in _HALVES:
        return [] if IMU in sources else list(filter(_HALVES[topic].search, names))
    if topic == IMU:  # The autopilot's IMU is the spare one.
        names = [name for name in names if not any(half.search(name) for half in _HALVES.values())]
        return [name for name in names if not name.endswith("autopilot/imu")] or names
    if topic == EXTERNAL_ODOMETRY:
        return [] if sources.keys() & {IMU, GYROSCOPE} else names
    if topic == DEPTH_CAMERA:
        depths = [] if RIGHT_IMAGE in sources else list(filter(_DEPTH.search, names))
        return list(filter(_REGISTERED.search, depths)) or depths
    views = [name for name in names if not _DEPTH.search(name)]
    return list(filter(_RIGHT.search, views)) if topic == RIGHT_IMAGE else list(filter(_LEFT.search, views)) or views
