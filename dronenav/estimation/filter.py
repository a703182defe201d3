"""One extended Kalman filter over the IMU's state and the landmarks in view.

Pose errors are right-invariant. A landmark is a ray and an inverse depth from its anchor, the camera's pose when
it was first seen. Moving everything at once then changes no measurement, whatever the estimate, so the
filter never comes to believe that it knows its yaw or its position.

The error state is the core, then six numbers for each anchor, then three for each landmark.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dtrtri

from dronenav.core.rig import ImuNoise
from dronenav.estimation.inertial import BIAS, INERTIAL, POSITION, ROTATION, VELOCITY, ImuBuffer, Motion, propagate
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector, skew

_MOUNT, _TIME_OFFSET, _CORE = slice(15, 18), 18, 19
_START_STDDEV = np.array([0.15, 0.15, 0.0] + [0.0] * 3 + [1.0] * 3 + [0.02] * 3 + [0.15] * 3 + [0.005] * 3 + [0.008])
_OUTLIER_SCORE = 3.5
_SLOW = 0.3  # m/s, below which the speed says little of the scale.


class VioFilter:
    def __init__(self, motion: Motion, noise: ImuNoise, doubt: float = 1.0) -> None:
        """`doubt` scales that of a blind guess at the tilt, the velocity and the gyroscope's bias."""
        self.motion = motion
        self.bias, self.time_offset = np.zeros(6), 0.0
        """Seconds by which images are taken later than the calibration says."""
        root = np.diag(np.r_[doubt * _START_STDDEV[:12], _START_STDDEV[12:]])
        root[POSITION] += skew(motion.pose.position) @ root[ROTATION]  # It is tilted about itself, not the origin.
        self.covariance = root @ root.T
        self._mount_error = np.eye(3)
        self._anchors: list[Pose] = []
        self._landmarks = np.empty((0, 3))
        self._anchor_of, self._first_rays = np.empty(0, int), np.empty((0, 2))
        self._noise = noise.densities

    @property
    def rig_pose(self) -> Pose:
        """The IMU's pose as the cameras have it: with the calibration, it gives their true poses."""
        return Pose(self.motion.pose.rotation @ self._mount_error, self.motion.pose.position)

    @property
    def camera_pose(self) -> Pose:
        return self._anchors[-1]

    def propagate(self, imu: ImuBuffer, stamp: int) -> None:
        self.motion, transition, noise = propagate(self.motion, imu, self.bias, self._noise, stamp)
        self.covariance[:INERTIAL] = transition @ self.covariance[:INERTIAL]
        self.covariance[:, :INERTIAL] = self.covariance[:, :INERTIAL] @ transition.T
        self.covariance[:INERTIAL, :INERTIAL] += noise
        # No update damps the asymmetry that rounding leaves. It grows as time cubed, and is fatal within minutes.
        self.covariance = (self.covariance + self.covariance.T) / 2

    def add_anchor(self, imu_from_camera: Pose, imu: ImuBuffer) -> None:
        """Take the camera's present pose into the state. Measurements and new landmarks refer to it."""
        pose, size, at = self.motion.pose, len(self.covariance), self._first_landmark
        jacobian = np.eye(6, _CORE)
        jacobian[:, _MOUNT] = np.vstack([pose.rotation, skew(pose.position) @ pose.rotation])
        spin = pose.rotation @ (imu.at(self.motion.stamp) - self.bias)[:3]
        jacobian[ROTATION, _TIME_OFFSET] = spin
        jacobian[POSITION, _TIME_OFFSET] = self.motion.velocity + skew(pose.position) @ spin
        cross = jacobian @ self.covariance[:_CORE]
        self.covariance = np.block([[self.covariance, cross.T], [cross, cross[:, :_CORE] @ jacobian.T]])
        self._select(np.r_[:at, size : size + 6, at:size])
        self._anchors.append(self.rig_pose @ imu_from_camera)

    def add_landmarks(self, rays: Array, nearness: Array, ray_stddev: float, nearness_stddev: Array) -> None:
        stddev = np.column_stack([np.full((len(rays), 2), ray_stddev), nearness_stddev]).ravel()
        size = len(self.covariance)
        grown = np.diag(np.r_[np.zeros(size), stddev**2])
        grown[:size, :size] = self.covariance
        self.covariance = grown
        self._landmarks = np.vstack([self._landmarks, np.column_stack([rays[:, :2], nearness])])
        self._first_rays = np.vstack([self._first_rays, rays[:, :2]])
        self._anchor_of = np.r_[self._anchor_of, np.full(len(rays), len(self._anchors) - 1)]

    def keep_landmarks(self, keep: Array) -> None:
        """Forget the others, and every earlier anchor that is left with none."""
        used = np.zeros(len(self._anchors), bool)
        used[self._anchor_of[keep]] = used[-1] = True
        self._select(np.flatnonzero(np.r_[np.ones(_CORE, bool), used.repeat(6), keep.repeat(3)]))
        self._anchors = [anchor for anchor, is_used in zip(self._anchors, used, strict=True) if is_used]
        self._landmarks, self._anchor_of = self._landmarks[keep], (used.cumsum() - 1)[self._anchor_of[keep]]
        self._first_rays = self._first_rays[keep]

    @property
    def slides(self) -> Array:
        """How far each landmark's ray has had to move since it was first seen."""
        return np.linalg.norm(self._landmarks[:, :2] - self._first_rays, axis=1)

    def landmarks_in_camera(self) -> tuple[Array, Array]:
        """Each landmark's inverse depth in the newest anchor, and the deviation of that."""
        scale = self._project(self._landmarks)[0][:, 2]
        variance = self.covariance.diagonal()[self._first_landmark + 2 :: 3]
        return self._landmarks[:, 2] / scale, np.sqrt(variance) / np.abs(scale)

    def update(self, rays: Array, seen: Array, stddev: float, drift: float, one_camera: bool = False) -> Array:
        """Correct the state with the rays of the landmarks that were `seen`, and say which of them fit.

        A tracked patch slides a little from frame to frame, so each ray first wanders by `drift`.
        """
        wandering = self._first_landmark + np.flatnonzero(np.tile([True, True, False], len(seen)))
        self.covariance[wandering, wandering] += drift**2
        fit, residual, jacobian, shift = self._linearise(rays[:, :2], seen, stddev)
        if not fit.any():
            return fit
        linearised = self._scaling(shift)
        if one_camera:
            self._carry_scale_error(linearised - self._scaling())
        cross = _sparse_product(jacobian, self.covariance)
        innovation = _sparse_product(jacobian, cross.T.copy()) + stddev**2 * np.eye(len(residual))

        inliers = _inliers(residual, innovation)
        fit[fit] = inliers
        if fit.any():
            rows = inliers.repeat(2)
            root = np.linalg.cholesky(innovation[np.ix_(rows, rows)])
            whitened = solve_triangular(root, np.c_[cross[rows], residual[rows]], lower=True, check_finite=False)
            gain = np.ascontiguousarray(whitened[:, :-1])
            self.covariance -= gain.T @ gain
            self._correct(whitened[:, -1] @ gain)
        if one_camera:
            self._carry_scale_error(self._scaling() - linearised)
        return fit

    def stand_still(self, stddev: float) -> None:
        """Correct the state with a velocity of zero."""
        cross = self.covariance[VELOCITY]
        gain = np.linalg.solve(cross[:, VELOCITY] + stddev**2 * np.eye(3), cross)
        self.covariance = self.covariance - cross.T @ gain
        self._correct(-self.motion.velocity @ gain)

    @property
    def _first_landmark(self) -> int:
        return _CORE + 6 * len(self._anchors)

    def _select(self, indices: Array) -> None:
        self.covariance = self.covariance.take(indices, axis=0).take(indices, axis=1)

    def _linearise(self, rays: Array, seen: Array, stddev: float) -> tuple[Array, ...]:
        """Which landmarks can be measured, their residuals, the Jacobian of those, and how far each depth is shifted.

        A guessed depth would teach the filter a wrong scale, so each landmark is linearised at the
        depth that its new ray speaks for.
        """
        index = np.arange(len(seen))
        columns = self._first_landmark + 3 * index + 2
        points, jacobian = self._project(self._landmarks)
        slope, variance = jacobian[index, :, columns], self.covariance.diagonal()[columns]
        residual = np.where(seen[:, None], rays - points[:, :2] / points[:, 2:], 0)
        shift = variance * (slope * residual).sum(axis=1) / (variance * (slope**2).sum(axis=1) + 4 * stddev**2)

        points, jacobian = self._project(self._landmarks + shift[:, None] * [0, 0, 1])
        residual = rays - points[:, :2] / points[:, 2:] + shift[:, None] * jacobian[index, :, columns]
        usable = seen & (points[:, 2] > 0)
        return usable, residual[usable].ravel(), jacobian[usable].reshape(-1, len(self.covariance)), shift

    def _scaling(self, shift: Array | float = 0.0) -> Array:
        """The error state if the whole world were larger, with the inverse depths taken `shift` further."""
        direction, first = np.zeros(len(self.covariance)), self._first_landmark
        direction[POSITION], direction[VELOCITY] = self.motion.pose.position, self.motion.velocity
        direction[_CORE:first].reshape(-1, 6)[:, POSITION] = [anchor.position for anchor in self._anchors]
        direction[first + 2 :: 3] = -self._landmarks[:, 2] - shift
        return direction

    def _carry_scale_error(self, stretch: Array) -> None:
        """The covariance must follow a change of `_scaling`, or one camera seems to see the scale, and it runs away."""
        scale_error = self.motion.velocity / (self.motion.velocity @ self.motion.velocity + _SLOW**2)
        cross = scale_error @ self.covariance[VELOCITY]
        cross += cross[VELOCITY] @ scale_error / 2 * stretch
        self.covariance += np.array([stretch, cross]).T @ np.array([cross, stretch])

    def _project(self, landmarks: Array) -> tuple[Array, Array]:
        rotations = np.array([anchor.rotation for anchor in self._anchors])
        positions = np.array([anchor.position for anchor in self._anchors])
        return _project(rotations, positions, landmarks, self._anchor_of)

    def _correct(self, error: Array) -> None:
        def corrected(pose: Pose, at: int) -> Pose:
            return Pose(rotation_from_vector(error[at : at + 3]), error[at + 3 : at + 6]) @ pose

        velocity = rotation_from_vector(error[ROTATION]) @ self.motion.velocity + error[VELOCITY]
        self.motion = Motion(self.motion.stamp, corrected(self.motion.pose, 0), velocity)
        self.bias, self.time_offset = self.bias + error[BIAS], self.time_offset + error[_TIME_OFFSET]
        self._mount_error = rotation_from_vector(error[_MOUNT]) @ self._mount_error
        self._anchors = [corrected(anchor, _CORE + 6 * index) for index, anchor in enumerate(self._anchors)]
        self._landmarks += error[self._first_landmark :].reshape(-1, 3)


def _inliers(residual: Array, innovation: Array) -> Array:
    """Test each measurement against what the prior and all the others together predict for it."""
    whitener = dtrtri(np.linalg.cholesky(innovation), lower=True)[0]
    information = whitener.T @ whitener
    inliers = np.ones(len(residual) // 2, bool)
    while inliers.any():
        scores = np.abs(information @ residual) / np.sqrt(np.abs(information.diagonal()) + 1e-12)
        worst = int(np.argmax(scores * inliers.repeat(2))) // 2
        rows = slice(2 * worst, 2 * worst + 2)
        if scores[rows].max() < _OUTLIER_SCORE or not inliers[worst]:
            break
        inliers[worst] = False
        information -= information[:, rows] @ np.linalg.solve(information[rows, rows], information[rows])
    return inliers


@compiled
def _sparse_product(sparse: Array, dense: Array) -> Array:
    product = np.zeros((len(sparse), dense.shape[1]))
    for row in range(len(sparse)):
        for k in range(len(dense)):
            factor = sparse[row, k]
            if factor != 0:
                for column in range(dense.shape[1]):
                    product[row, column] += factor * dense[k, column]
    return product


@compiled
def _project(rotations: Array, positions: Array, landmarks: Array, anchor_of: Array) -> tuple[Array, Array]:
    """The landmarks in the newest anchor, each times its inverse depth, and their rays' Jacobian."""
    newest, first_landmark = len(rotations) - 1, _CORE + 6 * len(rotations)
    points = np.empty((len(landmarks), 3))
    jacobian = np.zeros((len(landmarks), 2, first_landmark + 3 * len(landmarks)))
    to_camera = rotations[newest].T.copy()
    for i, anchor in enumerate(anchor_of):
        x, y, nearness = landmarks[i]
        in_world = rotations[anchor] @ np.array((x, y, 1.0)) + nearness * positions[anchor]
        point = to_camera @ (in_world - nearness * positions[newest])
        lens = np.array(((1.0, 0.0, -point[0] / point[2]), (0.0, 1.0, -point[1] / point[2]))) / point[2]
        by_shift = lens @ to_camera
        by_turn, by_ray = by_shift @ skew(in_world), by_shift @ rotations[anchor]
        by_nearness = by_shift @ (positions[anchor] - positions[newest])
        for axis in range(3):
            points[i, axis] = point[axis]
            for row in range(2):
                for column, sign in ((_CORE + 6 * anchor + axis, 1.0), (_CORE + 6 * newest + axis, -1.0)):
                    jacobian[i, row, column] -= sign * by_turn[row, axis]
                    jacobian[i, row, column + 3] += sign * nearness * by_shift[row, axis]
                jacobian[i, row, first_landmark + 3 * i + axis] = by_ray[row, axis] if axis < 2 else by_nearness[row]
    return points, jacobian
