"""What the cameras see: textured boxes and cylinders, inside a room."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from dronenav.core.course import Course, GateSize
from dronenav.core.hall import GATE_THICKNESS
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import UP, Pose
from dronenav.geometry.rotations import rotation_from_yaw
from dronenav.sim.pad import PAD_WIDTH
from dronenav.sim.textures import gate_texture, surface_texture


class Shape(IntEnum):
    BOX = 0
    CYLINDER = 1
    """Along its z axis, with open ends."""
    ROOM = 2
    """A box that is seen from within. Its floor and ceiling take the two textures after its walls'."""


@dataclass(frozen=True)
class Solid:
    shape: Shape
    pose: Pose
    half_size: Array
    texture: int
    texel: float
    """Metres."""
    sway: Array = field(default_factory=lambda: np.zeros(3))
    """How far it swings each way, at SWAY_RATE."""


@dataclass
class World:
    textures: list[Array]
    sun: Array
    """Points at the light, and is as long as it is strong."""
    ambient: float
    solids: list[Solid] = field(default_factory=list)


SWAY_RATE = 0.5
GATE_TEXTURE = 3
_OPEN_AIR = np.array([12.0, 12.0, 14.0])  # Around obstacles, so that no wall is near.
_FIRST_OBSTACLE_TEXTURE, _OBSTACLE_TEXTURES = 4, 3


def empty_room(low: Array, high: Array, rng: np.random.Generator) -> World:
    textures = [surface_texture(rng) for _ in range(3 + _OBSTACLE_TEXTURES)]
    textures.insert(GATE_TEXTURE, gate_texture(rng))
    sun = rng.normal(size=3) + UP
    room = Solid(Shape.ROOM, Pose(position=(low + high) / 2), (high - low) / 2, 0, rng.uniform(0.015, 0.035))
    return World(textures, rng.uniform(0.1, 0.35) * sun / np.linalg.norm(sun), rng.uniform(0.65, 1.1), [room])


def obstacle(shape: Shape, pose: Pose, half_size: Array, rng: np.random.Generator) -> Solid:
    texture = _FIRST_OBSTACLE_TEXTURE + int(rng.integers(_OBSTACLE_TEXTURES))
    return Solid(shape, pose, half_size, texture, rng.uniform(0.005, 0.02))


def gate_frame(pose: Pose, size: GateSize) -> list[Solid]:
    """Two posts and two bars."""
    half_band, middle = (size.outer - size.opening) / 4, (size.outer + size.opening) / 4
    post = np.array([GATE_THICKNESS / 2, half_band, size.opening / 2])
    bar = np.array([GATE_THICKNESS / 2, size.outer / 2, half_band])
    parts = [((0, 1, 0), post), ((0, -1, 0), post), ((0, 0, 1), bar), ((0, 0, -1), bar)]
    return [
        Solid(Shape.BOX, pose @ Pose(position=middle * np.array(side)), half_size, GATE_TEXTURE, 0.005)
        for side, half_size in parts
    ]


def course_world(
    course: Course, start: Pose, vehicle_radius: float, obstacles: list[Solid], rng: np.random.Generator
) -> World:
    """Gates, obstacles and the pad under `start`. Bounds are walls; a hall without has clutter, out of reach."""
    low, high = course.free_space
    if course.bounds:
        world = empty_room(low * [1, 1, 0], high, rng)
    elif obstacles:
        places = np.array([low, high, *(solid.pose.position for solid in obstacles)])
        world = empty_room((places.min(axis=0) - _OPEN_AIR) * [1, 1, 0], places.max(axis=0) + _OPEN_AIR, rng)
    else:
        margin = np.array([2.5, 2.5, 0.0])
        world = empty_room(low - margin, high + margin + rng.uniform(0, 2) * UP, rng)
    world.solids += obstacles
    for box in course.keep_out:
        centre, half_size = np.add(box.min, box.max) / 2, np.subtract(box.max, box.min) / 2
        world.solids.append(obstacle(Shape.BOX, Pose(position=centre), half_size, rng))
    for gate in course.gates:
        world.solids += gate_frame(gate.pose, course.gate_size)
    pad_half_size = np.array([PAD_WIDTH / 2, PAD_WIDTH / 2, max(start.position[2] - vehicle_radius, 0.01) / 2])
    pad_centre = np.array([*start.position[:2], pad_half_size[2]])
    world.solids.append(obstacle(Shape.BOX, Pose(start.rotation, pad_centre), pad_half_size, rng))
    for _ in range(0 if course.bounds or obstacles else rng.integers(8, 20)):
        centre, axis = rng.uniform(low, high), rng.integers(2)
        centre[axis] = rng.choice([low[axis] - 1.5, high[axis] + 1.5])
        if rng.uniform() < 0.3:
            shape, half_size = Shape.CYLINDER, np.array([0.3, 0.3, high[2]])
        else:
            shape, half_size = Shape.BOX, rng.uniform(0.3, [1.0, 1.0, 1.5])
        centre[2] = half_size[2]
        world.solids.append(obstacle(shape, Pose(rotation_from_yaw(rng.uniform(0, np.pi)), centre), half_size, rng))
    return world
