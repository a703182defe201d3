"""Starts VIO with one camera while it moves, when a filter would have no depth to linearise at.

Over a second of tracks it fits the velocity, gravity and the biases to the IMU's increments. Each
feature's inverse depth follows from those in closed form, so the fit has only twelve unknowns.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from dronenav.core.messages import SECOND, nanoseconds
from dronenav.core.rig import RigCamera
from dronenav.estimation.inertial import ImuBuffer, Motion, dead_reckon
from dronenav.estimation.patches import Pyramid, find_features
from dronenav.estimation.tracking import View, follow
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY, UP, Pose

_FEATURES, _MIN_FEATURES = 60, 15
_SHORTEST, _LONGEST, _RETRY = nanoseconds(1.0), nanoseconds(1.3), nanoseconds(0.25)
_FRAMES_FITTED = 10
_PRIOR_STDDEV = np.repeat([0.03, 0.03], 3)
_MAX_MISFIT, _MAX_VELOCITY_STDDEV = 0.25, 0.1
_VELOCITY, _GRAVITY, _BIAS = slice(0, 3), slice(3, 6), slice(6, 12)


class Start(NamedTuple):
    """Vectors are in the IMU's frame at the last image."""

    velocity: Array
    up: Array
    bias: Array
    pixels: Array
    nearness: Array


class MonoStart:
    def __init__(self, mounted: RigCamera) -> None:
        self.mounted = mounted
        self._view: View | None = None
        self._pixels, self._names = np.empty((0, 2)), np.empty(0, int)
        self._frames: deque[tuple[int, Array, Array]] = deque()
        self._named = self._tried = 0

    def add(self, stamp: int, pyramid: Pyramid, imu: ImuBuffer) -> Start | None:
        self._track(stamp, pyramid, imu)
        while self._frames[0][0] < stamp - _LONGEST or not imu.remembers(self._frames[0][0]):
            self._frames.popleft()
        if stamp - self._frames[0][0] < _SHORTEST or stamp - self._tried < _RETRY:
            return None
        self._tried = stamp
        return self._fit(imu)

    def _track(self, stamp: int, pyramid: Pyramid, imu: ImuBuffer) -> None:
        camera, mount = self.mounted.camera, self.mounted.imu_from_camera
        if self._view and len(self._pixels):
            turn = dead_reckon(Motion(self._frames[-1][0], Pose(), np.zeros(3)), imu, 0.0, stamp).pose.rotation
            view = View(camera, Pose(turn @ mount.rotation), pyramid)
            pixels, found = follow(self._view, view, self._pixels, np.zeros((len(self._pixels), 1)))
            self._pixels, self._names = pixels[found], self._names[found]
        if len(self._pixels) < 0.8 * _FEATURES:
            fresh = find_features(pyramid, self._pixels, 3 * _FEATURES // 2)[: _FEATURES - len(self._pixels)]
            self._pixels = np.vstack([self._pixels, fresh])
            self._names, self._named = np.r_[self._names, self._named + np.arange(len(fresh))], self._named + len(fresh)
        self._view = View(camera, Pose(mount.rotation), pyramid)
        self._frames.append((stamp, self._names, camera.rays(self._pixels)))

    def _fit(self, imu: ImuBuffer) -> Start | None:
        chosen = np.unique(np.linspace(0, len(self._frames) - 1, _FRAMES_FITTED).round().astype(int))
        stamps, names, rays = zip(*(self._frames[index] for index in chosen), strict=True)
        every, counts = np.unique(np.concatenate(names), return_counts=True)
        bearings = np.zeros((len(stamps), len(every), 3))
        for row, seen, ray in zip(bearings, names, rays, strict=True):
            row[np.searchsorted(every, seen)] = ray / np.linalg.norm(ray, axis=1, keepdims=True)
        every, bearings = every[counts >= 3], bearings[:, counts >= 3]
        current = np.isin(self._names, every)
        if current.sum() < _MIN_FEATURES:
            return None

        window = _Window(stamps, bearings, self.mounted, imu)
        fit = least_squares(window.residuals, window.first_guess(), x_scale="jac", ftol=1e-3, max_nfev=25)
        velocity_doubt = np.linalg.pinv(fit.jac.T @ fit.jac)[_VELOCITY, _VELOCITY].trace() ** 0.5
        if np.median(np.abs(fit.fun)) > _MAX_MISFIT or not velocity_doubt < _MAX_VELOCITY_STDDEV:
            return None
        velocity, up, nearness = window.at_the_end(fit.x)
        nearness = nearness[np.searchsorted(every, self._names[current])]
        return Start(velocity, up, fit.x[_BIAS], self._pixels[current], nearness)


class _Window:
    """All is in the IMU's frame at the first image. `bearings` (frames, features, 3) are zero where unseen."""

    def __init__(self, stamps: tuple[int, ...], bearings: Array, mounted: RigCamera, imu: ImuBuffer) -> None:
        self._mount, self._focal = mounted.imu_from_camera, mounted.camera.fx
        self._bearings, self._seen = bearings @ self._mount.rotation.T, bearings[..., 2] != 0
        self._last_seen = len(stamps) - 1 - self._seen[::-1].argmax(axis=0)
        self._times = (np.subtract(stamps, stamps[0]) / SECOND)[:, None]
        self._increments = self._integrated(stamps, imu, np.zeros(6))
        self._by_bias = np.stack([self._integrated(stamps, imu, 0.01 * axis) for axis in np.eye(6)], axis=-1)
        self._by_bias = (self._by_bias - self._increments[..., None]) / 0.01

    def first_guess(self) -> Array:
        """As if it ended where it began, and as fast."""
        duration, (velocity, position) = self._times[-1], self._increments[-1, 3:]
        gravity = -GRAVITY * velocity / np.linalg.norm(velocity)
        return np.r_[-position / duration - gravity * duration / 2, gravity, np.zeros(6)]

    def residuals(self, unknowns: Array) -> Array:
        """The features' misses, of which large ones count for less, and then the priors."""
        weight = (np.linalg.norm(unknowns[_GRAVITY]) - GRAVITY) / 0.02
        misses = self._focal * self._reprojected(unknowns)[0]
        softened = misses / (1 + np.square(misses).sum(axis=1, keepdims=True)) ** 0.35
        return np.r_[0.5 * softened.ravel(), weight, unknowns[_BIAS] / _PRIOR_STDDEV]

    def at_the_end(self, unknowns: Array) -> tuple[Array, Array, Array]:
        """The velocity, the way up, and the inverse depths."""
        last = self._increments[-1] + self._by_bias[-1] @ unknowns[_BIAS]
        velocity = unknowns[_VELOCITY] + unknowns[_GRAVITY] * self._times[-1] + last[3]
        forward = np.maximum(self._bearings[-1] @ self._mount.rotation[:, 2], 0.1)
        return velocity @ last[:3], -unknowns[_GRAVITY] @ last[:3], self._reprojected(unknowns)[1] / forward

    def _reprojected(self, unknowns: Array) -> tuple[Array, Array]:
        """Each feature lies on its last ray, as near as suits the others best."""
        increments = self._increments + self._by_bias @ unknowns[_BIAS]
        rotations, times = increments[:, :3], self._times
        centres = (unknowns[_VELOCITY] + unknowns[_GRAVITY] * times / 2) * times + increments[:, 4]
        centres += rotations @ self._mount.position
        rays = self._bearings @ rotations.transpose(0, 2, 1)
        last_rays = rays[self._last_seen, np.arange(rays.shape[1])]
        baselines = centres[self._last_seen] - centres[:, None]
        miss, slope = np.cross(rays, last_rays), np.cross(rays, baselines)
        nearness = np.maximum(-(miss * slope).sum(axis=(0, 2)) / (np.square(slope).sum(axis=(0, 2)) + 1e-9), 0)
        errors = (miss + nearness[:, None] * slope) / np.linalg.norm(
            last_rays + nearness[:, None] * baselines, axis=2, keepdims=True
        )
        return errors[self._seen], nearness

    def _integrated(self, stamps: tuple[int, ...], imu: ImuBuffer, bias: Array) -> Array:
        """For each image, a rotation and what the specific force alone has added to velocity and position."""
        motions = [Motion(stamps[0], Pose(), np.zeros(3))]
        for stamp in stamps[1:]:
            motions.append(dead_reckon(motions[-1], imu, bias, stamp))
        return np.array(
            [
                [*one.pose.rotation, one.velocity + GRAVITY * UP * t, one.pose.position + GRAVITY * UP * t * t / 2]
                for one, t in zip(motions, self._times, strict=True)
            ]
        )
