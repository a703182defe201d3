"""Whether the drone is in the air. Betaflight does not say, and ArduPilot says so at any thrust."""

import math

from dronenav.core.messages import AutopilotStatus, Odometry
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY

_FLYING_THRUST, _RESTING_THRUST = 0.8 * GRAVITY, 0.65 * GRAVITY
_RESTING_SPEED, _CARRIED_BY_GROUND, _THRUST_ERROR_MEMORY = 1.5, 1.3, 2.0
_SMOOTHING, _RESTING_TIME = 0.08, 0.3


class GroundDetector:
    """On the ground the accelerometer reads a weight that the rotors are not carrying."""

    def __init__(self) -> None:
        self.airborne = False
        self._thrust, self._force, self._resting_for = 0.0, GRAVITY, 0.0
        self._thrust_error = 0.0
        self._settled = True  # After a landing, the thrust must fall before it can speak of a take-off.

    def update(
        self, autopilot: AutopilotStatus, reading: Array | None, state: Odometry | None, landing: bool, dt: float
    ) -> None:
        share = min(dt / _SMOOTHING, 1.0)
        if math.isfinite(autopilot.thrust):
            self._thrust += share * (autopilot.thrust - self._thrust)
        if reading is not None:
            self._force += share * (reading[5] - self._force)
        still = reading is not None and (state is None or math.hypot(*state.velocity) < _RESTING_SPEED)
        # A landing expects the ground, so less of the weight is enough.
        carried = self._force - self._thrust - self._thrust_error
        unloaded = self._thrust < _RESTING_THRUST or (landing and carried > _CARRIED_BY_GROUND)
        resting = still and unloaded and self._force > 0.85 * GRAVITY
        if self.airborne and not (resting or landing):
            self._thrust_error += carried * dt / _THRUST_ERROR_MEMORY
        self._resting_for = self._resting_for + dt if resting else 0.0
        if self.airborne and self._resting_for >= _RESTING_TIME:
            self._settled = False
        self._settled = self._settled or self._thrust < _RESTING_THRUST or not still
        lifted = self.airborne or (self._thrust > _FLYING_THRUST and self._settled)
        self.airborne = autopilot.armed and lifted and self._resting_for < _RESTING_TIME
