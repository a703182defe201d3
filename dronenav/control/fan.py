"""A fan of manoeuvres, and what a depth image says of each: the avoidance policy's input, in training and in flight.

A manoeuvre asks for the present speed in another direction. The velocity follows with a lag, so its path is a curve.
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose

_STEPS = np.linspace(-1, 1, 27)
AZIMUTHS, ELEVATIONS = np.meshgrid(0.6 * _STEPS + 0.3 * _STEPS**3, np.radians([-14, -6, 0, 6, 14]))
SIGHT = 18.0
MARGINS = (0.15, 0.55)
"""Around the vehicle, for the two free distances that the policy predicts: enough to pass, and comfortable."""
FEATURES = 16
MIN_SPEED = 1.5
_LAG = 0.33
_TUBES = np.array([0.0, 0.2, 0.45, 0.8], f32)  # Beyond the vehicle's radius.
_PROBES = np.array([2.0, 4.0, 8.0, 14.0])
# A pixel that is in more doubt than this, both as a share and in inverse metres, says nothing.
_MAX_DOUBT, _MAX_NEARNESS_DOUBT = 0.25, 0.08
_KNOWN_WINDOW, _MIN_KNOWN = (9, 9), 0.2


class Glimpse(NamedTuple):
    """One depth image, placed in the map."""

    pose: Pose
    points: Array
    """Each is a deviation nearer than it was measured."""
    known: Array
    """The share of the pixels around each that have a depth."""


class Fan:
    def __init__(self, camera: Camera, radius: float) -> None:
        self._camera, self._radius = camera, radius
        self._rays = camera.pixel_rays()[1::3, ::2].astype(f32)

    def glimpse(self, depth: Array, stddev: Array, pose: Pose) -> Glimpse:
        known = stddev < np.maximum(_MAX_DOUBT * depth, _MAX_NEARNESS_DOUBT * depth * depth)
        nearness = np.where(known, (depth + stddev) / (depth * depth), f32(0))
        # The median drops lone false matches, and the maximum keeps a thin pole between the sampled pixels.
        nearness = cv2.dilate(cv2.medianBlur(nearness, 3), np.ones((3, 2), np.uint8))[1::3, ::2]
        near = nearness > 1 / SIGHT
        points = pose.apply(self._rays[near] / nearness[near, None])
        return Glimpse(pose, points, cv2.blur(known.astype(f32), _KNOWN_WINDOW))

    def shows(self, pose: Pose, direction: Array) -> bool:
        """Whether a direction of the map is well within the view from `pose`."""
        ray = direction @ pose.rotation
        return bool(
            ray[2] > 0 and self._camera.contains(self._camera.project(ray[None])[0], 0.08 * self._camera.height)
        )

    def features(self, glimpse: Glimpse, position: Array, velocity: Array, ways: Array) -> tuple[Array, Array]:
        """For the `ways` (N, 3) of `directions`: the policy's input, and how far each path has been seen at all."""
        speed = max(math.hypot(*velocity), MIN_SPEED)
        nearest = _sweep(
            (glimpse.points - position).astype(f32), *_bends(ways, velocity, speed), f32(self._radius) + _TUBES
        )
        probes = glimpse.pose.inverse().apply(position + paths(ways, velocity, _PROBES)).reshape(-1, 3)
        pixels = self._camera.project(probes)
        visible = (probes[:, 2] > 0) & self._camera.contains(pixels)
        columns, rows = np.where(visible[:, None], pixels + 0.5, 0).astype(int).T
        known = (glimpse.known[rows, columns] * visible).reshape(len(ways), -1).T
        seen = np.where(known < _MIN_KNOWN, _PROBES[:, None] / 2 - 1, SIGHT).min(axis=0)
        above_ground = np.minimum((position[2] - self._radius) / np.maximum(-ways[:, 2], 1e-3), SIGHT)
        state = [above_ground / SIGHT, np.full(len(ways), speed / 10), ways @ velocity / speed, ways[:, 2]]
        return np.vstack([nearest / SIGHT, known, state]).astype(f32).reshape(FEATURES, *AZIMUTHS.shape), seen


def directions(heading: float) -> Array:
    azimuths, level = heading + AZIMUTHS.ravel(), np.cos(ELEVATIONS.ravel())
    return np.column_stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(ELEVATIONS.ravel())])


def paths(ways: Array, velocity: Array, distances: Array) -> Array:
    """Where each manoeuvre has led after each distance, as (ways, distances, 3) from where it began."""
    _, bends, reach = _bends(ways, velocity, max(math.hypot(*velocity), MIN_SPEED))
    return ways[:, None] * distances[:, None] + bends.T[:, None] * _bent(distances, reach)[:, None]


def _bends(ways: Array, velocity: Array, speed: float) -> tuple[Array, Array, Any]:
    """The ways as rows of x, y and z, how far aside each path ends up from its ray, and over what distance."""
    aside = _LAG * (velocity - ways * (ways @ velocity)[:, None])
    return np.ascontiguousarray(ways.T, f32), np.ascontiguousarray(aside.T, f32), f32(_LAG * speed)


@compiled
def _bent(distance: Any, reach: Any) -> Any:
    return distance / np.sqrt(distance * distance + reach * reach)


@compiled
def _sweep(points: Array, ways: Array, bends: Array, reach: Any, radii: Array) -> Array:
    """For each tube around each path, the distance to the first point in it and to the second."""
    count = ways.shape[1]
    nearest, along, misses = np.full((2 * len(radii), count), SIGHT, f32), np.empty(count, f32), np.empty(count, f32)
    for x, y, z in points:
        if abs(z) > 1.5 + 0.3 * math.sqrt(x * x + y * y):
            continue
        for k in range(count):
            s = x * ways[0, k] + y * ways[1, k] + z * ways[2, k]
            bent = _bent(s, reach)
            dx, dy = x - s * ways[0, k] - bent * bends[0, k], y - s * ways[1, k] - bent * bends[1, k]
            dz = z - s * ways[2, k] - bent * bends[2, k]
            along[k], misses[k] = s if s > 0 else f32(SIGHT), dx * dx + dy * dy + dz * dz
        for tube, radius in enumerate(radii):
            first, second = nearest[2 * tube], nearest[2 * tube + 1]
            for k in range(count):
                s = along[k] if misses[k] < radius * radius else f32(SIGHT)
                first[k], second[k] = min(first[k], s), min(second[k], max(first[k], s))
    return nearest
