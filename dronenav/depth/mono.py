"""The `mono_depth` stage: it gives each frame its pose, estimates its depth, and learns from the teacher's answer."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import astuple, dataclass

import cv2
import numpy as np

from dronenav.core.camera_stage import CameraStage
from dronenav.core.join import StampJoin
from dronenav.core.messages import (
    SECOND,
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
from dronenav.depth.carrying import Carrier
from dronenav.depth.ensemble import Ensemble, at_output_size
from dronenav.depth.monocular import CUE_FACTORS, Estimate, Monocular
from dronenav.depth.pssl import Corrections, Scorecard
from dronenav.depth.rectification import Rectifier, base_from_rectified, depth_camera
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose

_POSE_TIMEOUT, _SAME_FRAME = nanoseconds(0.2), nanoseconds(0.017)
_MAX_WAIT = nanoseconds(0.045)  # When a camera falls silent, two frames come at once, and their poses after both.
_MIN_LESSON_PIXELS, _MAX_TEACHER_DOUBT = 100, 0.3
_FRAMES_TO_JUDGE = 5
_RECENT = 4
# Between two measurements. Only a drone that flies fast, and without its teacher, needs one of every frame.
_PARALLAX_PERIOD, _LOOMING_PERIOD = nanoseconds(0.09), nanoseconds(0.25)


class MonoDepth(CameraStage):
    @dataclass(frozen=True)
    class Parameters(Schema):
        model: str = setting("", "An ensemble from `dronenav train depth`, in place of the shipped one.")
        learn: bool = setting(True, "Whether stereo teaches it.")
        lesson_memory: float = setting(60.0, "How many lessons each member remembers, roughly.", gt=1)
        max_error: float = setting(0.45, "With a larger mean relative error, it is not good enough to fly on.", gt=0)

    def __init__(self, parameters: Parameters, rig: Rig, depth: Network) -> None:
        super().__init__(rig)
        self._parameters, self._camera = parameters, depth_camera(rig)
        self._rectifiers = {side: Rectifier(rig, side) for side in rig.cameras}
        self._mounts = {side: base_from_rectified(rig, side) for side in rig.cameras}
        self.networks, ensemble = [depth], Ensemble(depth)
        features = len(ensemble.predict(np.zeros((1, 1), np.uint8), 0).features)
        self._corrections = Corrections(ensemble.members, features, parameters.lesson_memory)
        self._scorecard = Scorecard(CUE_FACTORS)
        self._monocular = Monocular(self._camera, ensemble, self._corrections, self._scorecard)
        _rehearse(
            Monocular(self._camera, ensemble, self._corrections, self._scorecard), self._rectifiers[Side.LEFT].camera
        )
        self.learner = f"{depth.digest} {astuple(rig.cameras[Side.LEFT].camera)[:4]}"
        """Whatever must be the same for its lessons to hold."""

        self._poses, self._landmarks = PoseHistory(200, rig.time_shift), Landmarks(0, np.empty((0, 3)))
        self.on_clock = self._poses.on_clock
        self._teacher_parts = StampJoin(Depth, DepthStddev)
        self._attempts: deque[tuple[int, Estimate, Array]] = deque(maxlen=_RECENT)
        self._answers: deque[tuple[Depth, DepthStddev]] = deque(maxlen=_RECENT)
        self._waiting: deque[Frame] = deque()
        self._last_stamp = self._taught_at = self._next_measurement = 0
        self._had_pose = self._fast = False

    def lessons(self) -> dict[str, Array]:
        """All that it has learned."""
        card = self._scorecard
        record = np.array([card.scale, card.appearance_scale, card.frames, card.relative_error])
        return {"sums": self._corrections.sums.copy(), "factors": card.factors.copy(), "record": record}

    def recall(self, lessons: dict[str, Array]) -> None:
        card = self._scorecard
        if not all(np.isfinite(part).all() for part in (lessons["sums"], lessons["factors"], lessons["record"][:3])):
            raise ValueError("it holds numbers that are not finite")
        self._corrections.sums[:], card.factors[:] = lessons["sums"], lessons["factors"]
        card.scale, card.appearance_scale, frames, card.relative_error = lessons["record"].tolist()
        card.frames = int(frames)
        for member in range(len(self._corrections.sums)):
            self._corrections.solve(member)

    def on_frame(self, frame: Frame) -> Iterator[Message]:
        """A frame waits for its pose while any are coming, but not for long."""
        self._waiting.append(frame)
        expected = self._had_pose or self._poses.reaches(frame.stamp - _POSE_TIMEOUT)
        yield from self._release(overdue=frame.stamp - _MAX_WAIT * expected)

    def on_odometry(self, odometry: Odometry) -> Iterator[Message]:
        if odometry.plausible:
            self._poses.add(odometry.stamp, odometry.pose)
        yield from self._release()

    def on_landmarks(self, landmarks: Landmarks) -> None:
        self._landmarks = landmarks

    def on_lesson(self, part: Message) -> None:
        if answer := self._teacher_parts.add(part):
            self._taught_at = part.stamp
            self._answers.append((answer[0], answer[1]))
            self._learn_from_answers()

    def _release(self, overdue: int = -1) -> Iterator[Message]:
        while self._waiting and (self._waiting[0].stamp <= overdue or self._poses.reaches(self._waiting[0].stamp)):
            yield from self._answer(self._waiting.popleft())

    def _answer(self, frame: Frame) -> Iterator[Message]:
        if frame.images:
            depth, stddev, status = self._estimate(frame)
        else:
            depth = stddev = np.full((self._camera.height, self._camera.width), np.nan, np.float32)
            status = DepthStatus(frame.stamp, DepthSource.NONE, frame.fault, self._scorecard.relative_error, False)
        yield from (Depth(frame.stamp, depth), DepthStddev(frame.stamp, stddev), status)
        self._learn_from_answers()

    def _estimate(self, frame: Frame) -> tuple[Array, Array, DepthStatus]:
        side = next(iter(frame.images))
        image = self._rectifiers[side](frame.images[side])
        seconds, self._last_stamp = (frame.stamp - (self._last_stamp or frame.stamp)) / SECOND, frame.stamp
        pose = self._poses.at(frame.stamp)
        self._had_pose, fresh = bool(pose), abs(frame.stamp - self._landmarks.stamp) < _POSE_TIMEOUT
        points = self._landmarks.points if fresh else np.empty((0, 3))
        taught = frame.stamp - self._taught_at < _POSE_TIMEOUT + nanoseconds(seconds)
        understudy = taught and len(frame.images) == len(self._mounts)
        measure = not frame.repeated and (frame.stamp >= self._next_measurement or (self._fast and not understudy))
        estimate = self._monocular.estimate(image, seconds, pose and pose @ self._mounts[side], points, measure)
        self._fast = estimate.fast
        if measure:
            self._next_measurement = frame.stamp + (_LOOMING_PERIOD if estimate.sharp else _PARALLAX_PERIOD)
        depth, relative = self._published(estimate)
        if side is Side.LEFT:
            self._attempts.append((frame.stamp, estimate, depth))
        else:
            depth, relative = self._as_from_the_left(depth, relative)

        # With no teacher it has only its own doubt to go by, taken as one of log depth.
        measured = self._scorecard.relative_error if self._scorecard.frames >= _FRAMES_TO_JUDGE else np.nan
        error = math.log1p(2 * np.median(relative[::4, ::4])) / 2 if np.isnan(measured) else measured
        usable = error < self._parameters.max_error
        reason = f"from the {side.value} camera" if usable else f"mono is not yet good enough: it errs by {error:.0%}"
        return depth, depth * relative, DepthStatus(frame.stamp, DepthSource.MONO, reason, measured, usable)

    def _published(self, estimate: Estimate) -> tuple[Array, Array]:
        """The depth and its relative deviation, at full size."""
        coarse = self._scorecard.published(estimate.log_depth, estimate.cues)
        size = (self._camera.width, self._camera.height)
        depth, relative = np.exp(cv2.resize(coarse[0], size)), cv2.resize(coarse[1], size)
        if sharp := estimate.sharp:
            known = sharp.weight > 0
            depth[known] = 1 / sharp.nearness[known]
            relative[known] = depth[known] / np.sqrt(sharp.weight[known])
        return depth, relative

    def _as_from_the_left(self, depth: Array, relative: Array) -> tuple[Array, Array]:
        """Depth images are always the left camera's view."""
        sources, _ = Carrier(self._camera).move(depth, self._mounts[Side.LEFT].inverse() @ self._mounts[Side.RIGHT])
        hidden = sources < 0
        return np.where(hidden, depth, depth.take(sources)), np.where(hidden, 2 * relative, relative.take(sources))

    def _learn_from_answers(self) -> None:
        """A depth camera's stamps may be a little off the image's."""
        for answer in list(self._answers):
            for attempt in self._attempts:
                if abs(attempt[0] - answer[0].stamp) < _SAME_FRAME:
                    self._learn(*attempt[1:], *answer)
                    self._attempts = deque((one for one in self._attempts if one is not attempt), _RECENT)
                    self._answers.remove(answer)
                    break

    def _learn(self, estimate: Estimate, given: Array, teacher: Depth, teacher_stddev: DepthStddev) -> None:
        given, truth, doubt = (at_output_size(one).ravel() for one in (given, teacher.metres, teacher_stddev.metres))
        # Every other pixel is plenty. A teacher that is itself in doubt cannot judge.
        truth[~(doubt < _MAX_TEACHER_DOUBT * truth)] = np.nan
        known = 2 * np.flatnonzero(truth[::2] > 0)
        if len(known) < _MIN_LESSON_PIXELS:
            return
        relative, log_truth = doubt[known] / truth[known], np.log(truth[known])
        if estimate.measured or not estimate.fast:  # At speed, it would measure every frame if it were alone.
            self._scorecard.score(np.log(given[known]) - log_truth)
        if not self._parameters.learn:
            return

        def sampled(planes: Array) -> Array:
            return planes.reshape(*planes.shape[:-2], -1).take(known, axis=-1)

        self._monocular.remember(estimate, truth.reshape(estimate.log_depth.shape))
        self._scorecard.calibrate(sampled(estimate.log_depth), sampled(estimate.cues), log_truth)
        self._scorecard.score_appearance(
            sampled(estimate.appearance) - log_truth, sampled(estimate.appearance_variance)
        )
        for member, prediction in estimate.predictions.items():
            errors = log_truth - sampled(prediction.log_depth)
            self._corrections.learn(member, sampled(prediction.features), errors, log_truth, relative)


def _rehearse(spare: Monocular, camera: Camera) -> None:
    """Load the compiled loops now, and not when the drone first moves."""
    blank = np.zeros((camera.height, camera.width), np.uint8)
    for x in (0.0, 0.1, 0.5, 2.0):
        spare.estimate(blank, 0.03, Pose(position=np.array([x, 0.0, 0.0])), np.ones((1, 3)), measure=True)
