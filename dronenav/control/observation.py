"""What the race policy sees and what its actions mean, alike in training and in flight."""

from typing import Any

import numpy as np

from dronenav.core.course import along_gate, offset_from_gate
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array, compiled

PERIOD = 0.02
"""Seconds between actions."""
IDLE_ACTION = np.array([-1.0, 0.0, 0.0, 0.0])
_FIXED_INPUTS = 39
_LENGTH, _SPEED, _RATE = 4.0, 8.0, 4.0  # These bring the inputs to about unit size.


def observation_size(gate_count: int) -> int:
    return _FIXED_INPUTS + gate_count


def command_scale(vehicle: Vehicle) -> Array:
    """Thrust and body rates are `(action - IDLE_ACTION) * scale`, for actions from -1 to 1."""
    return np.array([vehicle.max_thrust / 2, *vehicle.max_body_rates])


@compiled
def _put(out: Array, at: int, vector: Any, scale: float) -> int:
    for i in range(len(vector)):
        out[at + i] = vector[i] / scale
    return at + len(vector)


@compiled
def _in_body(rotation: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        rotation[0, 0] * x + rotation[1, 0] * y + rotation[2, 0] * z,
        rotation[0, 1] * x + rotation[1, 1] * y + rotation[2, 1] * z,
        rotation[0, 2] * x + rotation[1, 2] * y + rotation[2, 2] * z,
    )


@compiled
def observe(
    position: Array,
    velocity: Array,
    rotation: Array,
    rates: Array,
    last_actions: Array,
    gates: Array,
    next_gate: int,
    out: Array,
) -> None:
    """Fill `out` from a state in the map, the last two actions and the course's gate table."""
    gate, following = gates[next_gate], gates[(next_gate + 1) % len(gates)]
    at = _put(out, 0, _in_body(rotation, velocity[0], velocity[1], velocity[2]), _SPEED)
    at = _put(out, at, rates, _RATE)
    for ahead in (gate, following):
        towards = _in_body(rotation, ahead[0] - position[0], ahead[1] - position[1], ahead[2] - position[2])
        at = _put(out, at, towards, _LENGTH)
    through, left, up = offset_from_gate(gate, position)
    at = _put(out, at, (through, left, up), _LENGTH)
    # The last metres decide a passage, so they get inputs of their own.
    at = _put(out, at, (through / (1 + abs(through)), left / (1 + abs(left)), up / (1 + abs(up))), 0.5)
    at = _put(out, at, along_gate(gate, velocity[0], velocity[1], velocity[2]), _SPEED)
    for axis in range(3):
        at = _put(out, at, along_gate(gate, rotation[0, axis], rotation[1, axis], rotation[2, axis]), 1.0)
    at = _put(out, at, last_actions[0], 1.0)
    at = _put(out, at, last_actions[1], 1.0)
    out[at] = min(position[2], 3.0) - 1.5
    for index in range(len(gates)):
        out[_FIXED_INPUTS + index] = index == next_gate
