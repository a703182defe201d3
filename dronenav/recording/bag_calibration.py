"""The calibration that a bag carries, in `camera_info`, `/tf_static` and the IMU's covariance."""

import re
from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from dronenav.core.messages import SECOND
from dronenav.core.rig import ImuNoise, Rig, RigCamera, Side
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.graph import DEPTH_CAMERA, EXTERNAL_ODOMETRY, GYROSCOPE, IMU, LEFT_IMAGE, LEFT_INFO, RIGHT_IMAGE
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import codecs

_IMU_SAMPLES = 50


class BagCalibration:
    """What cannot be known raises a LookupError that says so."""

    def __init__(self, bag: BagReader, sources: Mapping[str, str]) -> None:
        self._bag, self._sources, self._imu = bag, sources, sources.get(IMU) or sources.get(GYROSCOPE)

    def rig(self) -> Rig:
        samples = [codecs.from_wire(IMU, sample) for sample in self._first(self._imu, _IMU_SAMPLES)]
        left, imu_from_left = self._info(LEFT_IMAGE), self._imu_from.get(_frame(self._info(LEFT_IMAGE)))
        if imu_from_left is None:
            raise LookupError(f"/tf_static does not join '{_frame(left)}' to '{next(iter(self._imu_from))}'")
        poses = {LEFT_IMAGE: imu_from_left}
        if RIGHT_IMAGE in self._sources:
            poses[RIGHT_IMAGE] = imu_from_left @ self._left_from_right(left, self._info(RIGHT_IMAGE))
        cameras = {}
        for side, (topic, pose) in zip(Side, poses.items(), strict=False):
            camera, turn = self._as_published(topic)
            cameras[side] = RigCamera(camera, pose @ turn)
        base = self._imu_from.get("base_link")
        return Rig(cameras, ImuNoise(**_noise_densities(samples)), mount=base and base.inverse())

    def odometry_child_from_imu(self) -> Pose:
        """Where tf does not say, the odometry is taken to be of the IMU."""
        odometry = self._first(self._sources.get(EXTERNAL_ODOMETRY))
        return self._imu_from.get(odometry[0].child_frame_id.lstrip("/"), Pose()).inverse() if odometry else Pose()

    def depth_is_registered(self) -> bool:
        """Unless the bag shows that it has another lens than the left camera."""
        try:
            depth, left = (self._as_published(topic)[0] for topic in (DEPTH_CAMERA, LEFT_IMAGE))
        except LookupError:
            return True
        return bool(np.allclose(depth.resized(left.width, left.height).matrix, left.matrix, atol=0.01 * left.fx))

    def _first(self, source: str | None, count: int = 1) -> list[Any]:
        return [message for _, message in islice(self._bag.read([source or ""]), count)]

    def _info(self, topic: str) -> Any:
        """It lies beside the image's topic, or a level or two further up."""
        name = re.sub(r"/compressed(Depth)?$", "", self._sources[topic])
        beside = [f"{name}/camera_info", *(f"{name.rsplit('/', up)[0]}/camera_info" for up in (1, 2, 3))]
        for candidate in beside:
            if infos := self._first(candidate):
                return infos[0]
        raise LookupError(f"it has no {beside[1]}")

    def _as_published(self, topic: str) -> tuple[Camera, Pose]:
        """A rectified image is described by P, and is turned by R against its camera."""
        info = self._info(topic)
        camera, (turn, projection) = codecs.from_wire(LEFT_INFO, info).camera, _rectification(info)
        if not (re.search(r"(?<![a-z])rect", self._sources[topic]) and projection[0, 0] > 0):
            return camera, Pose()
        (fx, _, cx, _), (_, fy, cy, _), _ = projection.tolist()
        return Camera(camera.width, camera.height, fx, fy, cx, cy), Pose(turn.T)

    def _left_from_right(self, left: Any, right: Any) -> Pose:
        """From tf, or else from both projections. Drivers differ in the sign, and in which camera carries it."""
        frames = [self._imu_from.get(_frame(info)) for info in (left, right)]
        if frames[0] and frames[1] and np.linalg.norm(frames[0].position - frames[1].position) > 0:
            return frames[0].inverse() @ frames[1]
        (left_turn, a), (right_turn, b) = _rectification(left), _rectification(right)
        baseline = abs(a[0, 3] / a[0, 0] - b[0, 3] / b[0, 0]) if a[0, 0] and b[0, 0] else 0.0
        if not baseline:
            raise LookupError("the baseline is in neither /tf_static nor the two cameras' P")
        return Pose(left_turn.T) @ Pose(right_turn, np.array([baseline, 0.0, 0.0]))

    @cached_property
    def _imu_from(self) -> dict[str, Pose]:
        """The pose of every frame that is fixed to the IMU. With none, the odometry's or the camera's frame serves."""
        links: dict[tuple[str, str], Pose] = {}
        for _, tf in self._bag.read(["/tf_static"]):
            for (parent, child), pose in codecs.from_wire("/tf_static", tf).poses.items():
                links[parent.lstrip("/"), child.lstrip("/")] = pose
        links |= {(child, parent): pose.inverse() for (parent, child), pose in links.items()}
        roots = [_frame(sample) for sample in self._first(self._imu)]
        roots += [one.child_frame_id.lstrip("/") for one in self._first(self._sources.get(EXTERNAL_ODOMETRY))]
        reached = roots[:1] or [_frame(self._info(LEFT_IMAGE))]
        poses = {reached[0]: Pose()}
        for frame in reached:
            for (parent, child), pose in links.items():
                if parent == frame and child not in poses:
                    poses[child] = poses[frame] @ pose
                    reached.append(child)
        return poses


def _frame(message: Any) -> str:
    return str(message.header.frame_id).lstrip("/")


def _rectification(info: Any) -> tuple[Any, Any]:
    """R and P. Some drivers leave R at zero."""
    turn, projection = (info.r, info.p) if hasattr(info, "r") else (info.R, info.P)  # ROS 1 has capitals.
    return np.reshape(turn, (3, 3)) if np.any(turn) else np.eye(3), np.reshape(projection, (3, 4))


def _noise_densities(samples: list[Any]) -> dict[str, Any]:
    periods = np.diff(np.unique([sample.stamp for sample in samples])) / SECOND
    if not len(periods):
        return {}
    stated = zip(("gyroscope", "accelerometer"), samples[0].variances, strict=True)
    period = float(np.median(periods))
    return {f"{sensor}_noise_density": (variance * period) ** 0.5 for sensor, variance in stated if variance > 0}
