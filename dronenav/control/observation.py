"""What the race policy sees and what its actions mean, alike in training and in flight."""

import math
from typing import Any

import numpy as np

from dronenav.control.position import stopping_point
from dronenav.control.traits import ORDINARY, scaled_traits
from dronenav.core.course import Course, along_gate, offset_from_gate
from dronenav.core.geofence import room_within_fence
from dronenav.core.hall import HALL, hall_of, length, to_nearest_gate, to_nearest_keep_out
from dronenav.core.schema import Vector3
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array, compiled

PERIOD = 0.02
"""Seconds between actions."""
IDLE_ACTION = np.array([-1.0, 0.0, 0.0, 0.0])
NO_SPEED_LIMIT, MIN_SPEED_LIMIT = 100.0, 2.0
GENERAL_INPUTS, _GATE_INPUTS = 87, 9
INPUTS = GENERAL_INPUTS + _GATE_INPUTS
"""The last name the next gate, which is of use only to a policy for one course."""
_LENGTH, _SPEED, _RATE = 4.0, 8.0, 4.0  # These bring the inputs to about unit size.
_LOOK_AHEAD, _THREAT_SECONDS = (0.1, 0.35), 0.7

RACE = np.dtype(
    [
        ("hall", HALL),
        ("speed_limit", "f8"),
        ("radius", "f8"),
        ("drag", "f8"),
        ("command_scale", "f8", 4),  # Thrust and body rates are (action - IDLE_ACTION) x this.
        ("traits", "f8", len(ORDINARY)),
    ]
)
Race = Any
"""One record of that type: all that stays the same during a race."""


def race_of(course: Course, vehicle: Vehicle, speed_limit: float = NO_SPEED_LIMIT) -> Race:
    scale, drag = (vehicle.max_thrust / 2, *vehicle.max_body_rates), min(vehicle.drag) / vehicle.mass
    return np.array([(hall_of(course), speed_limit, vehicle.radius, drag, scale, scaled_traits(vehicle))], RACE)[0]


@compiled
def observe(
    race: Race, next_gate: int, position: Any, velocity: Any, rotation: Array, rates: Any, actions: Array, out: Array
) -> None:
    """Fill `out` from a state in the map and the last two actions."""
    hall = race.hall
    gate, following = hall.gates[next_gate], hall.gates[(next_gate + 1) % hall.gate_count]
    at = _put(out, 0, _in_body(rotation, velocity), _SPEED)
    at = _put(out, at, rates, _RATE)
    at = _put(out, at, _in_body(rotation, _moved(gate, position, -1.0)), _LENGTH)
    at = _put(out, at, _in_body(rotation, _softened(_moved(following, position, -1.0), 12.0)), 0.3)
    through, left, up = offset_from_gate(gate, position)
    at = _put(out, at, (through, left, up), _LENGTH)
    # The last metres decide a passage, so they get inputs of their own.
    at = _put(out, at, (through / (1 + abs(through)), left / (1 + abs(left)), up / (1 + abs(up))), 0.5)
    at = _put(out, at, along_gate(gate, velocity[0], velocity[1], velocity[2]), _SPEED)
    for axis in range(3):
        at = _put(out, at, along_gate(gate, rotation[0, axis], rotation[1, axis], rotation[2, axis]), 1.0)
    at = _put(out, at, _softened(offset_from_gate(gate, following), 6.0), 0.4)
    at = _put(out, at, along_gate(gate, following[3], following[4], 0.0)[:2], 1.0)
    at = _put(out, at, _in_body(rotation, _miss(gate, position, velocity)), 0.4)
    at = _put(out, at, actions[0], 1.0)
    at = _put(out, at, actions[1], 1.0)
    at = _put_hazards(out, at, race, next_gate, position, velocity, rotation)

    excess = min(max(length(velocity) / race.speed_limit - 1, -0.5), 0.5)
    at = _put(out, at, (5 / race.speed_limit, 3 * excess, 5 * (hall.half_opening - race.radius - 0.55)), 1.0)
    at = _put(out, at, race.traits, 1.0)
    at = _put_threat(out, at, hall, next_gate, position, _moved((0.0, 0.0, 0.0), velocity, _THREAT_SECONDS), rotation)
    at = _put_threat(out, at, hall, next_gate, position, _moved(gate, position, -1.0), rotation)
    for index in range(at, INPUTS):
        out[index] = index - GENERAL_INPUTS == next_gate % _GATE_INPUTS


@compiled
def _put_hazards(out: Array, at: int, race: Race, next_gate: int, position: Any, velocity: Any, rotation: Array) -> int:
    """The floor, the other gates and the keep-out boxes on the way ahead, and how near the fence braking would end."""
    hall = race.hall
    lowest = position[2] + 0.2 * velocity[2]
    at = _put(out, at, (min(position[2], 3.0) - 1.5, 2 * max(1 - max(lowest - race.radius, 0.0), 0.0)), 1.0)
    for seconds in _LOOK_AHEAD:
        ahead = _moved(position, velocity, seconds)
        frame, box = to_nearest_gate(hall, ahead, next_gate), to_nearest_keep_out(hall, ahead)
        way = frame if length(frame) < length(box) else box
        nearness = max(1.5 - length(way), 0.0)
        at = _put(out, at, _in_body(rotation, _moved((0.0, 0.0, 0.0), way, nearness / (length(way) + 0.02))), 0.7)
        at = _put(out, at, (nearness,), 0.7)
    stop = stopping_point(position, velocity, (0.0, 0.0, 0.0), 2 * race.command_scale[0], race.drag)
    room = room_within_fence(hall, stop)
    inward = (
        room_within_fence(hall, (stop[0] + 0.5, stop[1], stop[2])) - room,
        room_within_fence(hall, (stop[0], stop[1] + 0.5, stop[2])) - room,
        room_within_fence(hall, (stop[0], stop[1], stop[2] + 0.5)) - room,
    )
    nearness = min(max(3.0 - room, 0.0), 3.5)
    at = _put(out, at, _in_body(rotation, _moved((0.0, 0.0, 0.0), inward, nearness)), 1.0)
    return _put(out, at, (nearness,), 1.5)


@compiled
def _put_threat(out: Array, at: int, hall: Any, next_gate: int, position: Any, leg: Any, rotation: Array) -> int:
    """The other gate most in the way of a straight leg: how much, how far along, to which side, and facing where."""
    worst, along, aside, facing = 0.0, 0.0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for index in range(hall.gate_count):
        gate = hall.gates[index]
        way = _moved(gate, position, -1.0)
        share = (way[0] * leg[0] + way[1] * leg[1] + way[2] * leg[2]) / (length(leg) ** 2 + 0.1)
        miss = _moved(way, leg, -min(share, 1.0))
        threat = (1 - length(miss) / (hall.half_outer + 1.6)) * min(5 * share, 1.0)
        if share > 0 and threat > worst and index != next_gate:
            side = math.copysign(1.0, gate[3] * leg[0] + gate[4] * leg[1])
            worst, along, aside, facing = threat, share, miss, (side * gate[3], side * gate[4], 0.0)
    at = _put(out, at, (worst, worst * (1 - min(along, 1.0))), 0.4)
    at = _put(out, at, _in_body(rotation, _moved((0.0, 0.0, 0.0), _softened(aside, 0.5), worst)), 0.25)
    return _put(out, at, _in_body(rotation, _moved((0.0, 0.0, 0.0), facing, worst)), 0.5)


@compiled
def _miss(gate: Array, position: Any, velocity: Any) -> Vector3:
    """The way to the gate's centre from where flying straight on would come nearest to it."""
    way = _moved(gate, position, -1.0)
    seconds = (way[0] * velocity[0] + way[1] * velocity[1] + way[2] * velocity[2]) / (length(velocity) ** 2 + 0.5)
    return _softened(_moved(way, velocity, -max(seconds, 0.0)), 1.5)


@compiled
def _put(out: Array, at: int, vector: Any, scale: float) -> int:
    for i in range(len(vector)):
        out[at + i] = vector[i] / scale
    return at + len(vector)


@compiled
def _moved(start: Any, way: Any, share: float) -> Vector3:
    return start[0] + share * way[0], start[1] + share * way[1], start[2] + share * way[2]


@compiled
def _softened(vector: Any, reach: float) -> Vector3:
    """Shorter than one, and half as long as that at `reach`."""
    return _moved((0.0, 0.0, 0.0), vector, 1 / (reach + length(vector)))


@compiled
def _in_body(rotation: Array, v: Any) -> Vector3:
    return (
        rotation[0, 0] * v[0] + rotation[1, 0] * v[1] + rotation[2, 0] * v[2],
        rotation[0, 1] * v[0] + rotation[1, 1] * v[1] + rotation[2, 1] * v[2],
        rotation[0, 2] * v[0] + rotation[1, 2] * v[1] + rotation[2, 2] * v[2],
    )
