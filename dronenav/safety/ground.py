"""Whether the drone is in the air. Betaflight does not say, and ArduPilot says so at any thrust."""

import math

from dronenav.core.messages import AutopilotStatus, Odometry
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY

PROBING_THRUST = 0.45 * GRAVITY
_FLYING_THRUST, _RESTING_THRUST = 0.8 * GRAVITY, 0.6 * GRAVITY
_FALLING_WEIGHT = 0.5 * GRAVITY
_RESTING_SPEED = 1.5
_CARRIED_BY_GROUND = 1.2
_SMOOTHING, _THRUST_ERROR_MEMORY = 0.06, 2.0
_TOUCHING_TIME, _RESTING_TIME = 0.15, 0.3


class GroundDetector:
    """On the ground the accelerometer reads a weight that the rotors are not carrying."""

    def __init__(self) -> None:
        self.airborne = False
        self._thrust, self._force, self._thrust_error = 0.0, GRAVITY, 0.0
        self._weight = GRAVITY
        self._touching_for = self._resting_for = self._watched_for = 0.0

    @property
    def surely_down(self) -> bool:
        """It may have been started in mid-air, where idle thrust would drop the drone."""
        return not self.airborne and self._watched_for > _RESTING_TIME

    @property
    def may_be_touching(self) -> bool:
        """An error of the thrust map looks the same. Lowering the thrust tells: in the air the weight then goes."""
        return self._touching_for > _TOUCHING_TIME

    def update(self, autopilot: AutopilotStatus, reading: Array | None, state: Odometry | None, dt: float) -> None:
        share = min(dt / _SMOOTHING, 1.0)
        if math.isfinite(autopilot.thrust):
            self._thrust += share * (autopilot.thrust - self._thrust)
        if reading is not None:
            self._force += share * (reading[5] - self._force)
            self._weight += share * (math.hypot(*reading[3:]) - self._weight)
        self._watched_for += dt
        slow = state is None or math.hypot(*state.velocity) < _RESTING_SPEED
        supported = reading is not None and slow and abs(self._force / GRAVITY - 1) < 0.15

        carried = self._force - self._thrust - self._thrust_error
        self._touching_for = self._touching_for + dt if supported and carried > _CARRIED_BY_GROUND else 0.0
        self._resting_for = self._resting_for + dt if supported and self._thrust < _RESTING_THRUST else 0.0
        if self.airborne and not self._touching_for:
            self._thrust_error += carried * dt / _THRUST_ERROR_MEMORY
        lifted = self.airborne or self._thrust > _FLYING_THRUST or self._weight < _FALLING_WEIGHT
        self.airborne = autopilot.armed and lifted and self._resting_for < _RESTING_TIME
