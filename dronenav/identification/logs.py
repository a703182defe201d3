"""Flight logs, from CSV files or from bags that dronenav recorded."""

from collections import defaultdict
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from dronenav.core.errors import InputError
from dronenav.core.messages import SECOND, Odometry
from dronenav.core.tables import Table
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY
from dronenav.graph import GROUND_TRUTH, IMU
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import codecs

_MIN_SECONDS, _MIN_SPEED = 2.0, 1.0
_HIGH_UP = 100.0
_AIRBORNE_AFTER = 0.05  # Metres from where it stood.


@dataclass(frozen=True)
class Log:
    """One row for each of `times`, in SI units and the body's axes."""

    path: Path
    times: Array
    velocity: Array
    rates: Array
    specific_force: Array
    angular_acceleration: Array
    height: Array
    rotor_speeds: Array | None = None
    commands: tuple[Array, Array] | None = None
    """Their own times, and rows of thrust and body rates."""
    estimates: tuple[list[Odometry], list[Odometry]] | None = None
    """What the stack believed, and a reference."""

    def where(self, rows: Array) -> "Log":
        columns = {one.name: getattr(self, one.name) for one in fields(self)}
        kept: dict[str, Any] = {name: value[rows] for name, value in columns.items() if isinstance(value, np.ndarray)}
        return replace(self, **kept)

    def earlier(self, values: Array, seconds: float) -> Array:
        return _resampled(self.times - seconds, self.times, values)


def read_log(path: Path, reference_topic: str = "") -> Log:
    log = (
        _read_csv(path) if ".csv" in [suffix.lower() for suffix in path.suffixes] else _read_bag(path, reference_topic)
    )
    moving = np.linalg.norm(log.velocity, axis=1) > _MIN_SPEED / 2
    if np.diff(log.times)[moving[1:]].sum() < _MIN_SECONDS or np.abs(log.velocity).max(initial=0) < _MIN_SPEED:
        raise InputError(
            f"{path}: too little motion; it needs {_MIN_SECONDS:g} s of flight, at {_MIN_SPEED:g} m/s or more"
        )
    return log


def _read_csv(path: Path) -> Log:
    table = Table(path)

    def vector(name: str) -> Array:
        return table.numbers([f"{name}_{axis}" for axis in "xyz"])

    times, velocity, rates, force = table.numbers(["t"])[:, 0], vector("vel"), vector("rate"), vector("acc")
    if len(times) < 10 or (np.diff(times) <= 0).any():
        raise InputError(f"{path}: t must rise from row to row, over ten rows at least")
    spin_up = vector("angacc") if "angacc_x" in table.columns else np.gradient(rates, times, axis=0)
    height = table.numbers(["height"])[:, 0] if "height" in table.columns else np.full(len(times), _HIGH_UP)
    log = Log(path, times - times[0], velocity, rates, force, spin_up, height)
    if "thrust" in table.columns and "rotor_1" not in table.columns:
        log = replace(log, commands=(log.times, np.c_[table.numbers(["thrust"]), rates]))
    else:
        log = replace(log, rotor_speeds=np.abs(table.numbers([f"rotor_{number}" for number in range(1, 5)])))
    if fault := _wrong_units(log):
        raise InputError(f"{path}: wrong units: {fault}")
    return log


def _wrong_units(log: Log) -> str:
    if np.median(np.diff(log.times)) > 0.1:
        return "t must be in seconds, with ten rows a second or more"
    if not 0.5 * GRAVITY < np.median(log.specific_force[:, 2]) < 8 * GRAVITY:
        return "acc must be in m/s² with z up, and read about +9.8 in a hover"
    if log.rotor_speeds is not None and not 250 < np.median(log.rotor_speeds) < 6000:
        return "rotor speeds must be in rad/s, not RPM, Hz or shares"
    span = max(round(0.05 / np.median(np.diff(log.times))), 1)

    def change(values: Array) -> Array:
        return (values[2 * span :] - values[: -2 * span]) / (log.times[2 * span :] - log.times[: -2 * span])[:, None]

    if len(log.times) <= 4 * span:
        return ""
    spin_up, stated = change(log.rates), log.angular_acceleration[span:-span]
    if np.abs(log.rates).max() > 50 or np.std(spin_up) > 5 * np.std(stated):
        return "rate must be in rad/s"
    if np.std(stated) > 20 * np.std(spin_up) > 0:
        return "angacc must be in rad/s²"
    gravity = change(log.velocity) + (np.cross(log.rates, log.velocity) - log.specific_force)[span:-span]
    if np.median(np.abs(np.linalg.norm(gravity, axis=1) - GRAVITY)) > 0.2 * GRAVITY:
        return "vel, rate and acc do not fit together; all must be in SI units and the body's axes"
    return ""


def _read_bag(path: Path, reference_topic: str) -> Log:
    bag, heard = BagReader(path), defaultdict(list)
    topics = {f"/{topic}": topic for topic in ("odometry", "command", IMU, "vio/imu_bias", "tf_static")}
    topics["/tf_static"], reference = "/tf_static", "/" + (reference_topic or GROUND_TRUTH).lstrip("/")
    if reference_topic not in ("", "none") and bag.types.get(reference) != codecs.ros_type(GROUND_TRUTH):
        raise InputError(f"{path}: it has no nav_msgs/Odometry on {reference}")
    for name, message in bag.read(topics := topics | {reference: GROUND_TRUTH}):
        heard[topics[name]].append(codecs.from_wire(topics[name], message))
    for topic in ("odometry", "command", IMU):
        if not heard[topic]:
            raise InputError(f"{path}: the topic /{topic} is missing; record a flight with record:=BAG")
    origin = heard[IMU][0].stamp

    def series(topic: str, *names: str) -> tuple[Array, Array]:
        rows = [np.hstack([_attribute(message, name) for name in names]) for message in heard[topic]]
        return np.array([(message.stamp - origin) / SECOND for message in heard[topic]]), np.array(rows)

    times, readings = series(IMU, "angular_velocity", "acceleration")
    if heard["vio/imu_bias"]:
        readings -= _resampled(times, *series("vio/imu_bias", "angular_velocity", "acceleration"))
    for transforms in heard["/tf_static"]:
        if mount := transforms.poses.get(("base_link", "imu")):
            readings = (readings.reshape(-1, 2, 3) @ mount.rotation.T).reshape(-1, 6)
            break
    pose_times, states = series("odometry", "velocity", "position")
    state, commands = _resampled(times, pose_times, states), series("command", "thrust", "body_rates")
    spin_up = np.gradient(readings[:, :3], axis=0) / np.median(np.diff(times))
    log = Log(path, times, state[:, :3], readings[:, :3], readings[:, 3:], spin_up, state[:, 5], None, commands)

    # Only while it flew on our commands with a pose, and not through a crash.
    flying = np.maximum.accumulate(np.linalg.norm(state[:, :3], axis=1)) > 0.5
    flying &= np.interp(times, commands[0], commands[1][:, 0], left=0, right=0) > 0.1 * GRAVITY
    flying &= (times < pose_times[-1]) & (state[:, 5] > _AIRBORNE_AFTER) & _before_impact(times, readings)
    during = [
        one
        for one in heard["odometry"]
        if flying[min(np.searchsorted(times, (one.stamp - origin) / SECOND), len(times) - 1)]
    ]
    return replace(log.where(flying), estimates=(during, heard[GROUND_TRUTH]) if heard[GROUND_TRUTH] else None)


def _before_impact(times: Array, readings: Array) -> Array:
    """No rotor changes the force or the spin by this much from one sample to the next."""
    jolts = np.abs(np.diff(readings, axis=0, prepend=readings[:1])) > np.repeat([3.0, 1.5 * GRAVITY], 3)
    return times < times[jolts.any(axis=1)].min(initial=np.inf)


def _attribute(message: Any, name: str) -> Any:
    return message.pose.position if name == "position" else getattr(message, name)


def _resampled(times: Array, known_times: Array, values: Array) -> Array:
    return np.column_stack([np.interp(times, known_times, column) for column in values.T])
