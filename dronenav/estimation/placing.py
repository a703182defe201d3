"""Where on the course the drone stands before take-off, from the gates in view alone."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from dronenav.core.course import Course
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_yaw, yaw_of

_MAX_RANGE_IN_OPENINGS = 6.5  # Any farther, a false gate too often keeps a good start from being taken.
_NEAR_ENOUGH, _SPREAD_PER_METRE = 0.45, 0.06
_MIN_AGREEING = 0.6
# Gates look alike, so only a place this near the course's start is believed.
_MAX_SHIFT, _MAX_TURN = 3.0, math.radians(45)
_SAME_PLACE = 1.5


def upright(rays: Array, camera: Pose) -> Array:
    """A gate's four rays, clockwise from the corner that is highest and leftmost in the world."""
    bearings = rays @ camera.rotation.T / np.linalg.norm(rays, axis=1, keepdims=True)
    return np.roll(rays, -np.argmax(bearings[:, 2] + np.roll(bearings[:, 2], -1)), axis=0)


def gate_seen(rays: Array, camera: Pose, opening: float) -> Array:
    """Its x, y, z and yaw, from `upright` rays. Each post is as tall as the opening, which gives its distance."""
    bearings = rays @ camera.rotation.T
    slopes = bearings / np.linalg.norm(bearings[:, :2], axis=1, keepdims=True)
    posts = [
        (slopes[top] + slopes[bottom]) / 2 * opening / max(slopes[top, 2] - slopes[bottom, 2], 1e-3)
        for top, bottom in ((0, 3), (1, 2))
    ]
    left = posts[0] - posts[1]
    return np.append(camera.position + (posts[0] + posts[1]) / 2, math.atan2(-left[0], left[1]))


def same_gate_within(opening: float, distance: Array | float) -> Array | float:
    """How far apart two sights of one gate may put it."""
    return _NEAR_ENOUGH * opening + _SPREAD_PER_METRE * distance


def _in_front(gates: Sequence[Array]) -> list[Array]:
    """What is seen through a gate's opening may be made up of its corners and those of another."""
    outlines = [rays[:, :2].astype(np.float32) for rays in gates]

    def is_within(inner: Array, outer: Array) -> bool:
        larger = cv2.contourArea(outer) > cv2.contourArea(inner)
        return larger and cv2.pointPolygonTest(outer, inner.mean(axis=0).tolist(), False) > 0

    return [
        rays for rays, own in zip(gates, outlines, strict=True) if not any(is_within(own, other) for other in outlines)
    ]


class Surroundings:
    """The whole gates that one image shows clearly, in `odom`."""

    def __init__(self, course: Course, base: Pose, camera: Pose, gates: Sequence[Array]) -> None:
        self._course, self._base, opening = course, base, course.gate_size.opening
        places = np.reshape([gate_seen(upright(rays, camera), camera, opening) for rays in _in_front(gates)], (-1, 4))
        distances = np.linalg.norm(places[:, :3] - camera.position, axis=1)
        near = distances < _MAX_RANGE_IN_OPENINGS * opening
        self.places, self._distances = places[near], distances[near, None]
        self._bearings = (self.places[:, :3] - camera.position) / self._distances

    def agree_with(self, map_from_odom: Pose) -> bool:
        return self._agreeing(map_from_odom) >= _MIN_AGREEING * len(self.places)

    def placing(self) -> Pose | None:
        """The `map_from_odom` that most of them agree with, unless another place does as well."""
        guesses = [
            Pose(turn, np.array(gate.position) - turn @ place[:3])
            for place in self.places
            for gate in self._course.gates
            for facing in (0.0, math.pi)
            for turn in [rotation_from_yaw(math.radians(gate.yaw_deg) + facing - place[3])]
        ]
        likely = [guess for guess in guesses if self._is_near_the_start(guess @ self._base) and self.agree_with(guess)]
        most = max(map(self._agreeing, likely), default=0)
        best = [guess for guess in likely if self._agreeing(guess) == most]
        spots = [guess.apply(self._base.position) for guess in best]
        return best[0] if best and all(math.dist(spot, spots[0]) < _SAME_PLACE for spot in spots) else None

    def _agreeing(self, map_from_odom: Pose) -> int:
        """By their places alone, since a gate's yaw may be misjudged by ten degrees."""
        offsets = map_from_odom.apply(self.places[:, None, :3]) - self._course.gate_corners.mean(axis=1)
        bearings = self._bearings[:, None] @ map_from_odom.rotation.T
        offsets -= bearings * (offsets * bearings).sum(axis=2, keepdims=True) / 2  # Its range is the less sure.
        near = np.linalg.norm(offsets, axis=2) < same_gate_within(self._course.gate_size.opening, self._distances)
        return int(np.count_nonzero(near.any(axis=1)))

    def _is_near_the_start(self, pose: Pose) -> bool:
        error = self._course.start.pose.inverse() @ pose
        return math.hypot(*error.position) < _MAX_SHIFT and abs(yaw_of(error.rotation)) < _MAX_TURN
