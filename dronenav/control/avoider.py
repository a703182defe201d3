"""The avoidance policy: a network says how far each manoeuvre of a fan is free, and the best is flown."""

import math
from typing import NamedTuple

import numpy as np

from dronenav.control.fan import SIGHT, Fan, Glimpse, directions
from dronenav.core.geofence import Geofence
from dronenav.core.network import Network
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY, UP

_BRAKING, _BRAKING_SHARE, _REACTION, _STOP_SHORT = 9.0, 0.55, 0.2, 0.9
_MAX_DETOUR = math.radians(65)
_MIN_HEIGHT = 0.8
_MIN_HORIZON = 10.0  # From any nearer, a doorway to one side seems too great a detour.
_TRIM = 0.03  # The fan is coarse up and down, so the climb may differ from its ray's by this much.
# What a manoeuvre costs: for being blocked, for being cramped, for its detour, its climb, and a change of mind.
_BLOCKED, _CRAMPED, _DETOUR, _CLIMB, _CHANGE = 3.0, 0.9, 1.4, 2.5, 0.35


class Choice(NamedTuple):
    direction: Array
    free: float
    """Metres."""


def safe_speed(free: float, max_thrust: float) -> float:
    """From which it could stop within a free distance."""
    braking = min(_BRAKING, _BRAKING_SHARE * math.sqrt(max_thrust**2 - GRAVITY**2))
    reaction = braking * _REACTION
    return math.sqrt(reaction**2 + 2 * braking * max(free - _STOP_SHORT, 0)) - reaction


class Avoider:
    def __init__(self, network: Network, fan: Fan, fence: Geofence) -> None:
        self._network, self._fan, self._fence = network, fan, fence
        self._previous = np.zeros(3)

    def choose(
        self, glimpse: Glimpse, position: Array, velocity: Array, heading: float, goal: Array, speed: float
    ) -> Choice:
        ways, distance = directions(heading), float(np.linalg.norm(goal - position))
        features, seen = self._fan.features(glimpse, position, velocity, ways)
        passable, roomy = SIGHT * self._network(features[None])[0][0].reshape(2, -1).clip(0, 1)
        # Whatever the network hopes, what has not been seen is not free.
        passable = np.minimum(passable, seen)

        horizon = min(max(1.1 * speed + 3, _MIN_HORIZON), SIGHT - 2)
        wanted = min(horizon, distance + _STOP_SHORT)
        level = (goal - position)[:2] @ [1, 1j]
        detour = np.abs(np.angle((ways[:, :2] @ [1, 1j]) / (level + 1e-9)))
        ahead = position + ways * min(horizon, distance, speed + 2)
        ideal_climb = (goal[2] - position[2]) / min(max(distance, 0.5), speed + 2)
        cost = (
            _BLOCKED * np.maximum(1 - passable / wanted, 0)
            + _CRAMPED * np.maximum(1 - np.minimum(roomy, passable) / wanted, 0)
            + _DETOUR * detour * (0.3 + detour)
            + _CLIMB * np.abs(ways[:, 2] - ideal_climb)
            + _CHANGE * (1 + np.linalg.norm(velocity) / 5) * np.linalg.norm(ways - self._previous, axis=1)
        )
        astray = ~self._fence.contains_each(ahead) | ((ahead[:, 2] < min(_MIN_HEIGHT, goal[2])) & (ways[:, 2] < 0))
        best = int(np.argmin(cost + 3 * astray + 10 * (detour > _MAX_DETOUR)))
        self._previous = ways[best]
        free = min(float(passable[best]), self._fence.distance_along(position, ways[best], SIGHT) + _STOP_SHORT)
        direction = ways[best] + UP * np.clip(ideal_climb - ways[best, 2], -_TRIM, _TRIM)
        return Choice(direction, free if detour[best] <= _MAX_DETOUR else 0.0)
