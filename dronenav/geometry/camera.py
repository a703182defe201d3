"""Pinhole cameras with lens distortion. Optical frames are x right, y down, z forward."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from dronenav.geometry.arrays import Array, compiled


@dataclass(frozen=True)
class Camera:
    """Pixel centres have whole coordinates, and `distortion` is ordered as in OpenCV.

    `radtan` takes k1, k2, p1, p2, and optionally k3 and the rational k4, k5, k6.
    `equidistant` takes k1 to k4.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: Literal["radtan", "equidistant"] = "radtan"
    distortion: tuple[float, ...] = ()

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0.0, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])

    def project(self, points: Array) -> Array:
        """The pixels (N, 2) of points (N, 3) that lie in front of the camera."""
        return _project(np.ascontiguousarray(points, dtype=np.float64), *self._lens)

    def rays(self, pixels: Array) -> Array:
        """The points (N, 3) at z = 1 that pixels (N, 2) see."""
        return _rays(np.ascontiguousarray(pixels, dtype=np.float64), *self._lens)

    def pixel_rays(self) -> Array:
        """The ray of every pixel, as (height, width, 3)."""
        pixels = np.indices((self.height, self.width))[::-1].reshape(2, -1).T
        return self.rays(pixels).reshape(self.height, self.width, 3)

    def contains(self, pixels: Array, margin: float = 0.0) -> Array:
        x, y = pixels[..., 0], pixels[..., 1]
        right, bottom = self.width - 1 - margin, self.height - 1 - margin
        return (x >= margin) & (y >= margin) & (x <= right) & (y <= bottom)

    def resized(self, width: int, height: int) -> Camera:
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return replace(self, width=width, height=height, fx=self.fx * sx, fy=self.fy * sy, cx=cx, cy=cy)

    @cached_property
    def _lens(self) -> tuple[Array, Array, bool]:
        coefficients = np.zeros(8)
        coefficients[: len(self.distortion)] = self.distortion
        return self.matrix, coefficients, self.model == "equidistant"


@compiled
def _distort(x: float, y: float, k: Array, equidistant: bool) -> tuple[float, float]:
    r2 = x * x + y * y
    if equidistant:
        radius = max(math.sqrt(r2), 1e-12)
        angle = math.atan(radius)
        a2 = angle * angle
        scale = angle * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3])))) / radius
        return x * scale, y * scale
    scale = (1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])))
    return (
        x * scale + 2 * k[2] * x * y + k[3] * (r2 + 2 * x * x),
        y * scale + 2 * k[3] * x * y + k[2] * (r2 + 2 * y * y),
    )


@compiled
def _project(points: Array, matrix: Array, k: Array, equidistant: bool) -> Array:
    pixels = np.empty((len(points), 2))
    for i in range(len(points)):
        x, y = _distort(points[i, 0] / points[i, 2], points[i, 1] / points[i, 2], k, equidistant)
        pixels[i, 0] = matrix[0, 0] * x + matrix[0, 2]
        pixels[i, 1] = matrix[1, 1] * y + matrix[1, 2]
    return pixels


@compiled
def _rays(pixels: Array, matrix: Array, k: Array, equidistant: bool) -> Array:
    """Invert the distortion by Newton's method."""
    step = 1e-6
    rays = np.ones((len(pixels), 3))
    for i in range(len(pixels)):
        x = seen_x = (pixels[i, 0] - matrix[0, 2]) / matrix[0, 0]
        y = seen_y = (pixels[i, 1] - matrix[1, 2]) / matrix[1, 1]
        for _ in range(20):
            u, v = _distort(x, y, k, equidistant)
            if abs(u - seen_x) + abs(v - seen_y) < 1e-10:
                break
            ux, vx = _distort(x + step, y, k, equidistant)
            uy, vy = _distort(x, y + step, k, equidistant)
            scale = step / ((ux - u) * (vy - v) - (uy - u) * (vx - v))
            x += scale * ((vy - v) * (seen_x - u) - (uy - u) * (seen_y - v))
            y += scale * ((ux - u) * (seen_y - v) - (vx - v) * (seen_x - u))
        rays[i, 0], rays[i, 1] = x, y
    return rays
