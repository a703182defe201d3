"""What a racing drone must not touch: the gates' frames, its own pad, and the hall around them."""

import math
from typing import NamedTuple

import numpy as np

from dronenav.core.course import Course, offset_from_gate
from dronenav.geometry.arrays import Array, compiled

GATE_THICKNESS = 0.05
PAD_WIDTH = 0.4
_ROOM_AROUND_GATES = np.array([5.0, 5.0, 3.5])


class Hall(NamedTuple):
    gates: Array
    half_opening: float
    half_outer: float
    low: Array
    high: Array
    """With `low`, the corners of the free space."""


def hall_around(course: Course) -> Hall:
    places = np.array([place.position for place in (course.start, *course.gates)])
    low, high = places.min(axis=0) - _ROOM_AROUND_GATES, places.max(axis=0) + _ROOM_AROUND_GATES
    low[2] = 0.0
    return Hall(course.gate_table, course.gate_size.opening / 2, course.gate_size.outer / 2, low, high)


@compiled
def distance_to_gates(hall: Hall, position: Array) -> float:
    nearest = math.inf
    for gate in hall.gates:
        through, left, up = offset_from_gate(gate, position)
        inside = max(hall.half_opening - max(abs(left), abs(up)), 0.0)
        beside, above = max(abs(left) - hall.half_outer, 0.0), max(abs(up) - hall.half_outer, 0.0)
        ahead = max(abs(through) - GATE_THICKNESS / 2, 0.0)
        nearest = min(nearest, inside**2 + beside**2 + above**2 + ahead**2)
    return math.sqrt(nearest)


@compiled
def distance_to_walls(hall: Hall, position: Array) -> float:
    """The floor and the ceiling count too."""
    nearest = math.inf
    for axis in range(3):
        nearest = min(nearest, position[axis] - hall.low[axis], hall.high[axis] - position[axis])
    return nearest


@compiled
def sinks_into_pad(start: Array, position: Array) -> bool:
    """Whether the vehicle is over its pad, and lower than it stood there."""
    over = max(abs(position[0] - start[0]), abs(position[1] - start[1])) < PAD_WIDTH
    return over and position[2] < start[2] - 0.01
