"""A Kalman filter that puts the drone's own odometry on the map, and the gates where they really stand.

It follows VIO while there is any, and coasts on the IMU when there is not. Its error state is the
inertial one of `inertial.py`, in the map, and then each gate's offset from its mapped place.
"""

import math
from typing import NamedTuple

import numpy as np
from filterpy.kalman import predict, update
from scipy.special import chdtri

from dronenav.core.course import Course
from dronenav.core.messages import SECOND, Odometry
from dronenav.core.rig import Rig
from dronenav.estimation.inertial import BIAS, INERTIAL, POSITION, ROTATION, VELOCITY, ImuBuffer, Motion, imu_motion
from dronenav.estimation.inertial import propagate as propagate_errors
from dronenav.estimation.sightings import likely_gates, reproject
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw, skew, yaw_of

# Each of these is of the drone's position, then of its attitude about the map's axes.
_START_STDDEV = np.array([0.17, 0.17, 0.1, 0.0, 0.0, math.radians(7)])
_PLACED_STDDEV = np.array([0.3, 0.3, 0.2, 0.0, 0.0, math.radians(3.5)])
_DRIFT_PER_ROOT_SECOND = np.array([0.01, 0.01, 0.01, 0.001, 0.001, 0.0005])
_DRIFT_PER_ROOT_METRE = np.array([0.008, 0.008, 0.008, 0.0001, 0.0001, 0.0002])
_DRIFT_PER_VELOCITY_DOUBT = 0.2  # In root seconds.
_BIAS_STDDEV = np.repeat([0.003, 0.2], 3)
_COASTING_NOISE = 1.5  # Times the IMU's: the cameras' mount is known only to a fraction of a degree.
_MAX_SURPRISE = chdtri(np.arange(9), 0.001)
# Three false corners fit some gate far more easily than four, and after a wrong turn no true gate fits again.
_SLIGHT_TURN, _NO_SURPRISE = math.radians(1.5), chdtri(6, 0.3)
_NOISE_PER_SIZE = 0.008  # A gate has some thickness, and is not quite as its map has it.
# The detector repeats its error on the same view, so a frame counts only as far as its view is new.
_NEW_VIEW_SECONDS, _NEW_VIEW_METRES = 0.5, 1.2
_LINEAR_WITHIN = 0.02


class _Measurement(NamedTuple):
    residual: Array
    jacobian: Array
    surprise: float
    turn: float
    """Radians by which it would turn the map."""


class DriftFilter:
    def __init__(self, course: Course, rig: Rig, vio: Odometry, gate_stddev: float, placed: Pose | None = None) -> None:
        """The drone is taken to stand near the course's start, unless `placed` is a guess at `map_from_odom`."""
        self._course, self._base_from_imu, self._noise = course, rig.base_from_imu, rig.imu_noise.densities
        heading = Pose(rotation_from_yaw(yaw_of(vio.pose.rotation)), vio.pose.position)
        self._map_from_odom = placed or course.start.pose @ heading.inverse()
        self.motion, self.bias = imu_motion(vio, rig.base_from_imu), np.zeros(6)
        """In `odom`."""
        self.coasting, self.last_fix = False, 0
        self.vio, self._novelty = vio, 1.0
        self._offsets = np.zeros((len(course.gates), 3))
        self._covariance = np.diag(np.r_[np.zeros(INERTIAL), np.full(self._offsets.size, gate_stddev**2)])
        self._grow((_PLACED_STDDEV if placed else _START_STDDEV) ** 2 + _tilt_variances(vio))

    @property
    def map_from_odom(self) -> Pose:
        """The map is bent so that each gate, from close by, is where the course has it."""
        return Pose(self._map_from_odom.rotation, self._map_from_odom.position - self._gate_shares() @ self._offsets)

    @property
    def pose_covariance(self) -> Array:
        """As ROS orders it."""
        slope = np.zeros((6, len(self._covariance)))
        slope[:3, ROTATION], slope[:3, INERTIAL:] = -skew(self._position), -np.kron(self._gate_shares(), np.eye(3))
        slope[:3, POSITION] = slope[3:, ROTATION] = np.eye(3)
        return slope @ self._covariance @ slope.T

    def follow(self, vio: Odometry, imu: ImuBuffer) -> None:
        motion, previous = imu_motion(vio, self._base_from_imu), self.vio
        if self.coasting and self.last_fix > previous.stamp and imu.remembers(self.motion.stamp):
            self.coast(imu, vio.stamp)  # VIO may have started anew, so it is joined on where the gates have led.
            self._map_from_odom = self._map_from_odom @ self.motion.pose @ motion.pose.inverse()
        seconds, metres = self._move_to(motion)
        velocity_doubt = vio.twist_covariance[:3, :3].trace() / 3
        drift = _DRIFT_PER_ROOT_SECOND**2 * seconds + _DRIFT_PER_ROOT_METRE**2 * metres
        drift[:3] += _DRIFT_PER_VELOCITY_DOUBT**2 * velocity_doubt * seconds
        # As VIO grows surer of its tilt it also corrects it, and by about as much.
        self._grow(drift + np.maximum(_tilt_variances(previous) - _tilt_variances(vio), 0))
        own = np.arange(VELOCITY.start, INERTIAL)
        self._covariance[own] = self._covariance[:, own] = 0
        self._covariance[own, own] = np.r_[np.full(3, 2 * velocity_doubt + 0.01), _BIAS_STDDEV**2]
        self.vio, self.coasting = vio, False

    def coast(self, imu: ImuBuffer, stamp: int) -> None:
        on_map, transition, noise = propagate_errors(
            self.motion.seen_from(self._map_from_odom), imu, self.bias, _COASTING_NOISE * self._noise, stamp
        )
        whole_transition, whole_noise = np.eye(len(self._covariance)), np.zeros_like(self._covariance)
        whole_transition[:INERTIAL, :INERTIAL], whole_noise[:INERTIAL, :INERTIAL] = transition, noise
        _, self._covariance = predict(np.zeros(len(whole_noise)), self._covariance, whole_transition, whole_noise)
        self._move_to(on_map.seen_from(self._map_from_odom.inverse()))
        self.coasting = True

    def see(self, rays: Array, ray_stddev: Array, odom_from_camera: Pose) -> None:
        """Correct the state with one gate's corners (4, 3), unless they fit no mapped gate, or several."""
        seen, camera = np.isfinite(rays[:, 0]), self._map_from_odom @ odom_from_camera
        variances = (ray_stddev[seen] ** 2 + (_NOISE_PER_SIZE * np.ptp(rays[seen], axis=0).max()) ** 2).repeat(2)
        doubt = np.sqrt(self.pose_covariance.diagonal())
        shift_doubt = doubt[:3].max() + math.sqrt(self._covariance.diagonal()[INERTIAL:].max())
        gates = self._course.gate_corners + self._offsets[:, None]
        matches = [
            match
            for gate, corners in likely_gates(rays, gates, camera, shift_doubt, doubt[3:].max())
            if (match := self._measure(gate, corners, rays[seen, :2].ravel(), variances, camera))
            and match.surprise < _MAX_SURPRISE[len(variances)]
        ]
        if len(matches) == 1 and (seen.all() or matches[0].turn < _SLIGHT_TURN or matches[0].surprise < _NO_SURPRISE):
            residual, jacobian, *_ = matches[0]
            noise = np.diag(variances / self._novelty)
            error, self._covariance = update(np.zeros(jacobian.shape[1]), self._covariance, residual, noise, jacobian)
            self._correct(error)
            self.last_fix = self.motion.stamp

    def _measure(self, gate: int, corners: Array, seen: Array, variances: Array, camera: Pose) -> _Measurement | None:
        """While the pose is far off, it is linearised again where this gate would put it."""
        offset = slice(INERTIAL + 3 * gate, INERTIAL + 3 * gate + 3)
        error, jacobian = np.zeros(len(self._covariance)), np.zeros((len(seen), len(self._covariance)))
        for _ in range(3):
            guess = _as_pose(error) @ camera
            expected, jacobian[:, :6] = reproject(corners + error[offset], guess.rotation, guess.position)
            if np.isnan(expected).any():
                return None
            jacobian[:, offset] = -jacobian[:, POSITION]
            residual, cross = seen - expected + jacobian @ error, self._covariance @ jacobian.T
            weights = np.linalg.solve(jacobian @ cross + np.diag(variances), residual)
            error = cross @ weights
            if np.abs(seen - expected).max() < _LINEAR_WITHIN:
                break
        return _Measurement(residual, jacobian, float(residual @ weights), math.hypot(*error[ROTATION]))

    def _correct(self, error: Array) -> None:
        self._map_from_odom = _as_pose(error) @ self._map_from_odom
        self._offsets += error[INERTIAL:].reshape(-1, 3)
        if self.coasting:
            velocity = self.motion.velocity + error[VELOCITY] @ self._map_from_odom.rotation
            self.motion, self.bias = Motion(self.motion.stamp, self.motion.pose, velocity), self.bias + error[BIAS]

    @property
    def _position(self) -> Array:
        return self._map_from_odom.apply(self.motion.pose.position)

    def _move_to(self, motion: Motion) -> tuple[float, float]:
        seconds = abs(motion.stamp - self.motion.stamp) / SECOND
        metres, self.motion = math.dist(motion.pose.position, self.motion.pose.position), motion
        self._novelty = min(max(seconds / _NEW_VIEW_SECONDS + metres / _NEW_VIEW_METRES, 1e-3), 1.0)
        return seconds, metres

    def _grow(self, variances: Array) -> None:
        """Add doubt of the position, and of the attitude about that position."""
        slope = np.zeros((6, 6))
        slope[POSITION, :3], slope[ROTATION, 3:], slope[POSITION, 3:] = np.eye(3), np.eye(3), skew(self._position)
        self._covariance[:6, :6] += slope * variances @ slope.T

    def _gate_shares(self) -> Array:
        nearness = (np.square(self._course.gate_corners.mean(axis=1) - self._position).sum(axis=1) + 0.1) ** -2.0
        return nearness / nearness.sum()


def _as_pose(error: Array) -> Pose:
    return Pose(rotation_from_vector(error[ROTATION]), error[POSITION])


def _tilt_variances(vio: Odometry) -> Array:
    return vio.pose_covariance.diagonal() * [0, 0, 0, 1, 1, 0]
