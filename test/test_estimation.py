from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from dronenav.core.messages import SECOND, Image, ImuSample, Odometry
from dronenav.core.rig import Side
from dronenav.estimation.drift import DriftFilter
from dronenav.estimation.inertial import ImuBuffer, Motion, base_odometry, dead_reckon, imu_motion
from dronenav.gates.pnp import locate_camera
from dronenav.geometry.pose import GRAVITY, Pose
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw
from dronenav.graph import GROUND_TRUTH, IMU, SENSOR_TOPICS
from dronenav.recording.replay import open_recording
from dronenav.runner import Runner
from helpers import history_of, poses, read_bag, rms, vectors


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
def test_pnp_finds_the_camera_and_its_sensitivity_to_attitude(setup, shift, turn):
    corners = setup.course.gate_corners[0]
    camera = Pose(position=shift / 3) @ setup.course.start.pose @ setup.rig.base_from_camera(Side.LEFT)
    rays = rays_to(corners, camera)
    fix = locate_camera(rays[1:], corners[1:], Pose(camera.rotation, camera.position + 0.3))
    assert_allclose(fix.position, camera.position, atol=1e-6)
    assert fix.misfit < 1e-8
    turned = locate_camera(
        rays[1:], corners[1:], Pose(rotation_from_vector(turn / 1e4) @ camera.rotation, camera.position)
    )
    assert_allclose(turned.position - fix.position, fix.by_turn @ turn / 1e4, atol=2e-4)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 3, 0, 1], [1, 0, 3, 2]])
def test_gates_correct_a_misplaced_start_and_false_ones_do_not(setup, order):
    truth = setup.course.start.pose @ Pose(rotation_from_yaw(0.17), np.array([0.2, -0.2, 0.0]))
    mount, drift = (
        setup.rig.base_from_camera(Side.LEFT),
        DriftFilter(setup.course, Odometry(0, Pose(), *np.zeros((2, 3)))),
    )
    for frame in range(90):
        drift.follow(Odometry(frame * SECOND // 30, Pose(), *np.zeros((2, 3))))
        for gate in (0, 5, 1):
            drift.see(rays_to(setup.course.gate_corners[gate, order], truth @ mount), 0.005, mount)
    assert_allclose(drift.map_from_odom.matrix, truth.matrix, atol=0.02)
    settled = drift.map_from_odom
    for false_gate in (
        setup.course.gate_corners[0] + [0, 0, 1],
        setup.course.gate_corners[0] * [1, 1, 2] - [0, 0, 3.68],
    ):
        drift.see(rays_to(false_gate, truth @ mount), 0.005, mount)
    assert drift.map_from_odom is settled


def vio_on(setup, bag, change=lambda topic, message, seconds: message):
    poses = []
    runner = Runner(setup, ["vio"], lambda topic, message: topic == "vio/odometry" and poses.append(message))
    for topic, message in open_recording(bag, {}).messages():
        if changed := change(topic, message, message.stamp / SECOND):
            runner.deliver(topic, changed)
    return poses


def drift_per_second(poses, bag):
    truth = history_of(read_bag(bag, GROUND_TRUTH)[GROUND_TRUTH])
    steps = [
        (a.pose.inverse() @ b.pose, truth.at(a.stamp).inverse() @ truth.at(b.stamp))
        for a, b in zip(poses, poses[30:], strict=False)
    ]
    return rms([np.linalg.norm(estimated.position - true.position) for estimated, true in steps])


def test_vio_drifts_under_two_percent_at_racing_speed(setup, lap_bag):
    assert drift_per_second(vio_on(setup, lap_bag), lap_bag) < 0.2


def test_vio_honours_the_cameras_time_shift(setup, lap_bag):
    shifted = replace(setup, rig=replace(setup.rig, time_shift=20_000_000))
    early = vio_on(shifted, lap_bag, lambda topic, m, _: m if topic == IMU else Image(m.stamp - 20_000_000, m.pixels))
    assert_allclose(early[-1].pose.position, vio_on(setup, lap_bag)[-1].pose.position, atol=1e-9)


def test_vio_is_silent_in_the_dark_and_goes_on_afterwards(setup, lap_bag):
    def dark(topic, message, seconds):
        return Image(message.stamp, message.pixels * 0) if topic in SENSOR_TOPICS[:2] and 5 < seconds < 5.4 else message

    poses = vio_on(setup, lap_bag, dark)
    assert not [pose for pose in poses if 5 < pose.stamp / SECOND < 5.4]
    assert drift_per_second([pose for pose in poses if pose.stamp > 5.6 * SECOND], lap_bag) < 0.2
