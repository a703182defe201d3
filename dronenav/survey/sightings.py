"""Every gate that a recording shows, with where the camera was."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dronenav.assembly import Setup
from dronenav.core.messages import CameraClock, GateDetections, Message, Odometry
from dronenav.core.pose_history import PoseHistory
from dronenav.estimation.placing import upright
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import Pose
from dronenav.runner import Runner

STAGES = ("vio", "odometry_input", "gate_detector")
_MIN_CONFIDENCE = 0.8
_NOISE_FLOOR = 0.6


class Sighting(NamedTuple):
    frame: int
    """Its place in the path."""
    camera: Pose
    rays: Array
    """(4, 3), at z = 1, clockwise from the corner that is highest and leftmost in the world."""
    stddev: float


def watch(
    setup: Setup, stages: Iterable[str], messages: Iterable[tuple[str, Message]]
) -> tuple[list[Pose], list[Sighting]]:
    """The path of base_link in `odom`, and each sight of a whole gate."""
    rig, poses = setup.rig, PoseHistory(1 << 20, setup.rig.time_shift)
    detections: list[GateDetections] = []

    def listen(_: str, message: Message) -> None:
        if isinstance(message, Odometry):
            poses.add(message.stamp, message.pose)
        elif isinstance(message, CameraClock):
            poses.on_clock(message)
        elif isinstance(message, GateDetections):
            detections.append(message)

    runner = Runner(setup, stages, listen)
    for topic, message in messages:
        runner.deliver(topic, message)

    path: list[Pose] = []
    sightings = []
    for found in detections:
        if not (pose := poses.at(found.stamp)):
            continue
        lens, camera = rig.cameras[found.side].camera, pose @ rig.base_from_camera(found.side)
        for corners, confidence, stddev in zip(found.corners, found.confidence, found.stddev, strict=True):
            if confidence > _MIN_CONFIDENCE and np.isfinite(corners).all():
                noise = float(np.hypot(stddev.mean(), _NOISE_FLOOR)) / lens.fx
                sightings.append(Sighting(len(path), camera, upright(lens.rays(corners), camera), noise))
        path.append(pose)
    return path, sightings
