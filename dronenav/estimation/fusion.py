"""The `state_fusion` stage: VIO, put on the map by the gates and brought up to date by the IMU."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dronenav.core.course import Course
from dronenav.core.messages import (
    GateDetections,
    ImuBias,
    ImuSample,
    Message,
    Odometry,
    Transforms,
    nanoseconds,
)
from dronenav.core.pose_history import PoseHistory
from dronenav.core.rig import Rig
from dronenav.core.schema import Schema, setting
from dronenav.estimation.drift import DriftFilter
from dronenav.estimation.inertial import ImuBuffer, Motion, base_odometry, dead_reckon, imu_motion
from dronenav.geometry.pose import Pose


class StateFusion:
    """The first pose is put at the course's start."""

    @dataclass(frozen=True)
    class Parameters(Schema):
        corner_noise: float = setting(2.0, "Pixels of noise in a gate's corner.", gt=0)
        max_dead_reckoning: float = setting(0.5, "Seconds that it carries on without VIO.", gt=0)

    def __init__(self, parameters: Parameters, rig: Rig, course: Course) -> None:
        self._parameters, self._rig, self._course = parameters, rig, course
        self._imu, self._bias = ImuBuffer(), np.zeros(6)
        self._history = PoseHistory()
        self._detections: deque[GateDetections] = deque(maxlen=8)
        self._drift: DriftFilter | None = None
        self._vio: Odometry | None = None
        self._motion: Motion | None = None

    def on_bias(self, bias: ImuBias) -> None:
        self._bias = np.concatenate([bias.angular_velocity, bias.acceleration])

    def on_vio(self, vio: Odometry) -> Iterator[Message]:
        if self._drift:
            self._drift.follow(vio)
        else:
            self._drift = DriftFilter(self._course, vio)
        self._vio, self._motion = vio, imu_motion(vio, self._rig.base_from_imu)
        self._history.add(vio.stamp, vio.pose)
        self._use_detections()
        yield Transforms(vio.stamp, {("map", "odom"): self._map_from_odom, ("odom", "base_link"): vio.pose})

    def on_gates(self, detections: GateDetections) -> None:
        self._detections.append(detections)
        self._use_detections()

    def on_imu(self, sample: ImuSample) -> Iterator[Message]:
        if not (self._imu.add(sample) and self._vio and self._motion and self._imu.remembers(self._motion.stamp)):
            return
        if not 0 <= sample.stamp - self._vio.stamp <= nanoseconds(self._parameters.max_dead_reckoning):
            return
        self._motion = dead_reckon(self._motion, self._imu, self._bias, sample.stamp)
        local = base_odometry(self._motion, sample.angular_velocity - self._bias[:3], self._rig.base_from_imu)
        yield Odometry(
            sample.stamp,
            self._map_from_odom @ local.pose,
            local.velocity,
            local.angular_velocity,
            self._drift.covariance if self._drift and self._course.gates else self._vio.pose_covariance,
            self._vio.twist_covariance,
        )

    @property
    def _map_from_odom(self) -> Pose:
        return self._drift.map_from_odom if self._drift else Pose()

    def _use_detections(self) -> None:
        """Each is used at the pose of its image, so it may have to wait for that."""
        while self._detections and self._history.reaches(self._detections[0].stamp + self._rig.time_shift):
            detections = self._detections.popleft()
            pose = self._history.at(detections.stamp + self._rig.time_shift)
            if self._drift and pose:
                camera = self._rig.cameras[detections.side].camera
                noise = self._parameters.corner_noise / camera.fx
                for corners in detections.corners:
                    self._drift.see(camera.rays(corners), noise, pose @ self._rig.base_from_camera(detections.side))
