"""Until the drone leaves its pad, holds what it sees against the map."""

import math

import numpy as np

from dronenav.core.course import Course
from dronenav.core.messages import GateDetections, nanoseconds
from dronenav.core.rig import Rig
from dronenav.estimation.drift import DriftFilter
from dronenav.estimation.placing import Surroundings
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import Pose

_CLEAR = 0.8
_MOST_DOUBTS, _FADING, _LATELY = 10, 0.2, nanoseconds(0.5)
_LEFT_THE_PAD, _FASTER_THAN_CARRIED = 0.3, 1.8


class PadCheck:
    def __init__(self, course: Course, rig: Rig) -> None:
        self._course, self._rig = course, rig
        self._doubts, self._under_way = 0.0, False
        self._pad: Array | None = None

    @property
    def in_doubt(self) -> bool:
        return not self._under_way and self._doubts > _MOST_DOUBTS // 2

    def see(self, detections: GateDetections, base: Pose, drift: DriftFilter) -> Pose | None:
        """Gives a new `map_from_odom` if the gates keep disagreeing with the filter's, and fit another."""
        has_left = self._pad is not None and math.dist(self._pad, base.position) > _LEFT_THE_PAD
        self._under_way |= has_left or math.hypot(*drift.motion.velocity) > _FASTER_THAN_CARRIED
        if self._under_way:
            return None
        around = self._surroundings(detections, base)
        if not len(around.places):
            change: float = -_FADING
        elif not around.agree_with(drift.map_from_odom):
            change = 2  # The gate that contradicts the map may be found in only some of the frames.
        else:
            change = -1 if drift.motion.stamp - drift.last_fix < _LATELY else 1
        self._doubts = min(max(self._doubts + change, 0), _MOST_DOUBTS)
        if change == -1 and not self._doubts and self._pad is None:
            self._pad = base.position
        if self._doubts < _MOST_DOUBTS or not (placed := around.placing()):
            return None
        self._doubts -= 2
        return placed

    def _surroundings(self, detections: GateDetections, base: Pose) -> Surroundings:
        lens, camera = self._rig.cameras[detections.side].camera, base @ self._rig.base_from_camera(detections.side)
        clear = (detections.confidence > _CLEAR) & np.isfinite(detections.corners).all(axis=(1, 2))
        return Surroundings(self._course, base, camera, list(map(lens.rays, detections.corners[clear])))
