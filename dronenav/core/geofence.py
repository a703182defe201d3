"""The space that the drone must be able to stop in."""

from typing import Any

import numpy as np

from dronenav.core.course import FENCE_MARGIN, Course
from dronenav.core.hall import Hall, distance_to_walls, hall_of, length, to_nearest_keep_out
from dronenav.geometry.arrays import Array, compiled

_STEP = 0.2


@compiled
def room_within_fence(hall: Hall, point: Any) -> float:
    """How far inside the fence a point is."""
    return min(distance_to_walls(hall, point), length(to_nearest_keep_out(hall, point))) - FENCE_MARGIN


class Geofence:
    """The course's free space, less a margin at the walls, the ceiling and the keep-out boxes."""

    def __init__(self, course: Course) -> None:
        self._hall = hall_of(course)
        self.ceiling = float(self._hall["high"][2] - FENCE_MARGIN)
        self.contains(np.zeros(3))  # Load the compiled code before take-off.

    def contains(self, point: Array) -> bool:
        return bool(np.isfinite(point).all() and self.contains_each(point[None])[0])

    def contains_each(self, points: Array) -> Array:
        return _rooms(self._hall, points) >= 0

    def distance_along(self, point: Array, direction: Array, limit: float) -> float:
        steps = np.arange(_STEP, limit, _STEP)
        return float(steps[~self.contains_each(point + steps[:, None] * direction)].min(initial=limit + _STEP)) - _STEP


@compiled
def _rooms(hall: Hall, points: Array) -> Array:
    return np.array([room_within_fence(hall, point) for point in points])
