"""A bag as a recording: which of its topics are the sensors, and the calibration that it carries."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dronenav.core.calibration import rig_from_kalibr
from dronenav.core.errors import InputError
from dronenav.core.messages import SECOND, Message
from dronenav.core.rig import Rig
from dronenav.geometry.pose import Pose
from dronenav.graph import IMU, LEFT_IMAGE, LEFT_INFO, RIGHT_IMAGE
from dronenav.recording.bag_reader import BagReader
from dronenav.recording.recording import Recording
from dronenav.ros import codecs
from dronenav.ros.wire import MalformedMessageError

OPTIONS = {LEFT_IMAGE: "left", RIGHT_IMAGE: "right", IMU: "imu"}
"""The option with which users choose each topic."""
_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_NOT_A_SENSOR = re.compile(r"depth|stddev|disparity|bias", re.IGNORECASE)
_LEFT = re.compile(r"left|cam(era)?_?0|(infra|fisheye)1", re.IGNORECASE)
_RIGHT = re.compile(r"right|cam(era)?_?1|(infra|fisheye)2", re.IGNORECASE)


class BagRecording(Recording):
    def __init__(self, path: Path, chosen: Mapping[str, str]) -> None:
        super().__init__(path)
        self._bag = BagReader(path)
        for topic in OPTIONS:
            if source := self._choose(topic, chosen):
                self.sources[topic] = source
        if LEFT_IMAGE not in self.sources:
            raise InputError(f"{path}: no camera among its topics ({', '.join(self._bag.types) or 'it has none'})")
        self.length = sum(self._bag.counts[source] for source in self.sources.values())

    def _choose(self, topic: str, chosen: Mapping[str, str]) -> str | None:
        types = (codecs.ros_type(IMU),) if topic == IMU else _IMAGE_TYPES
        candidates = [name for name, kind in self._bag.types.items() if kind in types and self._bag.counts[name]]
        if wanted := chosen.get(topic):
            matches = [name for name in candidates if name.lstrip("/") == wanted.lstrip("/")]
            if not matches:
                raise InputError(f"{self.path}: --{OPTIONS[topic]} {wanted} is not one of [{', '.join(candidates)}]")
            return matches[0]
        candidates = [
            name for name in candidates if not _NOT_A_SENSOR.search(name) and name not in self.sources.values()
        ]
        if topic == LEFT_IMAGE:
            candidates = list(filter(_LEFT.search, candidates)) or candidates
        elif topic == RIGHT_IMAGE:
            candidates = list(filter(_RIGHT.search, candidates))
        else:  # The autopilot's IMU is the spare one.
            candidates = [name for name in candidates if not name.endswith("autopilot/imu")] or candidates
        if len(candidates) > 1:
            raise InputError(f"{self.path}: choose one of {', '.join(candidates)} with --{OPTIONS[topic]}")
        return next(iter(candidates), None)

    def _as_stored(self) -> Iterator[tuple[str, Message]]:
        topics = {source: topic for topic, source in self.sources.items()}
        for source, ros_message in self._bag.read(topics):
            try:
                yield topics[source], codecs.from_wire(topics[source], ros_message)
            except MalformedMessageError as error:
                self.dropped[f"{source}: {error}"] += 1

    def rig(self) -> Rig:
        """From `camera_info`, `/tf_static` and the IMU's covariance."""
        try:
            return rig_from_kalibr(self._kalibr(), f"{self.path}: its own calibration")
        except (LookupError, MalformedMessageError) as error:
            raise InputError(f"{self.path}: {error}; give a Kalibr file with --calibration") from error

    def _kalibr(self) -> dict[str, Any]:
        infos = [self._camera_info(self.sources[topic]) for topic in (LEFT_IMAGE, RIGHT_IMAGE) if topic in self.sources]
        samples = [sample for _, sample in islice(self._bag.read([self.sources.get(IMU, "")]), 50)]
        imu_from = self._frames_around((samples or infos)[0].header.frame_id)
        kalibr: dict[str, Any] = {"imu0": _noise_densities([codecs.from_wire(IMU, sample) for sample in samples])}
        if "base_link" in imu_from:
            kalibr["imu0"]["T_base_imu"] = imu_from["base_link"].inverse().matrix.tolist()
        for index, info in enumerate(infos):
            if info.header.frame_id not in imu_from:
                raise LookupError(f"/tf_static does not join '{info.header.frame_id}' to '{next(iter(imu_from))}'")
            camera = codecs.from_wire(LEFT_INFO, info).camera
            kalibr[f"cam{index}"] = {
                "camera_model": "pinhole",
                "resolution": (camera.width, camera.height),
                "intrinsics": (camera.fx, camera.fy, camera.cx, camera.cy),
                "distortion_model": camera.model if camera.distortion else "none",
                "distortion_coeffs": camera.distortion,
                "T_imu_cam": imu_from[info.header.frame_id].matrix.tolist(),
            }
        return kalibr

    def _camera_info(self, image_topic: str) -> Any:
        name = re.sub(r"[^/]*$", "camera_info", image_topic.removesuffix("/compressed"), count=1)
        for _, info in self._bag.read([name]):
            return info
        raise LookupError(f"it has no {name}")

    def _frames_around(self, root: str) -> dict[str, Pose]:
        """The pose in `root` of every frame that is fixed to it."""
        links: dict[tuple[str, str], Pose] = {}
        for _, tf in self._bag.read(["/tf_static"]):
            links |= codecs.from_wire("/tf_static", tf).poses
        links |= {(child, parent): pose.inverse() for (parent, child), pose in links.items()}
        poses, reached = {root: Pose()}, [root]
        for frame in reached:
            for (parent, child), pose in links.items():
                if parent == frame and child not in poses:
                    poses[child] = poses[frame] @ pose
                    reached.append(child)
        return poses


def _noise_densities(samples: list[Any]) -> dict[str, Any]:
    if len(samples) < 2:
        return {}
    period = float(np.median(np.diff([sample.stamp for sample in samples]))) / SECOND
    stated = zip(("gyroscope", "accelerometer"), samples[0].variances, strict=True)
    return {f"{sensor}_noise_density": (variance * period) ** 0.5 for sensor, variance in stated if variance > 0}
