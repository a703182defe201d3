"""A simulated camera: the ray caster's picture, then a lens, an exposure and a noisy sensor."""

import math

import cv2
import numpy as np
from numpy import float32 as f32

from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.sim import ray_caster
from dronenav.sim.ray_caster import TILE_HEIGHT, TILE_PIXELS, TILE_WIDTH, Scene

EXPOSURE = 0.004
NOISE = 2.0
"""Grey levels."""
_LENS_BLUR = 0.6
_PIXELS_PER_TAP, _MAX_TAPS = 1.5, 32


class Renderer:
    def __init__(self, camera: Camera, rng: np.random.Generator) -> None:
        self._camera, self._rng = camera, rng
        padding = ((0, -camera.height % TILE_HEIGHT), (0, -camera.width % TILE_WIDTH), (0, 0))
        rays = np.pad(camera.pixel_rays()[..., :2], padding, mode="edge").astype(f32)
        self._shape = rays.shape[:2]
        tiled = rays.reshape(-1, TILE_HEIGHT, self._shape[1] // TILE_WIDTH, TILE_WIDTH, 2)
        self._rays = np.ascontiguousarray(tiled.transpose(0, 2, 4, 1, 3)).reshape(-1, 2, TILE_PIXELS)
        self._bounds = np.hstack([self._rays.min(axis=2), self._rays.max(axis=2)])
        # Each image takes a stretch of this at random, which is far cheaper than fresh draws.
        self._noise = f32(NOISE) * rng.standard_normal(3 * self._shape[0] * self._shape[1], f32)

    def render(
        self, scene: Scene, world_from_camera: Pose, velocity: Array, angular_velocity: Array
    ) -> tuple[Array, Array]:
        """The image and the true depth at mid-exposure. The velocities are in the camera's frame."""
        solids = ray_caster.solids_seen_from(scene, world_from_camera.rotation, world_from_camera.position)
        sharp, depth = np.empty(self._shape, np.uint8), np.empty(self._shape, f32)
        _draw(solids, scene.atlas, self._rays, self._bounds, 1 / self._camera.fx, sharp, depth)
        soft = cv2.GaussianBlur(sharp, (3, 3), _LENS_BLUR)
        motion = (np.concatenate([velocity, angular_velocity]) * EXPOSURE * self._camera.fx).astype(f32)
        image = _expose(soft, depth, self._rays, motion, self._noise[self._rng.integers(2 * soft.size) :])
        height, width = self._camera.height, self._camera.width
        return np.ascontiguousarray(image[:height, :width]), depth[:height, :width]


@compiled
def _tile_origin(tile: int, image: Array) -> tuple[int, int]:
    row, column = divmod(tile, image.shape[1] // TILE_WIDTH)
    return row * TILE_HEIGHT, column * TILE_WIDTH


@compiled
def _store(greys: Array, tile: int, image: Array) -> None:
    top, left = _tile_origin(tile, image)
    for y in range(TILE_HEIGHT):
        source, target = greys[y * TILE_WIDTH :], image[top + y, left:]
        for x in range(TILE_WIDTH):
            target[x] = np.int32(min(max(source[x] + f32(0.5), f32(0)), f32(255)))


@compiled
def _draw(
    solids: Array, atlas: Array, rays: Array, bounds: Array, pixel_angle: float, image: Array, depth: Array
) -> None:
    hits, greys = np.zeros((ray_caster.HIT_ROWS, TILE_PIXELS), f32), np.empty(TILE_PIXELS, f32)
    words, weights = np.empty((2, TILE_PIXELS), np.uint32), np.empty((5, TILE_PIXELS), f32)
    for tile in range(len(rays)):
        ray_caster.trace(solids, rays[tile], bounds[tile], pixel_angle, hits)
        ray_caster.shade(hits, atlas, words, weights, greys)
        _store(greys, tile, image)
        top, left = _tile_origin(tile, image)
        for y in range(TILE_HEIGHT):
            source, target = hits[ray_caster.DEPTH, y * TILE_WIDTH :], depth[top + y, left:]
            for x in range(TILE_WIDTH):
                target[x] = source[x]


@compiled
def _expose(image: Array, depth: Array, rays: Array, motion: Array, noise: Array) -> Array:
    """Average each pixel along the streak that its point draws during the exposure, and add noise."""
    exposed, flat = np.empty_like(image), image.ravel()
    streaks, greys = np.empty((2, TILE_PIXELS), f32), np.empty(TILE_PIXELS, f32)
    addresses = np.empty(TILE_PIXELS, np.uint32)
    right, bottom, width = f32(image.shape[1] - 1), f32(image.shape[0] - 1), np.int32(image.shape[1])
    for tile in range(len(rays)):
        top, left = _tile_origin(tile, image)
        length = _streaks(rays[tile], depth, top, left, motion, streaks)
        taps = min(math.ceil(length / _PIXELS_PER_TAP + 0.01), _MAX_TAPS)
        tile_noise = noise[tile * TILE_PIXELS :]
        for i in range(TILE_PIXELS):
            greys[i] = tile_noise[i]
        for tap in range(taps):
            time, share = f32((tap + 0.5) / taps - 0.5), f32(1 / taps)
            for i in range(TILE_PIXELS):
                x = f32(np.int32(left + i % TILE_WIDTH)) + time * streaks[0, i] + f32(0.5)
                y = f32(np.int32(top + i // TILE_WIDTH)) + time * streaks[1, i] + f32(0.5)
                addresses[i] = np.int32(min(max(y, f32(0)), bottom)) * width + np.int32(min(max(x, f32(0)), right))
            for i in range(TILE_PIXELS):
                addresses[i] = flat[addresses[i]]
            for i in range(TILE_PIXELS):
                greys[i] += share * f32(np.int32(addresses[i]))
        _store(greys, tile, exposed)
    return exposed


@compiled
def _streaks(rays: Array, depth: Array, top: int, left: int, motion: Array, streaks: Array) -> float:
    """Fill in each pixel's streak, and give the length of the longest."""
    vx, vy, vz, wx, wy, wz = motion[0], motion[1], motion[2], motion[3], motion[4], motion[5]
    for row in range(TILE_HEIGHT):
        source, target = depth[top + row, left:], streaks[0, row * TILE_WIDTH :]
        for column in range(TILE_WIDTH):
            target[column] = source[column]
    longest = np.int32(0)
    for i in range(TILE_PIXELS):
        x, y, nearness = rays[0, i], rays[1, i], f32(1) / streaks[0, i]
        dx = (x * vz - vx) * nearness + x * y * wx - (f32(1) + x * x) * wy + y * wz
        dy = (y * vz - vy) * nearness + (f32(1) + y * y) * wx - x * y * wy - x * wz
        streaks[0, i], streaks[1, i] = dx, dy
        longest = max(longest, np.int32(min(dx * dx + dy * dy, f32(1e6))))
    return math.sqrt(longest)
