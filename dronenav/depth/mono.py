"""The `mono_depth` stage: one member of an ensemble a frame, taught by stereo, pinned to VIO and merged by UfM."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from dronenav.core.camera_stage import CameraStage
from dronenav.core.join import StampJoin
from dronenav.core.messages import (
    Depth,
    DepthSource,
    DepthStatus,
    DepthStddev,
    Landmarks,
    Message,
    Odometry,
    nanoseconds,
)
from dronenav.core.network import Network
from dronenav.core.pose_history import PoseHistory
from dronenav.core.rig import Rig, Side
from dronenav.core.schema import Schema, setting
from dronenav.core.stereo_input import Frame
from dronenav.depth.ensemble import Ensemble, Prediction
from dronenav.depth.pinning import pinned
from dronenav.depth.pssl import Correction, Scorecard
from dronenav.depth.rectification import Rectifier, base_from_rectified, depth_camera
from dronenav.depth.ufm import COUNT, MEAN, VARIANCE, Ufm, moved
from dronenav.geometry.arrays import Array

_POSE_TIMEOUT = nanoseconds(0.2)
_LOG_DEPTH_RANGE = np.log([0.1, 100.0]).tolist()
_MIN_LESSON_PIXELS = 100


@dataclass(frozen=True, eq=False)
class _Attempt(Message):
    """What mono made of a frame, kept until the teacher's answer comes."""

    member: int
    prediction: Prediction
    depth: Array
    stddev: Array


class MonoDepth(CameraStage):
    @dataclass(frozen=True)
    class Parameters(Schema):
        model: str = setting("", "An ensemble from `dronenav train depth`, in place of the shipped one.")
        learn: bool = setting(True, "Whether stereo teaches it.")
        lesson_memory: float = setting(100.0, "How many lessons each member remembers, roughly.", gt=1)

    def __init__(self, parameters: Parameters, rig: Rig, network: Network) -> None:
        super().__init__(rig)
        self._parameters, self._time_shift, self._camera = parameters, rig.time_shift, depth_camera(rig)
        self._rectifiers = {side: Rectifier(rig, side) for side in rig.cameras}
        self._mounts = {side: base_from_rectified(rig, side) for side in rig.cameras}
        self.network, self._ensemble = network, Ensemble(network)
        features = len(self._ensemble.predict(np.zeros((1, 1), np.uint8), 0).features)
        self._corrections = [Correction(features, parameters.lesson_memory) for _ in range(self._ensemble.members)]
        self._ufm, self._scorecard = Ufm(self._camera, self._ensemble.members), Scorecard()
        self._poses, self._lessons = PoseHistory(time_shift=rig.time_shift), StampJoin(_Attempt, Depth, DepthStddev)
        self._vio_parts, self._landmarks = StampJoin(Odometry, Landmarks), np.empty((0, 3))
        self._waiting: Frame | None = None
        self._member = 0
        self.on_clock = self._poses.on_clock

    def on_frame(self, frame: Frame) -> Iterator[Message]:
        """A frame waits for its pose while VIO is giving any, but no longer than until the next frame."""
        yield from self._release()
        self._waiting, time = frame, frame.stamp
        if self._poses.reaches(time) or not self._poses.reaches(time - _POSE_TIMEOUT):
            yield from self._release()

    def on_vio(self, part: Message) -> Iterator[Message]:
        if vio := self._vio_parts.add(part):
            odometry, landmarks = vio
            self._poses.add(odometry.stamp, odometry.pose)
            self._landmarks = landmarks.points
            if self._waiting and self._poses.reaches(self._waiting.stamp):
                yield from self._release()

    def on_lesson(self, part: Message) -> None:
        if lesson := self._lessons.add(part):
            self._learn(*lesson)

    def _release(self) -> Iterator[Message]:
        frame, self._waiting = self._waiting, None
        if frame is None:
            return
        if frame.images:
            side, image = next(iter(frame.images.items()))
            depth, stddev = self._estimate(frame.stamp, side, image)
            source, reason = DepthSource.MONO, f"from the {side.value} camera"
        else:
            depth = stddev = np.full((self._camera.height, self._camera.width), np.nan, np.float32)
            source, reason = DepthSource.NONE, frame.fault
        yield Depth(frame.stamp, depth)
        yield DepthStddev(frame.stamp, stddev)
        yield DepthStatus(frame.stamp, source, reason, self._scorecard.relative_error)

    def _estimate(self, stamp: int, side: Side, image: Array) -> tuple[Array, Array]:
        member = self._member = (self._member + 1) % self._ensemble.members
        prediction = self._ensemble.predict(self._rectifiers[side](image), member)
        log_depth = prediction.log_depth + np.tensordot(self._corrections[member].weights, prediction.features, 1)
        if pose := self._poses.at(stamp):
            pose = pose @ self._mounts[side]
            points = pose.inverse().apply(self._landmarks)
            log_depth = pinned(log_depth, self._camera.resized(*log_depth.shape[::-1]), points)
        size = (self._camera.width, self._camera.height)
        depth = cv2.resize(np.exp(log_depth.clip(*_LOG_DEPTH_RANGE)), size)
        variance = (depth * cv2.resize(np.exp(prediction.log_stddev), size)) ** 2

        mixture = self._ufm.merge(depth, variance, pose)
        if side is Side.RIGHT:  # Depth images are always the left camera's view.
            shifted = moved(mixture, self._camera, self._mounts[Side.LEFT].inverse() @ self._mounts[side])
            mixture = np.where(shifted[COUNT] > 0, shifted, mixture)
        depth, stddev = mixture[MEAN], np.sqrt(mixture[VARIANCE])
        scaled = stddev * self._scorecard.stddev_scale
        self.on_lesson(_Attempt(stamp, member, prediction, depth, stddev))
        return depth, scaled

    def _learn(self, attempt: _Attempt, teacher: Depth, teacher_stddev: DepthStddev) -> None:
        def sampled(image: Array) -> Array:
            return cv2.resize(image, attempt.prediction.log_depth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

        truth = sampled(teacher.metres)
        known = np.isfinite(truth)
        if known.sum() < _MIN_LESSON_PIXELS:
            return
        truth, prediction = truth[known], attempt.prediction
        self._scorecard.score(sampled(attempt.depth)[known], sampled(attempt.stddev)[known], truth)
        if self._parameters.learn:
            errors, doubt = np.log(truth) - prediction.log_depth[known], sampled(teacher_stddev.metres)[known] / truth
            self._corrections[attempt.member].learn(prediction.features[:, known], errors, doubt)
