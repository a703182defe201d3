"""Whether the drone is in the air. Betaflight does not say, and ArduPilot says so at any thrust."""

import math

from dronenav.core.messages import AutopilotStatus, Odometry
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY

_FLYING_THRUST, _RESTING_THRUST = 0.8 * GRAVITY, 0.65 * GRAVITY
_RESTING_SPEED = 1.5
_SMOOTHING, _RESTING_TIME = 0.08, 0.3


class GroundDetector:
    """On the ground the accelerometer reads a weight that the rotors are not carrying."""

    def __init__(self) -> None:
        self.airborne = False
        self._thrust, self._force, self._resting_for = 0.0, GRAVITY, 0.0

    def update(self, autopilot: AutopilotStatus, reading: Array | None, state: Odometry | None, dt: float) -> None:
        share = min(dt / _SMOOTHING, 1.0)
        if math.isfinite(autopilot.thrust):
            self._thrust += share * (autopilot.thrust - self._thrust)
        if reading is not None:
            self._force += share * (reading[5] - self._force)
        still = reading is not None and (state is None or math.hypot(*state.velocity) < _RESTING_SPEED)
        resting = still and self._thrust < _RESTING_THRUST and self._force > 0.85 * GRAVITY
        self._resting_for = self._resting_for + dt if resting else 0.0
        lifted = self.airborne or self._thrust > _FLYING_THRUST
        self.airborne = autopilot.armed and lifted and self._resting_for < _RESTING_TIME
