"""The box that the drone must be able to stop in."""

import numpy as np

from dronenav.core.course import Course
from dronenav.geometry.arrays import Array

_MARGIN = 0.5


class Geofence:
    """The course's free space, less a margin at the walls and the ceiling."""

    def __init__(self, course: Course) -> None:
        low, high = course.free_space
        self._low, self._high = np.array([*low[:2] + _MARGIN, -np.inf]), high - _MARGIN

    @property
    def ceiling(self) -> float:
        return float(self._high[2])

    def contains(self, point: Array) -> bool:
        return bool(((self._low <= point) & (point <= self._high)).all())

    def distance_along(self, point: Array, direction: Array) -> float:
        moving = np.abs(direction) > 1e-6
        return float(((np.where(direction > 0, self._high, self._low) - point)[moving] / direction[moving]).min())
