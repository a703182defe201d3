"""Where the drone flies and what it is to do there, in the `map` frame: metres, z up, the ground at z = 0."""

import math
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from dronenav.core.errors import InputError
from dronenav.core.files import find_config, read_yaml
from dronenav.core.schema import Schema, Vector3, parse
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_yaw

MAX_GATES, MAX_KEEP_OUTS, _MAX_TREES = 100, 32, 2000
FENCE_MARGIN = 0.5
_ROOM_PER_METRE_TO_GOAL, _MOST_ROOM = 0.3, np.array([15.0, 15.0, 4.0])
_ROOM_AROUND_PLACES = np.array([6.0, 6.0, 3.5])


class Task(str, Enum):
    NONE = "none"
    RACE = "race"
    GOAL = "goal"
    EXPLORE = "explore"


@dataclass(frozen=True)
class Place(Schema):
    position: Vector3
    yaw_deg: float

    @classmethod
    def near(cls, position: Array | list[float], yaw: float) -> "Place":
        """Rounded as a file should have it. `yaw` is in radians."""
        x, y, z = (round(float(value), 2) for value in position)
        return cls((x, y, z), round(math.degrees(math.remainder(yaw, math.tau)), 1))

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
class Box(Schema):
    min: Vector3
    max: Vector3

    def __post_init__(self) -> None:
        if not np.less(self.min, self.max).all():
            raise ValueError("min must be less than max along every axis")

    def distance(self, points: Array) -> Array:
        return np.linalg.norm(points - points.clip(self.min, self.max), axis=-1)


@dataclass(frozen=True)
class Forest(Schema):
    """Obstacles that the simulator draws from the seed, between these x and these y."""

    x: tuple[float, float]
    y: tuple[float, float]
    kind: Literal["trunks", "branches", "doorways", "poles", "moving"] = "trunks"
    area_each: PositiveFloat = 25.0

    def __post_init__(self) -> None:
        if not (self.x[0] < self.x[1] and self.y[0] < self.y[1]):
            raise ValueError("x and y must each run from less to more")
        if np.ptp(self.x) * np.ptp(self.y) / self.area_each > _MAX_TREES:
            raise ValueError(f"it would have more than {_MAX_TREES} trees")


@dataclass(frozen=True)
class Course(Schema):
    """Gates make it a race, which ends at the first gate after `laps` laps. Each is passed along its yaw."""

    start: Place = Place((0.0, 0.0, 0.0), 0.0)
    laps: Annotated[int, Field(ge=1, le=100)] = 1
    gate_size: GateSize = GateSize(1.5, 1.98)
    gates: Annotated[tuple[Place, ...], Field(max_length=MAX_GATES)] = ()
    goal: Vector3 | None = None
    explore_s: PositiveFloat | None = None
    trees: Annotated[tuple[tuple[float, float, PositiveFloat], ...], Field(max_length=_MAX_TREES)] = ()
    """x, y and radius. Only the simulator is told of them, and of the forest."""
    forest: Forest | None = None
    bounds: Box | None = None
    keep_out: Annotated[tuple[Box, ...], Field(max_length=MAX_KEEP_OUTS)] = ()
    version: Literal[1] = 1

    def __post_init__(self) -> None:
        if sum(map(bool, (self.gates, self.goal, self.explore_s))) > 1:
            raise ValueError("a course has only one of gates, goal and explore_s")
        if len(self.gates) == 1:
            raise ValueError("a race needs at least two gates")
        low, high = self.free_space
        for place in self._places:
            if (place < low).any() or (place > high).any():
                raise ValueError(f"{place.tolist()} is under the ground or outside the bounds")
            if any(box.distance(place) == 0 for box in self.keep_out):
                raise ValueError(f"{place.tolist()} is inside a keep_out box")
            rooms = (*(place - low)[:2], *(high - place), *(box.distance(place) for box in self.keep_out))
            if min(rooms) < FENCE_MARGIN:
                raise ValueError(f"{place.tolist()} is within {FENCE_MARGIN} m of the bounds or a keep_out box")

    @property
    def task(self) -> Task:
        return Task.RACE if self.gates else Task.GOAL if self.goal else Task.EXPLORE if self.explore_s else Task.NONE

    @property
    def free_space(self) -> tuple[Array, Array]:
        """The corners of the bounds. Without any, there is room around the start, the gates and the goal."""
        if self.bounds:
            return np.array(self.bounds.min, float), np.array(self.bounds.max, float)
        detour = _ROOM_PER_METRE_TO_GOAL * math.dist(self.start.position, self.goal or self.start.position)
        room = np.clip(detour, _ROOM_AROUND_PLACES, _MOST_ROOM)
        return (self._places.min(axis=0) - room) * [1, 1, 0], self._places.max(axis=0) + room

    @property
    def _places(self) -> Array:
        return np.array([self.start.position, *(gate.position for gate in self.gates), *filter(None, [self.goal])])

    @property
    def passages(self) -> int:
        return self.laps * len(self.gates) + 1

    @cached_property
    def gate_corners(self) -> Array:
        """The corners of every opening in the map, as (gates, 4, 3)."""
        return np.array([gate.pose.apply(self.gate_size.corners) for gate in self.gates]).reshape(-1, 4, 3)


def load_course(name_or_path: str | Path) -> Course:
    path = find_config("courses", name_or_path)
    content = read_yaml(path)
    course = parse(Course, content, path)
    # A guess at any of these would misplace the drone or the gates.
    for key in ("start", "laps", "gate_size") if course.gates else ("start",):
        if key not in content:
            raise InputError(f"{path}: '{key}' is missing")
    return course


@compiled
def along_gate(gate: Array, x: float, y: float, z: float) -> Vector3:
    """A vector of the map, in the axes of a row of a hall's gates: through, left and up."""
    return gate[3] * x + gate[4] * y, gate[3] * y - gate[4] * x, z


@compiled
def offset_from_gate(gate: Array, position: Any) -> Vector3:
    return along_gate(gate, position[0] - gate[0], position[1] - gate[1], position[2] - gate[2])


@compiled
def crossing_offset(gate: Array, before: Any, after: Any) -> float:
    """How far off centre, sideways or vertically, a move crosses the gate's plane forwards; else inf."""
    x0, y0, z0 = offset_from_gate(gate, before)
    x1, y1, z1 = offset_from_gate(gate, after)
    if not x0 < 0 <= x1:
        return math.inf
    share = x0 / (x0 - x1)
    return max(abs(y0 + share * (y1 - y0)), abs(z0 + share * (z1 - z0)))
