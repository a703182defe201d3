from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dronenav.assembly import build_stage
from dronenav.core.course import Place
from dronenav.core.errors import InputError
from dronenav.core.lessons import Notebook, load_lessons, save_lessons
from dronenav.core.messages import Depth, DepthSource, DepthStatus, DepthStddev, Image, Odometry
from dronenav.core.rig import RigCamera, Side
from dronenav.depth.blending import Geometry, blended
from dronenav.depth.carrying import Carrier
from dronenav.depth.looming import Looming
from dronenav.depth.pinning import pinned
from dronenav.depth.pssl import Corrections
from dronenav.depth.published_pssl import TextonRegressor, collision_risk, threshold_for, true_positive_rate
from dronenav.depth.rectification import Rectifier, base_from_rectified, depth_camera
from dronenav.depth.ufm import PublishedUfm, Ufm
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw
from dronenav.graph import IMAGE_TOPICS
from dronenav.runner import Runner
from dronenav.sim.obstacles import obstacles_of
from dronenav.sim.ray_caster import scene_of
from dronenav.sim.renderer import Renderer
from dronenav.sim.world import Shape, course_world, empty_room, obstacle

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
        if pose:
            runner.deliver("vio/odometry", Odometry((index + 1) * PERIOD, pose, STILL, STILL))
    heard["stages"] = runner.stages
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
    assert abs_rel < statuses[-1].mono_error < 0.15
    assert fill == 1
    assert covered > 0.85


def spoilt(image, fault):
    noise = np.random.default_rng(0).normal(0, 2, image.shape)
    if fault == "covered":
        return (cv2.GaussianBlur(image, (0, 0), 40) / 2 + np.linspace(0, 60, 640) + noise).clip(0, 255).astype(np.uint8)
    return {"black": image * 0, "bent": np.roll(image, 3, axis=0), "elsewhere": image[::-1].copy()}[fault]


@pytest.mark.parametrize("side", Side)
@pytest.mark.parametrize("fault", ["black", "covered", "bent", "elsewhere"])
def test_a_spoilt_camera_is_noticed_at_once_and_stereo_returns_after_a_probation(crooked_setup, walk, side, fault):
    frames = [
        (pose, images | {side: spoilt(images[side], fault)} if 12 <= index < 15 else images, truth)
        for index, (pose, images, truth) in enumerate(walk[:32])
    ]
    statuses = run_depth(crooked_setup, frames)["depth/status"]
    assert "".join(status.source.value[0] for status in statuses) == "s" * 12 + "m" * 18 + "ss"
    if fault in ("black", "covered"):
        assert f"the {side.value} camera" in statuses[13].reason


def switched(setup, pattern, usable=True):
    """In `pattern`, stereo works (s), says that it does not (f), or is silent (.)."""
    switch, metres, heard = build_stage("depth_switch", setup), np.ones((2, 2), np.float32), []
    for stamp, state in zip(range(PERIOD, 999 * PERIOD, PERIOD), pattern, strict=False):
        images = Depth(stamp, metres), DepthStddev(stamp, metres)
        stereo = {
            "s": (*images, DepthStatus(stamp, DepthSource.STEREO, "")),
            "f": [DepthStatus(stamp, DepthSource.NONE, "x")],
        }
        heard += [message for part in stereo.get(state, ()) for message in switch.on_stereo(part)]
        mono = DepthStatus(stamp, DepthSource.MONO, "poor", usable=usable)
        heard += [message for part in (*images, mono) for message in switch.on_mono(part)]
    return [message for message in heard if isinstance(message, DepthStatus)]


def test_the_switch_notices_silence_within_three_frames_and_loses_none(setup):
    assert "".join(status.source.value[0] for status in switched(setup, "sss...")) == "sssmmm"
    assert not any(status.usable for status in switched(setup, "...", usable=False))


def test_the_switch_does_not_flap(setup):
    sources = [status.source for status in switched(setup, ("s" * 20 + "f") * 12)]
    assert len(sources) == 21 * 12
    assert sum(a is not b for a, b in pairwise(sources)) == 3


@pytest.mark.parametrize("motion", ["still", "turning", "lost"])
def test_without_parallax_it_never_grows_surer(crooked_setup, walk, motion):
    rig, rng = crooked_setup.rig, np.random.default_rng(0)
    (pose, images, truth), camera, mount = walk[30], rig.cameras[Side.LEFT].camera, rig.base_from_camera(Side.LEFT)
    frames = [(pose, {Side.LEFT: images[Side.LEFT]}, truth) for pose, images, truth in walk[:31]]
    rays = camera.pixel_rays().reshape(-1, 3)
    for index in range(24):
        turn = Pose(rotation_from_vector(np.array([0, 0.04 * np.sin(index / 2) * (motion == "turning"), 0])))
        pixels = camera.project(turn.apply(rays)).reshape(480, 640, 2).astype(np.float32)
        image = cv2.remap(images[Side.LEFT], pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        image = cv2.add(image, rng.integers(3, size=image.shape, dtype=np.uint8))
        frames.append((motion != "lost" and pose @ mount @ turn @ mount.inverse(), {Side.LEFT: image}, truth))
    heard = run_depth(crooked_setup, frames)
    doubts = [np.median(sd.metres / d.metres) for d, sd in zip(heard["mono/depth"], heard["mono/stddev"], strict=True)]
    assert doubts[30] < 0.7 * doubts[0], "parallax must have taught it something to lose"
    assert min(doubts[31:]) > 0.97 * doubts[30]


def test_what_it_learned_is_saved_and_a_bad_file_is_kept(crooked_setup, setup, walk, tmp_path):
    taught, path = run_depth(crooked_setup, walk[:20])["stages"]["mono_depth"], tmp_path / "learned.npz"
    save_lessons(path, taught.learner, taught.lessons())
    load_lessons(path, fresh := build_stage("mono_depth", crooked_setup))
    assert np.abs(fresh._corrections.weights).max() > 0
    assert_allclose(fresh._corrections.weights, taught._corrections.weights)
    with pytest.raises(InputError, match="another camera"):
        load_lessons(path, build_stage("mono_depth", setup))

    whole, warnings = path.read_bytes(), []
    for damaged in (b"", whole[:-30], whole[:999] + b"x" * 50 + whole[1049:]):
        path.write_bytes(damaged)
        Notebook(path, fresh, warnings.append).close()
        assert "damaged" in warnings.pop()
        assert path.read_bytes() == damaged
    assert list(tmp_path.iterdir()) == [path]


def test_a_long_flight_in_the_open_does_not_wash_out_a_close_obstacle():
    corrections, ones = Corrections(members=1, features=2, memory=10), np.ones(50)
    corrections.learn(0, np.array([ones, ones]), -ones, np.log(0.6) * ones, 0 * ones)
    for _ in range(500):
        corrections.learn(0, np.array([ones, 0 * ones]), 0 * ones, np.log(9) * ones, 0 * ones)
    assert corrections.weights[0].sum() == pytest.approx(-1, abs=0.05)


def test_a_correction_fades_where_nothing_was_measured():
    geometry, flat = Geometry((48, 64)), np.zeros((48, 64), np.float32)
    geometry.nearness[:], geometry.weight[30:] = np.e, 50
    blend = blended(geometry, flat, flat + 0.3, flat.astype(np.uint8), recalled=flat + np.nan)
    assert blend.log_depth[40, 32] == pytest.approx(-1, abs=0.01)
    assert -0.5 < blend.log_depth[0, 32] < -0.1
    assert (blend.unmeasured[0, 32], blend.unmeasured[40, 32]) == pytest.approx((1, 0), abs=0.05)


def test_a_blank_patch_is_unknown_and_not_far(setup, walk):
    pose, images, truth = walk[0]
    left = cv2.rectangle(images[Side.LEFT].copy(), (150, 100), (500, 380), 255, -1)
    (depth,) = run_depth(setup, [(pose, {Side.LEFT: left, Side.RIGHT: np.roll(left, -8, axis=1)}, truth)])[
        "stereo/depth"
    ]
    assert np.isnan(depth.metres[45:75, 60:100]).all()


def test_textons_tell_a_near_texture_from_a_far_one(walk):
    image, rng = walk[0][1][Side.LEFT], np.random.default_rng(0)
    views = {zoom: cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA) for zoom in (0.25, 2)}
    regressor = TextonRegressor(list(views.values()), rng)
    for zoom in [*views] * 8:
        regressor.learn(regressor.describe(views[zoom]), zoom)
    assert [regressor.estimate(regressor.describe(view)) for view in views.values()] == list(views)


def test_misses_that_come_in_runs_ask_for_a_lower_threshold():
    near, rising = np.ones(100, bool), np.arange(100.0)
    assert collision_risk(rising % 2 == 0, near, 3) == 0
    assert collision_risk(rising % 10 >= 5, near, 3) == pytest.approx(0.5 * 0.8**2)
    shuffled = np.random.default_rng(0).permutation(rising)
    assert threshold_for(rising, near, 5, 0.02) < 10 < threshold_for(shuffled, near, 5, 0.02)


SMALL = Camera(40, 30, 40.0, 40.0, 19.5, 14.5)


def plane(value):
    return np.full((30, 40), value, np.float32)


def test_a_frame_with_no_estimate_counts_as_a_miss():
    estimates, near = np.array([0.1, np.nan, 0.2, 0.8, np.nan, 0.9, 0.7]), np.arange(7) > 2
    assert true_positive_rate(estimates, near, 0.05) == 0.75
    assert threshold_for(estimates, near, frames=1, risk=0.01) == pytest.approx(0.7)


def test_published_ufm_gives_the_variance_of_the_mixture():
    ufm, means, variances = PublishedUfm(SMALL), [2.0, 3.0, 7.0], [0.1, 0.5, 0.3]
    for mean, variance in zip(means, variances, strict=True):
        depth, merged = ufm.merge(plane(mean), plane(variance), Pose())
    assert_allclose(depth, means[-1])
    assert_allclose(merged, np.mean(variances) + np.var(means), rtol=1e-5)


def test_our_ufm_fuses_forgets_and_starts_anew_behind_an_occlusion():
    ufm, in_place = Ufm((30, 40), memory=4), np.arange(1200, dtype=np.int32).reshape(30, 40)

    def merge(value, sources=in_place):
        return ufm.merge(plane(value), plane(0.04), sources, plane(0), 0.0)[0][0, 0]

    assert [merge(1.0, in_place * 0 - 1), merge(1.2), merge(3.0)] == pytest.approx([1.0, 1.1, 3.0])
    assert [merge(value) for value in [3.0] * 50 + [3.3] * 20][-1] == pytest.approx(3.3, abs=0.01)


def test_points_are_carried_by_steps_far_smaller_than_a_pixel():
    carrier, columns = Carrier(SMALL), np.indices((30, 40))[1]
    for _ in range(50):
        sources, growth = carrier.move(plane(4), Pose(position=np.array([0.01, 0, 0])))
        columns = columns.take(sources)
    assert (columns[15, 20], growth[15, 20]) == (15, 1)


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


@pytest.mark.parametrize("way", [(0, 0, 0.7), (0.45, 0.1, 0.5)])
def test_looming_measures_trunks_ahead_and_refuses_a_wrong_pose(setup, way):
    rng, grid = np.random.default_rng(0), depth_camera(setup.rig)
    course = replace(
        setup.course, gates=(), start=Place((0, 0, 0.3), 0), goal=(40, 0, 2), trees=((6, 0, 0.3), (5, -2, 0.3))
    )
    scene = scene_of(course_world(course, course.start.pose, 0.2, obstacles_of(course, rng), rng))
    before = Pose(position=np.array([0, 0, 2.0])) @ setup.rig.base_from_camera(Side.LEFT)
    after = Pose(before.rotation, before.position + np.array(way)[::-1])
    rectifier, renderer = Rectifier(setup.rig, Side.LEFT), Renderer(setup.rig.cameras[Side.LEFT].camera, rng)
    (old, _), (new, depth) = (renderer.render(scene, pose, np.zeros(3), np.zeros(3)) for pose in (before, after))
    looming = Looming(rectifier.camera, grid)
    looming.add(0.0, rectifier(old), before)
    assert looming.partner(0.2, before) is looming.partner(5.0, after) is None
    measured, truth = looming.measure(rectifier(new), after, looming.partner(0.2, after)), depth[2::4, 2::4]
    trunks = (truth < 7) & (np.arange(120)[:, None] < 85) & (np.arange(120)[:, None] > 55) & (measured.weight > 0)
    assert trunks.sum() > 150
    assert np.median(np.abs(measured.nearness * truth - 1)[trunks]) < 0.08
    askew = Pose(rotation_from_vector(np.array([0, 0, 0.4])) @ after.rotation, after.position)
    assert looming.measure(rectifier(new), askew, looming.partner(0.2, askew)) is None
