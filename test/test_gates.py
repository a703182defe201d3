import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dronenav.core.rig import Side
from dronenav.gates.corners import Corners
from dronenav.gates.grouping import group_into_gates
from dronenav.geometry.pose import Pose
from dronenav.sim.ray_caster import scene_of
from dronenav.sim.renderer import Renderer
from dronenav.sim.world import course_world

SQUARE = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])


def corners_of(*gates, hidden=()):
    pixels = np.concatenate(gates)
    edges = np.concatenate([np.stack([np.roll(g, -1, 0) - g, np.roll(g, 1, 0) - g], axis=1) for g in gates])
    shown = np.random.default_rng(0).permutation([index for index in range(len(pixels)) if index not in hidden])
    return Corners(pixels[shown], np.full(len(shown), 0.9), edges[shown])


def test_overlapping_gates_are_told_apart_and_ordered_from_top_left():
    tilted = 30 * SQUARE @ [[0.8, 0.6], [-0.6, 0.8]] + 130
    pixels, _ = group_into_gates(corners_of(50 * SQUARE + 100, tilted))
    assert_allclose(sorted(pixels.tolist()), [50 * SQUARE + 100, tilted])


@pytest.mark.parametrize("hidden", range(4))
def test_a_hidden_corner_keeps_its_place(hidden):
    (pixels,), (confidence,) = group_into_gates(corners_of(20 * SQUARE + 50, hidden=[hidden]))
    assert_allclose(pixels, np.where(np.arange(4)[:, None] == hidden, np.nan, 20 * SQUARE + 50))
    assert confidence[hidden] == 0


def test_two_corners_or_none_are_no_gate():
    assert len(group_into_gates(corners_of(20 * SQUARE, hidden=[0, 1]))[0]) == 0
    assert len(group_into_gates(Corners(np.empty((0, 2)), np.empty(0), np.empty((0, 2, 2))))[0]) == 0


def test_the_command_finds_the_gate_ahead_in_unseen_halls(dronenav, setup, tmp_path):
    camera, expected = setup.rig.cameras[Side.LEFT].camera, {}
    for seed in range(1000, 1010):
        rng, gate = np.random.default_rng(seed), seed % 7
        scene = scene_of(course_world(setup.course, setup.course.start.pose, 0.2, rng))
        pose = (
            setup.course.gates[gate].pose
            @ Pose(position=np.array([-3.5, 0.5, 0]))
            @ setup.rig.base_from_camera(Side.LEFT)
        )
        cv2.imwrite(
            path := str(tmp_path / f"{seed}.png"), Renderer(camera, rng).render(scene, pose, *np.zeros((2, 3)))[0]
        )
        expected[path] = camera.project(pose.inverse().apply(setup.course.gate_corners[gate]))

    def found(gate, truth):
        return np.mean([np.linalg.norm(c - t) for c, t in zip(gate["corners"], truth, strict=True) if c]) < 4

    result = dronenav("gates", *expected, "--json").json
    assert sum(any(found(gate, truth) for gate in result[path]) for path, truth in expected.items()) >= 8
