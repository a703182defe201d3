from collections import defaultdict
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.interpolate import interp1d

from dronenav.assembly import load_setup
from dronenav.core.messages import SECOND, Image, ImuSample, Odometry
from dronenav.core.rig import Side
from dronenav.estimation.drift import DriftFilter
from dronenav.estimation.filter import VioFilter
from dronenav.estimation.inertial import ImuBuffer, Motion, base_odometry, dead_reckon, imu_motion
from dronenav.estimation.sightings import reproject
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import GRAVITY, Pose
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw
from dronenav.graph import DIAGNOSTICS, EXTERNAL_ODOMETRY, GROUND_TRUTH, IMU, LEFT_IMAGE, RIGHT_IMAGE, STAGES
from dronenav.recording.replay import open_recording
from dronenav.runner import Runner
from helpers import ate, history_of, poses, position_errors, read_bag, rms, vectors


def test_dead_reckoning_flies_a_circle():
    imu, bias = ImuBuffer(), np.arange(6) / 10
    for stamp in range(0, 4 * SECOND, 5_000_000):
        imu.add(ImuSample(stamp, np.array([0, 0, 1]) + bias[:3], np.array([0, 2, GRAVITY + stamp * 1e-18]) + bias[3:]))
    half_way = dead_reckon(Motion(0, Pose(), np.array([2.0, 0, 0])), imu, bias, round(np.pi * SECOND))
    assert_allclose(half_way.pose.position, [0, 4, 0], atol=1e-3)
    assert_allclose(half_way.velocity, [-2, 0, 0], atol=1e-3)


def test_the_imu_buffer_drops_repeats_and_forgets_across_a_gap():
    imu, zero = ImuBuffer(), np.zeros(3)
    samples = [(10, zero), (10, zero), (5, zero), (20, zero + np.nan), (20, zero)]
    assert [imu.add(ImuSample(stamp, zero, force)) for stamp, force in samples] == [True, False, False, False, True]
    assert imu.remembers(10)
    imu.add(ImuSample(SECOND, zero, zero))
    assert not imu.remembers(20)


@given(poses, poses, vectors, vectors)
def test_base_velocity_is_the_derivative_of_base_position(pose, mount, velocity, rates):
    odometry, dt = base_odometry(Motion(0, pose, velocity), rates, mount), 1e-6
    later = Pose(pose.rotation @ rotation_from_vector(rates * dt), pose.position + velocity * dt) @ mount.inverse()
    assert_allclose(
        odometry.pose.rotation @ odometry.velocity, (later.position - odometry.pose.position) / dt, atol=1e-3
    )
    assert_allclose(imu_motion(odometry, mount).velocity, velocity, atol=1e-9)


def rays_to(corners, camera):
    points = camera.inverse().apply(corners)
    return points / points[:, 2:]


@given(vectors, vectors)
def test_the_slope_of_a_gates_corners_is_their_derivative(setup, turn, shift):
    corners, camera = setup.course.gate_corners[0], setup.course.start.pose @ setup.rig.base_from_camera(Side.LEFT)
    seen, slope = reproject(corners, camera.rotation, camera.position)
    moved = Pose(rotation_from_vector(turn * 1e-6), shift * 1e-6) @ camera
    assert_allclose((rays_to(corners, moved)[:, :2].ravel() - seen) / 1e-6, slope @ np.r_[turn, shift], atol=1e-3)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 3, 0, 1], [1, 0, 3, 2]])
def test_gates_correct_a_misplaced_start_and_false_ones_do_not(setup, order):
    truth = setup.course.start.pose @ Pose(rotation_from_yaw(0.17), np.array([0.2, -0.2, 0.0]))
    mount, noise = setup.rig.base_from_camera(Side.LEFT), np.full(4, 0.002)
    drift = DriftFilter(setup.course, setup.rig, Odometry(0, Pose(), *np.zeros((2, 3))), gate_stddev=0.0)
    for frame in range(90):
        drift.follow(Odometry(frame * SECOND // 30, Pose(), *np.zeros((2, 3))), ImuBuffer())
        for gate in (0, 5, 1):
            drift.see(rays_to(setup.course.gate_corners[gate, order], truth @ mount), noise, mount)
    assert_allclose(settled := drift.map_from_odom.matrix, truth.matrix, atol=0.02)
    first = setup.course.gate_corners[0]
    for false_gate in (first + np.array([0, 0, 1]), first * [1, 1, 2] - [0, 0, 3.68]):
        drift.see(rays_to(false_gate, truth @ mount), noise, mount)
    assert (drift.map_from_odom.matrix == settled).all()


@pytest.mark.parametrize(("corners", "believed"), [(3, False), (4, True)])
def test_it_takes_four_corners_to_turn_the_map_by_a_surprising_angle(setup, corners, believed):
    truth, mount = setup.course.start.pose @ Pose(rotation_from_yaw(0.38)), setup.rig.base_from_camera(Side.LEFT)
    drift = DriftFilter(setup.course, setup.rig, Odometry(SECOND, Pose(), *np.zeros((2, 3))), gate_stddev=0.0)
    rays = rays_to(setup.course.gate_corners[0], truth @ mount)
    rays[corners:] = np.nan
    drift.see(rays, np.full(4, 0.002), mount)
    assert bool(drift.last_fix) == believed


@pytest.fixture(scope="module")
def fusion_inputs(lap_bag):
    """As they arrived: what comes of an image is 40 ms late."""
    bag = read_bag(lap_bag, *STAGES["state_fusion"].inputs)
    entries = [(topic, message) for topic, messages in bag.items() for message in messages]
    return sorted(entries, key=lambda entry: entry[1].stamp + 40_000_000 * (entry[0] != IMU))


def fused(setup, inputs):
    poses = []
    runner = Runner(setup, ["state_fusion"], lambda topic, message: topic == "odometry" and poses.append(message))
    for entry in inputs:
        runner.deliver(*entry)
    return poses


def test_the_imu_and_the_gates_carry_on_while_vio_is_gone_and_it_returns_elsewhere(setup, lap_bag, fusion_inputs):
    def restarted(topic, message):
        jump = Pose(rotation_from_yaw(1.0), np.array([5.0, 0, 0]))
        return (
            replace(message, pose=jump @ message.pose)
            if topic == "vio/odometry" and message.stamp > 7 * SECOND
            else message
        )

    kept = [(t, restarted(t, m)) for t, m in fusion_inputs if not (t.startswith("vio") and 4.5 < m.stamp / SECOND <= 7)]
    poses = fused(setup, kept)
    assert len(poses) == len(fused(setup, fusion_inputs))
    assert rms(position_errors(poses, read_bag(lap_bag, GROUND_TRUTH)[GROUND_TRUTH])) < 0.2


def test_with_neither_vio_nor_gates_the_poses_end(setup, fusion_inputs):
    poses = fused(setup, [(topic, m) for topic, m in fusion_inputs if topic == IMU or m.stamp < 5 * SECOND])
    assert 5.4 < poses[-1].stamp / SECOND < 5.55


def test_a_gate_off_its_mapped_place_is_passed_where_it_stands(setup, lap_bag, fusion_inputs):
    gates, shift = list(setup.course.gates), np.array([0, 0, 0.2])
    gates[1] = replace(gates[1], position=tuple(gates[1].position + shift))
    poses = fused(replace(setup, course=replace(setup.course, gates=tuple(gates))), fusion_inputs)
    passing = min(poses, key=lambda one: np.linalg.norm(one.pose.position - gates[1].position))
    truth = history_of(read_bag(lap_bag, GROUND_TRUTH)[GROUND_TRUTH]).at(passing.stamp)
    assert passing.pose.position[2] - truth.position[2] == pytest.approx(0.2, abs=0.07)


def test_external_odometry_stands_in_and_its_nonsense_goes_no_further(setup):
    heard, turned = defaultdict(list), rotation_from_yaw(1.0)
    runner = Runner(setup, ["odometry_input", "state_fusion"], lambda topic, message: heard[topic].append(message))
    for index, x in enumerate([0, 0.1, 1e27, np.nan, 0.2, 90, 90.1], start=1):
        pose = Pose(turned, np.array([x, 0, 0]))
        runner.deliver(EXTERNAL_ODOMETRY, Odometry(SECOND + index * SECOND // 10, pose, turned[0], np.zeros(3)))
    assert_allclose([one.pose.position[0] for one in heard["vio/odometry"]], [0, 0.1, 0.2, 0.2, 0.3])
    assert_allclose(heard["odometry"][-1].velocity, turned[0])
    assert [one.fault[:4] for one in heard[DIAGNOSTICS]] == ["", "lost", "", "its ", ""]


@pytest.fixture(scope="module")
def sensed(lap_bag):
    """Up to the middle of the lap."""
    return [entry for entry in open_recording(lap_bag, {}).messages() if entry[1].stamp < 7 * SECOND]


def vio_on(setup, messages, change=lambda topic, message, seconds: message):
    heard = defaultdict(list)
    runner = Runner(setup, ["vio"], lambda topic, message: heard[topic].append(message))
    for topic, message in messages:
        if changed := change(topic, message, message.stamp / SECOND):
            runner.deliver(topic, changed)
    return heard


def drift_per_second(poses, bag, frames=30):
    truth = history_of(read_bag(bag, GROUND_TRUTH)[GROUND_TRUTH])
    steps = [
        (a.pose.inverse() @ b.pose, truth.at(a.stamp).inverse() @ truth.at(b.stamp))
        for a, b in zip(poses, poses[frames:], strict=False)
    ]
    return rms([np.linalg.norm(estimated.position - true.position) for estimated, true in steps])


def test_vio_drifts_under_two_percent_at_racing_speed_and_knows_its_velocitys_error(lap_bag):
    bag = read_bag(lap_bag, "vio/odometry", GROUND_TRUTH)
    assert drift_per_second(bag["vio/odometry"], lap_bag) < 0.2
    stamps, velocities = zip(*((one.stamp, one.velocity) for one in bag[GROUND_TRUTH]), strict=True)
    errors = [one.velocity - interp1d(stamps, velocities, axis=0)(one.stamp) for one in bag["vio/odometry"][::5]]
    spreads = [one.twist_covariance[:3, :3].trace() ** 0.5 for one in bag["vio/odometry"][::5]]
    assert 0.4 < rms(np.linalg.norm(errors, axis=1) / spreads) < 3


def test_rounding_cannot_pile_up_in_the_covariance_over_a_long_flight(setup):
    estimator, imu = VioFilter(Motion(0, Pose(), np.zeros(3)), setup.rig.imu_noise), ImuBuffer.at_rest()
    estimator.covariance[7, 0] += 1e-9
    estimator.propagate(imu, SECOND // 200)
    assert (estimator.covariance == estimator.covariance.T).all()


def test_vio_finds_what_the_calibration_misses_of_the_cameras_time_shift(setup, sensed):
    shifted = replace(setup, rig=replace(setup.rig, time_shift=20_000_000))
    heard = vio_on(shifted, sensed, lambda topic, m, _: m if topic == IMU else Image(m.stamp - 28_000_000, m.pixels))
    clock = heard["vio/camera_clock"][-1]
    assert clock.stamp - clock.image_stamp == pytest.approx(28_000_000, abs=500_000)


def test_vio_says_that_it_is_lost_in_the_dark_and_goes_on_afterwards(setup, sensed, lap_bag):
    def dark(topic, message, seconds):
        return Image(message.stamp, message.pixels * 0) if topic != IMU and 4.5 < seconds < 4.9 else message

    heard = vio_on(setup, sensed, dark)
    assert not [pose for pose in heard["vio/odometry"] if 4.51 < pose.stamp / SECOND < 4.89]
    assert any(one.fault.startswith("lost") for one in heard[DIAGNOSTICS])
    assert heard[DIAGNOSTICS][-1].fault == ""
    assert drift_per_second([pose for pose in heard["vio/odometry"] if pose.stamp > 5.1 * SECOND], lap_bag) < 0.3


@pytest.mark.parametrize(("dead", "since"), [(LEFT_IMAGE, 4.5), (RIGHT_IMAGE, 0)])
def test_one_camera_starts_from_rest_or_takes_over_without_a_jump(setup, sensed, lap_bag, dead, since):
    poses = vio_on(setup, sensed, lambda topic, m, seconds: None if topic == dead and seconds > since else m)[
        "vio/odometry"
    ]
    assert poses[0].stamp < 2.5 * SECOND
    assert drift_per_second(poses, lap_bag, frames=2) < 0.08


def test_one_real_camera_starts_in_motion(data):
    recording = open_recording(data / "euroc_mh01", {})
    messages = [entry for entry in islice(recording.messages(), 1500) if entry[0] != RIGHT_IMAGE]
    poses = vio_on(load_setup(recording.rig(), "racer", ""), messages)["vio/odometry"]
    assert poses[0].stamp - messages[0][1].stamp < 2.3 * SECOND
    assert ate(poses, data / "euroc_mh01" / "groundtruth_tum.txt") < 0.03


@pytest.mark.parametrize(
    "lens", [("radtan", (0.4, 0.05, 0.001, -0.001, 0.0, 0.7, 0.1, 0.0)), ("equidistant", (0.01, -0.02, 0.0, 0.0))]
)
def test_vio_flies_through_other_lenses(setup, sensed, lap_bag, lens):
    bent = Camera(480, 360, 290.0, 290.0, 242.0, 178.0, *lens)
    pixels = (
        setup.rig.cameras[Side.LEFT].camera.project(bent.pixel_rays().reshape(-1, 3)).reshape(360, 480, 2).astype("f4")
    )
    rig = replace(setup.rig, cameras={side: replace(one, camera=bent) for side, one in setup.rig.cameras.items()})

    def through_the_lens(topic, message, _):
        return (
            message if topic == IMU else Image(message.stamp, cv2.remap(message.pixels, pixels, None, cv2.INTER_LINEAR))
        )

    assert drift_per_second(vio_on(replace(setup, rig=rig), sensed, through_the_lens)["vio/odometry"], lap_bag) < 0.3


def test_an_accelerometer_that_clips_is_reported_and_trusted_less(setup, sensed, lap_bag):
    heard = vio_on(
        setup, sensed, lambda t, m, _: replace(m, acceleration=m.acceleration.clip(-29, 29)) if t == IMU else m
    )
    assert "clips" in heard[DIAGNOSTICS][-1].fault
    assert drift_per_second(heard["vio/odometry"], lap_bag) < 0.6


@pytest.mark.parametrize("offset", [-0.9, 3e8])
def test_an_imu_on_another_clock_is_reported_with_its_offset(setup, sensed, offset):
    heard = vio_on(
        setup, sensed[:300], lambda t, m, _: replace(m, stamp=m.stamp + round(offset * SECOND)) if t == IMU else m
    )
    assert not heard["vio/odometry"]
    assert heard[DIAGNOSTICS][-1].figures["imu_ahead_s"] == pytest.approx(offset, abs=0.05)
