from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dronenav.assembly import build_stage
from dronenav.core.messages import Depth, DepthSource, DepthStatus, DepthStddev, Image, Landmarks, Odometry
from dronenav.core.rig import RigCamera, Side
from dronenav.depth.pinning import pinned
from dronenav.depth.rectification import base_from_rectified, depth_camera
from dronenav.depth.ufm import COUNT, MEAN, VARIANCE, Ufm
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw
from dronenav.graph import IMAGE_TOPICS
from dronenav.runner import Runner
from dronenav.sim.ray_caster import scene_of
from dronenav.sim.renderer import Renderer
from dronenav.sim.world import Shape, empty_room, obstacle

PERIOD = 33_000_000
STILL = np.zeros(3)


@pytest.fixture(scope="module")
def crooked_setup(setup):
    """Distorted cameras that do not look the same way."""
    lens = Camera(640, 480, 380.0, 382.0, 325.0, 236.0, "radtan", (-0.25, 0.06, 0.0, 0.0))
    turns = {Side.LEFT: [0.01, 0, -0.02], Side.RIGHT: [-0.02, 0.015, 0.01]}
    cameras = {
        side: RigCamera(lens, setup.rig.cameras[side].imu_from_camera @ Pose(rotation_from_vector(np.array(turn))))
        for side, turn in turns.items()
    }
    return replace(setup, rig=replace(setup.rig, cameras=cameras))


@pytest.fixture(scope="module")
def walk(crooked_setup):
    """For each frame of a stroll through a small room: the pose, the images and the true depth."""
    rig, rng = crooked_setup.rig, np.random.default_rng(1000)
    world = empty_room(np.array([-2.0, -2, 0]), np.array([3.0, 2, 2.5]), rng)
    world.solids.append(obstacle(Shape.CYLINDER, Pose(position=np.array([1.8, 0.4, 1])), np.array([0.2, 0.2, 2]), rng))
    scene, truth = scene_of(world), Renderer(depth_camera(rig), rng)
    renderers = {side: Renderer(rig.cameras[side].camera, rng) for side in Side}
    frames = []
    for index in range(120):
        pose = Pose(rotation_from_yaw(0.5 * np.sin(index / 7)), np.array([0.3 * np.sin(index / 11), 0, 0.8]))
        images = {
            side: renderers[side].render(scene, pose @ rig.base_from_camera(side), STILL, STILL)[0] for side in Side
        }
        frames.append((pose, images, truth.render(scene, pose @ base_from_rectified(rig, Side.LEFT), STILL, STILL)[1]))
    return frames


def run_depth(setup, walk, dead=None, after=90):
    heard = defaultdict(list)
    runner = Runner(setup, ["stereo_depth", "mono_depth", "depth_switch"], lambda topic, m: heard[topic].append(m))
    for index, (pose, images, _) in enumerate(walk):
        for side, pixels in images.items():
            if side is not dead or index < after:
                runner.deliver(IMAGE_TOPICS[side], Image((index + 1) * PERIOD, pixels))
        runner.deliver("vio/odometry", Odometry((index + 1) * PERIOD, pose, STILL, STILL))
        runner.deliver("vio/landmarks", Landmarks((index + 1) * PERIOD, np.empty((0, 3))))
    return heard


def quality(heard, walk, frames):
    depth, stddev = (np.array([m.metres for m in heard[topic][frames]]) for topic in ("depth/image", "depth/stddev"))
    truth, known = np.array([frame[2] for frame in walk[frames]]), np.isfinite(depth)
    errors = np.abs(depth - truth)[known]
    return known.mean(), np.mean(errors / truth[known]), np.mean(errors < 2 * stddev[known])


def test_stereo_is_accurate_and_knows_its_error(crooked_setup, walk):
    fill, abs_rel, covered = quality(run_depth(crooked_setup, walk[:20]), walk, slice(20))
    assert fill > 0.85
    assert abs_rel < 0.04
    assert 0.88 < covered < 0.999


@pytest.mark.parametrize("dead", Side)
def test_mono_takes_over_with_what_stereo_taught_it(crooked_setup, walk, dead):
    taught = run_depth(crooked_setup, walk, dead)
    statuses = taught["depth/status"]
    assert [status.source for status in statuses] == [DepthSource.STEREO] * 90 + [DepthSource.MONO] * 30
    assert statuses[-1].reason == f"the {dead.value} camera sends no images"
    fill, abs_rel, covered = quality(taught, walk, slice(90, None))
    untaught = run_depth(crooked_setup.preferring("mono_depth", learn=False), walk, dead)
    assert abs_rel < min(0.15, 0.7 * quality(untaught, walk, slice(90, None))[1])
    assert statuses[-1].mono_error == pytest.approx(abs_rel, abs=0.06)
    assert fill == 1
    assert covered > 0.85


def test_cameras_that_see_different_things_are_a_stereo_failure(crooked_setup, walk):
    pose, images, truth = walk[0]
    heard = run_depth(crooked_setup, [(pose, images | {Side.RIGHT: images[Side.RIGHT][::-1].copy()}, truth)])
    assert heard["depth/status"][0].source is DepthSource.MONO
    assert "agree by only" in heard["depth/status"][0].reason


def test_the_switch_notices_that_the_stereo_stage_is_gone(setup):
    switch, metres, statuses = build_stage("depth_switch", setup), np.ones((2, 2), np.float32), []
    for stamp in range(PERIOD, 10 * PERIOD, PERIOD):
        for part in (Depth(stamp, metres), DepthStddev(stamp, metres), DepthStatus(stamp, DepthSource.MONO, "")):
            statuses += [message for message in switch.on_mono(part) if isinstance(message, DepthStatus)]
    assert {status.reason for status in statuses} == {"stereo_depth is silent"}


SMALL = Camera(40, 30, 40.0, 40.0, 19.5, 14.5)


def plane(value):
    return np.full((30, 40), value, np.float32)


def test_ufm_gives_the_moments_of_the_mixture():
    ufm, means, variances = Ufm(SMALL, memory=4), [2.0, 3.0, 7.0], [0.1, 0.5, 0.3]
    for mean, variance in zip(means, variances, strict=True):
        mixture = ufm.merge(plane(mean), plane(variance), Pose())
    assert_allclose(mixture[MEAN], np.mean(means), rtol=1e-5)
    assert_allclose(mixture[VARIANCE], np.mean(variances) + np.var(means), rtol=1e-5)


def test_ufm_follows_points_as_the_camera_moves_and_forgets_without_a_pose():
    ufm = Ufm(SMALL, memory=4)
    ufm.merge(plane(5), plane(0.1), Pose())
    mixture = ufm.merge(plane(6), plane(0.1), Pose(position=np.array([1.5, 0, -1])))
    assert_allclose(mixture[:, 15, 12], [6, 0.1, 2], rtol=1e-5)
    assert (mixture[COUNT, :, 28:] == 1).all()
    assert (ufm.merge(plane(6), plane(0.1), None)[COUNT] == 1).all()


def test_landmarks_set_the_scale_and_those_out_of_view_do_not():
    points = np.random.default_rng(0).uniform([-2, -1.5, 5], [2, 1.5, 5], (30, 3))
    unseen = np.array([[0, 0, -1.0], [9, 0, 1]])
    assert_allclose(np.exp(pinned(np.log(plane(2)), SMALL, np.r_[points, unseen])), 5, rtol=0.08)
    assert_allclose(pinned(plane(2), SMALL, unseen), 2)


def test_the_python_example_in_the_docs_runs(walk):
    example = (Path(__file__).parents[1] / "docs" / "running.md").read_text().split("```python")[1].split("```")[0]
    left = walk[0][1][Side.LEFT]
    names = {"stamp": 1, "left": left, "right": np.roll(left, -6, axis=1)}
    exec(example, names)
    assert np.nanmedian(names["depth"].metres) == pytest.approx(186 * 0.1 / 6, rel=0.02)
