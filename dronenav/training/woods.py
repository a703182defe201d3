"""Moments of flight among upright trunks, of any girth and density."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dronenav.core.course import Course, Place
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw
from dronenav.sim.obstacles import bodies_of, clearance, obstacles_of
from dronenav.sim.ray_caster import Scene, scene_of
from dronenav.sim.renderer import Renderer
from dronenav.sim.world import course_world

_MOMENTS_PER_WORLD = 24
_TOP_SPEED = 15.0


class Moment(NamedTuple):
    scene: Scene
    bodies: Array
    pose: Pose
    velocity: Array
    spin: Array

    def image(self, renderer: Renderer, base_from_camera: Pose) -> tuple[Array, Array]:
        camera = self.pose @ base_from_camera
        return renderer.render(self.scene, camera, self.velocity @ camera.rotation, self.spin)


def moments_in_woods(count: int, rng: np.random.Generator) -> Iterator[Moment]:
    for index in range(count):
        if index % _MOMENTS_PER_WORLD == 0:
            girth, trunks = math.exp(rng.uniform(math.log(0.12), math.log(0.7))), int(rng.integers(30, 130))
            trees = np.c_[rng.uniform([5, -22], [50, 22], (trunks, 2)), girth * rng.uniform(0.6, 1.3, trunks)]
            course = Course(Place((0.0, 0.0, 0.3), 0.0), goal=(55.0, 0.0, 2.0), trees=tuple(map(tuple, trees.tolist())))
            solids = obstacles_of(course, rng)
            scene, bodies = scene_of(course_world(course, course.start.pose, 0.2, solids, rng)), bodies_of(solids)
        while clearance(bodies, position := rng.uniform([0, -8, 0.8], [42, 8, 3.5]), 0.0) < 0.4:
            pass
        speed, heading = _TOP_SPEED * rng.random() ** 1.3, rotation_from_yaw(rng.normal(0, 0.4))
        lean = np.array([rng.normal(0, 0.05 + 0.03 * speed), 0.03 * speed + rng.normal(0.05, 0.18), 0])
        spin = rng.normal(0, 0.1 + 0.1 * speed, 3)
        yield Moment(scene, bodies, Pose(heading @ rotation_from_vector(lean), position), speed * heading[:, 0], spin)
