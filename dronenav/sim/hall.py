"""What a drone must not touch: the gates' frames, the trees, its own pad, and the hall around them."""

import math
from typing import NamedTuple

import numpy as np

from dronenav.core.course import Course, offset_from_gate
from dronenav.geometry.arrays import Array, compiled

GATE_THICKNESS = 0.05
PAD_WIDTH = 0.4


class Hall(NamedTuple):
    gates: Array
    half_opening: float
    half_outer: float
    trees: Array
    low: Array
    high: Array
    """With `low`, the corners of the free space."""


def hall_around(course: Course) -> Hall:
    size, trees = course.gate_size, np.array(course.trees, float).reshape(-1, 3)
    return Hall(course.gate_table, size.opening / 2, size.outer / 2, trees, *course.free_space)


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
    """The ceiling counts too, and the floor does not."""
    nearest = hall.high[2] - position[2]
    for axis in range(2):
        nearest = min(nearest, position[axis] - hall.low[axis], hall.high[axis] - position[axis])
    return nearest


@compiled
def distance_to_trees(hall: Hall, position: Array) -> float:
    nearest = math.inf
    for x, y, radius in hall.trees:
        nearest = min(nearest, math.hypot(position[0] - x, position[1] - y) - radius)
    return nearest


@compiled
def sinks_into_pad(start: Array, position: Array) -> bool:
    """Whether the vehicle is over its pad, and lower than it stood there."""
    over = max(abs(position[0] - start[0]), abs(position[1] - start[1])) < PAD_WIDTH
    return over and position[2] < start[2] - 0.002
