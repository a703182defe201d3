"""A race course, in the `map` frame: metres, z up, the ground at z = 0."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from dronenav.core.files import find_config, read_yaml
from dronenav.core.schema import Schema, Vector3, parse
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_yaw


@dataclass(frozen=True)
class Place(Schema):
    position: Vector3
    yaw_deg: float

    @property
    def pose(self) -> Pose:
        return Pose(rotation_from_yaw(math.radians(self.yaw_deg)), np.array(self.position, dtype=float))


@dataclass(frozen=True)
class GateSize(Schema):
    opening: PositiveFloat
    outer: PositiveFloat

    def __post_init__(self) -> None:
        if self.outer <= self.opening:
            raise ValueError("outer must be larger than opening")

    @property
    def corners(self) -> Array:
        """The opening's corners in the gate's frame, clockwise from top left as one flies in."""
        return self.opening / 2 * np.array([[0, 1, 1], [0, -1, 1], [0, -1, -1], [0, 1, -1]])


@dataclass(frozen=True)
class Course(Schema):
    """Square, upright gates, each passed along its yaw. A race ends at the first after `laps` laps."""

    start: Place
    laps: Annotated[int, Field(ge=1, le=100)]
    gate_size: GateSize
    gates: Annotated[tuple[Place, ...], Field(min_length=2, max_length=100)]
    version: Literal[1] = 1

    @property
    def passages(self) -> int:
        return self.laps * len(self.gates) + 1

    @cached_property
    def gate_corners(self) -> Array:
        """The corners of every opening in the map, as (gates, 4, 3)."""
        return np.array([gate.pose.apply(self.gate_size.corners) for gate in self.gates])

    @cached_property
    def gate_table(self) -> Array:
        """For compiled code, a row for each gate: x, y, z, and the cosine and sine of its yaw."""
        return np.array([[*gate.position, *gate.pose.rotation[:2, 0]] for gate in self.gates])


def load_course(name_or_path: str | Path) -> Course:
    path = find_config("courses", name_or_path)
    return parse(Course, read_yaml(path), path)


@compiled
def along_gate(gate: Array, x: float, y: float, z: float) -> Vector3:
    """A vector of the map, in the axes of a row of the gate table: through, left and up."""
    return gate[3] * x + gate[4] * y, gate[3] * y - gate[4] * x, z


@compiled
def offset_from_gate(gate: Array, position: Array) -> Vector3:
    return along_gate(gate, position[0] - gate[0], position[1] - gate[1], position[2] - gate[2])


@compiled
def crossing_offset(gate: Array, before: Array, after: Array) -> float:
    """How far off centre, sideways or vertically, a move crosses the gate's plane forwards; else inf."""
    x0, y0, z0 = offset_from_gate(gate, before)
    x1, y1, z1 = offset_from_gate(gate, after)
    if not x0 < 0 <= x1:
        return math.inf
    share = x0 / (x0 - x1)
    return max(abs(y0 + share * (y1 - y0)), abs(z0 + share * (z1 - z0)))
