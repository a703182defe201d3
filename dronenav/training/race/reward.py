"""What a racer earns in a step, in metres of progress."""

import math
from typing import Any

from dronenav.core.course import offset_from_gate
from dronenav.core.hall import length
from dronenav.geometry.arrays import Array, compiled

_CRASH = 6.0
_VIEW = 0.025
_JERK, _SPIN = 0.003, 0.004
_WAY_ROUND, _HEAD_ON = 2.5, math.radians(50)  # Metres for each radian beyond that.
_SPEEDING = 1.5
_CROWDING, _ROOM_TO_SPARE = 0.3, 0.6  # Of the fence.
_RACING_SPEED = 10.0


@compiled
def progress(gate: Array, next_gate: Array, before: Any, after: Any, passed: bool) -> float:
    """Every way round a lap sums to the same, so nothing is lost by cutting a corner."""
    return _way_to(gate, before) + (_way_to(next_gate, gate) if passed else 0.0) - _way_to(next_gate, after)


@compiled
def _way_to(gate: Array, point: Any) -> float:
    """From beside or behind a gate, there is also the way round to its front."""
    offset = offset_from_gate(gate, point)
    askew = math.atan2(math.hypot(offset[1], offset[2]), 0.2 - offset[0])
    return length(offset) + _WAY_ROUND * max(askew - _HEAD_ON, 0.0) * length(offset) / (length(offset) + 0.5)


@compiled
def reward(
    q: Any, actions: Array, race: Any, gate: Array, metres: float, room: float, camera_axis: Array, crashed: bool
) -> float:
    way = (gate[0] - q.position[0], gate[1] - q.position[1], gate[2] - q.position[2])
    alignment, jerk, spin = 0.0, 0.0, 0.0
    for axis in range(3):
        spin += actions[0, 1 + axis] ** 2
        for k in range(3):
            alignment += way[axis] * q.rotation[axis, k] * camera_axis[k]
    for k in range(4):
        jerk += (actions[0, k] - actions[1, k]) ** 2
    off_axis = math.acos(min(max(alignment / length(way), -1.0), 1.0))
    view = 0.0 if q.resting else (math.exp(-2 * off_axis**4) + 1 - off_axis / math.pi) / 2

    # Under a speed limit a metre is worth more, so that all races pay alike, and gentleness counts for more.
    slowness = max(_RACING_SPEED / race.speed_limit, 1.0)
    speeding = min(max(length(q.velocity) / race.speed_limit - 0.92, 0.0), 0.4)
    manners = _VIEW * min(slowness, 2.0) * view - slowness**1.5 * (_JERK * jerk + _SPIN * spin)
    crowding = _CROWDING * max(1 - room / _ROOM_TO_SPARE, 0.0) ** 2
    return slowness * metres + manners - crowding - _SPEEDING * speeding - _CRASH * crashed
