"""A geometric controller, which stops the drone from any attitude, holds it, and moves it gently."""

import math
from typing import Any

import numpy as np

from dronenav.core.messages import Odometry
from dronenav.core.schema import Vector3
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.pose import GRAVITY, UP
from dronenav.geometry.rotations import rotation_between, vector_from_rotation, yaw_of

POSITION_GAIN = 1.5
_VELOCITY_GAIN, _INTEGRAL_GAIN, _TILT_GAIN, _YAW_GAIN = 4.0, 2.0, 11.0, 2.5
_MAX_SPEED, _MAX_YAW_RATE, _MAX_DISTURBANCE = 1.2, 1.5, 4.0
_MAX_TILT = math.radians(72)
_THRUST_RESERVE = 0.1
_MIN_LIFT = 0.2 * GRAVITY
_LAG = 0.07  # Until the rotors follow a new command.
_TURNING_TIME = 0.22  # To point the thrust against the motion.
_SETTLING_TIME = 1.3 / _VELOCITY_GAIN
_STOPPED_BELOW, _TRACKING_WITHIN = 0.5, 1.5


def shortened(vector: Array, limit: float) -> Array:
    length = math.hypot(*vector)
    return vector * (limit / length) if length > limit else vector


class VelocityControl:
    def __init__(self, max_thrust: float) -> None:
        self._max_thrust = _usable(max_thrust)
        self._disturbance = np.zeros(3)

    def command(
        self, odometry: Odometry, velocity: Array, yaw: float, dt: float, push: Array | float = 0.0
    ) -> tuple[float, Array]:
        """The thrust and body rates that bring the drone to this velocity and heading. `push` is known to be needed."""
        rotation = odometry.pose.rotation
        error = velocity - rotation @ odometry.velocity
        if math.hypot(*error) < _TRACKING_WITHIN:
            self._disturbance = shortened(self._disturbance + _INTEGRAL_GAIN * dt * error, _MAX_DISTURBANCE)

        # Height comes first, and braking gets the thrust that is left.
        force = _VELOCITY_GAIN * error + self._disturbance + push + GRAVITY * UP
        force[2] = min(max(force[2], _MIN_LIFT), self._max_thrust)
        force[:2] = shortened(force[:2], _sideways(self._max_thrust, force[2]))

        rates = _TILT_GAIN * vector_from_rotation(rotation_between(UP, force @ rotation))
        turn = _YAW_GAIN * math.remainder(yaw - yaw_of(rotation), math.tau)
        rates[2] = min(max(turn, -_MAX_YAW_RATE), _MAX_YAW_RATE)
        # While it is still turning, the thrust keeps the height as far as that does not push it the wrong way.
        for_height = force[2] / rotation[2, 2] if rotation[2, 2] > 0.05 else 0.0
        return min(for_height, max(float(force @ rotation[:, 2]), 1.4 * force[2]), self._max_thrust), rates


@compiled
def stopping_point(position: Any, velocity: Any, acceleration: Any, max_thrust: float, drag: float) -> Vector3:
    """About where braking now would end. `drag` is in m/s² for each m/s."""
    x, y = velocity[0] + _LAG * acceleration[0], velocity[1] + _LAG * acceleration[1]
    z, speed = velocity[2] + _LAG * acceleration[2], math.sqrt(x * x + y * y)
    braking = _sideways(_usable(max_thrust), GRAVITY) + drag * speed
    level = max(_TURNING_TIME + speed / braking / 2, _SETTLING_TIME)
    upward = max(_TURNING_TIME / 2 + abs(z) / GRAVITY / 2, _SETTLING_TIME)
    return position[0] + level * x, position[1] + level * y, position[2] + upward * z


@compiled
def _usable(max_thrust: float) -> float:
    return max((1 - _THRUST_RESERVE) * max_thrust, 1.05 * GRAVITY)


@compiled
def _sideways(thrust: float, lift: float) -> float:
    return min(math.sqrt(thrust**2 - lift**2), max(lift, GRAVITY) * math.tan(_MAX_TILT))


class Station:
    """Brakes at the height where it takes over, and then keeps to the place where the drone came to rest."""

    def __init__(self, odometry: Odometry) -> None:
        self.place, self.yaw = odometry.pose.position.copy(), yaw_of(odometry.pose.rotation)
        self.braking = True

    def velocity(self, odometry: Odometry) -> Array:
        if self.braking:
            self.place[:2], self.yaw = odometry.pose.position[:2], yaw_of(odometry.pose.rotation)
            self.braking = math.hypot(*odometry.velocity) > _STOPPED_BELOW
        return shortened(POSITION_GAIN * (self.place - odometry.pose.position), _MAX_SPEED)
