"""What the teacher saw earlier of the place that is now in view."""

from collections import deque

import numpy as np

from dronenav.depth.carrying import Carrier
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose

_VIEWS, _VIEWS_RECALLED = 200, 3
_NEW_VIEW, _TOO_FAR = 0.2, 1.2  # Radians, or shares of the depth.
_MIN_AGE = 3.0
"""Seconds. Were the teacher's latest frames recalled, mono's score would say nothing of how it does alone."""


class Recollection:
    def __init__(self, grid: Camera) -> None:
        self._grid = grid
        self._views: deque[tuple[float, Pose, Array]] = deque(maxlen=_VIEWS)
        self._places = np.empty((0, 7))
        """Each view's position and optical axis, and the inverse of its typical depth."""

    def clear(self) -> None:
        self._views.clear()
        self._places = self._places[:0]

    def add(self, time: float, pose: Pose, depth: Array) -> None:
        if self._remoteness(pose).min(initial=np.inf) > _NEW_VIEW:
            self._views.append((time, pose, depth))
            place = np.r_[pose.position, pose.rotation[:, 2], 1 / np.nanmedian(depth)]
            self._places = np.vstack([self._places, place])[-_VIEWS:]

    def recall(self, time: float, pose: Pose) -> Array:
        """The log depth from `pose`; NaN where the nearest earlier views saw nothing."""
        remoteness, depth = self._remoteness(pose), np.full((self._grid.height, self._grid.width), np.nan, np.float32)
        near = [index for index in np.argsort(remoteness) if remoteness[index] < _TOO_FAR]
        old_enough = [self._views[index] for index in near if time - self._views[index][0] > _MIN_AGE]
        for _, seen_from, seen in old_enough[:_VIEWS_RECALLED]:
            sources, growth = Carrier(self._grid).move(seen, pose.inverse() @ seen_from)
            depth = np.fmin(depth, np.where(sources < 0, np.nan, seen.take(sources) * growth))
        return np.log(depth)

    def _remoteness(self, pose: Pose) -> Array:
        moved = np.linalg.norm(self._places[:, :3] - pose.position, axis=1) * self._places[:, 6]
        return np.hypot(moved, np.linalg.norm(self._places[:, 3:6] - pose.rotation[:, 2], axis=1))
