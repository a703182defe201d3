"""Follows features from one view into another: the next frame's, or the other camera's."""

from dataclasses import dataclass

import numpy as np

from dronenav.estimation.patches import RADIUS, Pyramid, align
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose

_MIN_CORRELATION = 0.8
_MAX_EPIPOLAR_ERROR = 1.0
_SEARCH_STEP = 3.0
_MAX_DISPARITY_SHARE = 0.15


@dataclass(frozen=True)
class View:
    camera: Camera
    pose: Pose
    pyramid: Pyramid


def follow(source: View, target: View, pixels: Array, nearness: Array, top_level: int = 2) -> tuple[Array, Array]:
    """The features' pixels in `target`, and which of them were found.

    `nearness` (N, any) holds guesses of each one's inverse depth in `source`, the likeliest first.
    """
    motion = target.pose.inverse() @ source.pose
    stencil = pixels[:, None] + [[0, 0], [1, 0], [0, 1]]
    rays = source.camera.rays(stencil.reshape(-1, 2)).reshape(-1, 3, 3) @ motion.rotation.T

    def project(points: Array) -> Array:
        return target.camera.project(points.reshape(-1, 3)).reshape(*points.shape[:2], 2)

    points = rays + nearness[:, :1, None] * motion.position
    warped = project(points)
    warps = np.ascontiguousarray((warped[:, 1:] - warped[:, :1]).transpose(0, 2, 1))
    guesses = project(rays[:, :1] + nearness[..., None] * motion.position)
    found, correlation = align(source.pyramid, target.pyramid, pixels, guesses, warps, top_level)
    visible = (points[:, 0, 2] > 0) & target.camera.contains(found, RADIUS)
    return found, visible & (correlation > _MIN_CORRELATION)


def triangulate(source: View, target: View, pixels: Array) -> tuple[Array, Array, float]:
    """The features' inverse depths, which of those are good, and the disparity of unit inverse depth."""
    motion = target.pose.inverse() @ source.pose
    disparity_scale = target.camera.fx * float(np.linalg.norm(motion.position))
    disparities = np.arange(0, _MAX_DISPARITY_SHARE * target.camera.width, _SEARCH_STEP)
    guesses = np.broadcast_to(disparities / disparity_scale, (len(pixels), len(disparities)))
    found, good = follow(source, target, pixels, guesses, top_level=1)
    # Tiles and planks match a period away too, and would seem near. So what also fits far away is not believed.
    far, fits_far = follow(source, target, pixels, guesses[:, :1], top_level=0)
    good &= ~fits_far | (np.abs(far - found).max(axis=1) < _SEARCH_STEP)

    seen, rays = target.camera.rays(found)[:, :2], source.camera.rays(pixels) @ motion.rotation.T
    offset, slope = seen * rays[:, 2:] - rays[:, :2], motion.position[:2] - seen * motion.position[2]
    nearness = (offset * slope).sum(axis=1) / (slope * slope).sum(axis=1)
    error = np.linalg.norm(offset - nearness[:, None] * slope, axis=1) * target.camera.fx
    good &= (error < _MAX_EPIPOLAR_ERROR) & (nearness * disparity_scale > -_MAX_EPIPOLAR_ERROR)
    return nearness, good, disparity_scale
