"""One unbroken run of VIO: features followed from frame to frame, and the filter that they feed."""

from dataclasses import dataclass, replace

import numpy as np

from dronenav.core.messages import ImuBias, Landmarks, Odometry, nanoseconds
from dronenav.core.rig import Rig, Side
from dronenav.core.schema import Schema, setting
from dronenav.core.stereo_input import Frame
from dronenav.estimation.filter import VioFilter
from dronenav.estimation.inertial import POSITION, ROTATION, VELOCITY, ImuBuffer, base_odometry
from dronenav.estimation.patches import find_features, pyramid_of
from dronenav.estimation.tracking import View, follow, triangulate
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import skew

_REFILL_BELOW = 0.8
_NEAR_DISPARITY, _FAR_SHARE = 2.5, 0.45
_REFILL_PAUSE = nanoseconds(0.09)
_MIN_LANDMARKS = 6
_LOST_AFTER = nanoseconds(1.0)
_DEPTH_GUESSES = np.array([0.0, -1.0, 1.0, 2.0])  # In deviations.
_MAX_GUESS_STEP, _UNKNOWN_NEARNESS = 0.2, 0.3
# A healthy filter rejects about one tracked feature in twenty, and one that has diverged, most.
_MAX_MISFIT, _MISFIT_MEMORY = 0.2, 10
_MAX_SLIDE, _MAX_SLIDE_PIXELS = 0.0025, 0.6
_REST_PIXELS, _REST_TIME, _REST_SPEED = 0.7, nanoseconds(0.4), 0.03


@dataclass(frozen=True)
class Tracking(Schema):
    landmarks: int = setting(60, "How many features are tracked at most.", ge=15, le=200)
    pixel_noise: float = setting(0.4, "Pixels of noise in a feature's place.", gt=0)
    disparity_noise: float = setting(0.15, "Pixels of noise in a feature's disparity.", gt=0)
    pixel_drift: float = setting(0.1, "Pixels that a tracked feature slides in a frame.", ge=0)


class Odometer:
    def __init__(self, estimator: VioFilter, tracking: Tracking, rig: Rig, imu: ImuBuffer) -> None:
        self.filter, self._tracking, self._rig, self._imu = estimator, tracking, rig, imu
        self.tracked_at = self._resting_since = estimator.motion.stamp
        self._view: View | None = None
        self._pixels = self._resting_at = np.empty((0, 2))
        self._misfit, self._refilled_at, self._refilled_to = 0.0, 0, 0

    @property
    def features(self) -> int:
        return len(self._pixels)

    @property
    def velocity_stddev(self) -> float:
        return float(np.sqrt(self.filter.covariance[VELOCITY, VELOCITY].trace()))

    def is_lost(self, stamp: int) -> bool:
        unbroken = self._imu.remembers(self.filter.motion.stamp)
        return not unbroken or stamp - self.tracked_at >= _LOST_AFTER or self._misfit >= _MAX_MISFIT

    def has_rested(self, stamp: int) -> bool:
        return self.tracked_at == stamp > self._resting_since + _REST_TIME

    def advance(self, frame: Frame, known: tuple[Array, Array] | None = None) -> None:
        """`frame` is stamped by the IMU's clock. `known` are pixels and their inverse depths, to begin with."""
        estimator, (side, image) = self.filter, next(iter(frame.images.items()))
        mounted = self._rig.cameras[side]
        nearness, spread = estimator.landmarks_in_camera() if self._view else (np.empty(0), np.empty(0))
        estimator.propagate(self._imu, frame.stamp)
        estimator.add_anchor(mounted.imu_from_camera, self._imu)
        view = View(mounted.camera, estimator.camera_pose, pyramid_of(image))

        fit = np.empty(0, bool)
        if self._view and self.features:
            guesses = np.maximum(nearness[:, None] + np.minimum(spread, _MAX_GUESS_STEP)[:, None] * _DEPTH_GUESSES, 0)
            pixels, seen = follow(self._view, view, self._pixels, guesses)
            noise, drift = self._tracking.pixel_noise / view.camera.fx, self._tracking.pixel_drift / view.camera.fx
            fit = estimator.update(view.camera.rays(pixels), seen, noise, drift, one_camera=len(frame.images) == 1)
            self._misfit += ((seen.sum() - fit.sum()) / max(seen.sum(), _MIN_LANDMARKS) - self._misfit) / _MISFIT_MEMORY
            # Where an edge crosses what is behind it, there is a corner that belongs to no point.
            fit &= estimator.slides < max(_MAX_SLIDE, _MAX_SLIDE_PIXELS / view.camera.fx)
            self._pixels, self._resting_at = pixels[fit], self._resting_at[fit]
        estimator.keep_landmarks(fit)
        if self.features >= _MIN_LANDMARKS:
            self.tracked_at = frame.stamp
        self._notice_rest(frame.stamp)
        self._view = view = replace(view, pose=estimator.camera_pose)

        if known:
            self._add_landmarks(view, *known, 1.5 * known[1] + 0.1)
        urgent = frame.stamp - self._refilled_at > _REFILL_PAUSE or self.features < _REFILL_BELOW * self._refilled_to
        if urgent and self.features < _REFILL_BELOW * self._tracking.landmarks:
            self._add_features(view, frame)
            self._refilled_at, self._refilled_to = frame.stamp, self.features

    def bias(self) -> ImuBias:
        return ImuBias(self.filter.motion.stamp, self.filter.bias[:3], self.filter.bias[3:])

    def landmarks(self) -> Landmarks:
        """Those whose depth is known."""
        assert self._view
        nearness, spread = self.filter.landmarks_in_camera()
        placed = nearness > 3 * spread
        points = self._view.camera.rays(self._pixels[placed]) / nearness[placed, None]
        return Landmarks(self.filter.motion.stamp, self._view.pose.apply(points))

    def _notice_rest(self, stamp: int) -> None:
        """One camera at rest sees no depth, and so nothing else would stop its velocity from drifting."""
        if (
            self.tracked_at < stamp
            or not self.features
            or np.median(np.abs(self._pixels - self._resting_at)) > _REST_PIXELS / 2
        ):
            self._resting_at, self._resting_since = self._pixels, stamp
        elif self.has_rested(stamp) and self.velocity_stddev > 2 * _REST_SPEED:
            self.filter.stand_still(_REST_SPEED)

    def _add_features(self, view: View, frame: Frame) -> None:
        wanted = self._tracking.landmarks - self.features
        pixels = find_features(view.pyramid, self._pixels, cells=5 * self._tracking.landmarks // 2)
        if not len(pixels):
            return
        if len(frame.images) == 2:
            right = self._rig.cameras[Side.RIGHT]
            pose = self.filter.rig_pose @ right.imu_from_camera
            other = View(right.camera, pose, pyramid_of(frame.images[Side.RIGHT]))
            nearness, good, disparity_scale = triangulate(view, other, pixels[: 2 * wanted])
            chosen = self._near_ones_first(nearness * disparity_scale, good, disparity_scale)
            if len(chosen) < wanted and len(pixels) > 2 * wanted:  # The search is costly, and the strongest mostly do.
                more = triangulate(view, other, pixels[2 * wanted :])
                nearness, good = np.r_[nearness, more[0]], np.r_[good, more[1]]
                chosen = self._near_ones_first(nearness * disparity_scale, good, disparity_scale)
            pixels, nearness = pixels[chosen[:wanted]], nearness[chosen[:wanted]]
            spread = np.full(len(pixels), self._tracking.disparity_noise / disparity_scale)
        else:
            pixels = pixels[:wanted]
            typical = np.median(self.filter.landmarks_in_camera()[0]) if self.features else _UNKNOWN_NEARNESS
            nearness = np.full(len(pixels), max(typical, 0.05))
            spread = 4 * (nearness + 0.1)  # So wide that many such guesses together say nothing of the scale.
        self._add_landmarks(view, pixels, nearness, spread)

    def _near_ones_first(self, disparities: Array, good: Array, disparity_scale: float) -> Array:
        """Far features say little of the speed, yet stay in view for long. So they may take only some of the places."""
        held = self.filter.landmarks_in_camera()[0] * disparity_scale if self.features else np.empty(0)
        room = max(round(_FAR_SHARE * self._tracking.landmarks) - np.count_nonzero(held < _NEAR_DISPARITY), 0)
        near = disparities >= _NEAR_DISPARITY
        return np.r_[np.flatnonzero(good & near), np.flatnonzero(good & ~near)[:room]]

    def _add_landmarks(self, view: View, pixels: Array, nearness: Array, spread: Array) -> None:
        self.filter.add_landmarks(
            view.camera.rays(pixels), nearness, self._tracking.pixel_noise / view.camera.fx, spread
        )
        self._pixels, self._resting_at = np.vstack([self._pixels, pixels]), np.vstack([self._resting_at, pixels])


def odometry_of(estimator: VioFilter, imu: ImuBuffer, base_from_imu: Pose) -> Odometry:
    """With the filter's covariance restated as ROS means it."""
    motion = replace(estimator.motion, pose=estimator.rig_pose)
    odometry = base_odometry(motion, (imu.at(motion.stamp) - estimator.bias)[:3], base_from_imu)
    by_pose, by_twist = np.zeros((2, 6, 9))
    by_pose[:3, ROTATION] = -skew(odometry.pose.position)
    by_pose[:3, POSITION] = by_pose[3:, ROTATION] = np.eye(3)
    by_twist[:3, VELOCITY] = odometry.pose.rotation.T
    errors = estimator.covariance[:9, :9]
    return replace(
        odometry, pose_covariance=by_pose @ errors @ by_pose.T, twist_covariance=by_twist @ errors @ by_twist.T
    )
