"""The space that the drone must be able to stop in."""

from typing import Any

import numpy as np

from dronenav.core.course import Course
from dronenav.core.hall import Hall, distance_to_walls, hall_of, length, to_nearest_keep_out
from dronenav.geometry.arrays import Array, compiled

MARGIN = 0.5
_STEPS = np.arange(0, 10, 0.1)


@compiled
def room_within_fence(hall: Hall, point: Any) -> float:
    """How far inside the fence a point is."""
    return min(distance_to_walls(hall, point), length(to_nearest_keep_out(hall, point))) - MARGIN


class Geofence:
    """The course's free space, less a margin at the walls, the ceiling and the keep-out boxes."""

    def __init__(self, course: Course) -> None:
        self._hall = hall_of(course)
        self.ceiling = float(self._hall["high"][2] - MARGIN)
        self.distance_along(np.zeros(3), np.zeros(3))  # Load the compiled code before take-off.

    def contains(self, point: Array) -> bool:
        return bool(np.isfinite(point).all() and room_within_fence(self._hall, point) >= 0)

    def distance_along(self, point: Array, direction: Array) -> float:
        """To the nearest tenth of a metre, and up to ten."""
        return _distance_along(self._hall, point + _STEPS[:, None] * direction)


@compiled
def _distance_along(hall: Hall, points: Array) -> float:
    for index in range(len(points)):
        if room_within_fence(hall, points[index]) < 0:
            return _STEPS[index]
    return _STEPS[-1]
