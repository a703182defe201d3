"""Listens to the sensors' topics for a moment, and judges their rates, stamps and sizes."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dronenav.core.messages import SECOND, Image, Message
from dronenav.core.problem import Problem
from dronenav.core.rig import Rig
from dronenav.graph import IMAGE_TOPICS, IMU
from dronenav.ros.exchange import Exchange

_PATIENCE, _LISTEN = 8.0, 2.0
_MIN_CAMERA_HZ, _MIN_IMU_HZ = 9.5, 95.0
_MAX_CAMERA_AGE, _MAX_IMU_AGE = 0.15, 0.025


class Arrival(NamedTuple):
    time: int
    stamp: int
    shape: tuple[int, ...] | None


def check_sensors(rig: Rig, with_imu: bool, ros_arguments: Sequence[str]) -> tuple[list[str], list[Problem]]:
    """What was measured, and what is wrong."""
    shapes: dict[str, tuple[int, int] | None] = {IMU: None} if with_imu else {}
    shapes |= {IMAGE_TOPICS[side]: (one.camera.height, one.camera.width) for side, one in rig.cameras.items()}
    heard = _listen(list(shapes), ros_arguments)
    rates = [f"{name}: {len(arrivals) / _LISTEN:.0f} Hz" for name, arrivals in heard.items()]
    judged = (
        judge(name, arrivals, shape) for (name, arrivals), shape in zip(heard.items(), shapes.values(), strict=True)
    )
    return rates, [problem for problems in judged for problem in problems]


def _listen(topics: Sequence[str], ros_arguments: Sequence[str]) -> dict[str, list[Arrival]]:
    """By each topic's full name. The counting starts once all have been heard, or patience has run out."""
    import rclpy

    from dronenav.ros.node import Node

    def note(arrivals: list[Arrival], message: Message) -> None:
        shape = message.pixels.shape if isinstance(message, Image) else None
        arrivals.append(Arrival(time.time_ns(), message.stamp, shape))

    def spin(seconds: float, until: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            rclpy.spin_once(node, timeout_sec=0.1)

    rclpy.init(args=["dronenav", *ros_arguments])
    node = Node("doctor", {}, Exchange([]), live=False)  # So that messages of another time are let in, to be named.
    try:
        heard: dict[str, list[Arrival]] = {}
        for topic in topics:
            node.subscribe(topic, partial(note, heard.setdefault(node.resolve_topic_name(topic), [])))
        spin(_PATIENCE, until=lambda: all(heard.values()))
        for arrivals in heard.values():
            arrivals.clear()
        spin(_LISTEN, until=lambda: False)
        return heard
    finally:
        node.destroy_node()
        rclpy.try_shutdown()


def judge(name: str, arrivals: Sequence[Arrival], shape: tuple[int, int] | None) -> Iterator[Problem]:
    """`shape` is that of the calibration's images, or None for the IMU."""
    if len(arrivals) < 2:
        yield Problem(name, "it is silent or unreadable", "start its driver, or name its topic")
        return
    min_rate, max_age = (_MIN_CAMERA_HZ, _MAX_CAMERA_AGE) if shape else (_MIN_IMU_HZ, _MAX_IMU_AGE)
    times, stamps = np.array([arrival[:2] for arrival in arrivals]).T
    if (np.diff(stamps) <= 0).mean() > 0.02:
        yield Problem(name, "its stamps repeat or run backwards", "stop any second publisher, simulation or replay")
    elif (rate := SECOND / np.median(np.diff(stamps))) < min_rate:
        yield Problem(name, f"it comes at {rate:.0f} Hz", f"set its driver to {min_rate / 0.95:.0f} Hz or more")
    if not -0.01 < (age := np.median(times - stamps) / SECOND) < max_age:
        yield Problem(name, f"its stamps are {age:.3f} s behind this computer's clock", "stamp it with system time")
    if shape and (size := arrivals[-1].shape or (0, 0)) != shape:
        calibrated = f"the calibration is for {shape[1]}x{shape[0]}"
        yield Problem(name, f"it is {size[1]}x{size[0]}, and {calibrated}", "set its driver to that size")
