"""The `vio` stage: features and IMU in one filter."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dronenav.core.camera_stage import CameraStage
from dronenav.core.messages import ImuBias, ImuSample, Landmarks, Message, Odometry, nanoseconds
from dronenav.core.rig import Rig, Side
from dronenav.core.schema import Schema, setting
from dronenav.core.stereo_input import Frame
from dronenav.estimation.filter import POSITION, ROTATION, VELOCITY, VioFilter
from dronenav.estimation.inertial import ImuBuffer, Motion, base_odometry
from dronenav.estimation.patches import find_features, pyramid_of
from dronenav.estimation.tracking import View, follow, triangulate
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import UP, Pose
from dronenav.geometry.rotations import rotation_between, rotation_from_yaw, skew, yaw_of

_REFILL_BELOW = 0.85
_MIN_LANDMARKS = 6
_GRAVITY_WINDOW = nanoseconds(0.1)
_WARM_UP = {2: nanoseconds(1.0), 1: nanoseconds(2.5)}  # By the number of cameras.
_LOST_AFTER = nanoseconds(1.0)
_DEPTH_GUESSES = np.array([0.0, -1.0, 1.0, 2.0])  # In deviations.
_MAX_GUESS_STEP, _UNKNOWN_NEARNESS = 0.2, 0.3
# A healthy filter rejects about one tracked feature in twenty, and one that has diverged, most.
_MAX_MISFIT, _MISFIT_MEMORY = 0.2, 10


class Vio(CameraStage):
    """Tracks in the left camera, or in the right when the left has failed. Stereo gives new features a depth."""

    @dataclass(frozen=True)
    class Parameters(Schema):
        landmarks: int = setting(60, "How many features are tracked at most.", ge=15, le=200)
        pixel_noise: float = setting(0.4, "Pixels of noise in a feature's place, and in its disparity.", gt=0)
        pixel_drift: float = setting(0.15, "Pixels that a tracked feature slides in a frame.", ge=0)
        max_velocity_stddev: float = setting(0.5, "m/s; with more doubt than this, no pose is published.", gt=0)

    def __init__(self, parameters: Parameters, rig: Rig) -> None:
        super().__init__(rig)
        self._parameters, self._rig = parameters, rig
        self._imu = ImuBuffer()
        self._frames: deque[Frame] = deque(maxlen=4)
        self._filter: VioFilter | None = None
        self._view: View | None = None
        self._pixels = np.empty((0, 2))
        self._trusted_from = self._last_tracked = 0
        self._misfit = 0.0
        self._last_pose = Pose()

    def on_imu(self, sample: ImuSample) -> Iterator[Message]:
        self._imu.add(sample)
        return self._process_frames()

    def on_frame(self, frame: Frame) -> Iterator[Message]:
        if frame.images:
            self._frames.append(replace(frame, stamp=frame.stamp + self._rig.time_shift))
        return self._process_frames()

    def _process_frames(self) -> Iterator[Message]:
        while self._frames and self._imu.reaches(self._frames[0].stamp):
            frame = self._frames.popleft()
            if self._imu.remembers(frame.stamp - _GRAVITY_WINDOW):
                yield from self._process(frame)

    def _process(self, frame: Frame) -> Iterator[Message]:
        estimator, side = self._filter_for(frame), next(iter(frame.images))
        mounted = self._rig.cameras[side]
        nearness, spread = estimator.landmarks_in_camera() if self._view else (np.empty(0), np.empty(0))
        estimator.propagate(self._imu, frame.stamp)
        estimator.add_anchor(mounted.imu_from_camera)
        view = View(mounted.camera, estimator.camera_pose, pyramid_of(frame.images[side]))

        fit = np.empty(0, bool)
        if self._view and len(self._pixels):
            guesses = np.maximum(nearness[:, None] + np.minimum(spread, _MAX_GUESS_STEP)[:, None] * _DEPTH_GUESSES, 0)
            pixels, seen = follow(self._view, view, self._pixels, guesses)
            noise, drift = self._parameters.pixel_noise, self._parameters.pixel_drift
            fit = estimator.update(view.camera.rays(pixels), seen, noise / view.camera.fx, drift / view.camera.fx)
            self._pixels = pixels[fit]
            self._misfit += ((seen.sum() - fit.sum()) / max(seen.sum(), _MIN_LANDMARKS) - self._misfit) / _MISFIT_MEMORY
        estimator.keep_landmarks(fit)
        self._view = replace(view, pose=estimator.camera_pose)

        if len(self._pixels) >= _MIN_LANDMARKS:
            self._last_tracked = frame.stamp
            doubt = np.sqrt(estimator.covariance[VELOCITY, VELOCITY].trace())
            if frame.stamp >= self._trusted_from and doubt < self._parameters.max_velocity_stddev:
                yield from self._report(estimator, self._view)
        if len(self._pixels) < _REFILL_BELOW * self._parameters.landmarks:
            self._add_features(estimator, self._view, frame)

    def _filter_for(self, frame: Frame) -> VioFilter:
        """The running filter. At the start, or once it is lost, a new one where the last pose was."""
        running, stamp = self._filter, frame.stamp
        tracking = stamp - self._last_tracked < _LOST_AFTER and self._misfit < _MAX_MISFIT
        if running and tracking and self._imu.remembers(running.motion.stamp):
            return running
        base_from_imu = self._rig.base_from_imu
        force = self._imu.between(stamp - _GRAVITY_WINDOW, stamp)[1][:, 3:].mean(axis=0)
        tilt = rotation_between(base_from_imu.rotation @ force + 1e-9 * UP, UP)
        heading = rotation_from_yaw(yaw_of(self._last_pose.rotation) - yaw_of(tilt))
        pose = Pose(heading @ tilt, self._last_pose.position) @ base_from_imu
        self._filter = VioFilter(Motion(stamp, pose, np.zeros(3)), self._rig.imu_noise)
        self._view, self._pixels = None, np.empty((0, 2))
        self._trusted_from, self._last_tracked, self._misfit = stamp + _WARM_UP[len(frame.images)], stamp, 0.0
        return self._filter

    def _add_features(self, estimator: VioFilter, view: View, frame: Frame) -> None:
        wanted, noise = self._parameters.landmarks - len(self._pixels), self._parameters.pixel_noise
        pixels = find_features(view.pyramid, self._pixels, cells=3 * self._parameters.landmarks // 2)[:wanted]
        if not len(pixels):
            return
        if len(frame.images) == 2:
            right = self._rig.cameras[Side.RIGHT]
            other = View(right.camera, estimator.rig_pose @ right.imu_from_camera, pyramid_of(frame.images[Side.RIGHT]))
            nearness, good, disparity_scale = triangulate(view, other, pixels)
            pixels, nearness = pixels[good], nearness[good]
            spread = np.full(len(pixels), noise / disparity_scale)
        else:
            typical = np.median(estimator.landmarks_in_camera()[0]) if len(self._pixels) else _UNKNOWN_NEARNESS
            nearness = np.full(len(pixels), max(typical, 0.05))
            spread = 4 * (nearness + 0.1)  # So wide that many such guesses together say nothing of the scale.
        estimator.add_landmarks(view.camera.rays(pixels), nearness, noise / view.camera.fx, spread)
        self._pixels = np.vstack([self._pixels, pixels])

    def _report(self, estimator: VioFilter, view: View) -> Iterator[Message]:
        stamp, bias = estimator.motion.stamp, estimator.bias
        motion = replace(estimator.motion, pose=estimator.rig_pose)
        odometry = base_odometry(motion, (self._imu.at(stamp) - bias)[:3], self._rig.base_from_imu)
        self._last_pose = odometry.pose
        yield ImuBias(stamp, bias[:3], bias[3:])
        yield _with_covariance(odometry, estimator.covariance[:9, :9])
        nearness, spread = estimator.landmarks_in_camera()
        placed = nearness > 3 * spread
        yield Landmarks(stamp, view.pose.apply(view.camera.rays(self._pixels[placed]) / nearness[placed, None]))


def _with_covariance(odometry: Odometry, invariant: Array) -> Odometry:
    """Restate the filter's covariance as ROS means it."""
    by_pose, by_twist = np.zeros((2, 6, 9))
    by_pose[:3, ROTATION] = -skew(odometry.pose.position)
    by_pose[:3, POSITION] = by_pose[3:, ROTATION] = np.eye(3)
    by_twist[:3, VELOCITY] = odometry.pose.rotation.T
    return replace(
        odometry, pose_covariance=by_pose @ invariant @ by_pose.T, twist_covariance=by_twist @ invariant @ by_twist.T
    )
