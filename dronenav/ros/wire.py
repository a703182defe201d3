"""ROS 2's message types, and the parts that our messages are built from."""

from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from dronenav.core.files import MESSAGE_DEFINITIONS
from dronenav.core.messages import SECOND
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import quaternion_from_rotation, rotation_from_quaternion


class MalformedMessageError(Exception):
    """One message cannot be read. Hosts drop it, count it and go on."""


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    definitions = {}
    for path in MESSAGE_DEFINITIONS.glob("*.msg"):
        definitions.update(get_types_from_msg(path.read_text(), f"dronenav/msg/{path.stem}"))
    store.register(definitions)
    return store


def make(name: str, *fields: Any) -> Any:
    """A message of the type `package/Name`, from its fields in order."""
    return typestore().types[name.replace("/", "/msg/")](*fields)


def serialise(wire: Any) -> bytes:
    return bytes(typestore().serialize_cdr(wire, wire.__msgtype__))


def time(stamp: int) -> Any:
    return make("builtin_interfaces/Time", *divmod(stamp, SECOND))


def header(stamp: int, frame: str) -> Any:
    return make("std_msgs/Header", time(stamp), frame)


def vector(values: Array) -> Any:
    return make("geometry_msgs/Vector3", *values.tolist())


def quaternion(rotation: Array) -> Any:
    return make("geometry_msgs/Quaternion", *quaternion_from_rotation(rotation).tolist())


def pose(ours: Pose) -> Any:
    return make("geometry_msgs/Pose", make("geometry_msgs/Point", *ours.position.tolist()), quaternion(ours.rotation))


def read_time(time: Any) -> int:
    return int(time.sec) * SECOND + int(time.nanosec)


def read_stamp(header: Any) -> int:
    return read_time(header.stamp)


def read_vector(wire: Any) -> Array:
    return np.array([wire.x, wire.y, wire.z])


def read_pose(orientation: Any, position: Any) -> Pose:
    xyzw = np.array([orientation.x, orientation.y, orientation.z, orientation.w])
    if not 0.5 < xyzw @ xyzw < 2:
        raise MalformedMessageError(f"{xyzw.tolist()} is not a unit quaternion")
    return Pose(rotation_from_quaternion(xyzw), read_vector(position))
