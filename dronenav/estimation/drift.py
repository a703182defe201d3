"""A Kalman filter over VIO's drift, corrected by the gates."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from filterpy.kalman import KalmanFilter

from dronenav.core.course import Course
from dronenav.core.messages import SECOND, Odometry
from dronenav.gates.pnp import locate_camera
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw, skew, yaw_of

# The error state is the drone's position, then its attitude about the map's axes.
_START_STDDEV = np.array([0.17, 0.17, 0.1, 0.0, 0.0, math.radians(7)])
_DRIFT_PER_ROOT_SECOND = np.array([0.02, 0.02, 0.02, 0.003, 0.003, 0.002])
_DRIFT_PER_ROOT_METRE = np.array([0.015, 0.015, 0.015, 0.0, 0.0, 0.0005])
_MAX_SURPRISE = 16.3  # Chi-squared with three degrees of freedom, at 99.9%.
_NOISE_PER_SIZE = 0.01  # A near gate's corners are blurred, and its thickness shows.
# The detector repeats its error on the same view, so a frame counts only as far as its view is new.
_NEW_VIEW_SECONDS, _NEW_VIEW_METRES = 0.5, 0.2
_ORDERS = np.array([np.roll(order, shift) for order in ([0, 1, 2, 3], [3, 2, 1, 0]) for shift in range(4)])


class _Measurement(NamedTuple):
    residual: Array
    jacobian: Array
    noise: Array


class DriftFilter:
    def __init__(self, course: Course, vio: Odometry) -> None:
        """The drone is taken to stand near the course's start."""
        self._course = course
        heading = Pose(rotation_from_yaw(yaw_of(vio.pose.rotation)), vio.pose.position)
        self.map_from_odom = course.start.pose @ heading.inverse()
        self._vio, self._novelty = vio, 1.0
        self._kalman = KalmanFilter(dim_x=6, dim_z=3)
        self._kalman.x, self._kalman.P = np.zeros(6), np.diag(_START_STDDEV**2 + _tilt_variances(vio))

    @property
    def covariance(self) -> Array:
        return self._kalman.P

    def follow(self, vio: Odometry) -> None:
        previous, self._vio = self._vio, vio
        step = self.map_from_odom.rotation @ (vio.pose.position - previous.pose.position)
        seconds, metres = abs(vio.stamp - previous.stamp) / SECOND, float(np.linalg.norm(step))
        transition = np.eye(6)
        transition[:3, 3:] = -skew(step)
        drift = _DRIFT_PER_ROOT_SECOND**2 * seconds + _DRIFT_PER_ROOT_METRE**2 * metres
        # As VIO grows surer of its tilt it also corrects it, and by about as much.
        drift += np.maximum(_tilt_variances(previous) - _tilt_variances(vio), 0)
        self._kalman.predict(F=transition, Q=np.diag(drift))
        self._novelty = min(max(seconds / _NEW_VIEW_SECONDS + metres / _NEW_VIEW_METRES, 1e-3), 1.0)

    def see(self, rays: Array, ray_noise: float, odom_from_camera: Pose) -> None:
        """Correct the drift with one gate's corners (4, 3), unless they fit no mapped gate, or several."""
        matches = list(self._matches(rays, ray_noise, self.map_from_odom @ odom_from_camera))
        if len(matches) == 1:
            self._kalman.update(matches[0].residual, R=matches[0].noise / self._novelty, H=matches[0].jacobian)
            error, self._kalman.x = self._kalman.x, np.zeros(6)
            turn, pivot = rotation_from_vector(error[3:]), self.map_from_odom.apply(self._vio.pose.position)
            self.map_from_odom = Pose(turn, pivot - turn @ pivot + error[:3]) @ self.map_from_odom

    def _matches(self, rays: Array, ray_noise: float, camera: Pose) -> Iterator[_Measurement]:
        seen = np.isfinite(rays[:, 0])
        rays = rays[seen]
        size = float(np.ptp(rays, axis=0).max())
        variances = self.covariance.diagonal()
        shift_doubt, turn_doubt = math.sqrt(variances[:3].max()), math.sqrt(variances[3:].max())
        noise = math.hypot(ray_noise, _NOISE_PER_SIZE * size)

        # Any corner of a gate may be its top left in the image, and it may be seen from behind.
        offsets = self._course.gate_corners - camera.position
        ranges = np.linalg.norm(offsets, axis=2, keepdims=True)
        bearings = rays @ camera.rotation.T / np.linalg.norm(rays, axis=1, keepdims=True)
        errors = (offsets / ranges)[:, _ORDERS[:, seen]] - bearings
        orders = errors.var(axis=2).sum(axis=2).argmin(axis=1)
        distances = np.linalg.norm(errors[:, 0].mean(axis=1), axis=1)
        reach = 4 * (turn_doubt + shift_doubt / ranges.min(axis=(1, 2))) + size

        for gate in np.flatnonzero(distances < reach):
            fix = locate_camera(rays, self._course.gate_corners[gate, _ORDERS[orders[gate], seen]], camera)
            if fix is None or fix.misfit > 2 * (noise + turn_doubt * size):
                continue
            lever = camera.position - self.map_from_odom.apply(self._vio.pose.position)
            jacobian = np.hstack([np.eye(3), -skew(lever) - fix.by_turn])
            curvature = ranges[gate].mean() * turn_doubt**2
            covariance = noise**2 * fix.covariance + curvature**2 * np.eye(3)
            residual = fix.position - camera.position
            spread = jacobian @ self.covariance @ jacobian.T + covariance
            if residual @ np.linalg.solve(spread, residual) < _MAX_SURPRISE:
                yield _Measurement(residual, jacobian, covariance)


def _tilt_variances(vio: Odometry) -> Array:
    return vio.pose_covariance.diagonal() * [0, 0, 0, 1, 1, 0]
