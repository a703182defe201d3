"""Random worlds and views of them, from which the vision networks learn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from tqdm import trange

from dronenav.core.course import GateSize
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import UP, Pose
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw
from dronenav.sim.ray_caster import scene_of
from dronenav.sim.renderer import Renderer
from dronenav.sim.world import Shape, World, empty_room, gate_frame, obstacle

_VIEWS_PER_WORLD = 16
_FOCAL_LENGTHS = (0.29, 0.29, 0.36, 0.5, 0.65, 0.85)  # In image widths: 120 to 60 degrees across.
_WALL_CLEARANCE, _GATE_SPACING = 0.3, 4.0


@dataclass(frozen=True)
class View:
    camera: Camera
    image: Array
    depth: Array
    gates: Array
    """The corners of every gate's opening in the camera's frame, (gates, 4, 3)."""


def random_views(count: int, width: int, height: int, max_roll: float, rng: np.random.Generator) -> Iterator[View]:
    cameras = [
        Camera(width, height, focal * width, focal * width, (width - 1) / 2, (height - 1) / 2)
        for focal in _FOCAL_LENGTHS
    ]
    renderers = [Renderer(camera, rng) for camera in cameras]
    for index in trange(count, desc="rendering", mininterval=1):
        if index % _VIEWS_PER_WORLD == 0:
            size = np.exp(rng.uniform(np.log([7, 7, 3]), np.log([40, 40, 10])))
            world, gates = _random_world(size, rng)
            scene = scene_of(world)
        lens, pose = rng.integers(len(cameras)), _random_viewpoint(size, gates, max_roll, rng)
        speed = rng.uniform(-0.3, 1.0, 2).clip(0)
        velocity, spin = 9 * speed[0] * rng.normal(size=3), 4 * speed[1] * rng.normal(size=3)
        image, depth = renderers[lens].render(scene, pose, velocity, spin)
        yield View(cameras[lens], image, depth, pose.inverse().apply(gates))


def _random_world(size: Array, rng: np.random.Generator) -> tuple[World, Array]:
    world, gates = empty_room(np.zeros(3), size, rng), []
    spots = rng.uniform([1.5, 1.5, 1.0], np.minimum(size - 1.5, [np.inf, np.inf, 3.0]), (rng.integers(1, 10), 3))
    for index, position in enumerate(spots):
        if np.linalg.norm(spots[:index] - position, axis=1).min(initial=np.inf) < _GATE_SPACING:
            continue
        opening, rotation = rng.uniform(1.0, 1.8), rotation_from_yaw(rng.uniform(0, 2 * np.pi))
        gate_size = GateSize(opening, opening * rng.uniform(1.15, 1.5))
        for storey in range(1 + (rng.uniform() < 0.2)):
            pose = Pose(rotation, position + storey * gate_size.outer * UP)
            world.solids += gate_frame(pose, gate_size)
            gates.append(pose.apply(gate_size.corners))
    for _ in range(rng.integers(2 + int(size[0] * size[1]) // 20)):
        if rng.uniform() < 0.5:
            shape, half_size = Shape.BOX, rng.uniform(0.15, [1.0, 1.0, 1.5])
        else:
            shape, half_size = Shape.CYLINDER, np.array([*[rng.uniform(0.05, 0.4)] * 2, size[2]])
        centre = np.array([*rng.uniform(0, size[:2]), half_size[2]])
        world.solids.append(obstacle(shape, Pose(rotation_from_yaw(rng.uniform(0, np.pi)), centre), half_size, rng))
    return world, np.array(gates)


def _random_viewpoint(size: Array, gates: Array, max_roll: float, rng: np.random.Generator) -> Pose:
    """Somewhere before or behind a gate, and looking roughly at it."""
    corners = gates[rng.integers(len(gates))]
    target, normal = corners.mean(axis=0), np.cross(corners[1] - corners[0], UP)
    away = rng.choice([-1, 1]) * normal / np.linalg.norm(normal) + rng.normal(size=3) * [0.7, 0.7, 0.2]
    position = target + np.exp(rng.uniform(np.log(1.5), np.log(14))) * away / np.linalg.norm(away)
    position = np.clip(position, _WALL_CLEARANCE, size - _WALL_CLEARANCE)
    forward = (target - position) / np.linalg.norm(target - position)
    right = np.cross(forward, UP) / np.linalg.norm(np.cross(forward, UP))
    facing = np.column_stack([right, np.cross(forward, right), forward])
    glance = rotation_from_vector(np.array([*rng.normal(0, [0.25, 0.4]), 0.0]))
    roll = rotation_from_yaw(max_roll * rng.uniform(-1, 1) * rng.uniform())
    return Pose(facing @ glance @ roll, position)
