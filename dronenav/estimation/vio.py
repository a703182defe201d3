"""The `vio` stage: it starts an odometer, watches over it, and starts another when that one is lost."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dronenav.core.camera_stage import CameraStage
from dronenav.core.diagnosis import Diagnostician
from dronenav.core.messages import SECOND, CameraClock, ImuSample, Message, nanoseconds
from dronenav.core.rig import Rig
from dronenav.core.schema import setting
from dronenav.core.stereo_input import Frame
from dronenav.estimation.filter import VioFilter
from dronenav.estimation.inertial import ImuBuffer, Motion
from dronenav.estimation.mono_start import MonoStart
from dronenav.estimation.odometer import Odometer, Tracking, odometry_of
from dronenav.estimation.patches import pyramid_of
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import UP, Pose
from dronenav.geometry.rotations import rotation_between, rotation_from_yaw, yaw_of

_GRAVITY_WINDOW = nanoseconds(0.1)
_WARM_UP, _WARM_UP_AFTER_A_FIT = nanoseconds(1.0), nanoseconds(0.5)
_SILENT_AFTER = nanoseconds(0.3)
_CLOSER_THAN_A_GUESS = 0.25


class Vio(CameraStage):
    """Tracks in the left camera, or in the right when the left has failed."""

    @dataclass(frozen=True)
    class Parameters(Tracking):
        max_velocity_stddev: float = setting(0.5, "m/s; with more doubt than this, no pose is published.", gt=0)

    def __init__(self, parameters: Parameters, rig: Rig) -> None:
        super().__init__(rig)
        self._parameters, self._rig = parameters, rig
        self._imu, self._diagnostician = ImuBuffer(), Diagnostician("vio")
        self._frames: deque[Frame] = deque(maxlen=4)
        self._odometer: Odometer | None = None
        self._mono_start: MonoStart | None = None
        self._has_scale = False
        self._trusted_from = self._last_processed = 0
        self._last_pose, self._time_offset = Pose(), 0.0

    def on_imu(self, sample: ImuSample) -> Iterator[Message]:
        self._imu.add(sample)
        yield from self._process_frames()
        if self._last_processed and not self._frames and sample.stamp - self._last_processed > _SILENT_AFTER:
            yield from self._diagnose(sample.stamp, "lost: no camera gives a usable image")

    def on_frame(self, frame: Frame) -> Iterator[Message]:
        if frame.images and not frame.repeated:
            self._frames.append(frame)
        yield from self._process_frames()
        stamp = frame.stamp + self._time_shift
        if len(self._frames) == self._frames.maxlen or self._imu.newest - stamp > SECOND:
            ahead = {"imu_ahead_s": round((self._imu.newest - stamp) / SECOND, 3)} if self._imu.newest else {}
            yield from self._diagnose(stamp, "waiting for the IMU: it is silent, or on another clock", **ahead)

    @property
    def _time_shift(self) -> int:
        offset = self._odometer.filter.time_offset if self._odometer and self._has_scale else self._time_offset
        return self._rig.time_shift + nanoseconds(offset)

    def _process_frames(self) -> Iterator[Message]:
        while self._frames and (stamp := self._frames[0].stamp + self._time_shift) <= self._imu.newest:
            frame = self._frames.popleft()
            if self._imu.remembers(stamp - _GRAVITY_WINDOW) and stamp > self._last_processed:
                self._last_processed, odometer = stamp, self._advance(replace(frame, stamp=stamp))
                doubt = self._doubt(odometer, stamp)
                if not doubt:
                    odometry = odometry_of(odometer.filter, self._imu, self._rig.base_from_imu)
                    self._last_pose, self._time_offset = odometry.pose, odometer.filter.time_offset
                    yield from (CameraClock(stamp, frame.stamp), odometer.bias(), odometer.landmarks(), odometry)
                yield from self._diagnose(stamp, doubt, features=odometer.features)

    def _advance(self, frame: Frame) -> Odometer:
        odometer = self._odometer
        if not odometer or odometer.is_lost(frame.stamp) or not (self._has_scale or len(frame.images) == 1):
            force = self._imu.between(frame.stamp - _GRAVITY_WINDOW, frame.stamp)[1][:, 3:].mean(axis=0)
            odometer = self._restart(frame.stamp, force, np.zeros(3), _WARM_UP)
            self._has_scale = len(frame.images) == 2
        odometer.advance(frame)
        self._has_scale |= odometer.has_rested(frame.stamp)
        if self._has_scale:
            self._mono_start = None
            return odometer
        return self._start_in_motion(frame) or odometer

    def _start_in_motion(self, frame: Frame) -> Odometer | None:
        ((side, image),) = frame.images.items()
        if not self._mono_start or self._mono_start.mounted is not self._rig.cameras[side]:
            self._mono_start = MonoStart(self._rig.cameras[side])
        start = self._mono_start.add(frame.stamp, pyramid_of(image), self._imu)
        if not start:
            return None
        odometer = self._restart(frame.stamp, start.up, start.velocity, _WARM_UP_AFTER_A_FIT, _CLOSER_THAN_A_GUESS)
        odometer.filter.bias, self._has_scale = start.bias, True
        odometer.advance(frame, known=(start.pixels, start.nearness))
        return odometer

    def _restart(self, stamp: int, up: Array, velocity: Array, warm_up: int, doubt: float = 1.0) -> Odometer:
        """Where the last pose was. `up` and `velocity` are in the IMU's frame."""
        base_from_imu = self._rig.base_from_imu
        tilt = rotation_between(base_from_imu.rotation @ up + 1e-9 * UP, UP)
        heading = rotation_from_yaw(yaw_of(self._last_pose.rotation) - yaw_of(tilt))
        pose = Pose(heading @ tilt, self._last_pose.position) @ base_from_imu
        estimator = VioFilter(Motion(stamp, pose, pose.rotation @ velocity), self._rig.imu_noise, doubt)
        estimator.time_offset = self._time_offset
        self._odometer = Odometer(estimator, self._parameters, self._rig, self._imu)
        self._trusted_from = stamp + warm_up
        return self._odometer

    def _doubt(self, odometer: Odometer, stamp: int) -> str:
        """Why no pose is published, if none is."""
        if odometer.tracked_at < stamp:
            return "lost: too few features are in view"
        if not self._has_scale:
            return "waiting for rest or a change of speed, which one camera needs to start"
        if stamp < self._trusted_from:
            return "starting"
        return "lost: its velocity is in doubt" * (odometer.velocity_stddev > self._parameters.max_velocity_stddev)

    def _diagnose(self, stamp: int, fault: str, **figures: float) -> Iterator[Message]:
        if not fault and self._imu.clipped_at and stamp - self._imu.clipped_at < SECOND:
            fault = "the accelerometer clips, and is trusted less"
        return self._diagnostician.report(stamp, fault, time_shift_s=round(self._time_shift / SECOND, 5), **figures)
