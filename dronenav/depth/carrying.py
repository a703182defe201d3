"""Carries what is known of each pixel's point into another view."""

import numpy as np

from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose

_NEAREST = 0.05


class Carrier:
    """Points keep their place within a pixel, or a slow drift would be rounded away frame after frame."""

    def __init__(self, camera: Camera) -> None:
        self._matrix, self._inverse = camera.matrix, np.linalg.inv(camera.matrix)
        self._offsets = np.zeros((camera.height, camera.width, 2), np.float32)

    def move(self, depth: Array, new_from_old: Pose, fill_gaps: bool = True) -> tuple[Array, Array]:
        """For each new pixel: the flat index of the old one that lands there, or -1, and its depth's growth."""
        homography, shift = self._matrix @ new_from_old.rotation @ self._inverse, self._matrix @ new_from_old.position
        sources, growth, self._offsets = _splat(depth, self._offsets, homography, shift, fill_gaps)
        return sources, growth


@compiled
def _splat(
    depth: Array, offsets: Array, homography: Array, shift: Array, fill_gaps: bool
) -> tuple[Array, Array, Array]:
    """Each point lands on its nearest pixel, and hides those behind it."""
    height, width = depth.shape
    sources, nearest = np.full(depth.shape, -1, np.int32), np.full(depth.shape, np.inf, np.float32)
    growth, landed = np.ones(depth.shape, np.float32), np.zeros_like(offsets)
    for v in range(height):
        for u in range(width):
            a, b, old = u + offsets[v, u, 0], v + offsets[v, u, 1], depth[v, u]
            z = (homography[2, 0] * a + homography[2, 1] * b + homography[2, 2]) * old + shift[2]
            x = ((homography[0, 0] * a + homography[0, 1] * b + homography[0, 2]) * old + shift[0]) / z
            y = ((homography[1, 0] * a + homography[1, 1] * b + homography[1, 2]) * old + shift[1]) / z
            if not (z > _NEAREST and -0.5 < x < width - 0.5 and -0.5 < y < height - 0.5):
                continue
            row, column = int(y + 0.5), int(x + 0.5)
            if z < nearest[row, column]:
                sources[row, column], nearest[row, column], growth[row, column] = v * width + u, z, z / old
                landed[row, column, 0], landed[row, column, 1] = x - column, y - row
    if fill_gaps:
        _fill_gaps(sources, nearest, growth)
    return sources, growth, landed


@compiled
def _fill_gaps(sources: Array, nearest: Array, growth: Array) -> None:
    """As a surface nears, its points spread apart. An empty pixel between two takes the farther one's."""
    for v in range(1, len(sources) - 1):
        for u in range(1, sources.shape[1] - 1):
            for down, across in ((0, 1), (1, 0)):
                before, after = nearest[v - down, u - across], nearest[v + down, u + across]
                if sources[v, u] < 0 and max(before, after) < np.inf:
                    y, x = (v - down, u - across) if before > after else (v + down, u + across)
                    sources[v, u], nearest[v, u], growth[v, u] = sources[y, x], nearest[y, x], growth[y, x]
