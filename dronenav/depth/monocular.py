"""Depth from one camera: appearance from the ensemble, merged by UfM, and corrected by parallax."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from dronenav.depth.blending import Blend, Geometry, blended
from dronenav.depth.carrying import Carrier
from dronenav.depth.ensemble import OUTPUT_SIZE, Ensemble, Prediction, at_output_size
from dronenav.depth.looming import Looming
from dronenav.depth.parallax import Measurement, Parallax
from dronenav.depth.pinning import pinned
from dronenav.depth.pssl import Corrections, Scorecard
from dronenav.depth.recollection import Recollection
from dronenav.depth.rectification import OVERSAMPLING
from dronenav.depth.ufm import Ufm
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose

CUE_FACTORS = np.array([0.002, 0.8, 1.0, 1.0, 0.1, 0.2, 0.5])
"""Where the calibration starts. `_cues` says what each weighs."""
_LOG_DEPTH_RANGE = np.log([0.1, 100.0]).tolist()
_MEMBERS_PER_SECOND = 10
_MEMORY = 6
_STANDING_SPEED = 0.02  # In depths a second.


class Estimate(NamedTuple):
    log_depth: Array
    cues: Array
    appearance: Array
    appearance_variance: Array
    predictions: dict[int, Prediction]
    time: float
    pose: Pose | None
    sharp: Measurement | None
    """From looming, at the size of the depth images."""
    fast: bool
    """Whether it has just come far enough for looming."""
    measured: bool


class Monocular:
    def __init__(self, camera: Camera, ensemble: Ensemble, corrections: Corrections, scorecard: Scorecard) -> None:
        self._ensemble, self._corrections, self._grid = ensemble, corrections, camera.resized(*OUTPUT_SIZE)
        shape = OUTPUT_SIZE[::-1]
        self._carrier, self._parallax = Carrier(self._grid), Parallax(camera, self._grid)
        self._size = camera.width, camera.height
        self._looming = Looming(camera.resized(*(OVERSAMPLING * side for side in self._size)), camera)
        self._ufm, self._geometry = Ufm(shape, _MEMORY), Geometry(shape)
        self._depth, self._member = np.ones(shape, np.float32), 0
        self._recollection, self._time = Recollection(self._grid), 0.0
        self._scorecard, self._cues = scorecard, np.zeros((len(CUE_FACTORS), *shape), np.float32)
        self._pose: Pose | None = None

    def estimate(
        self, rectified: Array, seconds: float, pose: Pose | None, landmarks: Array, measure: bool
    ) -> Estimate:
        """`seconds` have passed since the last image. `landmarks` are in the frame of `pose`."""
        self._time += seconds
        image = cv2.resize(rectified, self._size, interpolation=cv2.INTER_AREA)
        travelled = math.dist(pose.position, self._pose.position) if pose and self._pose else 0.0
        sources, growth, pose_variance = self._carry(pose)
        predictions = self._predict(image, seconds)
        appearance, variance = self._mixture_of(predictions)
        if pose and len(landmarks):
            appearance = pinned(appearance, self._grid, pose.inverse().apply(landmarks))
        appearance, variance = self._ufm.merge(appearance, variance, sources, np.log(growth), pose_variance)
        variance = variance * np.float32(self._scorecard.appearance_scale)

        guide = cv2.resize(image, OUTPUT_SIZE)
        recalled = self._recollection.recall(self._time, pose) if pose else np.full_like(appearance, np.nan)
        self._geometry.carry(sources, growth, seconds, pose_variance)
        partner, sharp = pose and self._looming.partner(self._time, pose), None
        if pose:
            self._looming.add(self._time, rectified, pose)
        if pose and partner and measure and (sharp := self._looming.measure(rectified, pose, partner)):
            self._geometry.update(Measurement(*map(at_output_size, sharp)))
        blend = blended(self._geometry, appearance, variance, guide, recalled)
        if pose and measure and not sharp:
            nearness = np.exp(-blend.log_depth.clip(*_LOG_DEPTH_RANGE))
            if measurement := self._parallax.measure(image, pose, nearness, np.exp(-appearance)):
                self._geometry.update(measurement)
                blend = blended(self._geometry, appearance, variance, guide, recalled)
        log_depth = blend.log_depth.clip(*_LOG_DEPTH_RANGE)
        self._depth = np.exp(log_depth)
        cues = _cues(log_depth, appearance, variance, blend)
        if travelled < _STANDING_SPEED * seconds * self._depth.mean():
            cues = self._no_surer(cues, sources if pose else None)
        self._cues = cues
        return Estimate(
            log_depth, cues, appearance, variance, predictions, self._time, pose, sharp, bool(partner), measure
        )

    def remember(self, estimate: Estimate, teacher: Array) -> None:
        if estimate.pose and self._pose:
            self._recollection.add(estimate.time, estimate.pose, teacher)

    def _no_surer(self, cues: Array, sources: Array | None) -> Array:
        """Another look from the same place is no new evidence, even if the next member happens to doubt less."""
        earlier = (
            self._cues if sources is None else self._cues.reshape(len(cues), -1).take(sources, axis=1) * (sources >= 0)
        )
        return np.where(np.tensordot(self._scorecard.factors, cues - earlier, 1) < 0, earlier, cues)

    def _carry(self, pose: Pose | None) -> tuple[Array, Array, float]:
        """With no pose, nothing is carried over."""
        previous, self._pose = self._pose, pose
        if not (pose and previous):
            self._parallax.forget()
            self._looming.forget()
            self._recollection.clear()
            return np.full(self._depth.shape, -1, np.int32), np.ones_like(self._depth), 0.0
        motion = pose.inverse() @ previous
        slip = min(self._parallax.position_stddev, float(np.linalg.norm(motion.position))) / float(self._depth.mean())
        return *self._carrier.move(self._depth, motion), slip**2

    def _predict(self, image: Array, seconds: float) -> dict[int, Prediction]:
        """One member a frame, and more where frames are few."""
        count = min(max(round(seconds * _MEMBERS_PER_SECOND), 1), self._ensemble.members)
        members = [(self._member + step) % self._ensemble.members for step in range(count)]
        self._member = members[-1] + 1
        return {member: self._ensemble.predict(image, member) for member in members}

    def _mixture_of(self, predictions: dict[int, Prediction]) -> tuple[Array, Array]:
        """The log depth and its variance, with each member corrected by what it has learned."""
        log_depths = [
            one.log_depth + np.tensordot(self._corrections.weights[member], one.features, 1)
            for member, one in predictions.items()
        ]
        own_variance = np.exp(2 * np.mean([one.log_stddev for one in predictions.values()], axis=0))
        return np.mean(log_depths, axis=0), np.var(log_depths, axis=0) + own_variance


def _cues(log_depth: Array, appearance: Array, variance: Array, blend: Blend) -> Array:
    """A floor; appearance's doubt, as far as parallax has not replaced it; parallax's own doubt, and its
    scatter; how far the two disagree; the step in depth nearby; and how much is guessed where nothing was measured."""
    unsupported = 1 / (1 + 0.1 * blend.support * variance)
    edge = cv2.morphologyEx(log_depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    disagreement = cv2.blur((log_depth - appearance) ** 2, (5, 5))
    parallax, guessed = (1 - unsupported) / (blend.support + 1), blend.unmeasured * (variance + disagreement)
    cues = [np.ones_like(edge), unsupported * variance, parallax, blend.scatter, disagreement, edge**2, guessed]
    return np.array(cues, np.float32)
