"""How far the depth image shows the way ahead to be free."""

import numpy as np

from dronenav.core.rig import Rig, Side
from dronenav.depth.rectification import base_from_rectified, depth_camera
from dronenav.geometry.arrays import Array

_CONE = np.cos(np.radians(12))
_MIN_KNOWN = 0.3
_STRAY_PIXELS = 8  # So few near pixels are false matches.
_SIGHT = 10.0
_EVERY_SECOND = np.s_[::2, ::2]


class Clearance:
    def __init__(self, rig: Rig, radius: float) -> None:
        rays = depth_camera(rig).pixel_rays()[_EVERY_SECOND].reshape(-1, 3)
        self._rays = rays @ base_from_rectified(rig, Side.LEFT).rotation.T
        self._lengths, self._radius = np.linalg.norm(self._rays, axis=1), radius

    def along(self, direction: Array, depth: Array, stddev: Array) -> float:
        """In a tube along a unit `direction` of base_link, to one deviation. What is unknown is not free."""
        depth, stddev = depth[_EVERY_SECOND].ravel(), stddev[_EVERY_SECOND].ravel()
        forward = self._rays @ direction
        ahead = forward > _CONE * self._lengths
        if not ahead.any() or np.isfinite(depth[ahead]).mean() < _MIN_KNOWN:
            return 0.0
        nearest = depth / (1 + stddev / depth)  # One deviation nearer in disparity.
        in_tube = (forward > 0) & (nearest**2 * (self._lengths**2 - forward**2) < self._radius**2)
        distances = np.sort((nearest * forward)[in_tube])
        return min(float(distances[_STRAY_PIXELS]), _SIGHT) if len(distances) > _STRAY_PIXELS else _SIGHT
