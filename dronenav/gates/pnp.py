"""Perspective-n-point: where the camera is, from a gate's corners and its own attitude.

The attitude that four coplanar points give is poor and two-fold ambiguous, and the IMU's is good.
So only the position is solved for, along with how it would change if the attitude were off.
"""

from typing import NamedTuple

import numpy as np

from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import skew


class Fix(NamedTuple):
    position: Array
    covariance: Array
    """Of the position, for unit noise in the rays."""
    by_turn: Array
    """How the position changes as the camera is turned about the map's axes."""
    misfit: float
    """RMS of what the position cannot explain, in the rays' units."""


def locate_camera(rays: Array, corners: Array, guess: Pose) -> Fix | None:
    """`rays` (N, 3), at z = 1, see `corners` (N, 3) of the map. None if those would lie behind."""
    # Each ray lies in two planes through the camera, and so does its corner.
    normals = (np.eye(3)[:2] - rays[:, :2, None] * np.eye(3)[2]) @ guess.rotation.T
    position = guess.position
    for _ in range(2):
        depths = (corners - position) @ guess.rotation[:, 2]
        if depths.min() <= 0:
            return None
        planes = normals / depths[:, None, None]
        design = planes.reshape(-1, 3)
        covariance = np.linalg.inv(design.T @ design + 1e-12 * np.eye(3))
        position = covariance @ design.T @ (planes @ corners[..., None]).ravel()
    offsets = corners - position
    turned = (planes @ np.array([skew(offset) for offset in offsets])).reshape(-1, 3)
    misfit = float(np.sqrt(np.mean((planes @ offsets[..., None]) ** 2)))
    return Fix(position, covariance, covariance @ design.T @ turned, misfit)
