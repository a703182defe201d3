"""What a course says that a drone must not touch: gates' frames, keep-out boxes and walls, for compiled code."""

import math
from typing import Any

import numpy as np

from dronenav.core.course import MAX_GATES, MAX_KEEP_OUTS, Course, offset_from_gate
from dronenav.core.schema import Vector3
from dronenav.geometry.arrays import compiled

GATE_THICKNESS = 0.05

HALL = np.dtype(
    [
        ("gate_count", "i8"),
        ("keep_out_count", "i8"),
        ("half_opening", "f8"),
        ("half_outer", "f8"),
        ("low", "f8", 3),  # With `high`, the corners of the free space.
        ("high", "f8", 3),
        ("gates", "f8", (MAX_GATES, 5)),  # x, y, z, and the cosine and sine of the yaw.
        ("keep_outs", "f8", (MAX_KEEP_OUTS, 2, 3)),
    ]
)
Hall = Any
"""One record of that type."""


def hall_of(course: Course) -> Hall:
    hall = np.zeros(1, HALL)[0]
    hall["gate_count"], hall["keep_out_count"] = len(course.gates), len(course.keep_out)
    hall["half_opening"], hall["half_outer"] = course.gate_size.opening / 2, course.gate_size.outer / 2
    hall["low"], hall["high"] = course.free_space
    for row, gate in zip(hall["gates"], course.gates, strict=False):
        row[:] = *gate.position, math.cos(math.radians(gate.yaw_deg)), math.sin(math.radians(gate.yaw_deg))
    for row, box in zip(hall["keep_outs"], course.keep_out, strict=False):
        row[:] = box.min, box.max
    return hall


@compiled
def length(vector: Any) -> float:
    return math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)


@compiled
def _into(value: float, low: float, high: float) -> float:
    return min(max(value, low), high) - value


@compiled
def to_nearest_gate(hall: Hall, point: Any, but: int = -1) -> Vector3:
    """The shortest way to any frame, that of one gate excepted."""
    best, nearest = (1e3, 0.0, 0.0), 1e6
    for index in range(hall.gate_count):
        gate = hall.gates[index]
        through, left, up = offset_from_gate(gate, point)
        x = _into(through, -GATE_THICKNESS / 2, GATE_THICKNESS / 2)
        y, z = _into(left, -hall.half_outer, hall.half_outer), _into(up, -hall.half_outer, hall.half_outer)
        if abs(up) <= abs(left) < hall.half_opening:
            y = math.copysign(hall.half_opening, left) - left
        elif abs(left) < abs(up) < hall.half_opening:
            z = math.copysign(hall.half_opening, up) - up
        if x * x + y * y + z * z < nearest and index != but:
            best, nearest = (gate[3] * x - gate[4] * y, gate[4] * x + gate[3] * y, z), x * x + y * y + z * z
    return best


@compiled
def to_nearest_keep_out(hall: Hall, point: Any) -> Vector3:
    best = (1e3, 0.0, 0.0)
    for index in range(hall.keep_out_count):
        box = hall.keep_outs[index]
        x, y = _into(point[0], box[0, 0], box[1, 0]), _into(point[1], box[0, 1], box[1, 1])
        way = (x, y, _into(point[2], box[0, 2], box[1, 2]))
        best = way if length(way) < length(best) else best
    return best


@compiled
def distance_to_walls(hall: Hall, point: Any) -> float:
    """The ceiling counts too, and the floor does not. It is negative outside."""
    nearest = hall.high[2] - point[2]
    for axis in range(2):
        nearest = min(nearest, point[axis] - hall.low[axis], hall.high[axis] - point[axis])
    return nearest
