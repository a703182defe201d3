"""Dead reckoning from the IMU, and how its error grows.

Errors are right-invariant: the truth is the estimate turned by a small rotation about the origin, then shifted.
"""

from bisect import bisect_right
from collections import deque
from dataclasses import dataclass

import numpy as np

from dronenav.core.messages import SECOND, ImuSample, Odometry, nanoseconds
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.pose import GRAVITY, UP, Pose
from dronenav.geometry.rotations import rotation_from_vector, skew

MAX_GAP = nanoseconds(0.1)
"""Nothing is integrated across a longer silence of the IMU."""
_MAX_EXTRAPOLATION = nanoseconds(0.01)
_MAX_READING, _NO_READING = np.repeat([70.0, 32 * GRAVITY], 3), np.full(6, np.nan)
_MAX_REPEATS = 4
# Rotors shake an IMU far beyond the noise that it was calibrated with. Only a share of that fails to cancel out.
_VIBRATION_SHARE, _ROUGHNESS_SAMPLES = 0.5, 24
# An accelerometer that repeats a reading beyond this is at the end of its range, and the truth is anywhere past it.
_LOWEST_RANGE, _CLIPPED_NOISE = 1.9 * GRAVITY, 1.0

ROTATION, POSITION, VELOCITY, BIAS = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 15)
INERTIAL = 15
"""The parts of an error state, and their length together."""


@dataclass(frozen=True)
class Motion:
    """The IMU's pose, and its velocity in the same parent frame."""

    stamp: int
    pose: Pose
    velocity: Array

    def seen_from(self, new_from_parent: Pose) -> "Motion":
        return Motion(self.stamp, new_from_parent @ self.pose, new_from_parent.rotation @ self.velocity)


def base_odometry(motion: Motion, angular_velocity: Array, base_from_imu: Pose) -> Odometry:
    """How base_link moves, given how the IMU does."""
    pose, rates = motion.pose @ base_from_imu.inverse(), base_from_imu.rotation @ angular_velocity
    return Odometry(motion.stamp, pose, motion.velocity @ pose.rotation - skew(rates) @ base_from_imu.position, rates)


def imu_motion(odometry: Odometry, base_from_imu: Pose) -> Motion:
    """The reverse of `base_odometry`."""
    velocity = odometry.velocity + skew(odometry.angular_velocity) @ base_from_imu.position
    return Motion(odometry.stamp, odometry.pose @ base_from_imu, odometry.pose.rotation @ velocity)


class ImuBuffer:
    """The latest unbroken run of samples. A reading is six numbers: gyroscope, then accelerometer."""

    def __init__(self, length: int = 2000) -> None:
        self._stamps: deque[int] = deque(maxlen=length)
        self._readings: deque[Array] = deque(maxlen=length)
        self._repeats = 0
        _judge(_NO_READING, _NO_READING)  # Load the compiled loop now, and not with the first sample.
        self.clipped_at = 0
        """The last stamp at which the accelerometer was at the end of its range, or 0."""

    @classmethod
    def at_rest(cls) -> "ImuBuffer":
        """With one sample of zeros, to rehearse on."""
        imu = cls()
        imu.add(ImuSample(0, np.zeros(3), np.zeros(3)))
        return imu

    @property
    def newest(self) -> int:
        """The last stamp, or 0."""
        return self._stamps[-1] if self._stamps else 0

    def add(self, sample: ImuSample) -> bool:
        """False for a sample that is of no use: repeated, out of order, out of range, or of a stuck sensor."""
        reading = np.concatenate([sample.angular_velocity, sample.acceleration])
        in_range, repeated, clipped = _judge(reading, self._readings[-1] if self._readings else _NO_READING)
        if not in_range or (self._stamps and sample.stamp <= self._stamps[-1]):
            return False
        self._repeats = self._repeats + 1 if repeated else 0
        if clipped:
            self.clipped_at = sample.stamp
        if self._repeats > _MAX_REPEATS:
            return False
        if self._stamps and sample.stamp - self._stamps[-1] > MAX_GAP:
            self._stamps.clear()
            self._readings.clear()
        self._stamps.append(sample.stamp)
        self._readings.append(reading)
        return True

    def reaches(self, stamp: int) -> bool:
        return bool(self._stamps) and stamp <= self._stamps[-1] + _MAX_EXTRAPOLATION

    def remembers(self, stamp: int) -> bool:
        return bool(self._stamps) and self._stamps[0] <= stamp

    def between(self, start: int, end: int) -> tuple[Array, Array]:
        """Seconds since `start`, and readings: at both ends, and at every sample between them."""
        inner = range(bisect_right(self._stamps, start), bisect_right(self._stamps, end - 1))
        stamps = [start, *(self._stamps[index] for index in inner), end]
        readings = [self.at(start), *(self._readings[index] for index in inner), self.at(end)]
        return np.array([(stamp - start) / SECOND for stamp in stamps]), np.array(readings)

    def roughness(self, stamp: int) -> Array:
        """The density of white noise that would make the last readings before `stamp` as jagged as they are."""
        end = bisect_right(self._stamps, stamp)
        start = max(end - _ROUGHNESS_SAMPLES, 0)
        if end - start < 4:
            return np.zeros(6)
        period = (self._stamps[end - 1] - self._stamps[start]) / SECOND / (end - 1 - start)
        kinks = np.diff([self._readings[index] for index in range(start, end)], 2, axis=0)
        return np.sqrt(np.square(kinks).reshape(-1, 2, 3).mean(axis=(0, 2)) / 6 * period).repeat(3)

    def at(self, stamp: int) -> Array:
        after = bisect_right(self._stamps, stamp)
        before = max(after - 1, 0)
        if after in (0, len(self._stamps)) or self._stamps[before] == stamp:
            return self._readings[before]
        share = (stamp - self._stamps[before]) / (self._stamps[after] - self._stamps[before])
        return self._readings[before] + share * (self._readings[after] - self._readings[before])


@compiled
def _judge(reading: Array, previous: Array) -> tuple[bool, bool, bool]:
    """Whether it is in range, the same as the last, and clipped."""
    in_range, repeated, clipped = True, True, False
    for axis in range(6):
        in_range &= abs(reading[axis]) < _MAX_READING[axis]
        repeated &= reading[axis] == previous[axis]
        clipped |= axis >= 3 and _is_clipped(reading[axis], previous[axis])
    return in_range, repeated, clipped


@compiled
def _is_clipped(force: float, previous: float) -> bool:
    return force == previous and abs(force) > _LOWEST_RANGE


def dead_reckon(motion: Motion, imu: ImuBuffer, bias: Array | float, stamp: int) -> Motion:
    times, readings = imu.between(motion.stamp, stamp)
    rotation, velocity, position = integrate(
        motion.pose.rotation, motion.velocity, motion.pose.position, times, readings - bias
    )
    return Motion(stamp, Pose(rotation, position), velocity)


@compiled
def integrate(
    rotation: Array, velocity: Array, position: Array, times: Array, readings: Array
) -> tuple[Array, Array, Array]:
    """The trapezoid rule over readings that are free of bias."""
    rotation, velocity, position = rotation.copy(), velocity.copy(), position.copy()
    for i in range(len(times) - 1):
        dt = times[i + 1] - times[i]
        acceleration = rotation @ readings[i, 3:].copy()
        rotation = rotation @ rotation_from_vector((readings[i, :3] + readings[i + 1, :3]) * (dt / 2))
        acceleration = (acceleration + rotation @ readings[i + 1, 3:].copy()) / 2
        acceleration[2] -= GRAVITY
        position += (velocity + acceleration * (dt / 2)) * dt
        velocity += acceleration * dt
    return rotation, velocity, position


def propagate(motion: Motion, imu: ImuBuffer, bias: Array, densities: Array, stamp: int) -> tuple[Motion, Array, Array]:
    """Dead reckoning, with the transition and the noise of its error."""
    times, readings = imu.between(motion.stamp, stamp)
    densities = np.maximum(densities, np.r_[_VIBRATION_SHARE * imu.roughness(stamp), np.zeros(6)])
    rotation, velocity, position, transition, noise = _propagate(
        motion.pose.rotation, motion.velocity, motion.pose.position, times, readings - bias, densities
    )
    return Motion(stamp, Pose(rotation, position), velocity), transition, noise


@compiled
def _propagate(
    rotation: Array, velocity: Array, position: Array, times: Array, readings: Array, densities: Array
) -> tuple[Array, Array, Array, Array, Array]:
    transition, noise = np.eye(INERTIAL), np.zeros((INERTIAL, INERTIAL))
    for i in range(len(times) - 1):
        dt = times[i + 1] - times[i]
        rates, inputs = np.zeros((INERTIAL, INERTIAL)), np.zeros((INERTIAL, 12))
        by_gyro = np.vstack((rotation, skew(position) @ rotation, skew(velocity) @ rotation))
        falling = skew(-GRAVITY * UP)
        for axis in range(3):
            rates[3 + axis, 6 + axis] = inputs[9 + axis, 6 + axis] = inputs[12 + axis, 9 + axis] = 1.0
            for row in range(9):
                rates[row, 9 + axis] = inputs[row, axis] = -by_gyro[row, axis]
            for row in range(3):
                rates[6 + row, 12 + axis] = inputs[6 + row, 3 + axis] = -rotation[row, axis]
                rates[6 + row, axis] = falling[row, axis]
        step = np.eye(INERTIAL) + rates * dt + rates @ rates * (dt * dt / 2)
        inputs *= densities
        for axis in range(3):
            if _is_clipped(readings[i + 1, 3 + axis], readings[i, 3 + axis]):
                inputs[:, 3 + axis] *= max(_CLIPPED_NOISE / densities[3 + axis], 1.0)
        transition, noise = step @ transition, step @ noise @ step.T + inputs @ inputs.T * dt
        rotation, velocity, position = integrate(rotation, velocity, position, times[i : i + 2], readings[i : i + 2])
    return rotation, velocity, position, transition, noise
