"""What stands in a course that the stack is not told of, and how near a point is to it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dronenav.core.course import Course, Forest
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw
from dronenav.sim.world import SWAY_RATE, Shape, Solid, obstacle

_TREE_HEIGHT = 20.0
_TRUNK_RADIUS, _POLE_RADIUS, _BRANCH_RADIUS = 0.3, 0.04, 0.07
_DOOR_WIDTH, _DOOR_HEIGHT, _DOOR_SPACING, _WALL_SPACING = 1.8, 3.2, 7.0, 13.0
_BODY = np.dtype(
    [("round", "i8"), ("rotation", "f8", (3, 3)), ("position", "f8", 3), ("half_size", "f8", 3), ("sway", "f8", 3)]
)


def obstacles_of(course: Course, rng: np.random.Generator) -> list[Solid]:
    listed = [_upright(x, y, radius, rng) for x, y, radius in course.trees]
    return listed + (list(_KINDS[course.forest.kind](course.forest, rng)) if course.forest else [])


def bodies_of(solids: Sequence[Solid]) -> Array:
    """For `clearance`."""
    rows = [
        (one.shape is Shape.CYLINDER, one.pose.rotation, one.pose.position, one.half_size, one.sway) for one in solids
    ]
    return np.array(rows, _BODY)


@compiled
def clearance(bodies: Any, point: Any, time: float) -> float:
    """To the nearest surface."""
    nearest, swing = math.inf, math.sin(SWAY_RATE * time)
    for body in bodies:
        dx = point[0] - body.position[0] - swing * body.sway[0]
        dy, dz = point[1] - body.position[1] - swing * body.sway[1], point[2] - body.position[2]
        x = abs(body.rotation[0, 0] * dx + body.rotation[1, 0] * dy + body.rotation[2, 0] * dz)
        y = abs(body.rotation[0, 1] * dx + body.rotation[1, 1] * dy + body.rotation[2, 1] * dz)
        z = abs(body.rotation[0, 2] * dx + body.rotation[1, 2] * dy + body.rotation[2, 2] * dz)
        x, y = (math.sqrt(x * x + y * y), 0.0) if body.round else (x, y)
        gaps = max(x - body.half_size[0], 0.0), max(y - body.half_size[1], 0.0), max(z - body.half_size[2], 0.0)
        nearest = min(nearest, gaps[0] ** 2 + gaps[1] ** 2 + gaps[2] ** 2)
    return math.sqrt(nearest)


def _spots(forest: Forest, rng: np.random.Generator, share: float = 1.0) -> Array:
    low, high = np.transpose([forest.x, forest.y])
    return rng.uniform(low, high, (round(share * (high - low).prod() / forest.area_each), 2))


def _upright(x: float, y: float, radius: float, rng: np.random.Generator) -> Solid:
    return obstacle(Shape.CYLINDER, Pose(position=np.array([x, y, 0.0])), np.array([radius, radius, _TREE_HEIGHT]), rng)


def _trunks(forest: Forest, rng: np.random.Generator) -> Iterator[Solid]:
    return (_upright(x, y, _TRUNK_RADIUS, rng) for x, y in _spots(forest, rng))


def _poles(forest: Forest, rng: np.random.Generator) -> Iterator[Solid]:
    return (_upright(x, y, _POLE_RADIUS, rng) for x, y in _spots(forest, rng))


def _moving(forest: Forest, rng: np.random.Generator) -> Iterator[Solid]:
    """Trunks that swing to and fro by up to a metre, at up to half a metre a second."""
    for trunk in _trunks(forest, rng):
        yield replace(trunk, sway=rng.uniform(0.3, 1) * rotation_from_yaw(rng.uniform(0, math.tau))[:, 0])


def _branches(forest: Forest, rng: np.random.Generator) -> Iterator[Solid]:
    """Trunks that lean by up to 25 degrees, each with two branches at the heights where a drone flies."""
    for x, y in _spots(forest, rng):
        trunk = _upright(x, y, rng.uniform(0.15, 0.35), rng)
        lean = rotation_from_yaw(rng.uniform(0, math.tau)) @ rotation_from_vector(
            np.array([rng.uniform(0, 0.44), 0, 0])
        )
        yield (trunk := replace(trunk, pose=Pose(lean, trunk.pose.position)))
        for _ in range(2):
            turn = rotation_from_yaw(rng.uniform(0, math.tau)) @ rotation_from_vector(
                np.array([rng.uniform(0.9, 1.6), 0, 0])
            )
            half_size = np.array([_BRANCH_RADIUS, _BRANCH_RADIUS, rng.uniform(0.6, 1.2)])
            centre = trunk.pose.apply(np.array([0, 0, rng.uniform(1, 4)])) + half_size[2] * turn[:, 2]
            yield obstacle(Shape.CYLINDER, Pose(turn, centre), half_size, rng)


def _doorways(forest: Forest, rng: np.random.Generator) -> Iterator[Solid]:
    """Walls right across, too high to fly over, with doorways in them and crates between them."""
    walls = np.arange(forest.x[0] + 2, forest.x[1], _WALL_SPACING)

    def block(low: Sequence[float], high: Sequence[float]) -> Solid:
        return obstacle(Shape.BOX, Pose(position=np.add(low, high) / 2), np.subtract(high, low) / 2, rng)

    for x in walls:
        yield block([x, forest.y[0], _DOOR_HEIGHT], [x + 0.2, forest.y[1], 7.0])
        for y in np.arange(forest.y[0] - rng.uniform(0, _DOOR_SPACING), forest.y[1], _DOOR_SPACING):
            yield block([x, y, 0.0], [x + 0.2, y + _DOOR_SPACING - _DOOR_WIDTH, _DOOR_HEIGHT])
    for x, y in _spots(forest, rng, share=0.4):
        if np.abs(walls - x).min() > 3:
            half_size = rng.uniform(0.3, [0.9, 0.9, 1.6])
            yield obstacle(
                Shape.BOX,
                Pose(rotation_from_yaw(rng.uniform(0, np.pi)), np.array([x, y, half_size[2]])),
                half_size,
                rng,
            )


_KINDS = {"trunks": _trunks, "branches": _branches, "doorways": _doorways, "poles": _poles, "moving": _moving}
