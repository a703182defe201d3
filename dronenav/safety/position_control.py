"""A geometric controller, which stops the drone from any attitude and holds it there."""

import math

import numpy as np

from dronenav.core.messages import Odometry
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY, UP
from dronenav.geometry.rotations import rotation_between, vector_from_rotation, yaw_of

_POSITION_GAIN, _VELOCITY_GAIN, _INTEGRAL_GAIN = 1.5, 4.0, 2.0
_TILT_GAIN, _YAW_GAIN = 10.0, 2.0
_MAX_SPEED = 2.0
_MAX_DISTURBANCE = 2.0
_MAX_TILT = math.radians(65)
_THRUST_RESERVE = 0.15
_STOPPED_BELOW = 0.5


def rates_towards(rotation: Array, direction: Array) -> Array:
    """The body rates that turn the thrust to `direction` the shortest way."""
    return _TILT_GAIN * vector_from_rotation(rotation_between(UP, direction @ rotation))


class PositionHold:
    """Brakes at the height where it takes over, and stays where it comes to rest."""

    def __init__(self, vehicle: Vehicle, odometry: Odometry) -> None:
        self._max_thrust = max((1 - _THRUST_RESERVE) * vehicle.max_thrust, GRAVITY)
        self._target, self._yaw = odometry.pose.position.copy(), yaw_of(odometry.pose.rotation)
        self._braking = True
        self._disturbance = np.zeros(3)

    def command(self, odometry: Odometry, dt: float) -> tuple[float, Array]:
        rotation, position = odometry.pose.rotation, odometry.pose.position
        velocity = rotation @ odometry.velocity
        if self._braking:
            self._target[:2], self._yaw = position[:2], yaw_of(rotation)
            self._braking = math.hypot(*velocity[:2]) > _STOPPED_BELOW
        error = _shortened(_POSITION_GAIN * (self._target - position), _MAX_SPEED) - velocity
        if not self._braking:
            self._disturbance = _shortened(self._disturbance + _INTEGRAL_GAIN * dt * error, _MAX_DISTURBANCE)

        # Height comes first; braking gets the thrust that is left.
        force = _VELOCITY_GAIN * error + self._disturbance + GRAVITY * UP
        force[2] = min(max(force[2], GRAVITY / 3), self._max_thrust)
        spare = min(math.sqrt(self._max_thrust**2 - force[2] ** 2), force[2] * math.tan(_MAX_TILT))
        force[:2] = _shortened(force[:2], spare)

        rates = rates_towards(rotation, force)
        rates[2] = _YAW_GAIN * math.remainder(self._yaw - yaw_of(rotation), math.tau)
        return float(force @ rotation[:, 2]), rates


def _shortened(vector: Array, limit: float) -> Array:
    length = math.hypot(*vector)
    return vector * (limit / length) if length > limit else vector
