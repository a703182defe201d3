"""The simulator is held to physics, and to the conditions that docs/simulator.md states."""

from collections import defaultdict
from dataclasses import replace

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dronenav.core.messages import SECOND, BodyRateCommand
from dronenav.core.vehicle import Quirks
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import GRAVITY, Pose
from dronenav.geometry.rotations import rotation_from_quaternion, rotation_from_vector
from dronenav.graph import GROUND_TRUTH, IMU, LEFT_IMAGE, RIGHT_IMAGE
from dronenav.sim import dynamics
from dronenav.sim.ray_caster import scene_of
from dronenav.sim.referee import Referee
from dronenav.sim.renderer import EXPOSURE, Renderer
from dronenav.sim.simulator import Simulator
from dronenav.sim.world import Shape, empty_room, obstacle

STILL = np.zeros(3)
CAMERA = Camera(320, 240, 160.0, 160.0, 160.0, 120.0)


def flown(vehicle, thrust, rates, seconds):
    quadrotor = dynamics.nominal_quadrotors(vehicle, 1)[0]
    for _ in range(round(seconds * 1000)):
        dynamics.step(quadrotor, thrust, np.array(rates, float), 0.001)
    return quadrotor


def test_free_fall_follows_the_solution_with_linear_drag(setup):
    rate = setup.vehicle.drag[2] / setup.vehicle.mass
    fallen = flown(setup.vehicle, 0.0, STILL, 2.0)
    assert fallen["velocity"][2] == pytest.approx(-GRAVITY / rate * (1 - np.exp(-2 * rate)), rel=1e-3)


def test_rotors_lag_and_saturate(setup):
    after_one_lag = flown(setup.vehicle, 1000.0, STILL, setup.vehicle.rotors.time_constant)
    assert_allclose(after_one_lag["rotor_speeds"], 1 - 1 / np.e, rtol=1e-3)
    climbing = flown(setup.vehicle, 1000.0, STILL, 15.0)
    top_speed = (4 * setup.vehicle.rotors.max_thrust - setup.vehicle.mass * GRAVITY) / setup.vehicle.drag[2]
    assert climbing["velocity"][2] == pytest.approx(top_speed, rel=2e-3)


def test_the_rate_loop_follows_its_command_up_to_the_limit(setup):
    turning = flown(setup.vehicle, 15.0, [2, -30, 1], 1.5)
    assert_allclose(turning["rates"], [2, -10, 1], atol=0.02)
    assert_allclose(turning["rotation"] @ turning["rotation"].T, np.eye(3), atol=1e-9)


def test_the_dynamics_follow_rotorpy_through_a_hard_manoeuvre_in_wind(setup):
    """Both get the same commands for their motors. Its drag is quadratic, so ours is too."""
    from rotorpy.vehicles.multirotor import Multirotor

    vehicle, dt = replace(setup.vehicle, drag=(0, 0, 0), quirks=Quirks(quadratic_drag=(0.02, 0.03, 0.05))), 0.001
    rotors, ours = vehicle.rotors, dynamics.nominal_quadrotors(vehicle, 1)[0]
    ours["wind"] = [1, -0.5, 0]
    parameters = {
        **dict(zip(("Ixx", "Iyy", "Izz", "Ixy", "Ixz", "Iyz"), (*vehicle.inertia, 0, 0, 0), strict=True)),
        **dict(zip(("c_Dx", "c_Dy", "c_Dz"), vehicle.quirks.quadratic_drag, strict=True)),
        "mass": vehicle.mass,
        "num_rotors": 4,
        "rotor_speed_min": 0,
        "rotor_speed_max": 1,
        "rotor_pos": {index: np.array([x, y, 0]) for index, (x, y) in enumerate(rotors.positions)},
        "rotor_directions": np.array(rotors.yaw_signs),
        "k_eta": rotors.max_thrust,
        "k_m": rotors.max_thrust * rotors.torque_per_thrust,
        "tau_m": rotors.time_constant,
    }
    rest = {"x": STILL, "v": STILL, "q": np.eye(4)[3], "w": STILL, "wind": ours["wind"], "rotor_speeds": np.zeros(4)}
    model, theirs = Multirotor(parameters), rest
    for time in np.arange(0, 1.2, dt):
        before = ours["rotor_speeds"].copy()
        dynamics.step(ours, 30 + 15 * np.sin(5 * time), np.array([9, 6, 3]) * np.sin(np.array([7, 4, 5]) * time), dt)
        asked = before + (ours["rotor_speeds"] - before) / (1 - np.exp(-dt / rotors.time_constant))
        theirs = model.step(theirs, {"cmd_motor_speeds": asked}, dt)
    assert np.linalg.norm(ours["position"]) > 4
    assert_allclose(ours["position"], theirs["x"], atol=0.04)
    assert_allclose(ours["velocity"], theirs["v"], atol=0.04)
    assert_allclose(ours["rotation"], rotation_from_quaternion(theirs["q"]), atol=0.01)


def test_runs_draw_their_vehicles_across_the_stated_ranges(setup):
    drawn = dynamics.draw_quadrotors(setup.vehicle, setup.course.start, 2000, np.random.default_rng(0))
    spreads = [
        (drawn["wrench_from_throttles"][:, 0, 0] / setup.vehicle.rotors.max_thrust - 1, 0.05),
        (drawn["drag"] / setup.vehicle.drag - 1, 0.2),
        (drawn["rotor_lag"] / setup.vehicle.rotors.time_constant - 1, 0.2),
        (np.linalg.norm(drawn["wind"], axis=1), 1.0),
        (np.linalg.norm(drawn["position"] - setup.course.start.position, axis=1), 0.3),
        (np.degrees(np.arctan2(drawn["rotation"][:, 1, 0], drawn["rotation"][:, 0, 0])) + 45, 10),
    ]
    for values, limit in spreads:
        assert 0.98 * limit < np.abs(values).max() <= limit


@pytest.fixture(scope="module")
def on_the_pad(setup):
    """A second with the rotors still, then one with them idling."""
    simulator, heard = Simulator(setup, seed=3), defaultdict(list)
    for step in range(420):
        simulator.autopilot.on_command(BodyRateCommand(simulator.now, 3.0 * (step >= 200), STILL))
        for topic, message in simulator.step():
            heard[topic].append((simulator.now, message))
    return heard


def test_the_imu_is_as_noisy_as_stated(on_the_pad):
    readings = np.array([[*sample.angular_velocity, *sample.acceleration] for _, sample in on_the_pad[IMU]])
    stated = np.repeat([0.03, 1.0], 3)
    assert_allclose(readings[:200].std(axis=0), stated / 10, rtol=0.2)
    assert_allclose(readings[220:].std(axis=0), stated, rtol=0.2)
    assert 0.02 < np.abs(readings[:200, 3:].mean(axis=0) - [0, 0, GRAVITY]).max() < 0.22
    assert_allclose(on_the_pad[GROUND_TRUTH][-1][1].pose.position, on_the_pad[GROUND_TRUTH][0][1].pose.position)


def test_images_come_at_30_hz_late_and_noisy(on_the_pad):
    for topic in (LEFT_IMAGE, RIGHT_IMAGE):
        images = [image for _, image in on_the_pad[topic]]
        assert min(now - image.stamp for now, image in on_the_pad[topic]) >= 0.04 * SECOND
        assert images[30].stamp - images[0].stamp == SECOND
        assert images[0].pixels.shape == (480, 640)
        assert np.std(images[0].pixels.astype(float) - images[1].pixels) / 2**0.5 == pytest.approx(2, rel=0.1)


@pytest.fixture(scope="module")
def scene():
    rng = np.random.default_rng(1)
    world = empty_room(np.full(3, -6.0), np.full(3, 6.0), rng)
    world.solids.append(obstacle(Shape.BOX, Pose(position=np.array([-1.0, 0, 3])), np.full(3, 0.5), rng))
    upright = Pose(rotation_from_vector(np.array([np.pi / 2, 0, 0])), np.array([2.0, 0, 4]))
    world.solids.append(obstacle(Shape.CYLINDER, upright, np.array([0.5, 0.5, 1.0]), rng))
    return scene_of(world)


def test_rendered_depth_is_the_geometry(scene):
    _, depth = Renderer(CAMERA, np.random.default_rng(0)).render(scene, Pose(), STILL, STILL)
    assert_allclose(depth[120, [160, 100, 240]], [6.0, 2.5, 4 - 0.5 * 4 / 20**0.5], rtol=1e-4)
    assert depth[10, 240] == pytest.approx(6.0)


def test_motion_blur_is_the_mean_of_sharp_images_over_the_exposure(scene):
    renderer = Renderer(CAMERA, np.random.default_rng(0))
    velocity, spin = np.array([20.0, 0, 10]), np.array([3.0, 8, 4])
    times = (np.arange(16) - 7.5) / 16 * EXPOSURE
    poses = [Pose(rotation_from_vector(spin * time), velocity * time) for time in times]
    expected = np.mean([renderer.render(scene, pose, STILL, STILL)[0] for pose in poses], axis=0)

    def error(image):
        return np.std(cv2.blur(image - expected, (3, 3))[12:-12, 12:-12])

    assert error(renderer.render(scene, Pose(), velocity, spin)[0]) < 0.4 * error(
        renderer.render(scene, Pose(), STILL, STILL)[0]
    )


def refereed(setup, waypoints, speed=10.0):
    """Straight lines from the start, after a second at rest."""
    points = np.array([setup.course.start.position, *waypoints])
    knots = 1 + np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()] / speed
    times = np.arange(0, knots[-1] + 11, 0.001)
    path = np.column_stack([np.interp(times, knots, axis) for axis in points.T])
    referee = Referee(setup.course, setup.vehicle.radius, points[0])
    for at in range(0, len(times) - 5, 5):
        if not referee.decided:
            referee.watch(times[at : at + 6], path[at : at + 6])
            referee.wait(times[at])
    return referee.result, knots


def through(gate, left=0.0):
    return [gate.pose.apply(np.array([x, left, 0.0])) for x in (-1.5, 0, 1.5)]


def test_the_referee_times_from_just_before_the_first_motion_to_the_last_gate(setup):
    gates = setup.course.gates
    result, knots = refereed(setup, [point for gate in [*gates * 3, gates[0]] for point in through(gate)])
    assert result.finished
    assert result.gates_passed == 22
    assert result.race_s == pytest.approx(knots[-2] - 1.001 + 0.1, abs=0.002)
    assert result.laps_s == pytest.approx([knots[23] - knots[2]] * 3, abs=0.002)


@pytest.mark.parametrize(
    ("left", "passed", "failure"),
    [
        (0.54, 1, "did not pass gate 2"),
        (0.56, 0, "hit a gate"),
        (1.18, 0, "hit a gate"),
        (1.2, 0, "did not pass gate 1"),
    ],
)
def test_the_referee_holds_the_whole_sphere_to_the_frame(setup, left, passed, failure):
    result, _ = refereed(setup, through(setup.course.gates[0], left))
    assert (result.finished, result.gates_passed, result.failure) == (False, passed, failure)


def test_the_referee_calls_the_floor_and_a_gate_flown_backwards(setup):
    assert "hit the ground" in refereed(setup, [[-3, 4.7, 1], [-2, 3, 0.19]])[0].failure
    assert refereed(setup, [[1, 3, 6], *through(setup.course.gates[0])[::-1]])[0].gates_passed == 0
