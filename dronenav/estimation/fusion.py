"""The `state_fusion` stage: VIO, put on the map by the gates and brought up to date by the IMU."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dronenav.core.course import Course
from dronenav.core.messages import GateDetections, ImuBias, ImuSample, Message, Odometry, Transforms, nanoseconds
from dronenav.core.pose_history import PoseHistory
from dronenav.core.rig import Rig
from dronenav.core.schema import Schema, setting
from dronenav.estimation.drift import DriftFilter
from dronenav.estimation.inertial import MAX_GAP, ImuBuffer, Motion, base_odometry, dead_reckon, propagate
from dronenav.estimation.pad_check import PadCheck
from dronenav.geometry.pose import Pose

_VIO_OVERDUE = nanoseconds(0.09)
_GATES_SUFFICE_FOR = nanoseconds(2.5)
_MAX_VELOCITY_STDDEV = 0.3  # The IMU and the gates do better than a VIO with more doubt than this.
_CORNER_NOISE_FLOOR = 0.8
_UNPLACED = np.diag([9.0, 9.0, 1.0, 0.01, 0.01, 1.0])


class StateFusion:
    """The first pose is put at the course's start. Until it leaves there, the gates in view may put it elsewhere."""

    @dataclass(frozen=True)
    class Parameters(Schema):
        corner_noise: float = setting(3.0, "How many times the detector's own deviation a corner is off.", gt=0)
        gate_stddev: float = setting(0.07, "Metres that a gate may stand off its mapped place, on each axis.", ge=0)
        max_dead_reckoning: float = setting(0.5, "Seconds that it carries on with neither VIO nor gates.", gt=0)

    def __init__(self, parameters: Parameters, rig: Rig, course: Course) -> None:
        self._parameters, self._rig, self._course = parameters, rig, course
        self._imu, self._bias = ImuBuffer(), np.zeros(6)
        self._history = PoseHistory(time_shift=rig.time_shift)
        self.on_clock = self._history.on_clock
        self._detections: deque[GateDetections] = deque(maxlen=8)
        self._drift: DriftFilter | None = None
        self._vio_stamp, self._pad_check = 0, PadCheck(course, rig)
        self._motion = Motion(0, Pose(), np.zeros(3))
        self._map_from_odom, self._pose_covariance, self._twist_covariance = Pose(), np.zeros((6, 6)), np.zeros((6, 6))
        if course.gates:  # Load the compiled loop now, and not when VIO fails.
            propagate(self._motion, ImuBuffer.at_rest(), self._bias, rig.imu_noise.densities, 1)

    def on_bias(self, bias: ImuBias) -> None:
        self._bias = np.concatenate([bias.angular_velocity, bias.acceleration])

    def on_vio(self, vio: Odometry) -> Iterator[Message]:
        drift = self._drift = self._drift or DriftFilter(self._course, self._rig, vio, self._parameters.gate_stddev)
        if math.sqrt(vio.twist_covariance[:3, :3].trace()) < _MAX_VELOCITY_STDDEV or not self._sees_gates(vio.stamp):
            self._vio_stamp = vio.stamp
            if vio.stamp >= drift.motion.stamp:
                if drift.coasting:
                    self._history.clear()
                drift.follow(vio, self._imu)
                drift.bias, self._twist_covariance = self._bias, vio.twist_covariance
                self._pose_covariance = vio.pose_covariance
                self._history.add(vio.stamp, vio.pose)
                self._use_detections(drift)
        yield Transforms(vio.stamp, {("map", "odom"): self._map_from_odom, ("odom", "base_link"): vio.pose})
        if vio.stamp - self._imu.newest > MAX_GAP:  # External odometry needs no IMU.
            yield replace(vio, pose=self._map_from_odom @ vio.pose, pose_covariance=self._pose_covariance)

    def on_gates(self, detections: GateDetections) -> None:
        if self._drift and self._course.gates:
            self._detections.append(detections)
            self._use_detections(self._drift)

    def on_imu(self, sample: ImuSample) -> Iterator[Message]:
        drift = self._drift
        if not (self._imu.add(sample) and drift and self._imu.remembers(self._motion.stamp)):
            return
        grounded_at = drift.motion.stamp if self._sees_gates(sample.stamp) else self._vio_stamp
        if not 0 <= sample.stamp - grounded_at <= nanoseconds(self._parameters.max_dead_reckoning):
            return
        self._motion = dead_reckon(self._motion, self._imu, drift.bias, sample.stamp)
        local = base_odometry(self._motion, sample.angular_velocity - drift.bias[:3], self._rig.base_from_imu)
        pose, covariances = self._map_from_odom @ local.pose, (self._pose_covariance, self._twist_covariance)
        yield Odometry(sample.stamp, pose, local.velocity, local.angular_velocity, *covariances)

    def _sees_gates(self, stamp: int) -> bool:
        return bool(self._drift and self._drift.last_fix and stamp - self._drift.last_fix < _GATES_SUFFICE_FOR)

    def _use_detections(self, drift: DriftFilter) -> None:
        """Each is used at the pose of its image, so it may have to wait for that."""
        while self._detections and self._has_pose_for(drift, self._detections[0].stamp):
            detections = self._detections.popleft()
            if pose := self._history.at(detections.stamp):
                camera = self._rig.cameras[detections.side].camera
                noise = np.hypot(self._parameters.corner_noise * detections.stddev, _CORNER_NOISE_FLOOR) / camera.fx
                for corners, stddev in zip(detections.corners, noise, strict=True):
                    drift.see(camera.rays(corners), stddev, pose @ self._rig.base_from_camera(detections.side))
                if placed := self._pad_check.see(detections, pose, drift):
                    drift = self._drift = DriftFilter(
                        self._course, self._rig, drift.vio, self._parameters.gate_stddev, placed
                    )
        self._motion, self._map_from_odom = drift.motion, drift.map_from_odom
        if self._course.gates:
            self._pose_covariance = _UNPLACED if self._pad_check.in_doubt else drift.pose_covariance

    def _has_pose_for(self, drift: DriftFilter, image_stamp: int) -> bool:
        """Once VIO is overdue, the IMU carries the state to each image."""
        stamp, newest = (one + self._history.time_shift for one in (image_stamp, self._detections[-1].stamp))
        overdue = newest - self._vio_stamp > _VIO_OVERDUE and self._sees_gates(stamp)
        covered = self._imu.reaches(stamp) and self._imu.remembers(drift.motion.stamp)
        if overdue and covered and not self._history.reaches(image_stamp):
            drift.coast(self._imu, stamp)
            self._history.add(stamp, drift.motion.pose @ self._rig.base_from_imu.inverse())
        return self._history.reaches(image_stamp)
