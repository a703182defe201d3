"""Uncertainty from Motion (Sudhakar, Sze and Karaman, 2022).

An ensemble's members each see a different frame. Every pixel carries the equal mixture of all the
Gaussians predicted for its point, so its variance holds the members' own doubt and their disagreement.
"""

import numpy as np

from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose

MEAN, VARIANCE, COUNT = range(3)
"""The planes of a depth mixture."""
_NEAREST = 0.05


class Ufm:
    def __init__(self, camera: Camera, memory: int) -> None:
        """A point counts as at most `memory` views, so that old ones fade."""
        self._camera, self._memory = camera, memory
        self._mixture = np.zeros((3, camera.height, camera.width), np.float32)
        self._pose: Pose | None = None

    def merge(self, depth: Array, variance: Array, pose: Pose | None) -> Array:
        """Add one member's prediction, seen from `pose`. With no pose, nothing is carried over."""
        if pose and self._pose:
            earlier = moved(self._mixture, self._camera, pose.inverse() @ self._pose)
        else:
            earlier = np.zeros_like(self._mixture)
        count = np.minimum(earlier[COUNT] + 1, self._memory)
        share, surprise = 1 / count, depth - earlier[MEAN]
        variance = share * variance + (1 - share) * (earlier[VARIANCE] + share * surprise**2)
        self._mixture, self._pose = np.array([earlier[MEAN] + share * surprise, variance, count]), pose
        return self._mixture


def moved(mixture: Array, camera: Camera, new_from_old: Pose) -> Array:
    """The mixture as another view has it. Where nothing lands, the count is zero."""
    homography = camera.matrix @ new_from_old.rotation @ np.linalg.inv(camera.matrix)
    return _splat(mixture, homography, camera.matrix @ new_from_old.position)


@compiled
def _splat(mixture: Array, homography: Array, shift: Array) -> Array:
    """Each point lands on its nearest pixel, and hides those behind it."""
    landed = np.zeros_like(mixture)
    _, height, width = mixture.shape
    for v in range(height):
        for u in range(width):
            depth = mixture[MEAN, v, u]
            x = homography[0, 0] * u + homography[0, 1] * v + homography[0, 2]
            y = homography[1, 0] * u + homography[1, 1] * v + homography[1, 2]
            stretch = homography[2, 0] * u + homography[2, 1] * v + homography[2, 2]
            z = stretch * depth + shift[2]
            x, y = (x * depth + shift[0]) / z + 0.5, (y * depth + shift[1]) / z + 0.5
            if z > _NEAREST and 0 <= x < width and 0 <= y < height:
                row, column = int(y), int(x)
                if landed[COUNT, row, column] == 0 or z < landed[MEAN, row, column]:
                    landed[MEAN, row, column] = z
                    landed[VARIANCE, row, column] = stretch**2 * mixture[VARIANCE, v, u]
                    landed[COUNT, row, column] = mixture[COUNT, v, u]
    return landed
