"""Listens to the sensors' topics for a moment, and judges their rates, stamps and sizes."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dronenav.core.messages import SECOND, Image
from dronenav.core.problem import Problem
from dronenav.core.rig import Rig, Side
from dronenav.graph import IMAGE_TOPICS, IMU

_PATIENCE, _LISTEN = 8.0, 2.0
_MIN_CAMERA_HZ, _MIN_IMU_HZ = 9.5, 95.0
_MAX_CAMERA_AGE, _MAX_IMU_AGE = 0.15, 0.025


def check_sensors(rig: Rig, topics: Sequence[str], ros_arguments: Sequence[str]) -> tuple[list[str], list[Problem]]:
    """What was measured, and what is wrong."""
    import rclpy

    from dronenav.ros.node import Node

    heard: dict[str, list[tuple[int, int, Any]]] = {topic: [] for topic in topics}
    rclpy.init(args=["dronenav", *ros_arguments])
    node = Node("doctor", {}, live=False)  # So that messages of another time are let in, to be named.
    try:
        for topic, arrivals in heard.items():

            def note(message: Any, arrivals: list[tuple[int, int, Any]] = arrivals) -> None:
                arrivals.append((time.time_ns(), message.stamp, isinstance(message, Image) and message.pixels.shape))

            node.subscribe(topic, note)
        executor = rclpy.get_global_executor()
        executor.add_node(node)
        deadline = time.monotonic() + _PATIENCE
        while not all(heard.values()) and time.monotonic() < deadline:
            executor.spin_once(timeout_sec=0.1)
        for arrivals in heard.values():
            arrivals.clear()
        deadline = time.monotonic() + _LISTEN
        while time.monotonic() < deadline:
            executor.spin_once(timeout_sec=0.1)
        names = {topic: node.resolve_topic_name(topic) for topic in topics}
    finally:
        node.destroy_node()
        rclpy.shutdown()
    rates = [f"{names[topic]}: {len(arrivals) / _LISTEN:.0f} Hz" for topic, arrivals in heard.items()]
    sizes: Mapping[str, Side] = {topic: side for side, topic in IMAGE_TOPICS.items()}
    problems = []
    for topic, arrivals in heard.items():
        camera = rig.cameras[sizes[topic]].camera if topic != IMU else None
        problems += judge(names[topic], arrivals, (camera.height, camera.width) if camera else None)
    return rates, problems


def judge(name: str, arrivals: Sequence[tuple[int, int, Any]], shape: tuple[int, int] | None) -> Iterator[Problem]:
    """Each arrival is its time, its stamp and its image's shape. `shape` is None for the IMU."""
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
    if shape and (size := arrivals[-1][2]) != shape:
        calibrated = f"the calibration is for {shape[1]}x{shape[0]}"
        yield Problem(name, f"it is {size[1]}x{size[0]}, and {calibrated}", "set its driver to that size")
