"""A user's own pad, cameras and vehicle."""

import math
from dataclasses import replace

import numpy as np
import pytest

from dronenav.assembly import build_stage, load_setup
from dronenav.control.traits import ORDINARY, misfit, traits_of
from dronenav.core.course import Box, Course, GateSize, Place
from dronenav.core.errors import InputError
from dronenav.core.files import MODELS
from dronenav.core.messages import SECOND, FlightState, ImuSample
from dronenav.core.schema import parse
from dronenav.core.vehicle import Vehicle
from dronenav.identification.first_guess import vehicle_values
from dronenav.recording.failures import Failures
from dronenav.ros.plans import plan
from dronenav.safety.reckoning import Reckoning
from dronenav.sim.flight import Flight

GATES = (Place((4, 0, 1.2), 0), Place((8, 4, 1.5), 70), Place((1, 7, 1.5), 200))
TRACK = Course(Place((0, 0, 0.4), 0), 1, GateSize(1.5, 1.9), GATES)


def on_the_pad(setup, told, actual):
    heard = {}
    flight = Flight(replace(setup, course=told, actual_course=actual), 1000, Failures(), heard.__setitem__)
    while flight.simulator.now < 4 * SECOND and getattr(heard.get("supervisor/status"), "state", "") != "task":
        flight.step()
    return heard["supervisor/status"], math.dist(heard["odometry"].pose.position, flight.simulator.truth.pose.position)


def test_it_finds_a_pad_that_was_not_measured(setup):
    status, error = on_the_pad(setup, TRACK, replace(TRACK, start=Place((0.6, 1.0, 0.3), 10)))
    assert status.state is FlightState.TASK
    assert error < 0.3


def test_it_does_not_start_if_the_gates_disagree_with_the_map(setup):
    status, _ = on_the_pad(setup, TRACK, replace(TRACK, gates=(GATES[0], Place((7, -4, 1.5), -20), GATES[2])))
    assert status.state is FlightState.WAITING
    assert "disagree with the map" in status.reason


def test_the_ordinary_drone_races_round_a_keep_out_box():
    course = replace(TRACK, keep_out=(Box((4.2, 6.0, 0), (5.0, 6.8, 5)),))
    result = Flight(
        replace(load_setup("d435i", "ordinary", ""), course=course), 1000, Failures(), lambda *_: None
    ).fly()
    assert (result.finished, result.failure) == (True, "")


def test_each_drone_gets_the_policy_that_suits_it_and_none_that_does_not(setup):
    def policy(setup):
        return build_stage("controller", setup).networks[0].path.stem

    narrow, ordinary = load_setup("d435i", "racer", "split-s"), load_setup("d435i", "ordinary", "split-s")
    assert [policy(one) for one in (setup, narrow, ordinary)] == ["race-split-s", "race", "race-ordinary"]
    with pytest.raises(InputError, match="other cameras: its tilt is 10"):
        policy(narrow.preferring("controller", model=str(MODELS / "race-split-s.onnx")))


@pytest.mark.parametrize(("mass", "arm", "thrust"), [(0.6, 0.11, 35.0), (1.1, 0.15, 26.0), (1.8, 0.2, 19.0)])
def test_a_vehicle_from_its_mass_arm_and_thrust_is_one_that_the_shipped_policies_fly(mass, arm, thrust):
    vehicle = parse(Vehicle, vehicle_values(mass, arm, thrust), "test")
    assert (vehicle.max_thrust, np.hypot(*vehicle.rotors.positions[0])) == pytest.approx((thrust, arm), rel=0.01)
    assert not misfit(traits_of(vehicle), ORDINARY)


def test_a_preset_names_the_drivers_topics_and_what_the_user_names_wins():
    given = {"calibration": "racer", "record": "none", "preset": "t265", "right_image": "/other"}
    processes = plan("drone", given).processes
    assert {"camera/left/image_raw:=/camera/fisheye1/image_raw", "camera/right/image_raw:=/other"} < set(
        processes["vio"]
    )
    assert "imu/gyro:=/camera/gyro/sample" in processes["imu_input"]
    assert "imu_input" not in plan("drone", given | {"imu": "/mine"}).processes


def test_an_imu_on_the_nose_is_read_as_if_at_the_centre_while_the_drone_turns():
    rig = load_setup("d435i", "ordinary", "").rig
    reckoning, lever = Reckoning(rig, SECOND), rig.base_from_imu.position
    for step in range(1, 40):
        stamp, rates, up = step * SECOND // 200, np.array([0, 0.3 * min(step, 19), 0]), np.array([0, 0, 9.81])
        swing = np.cross([0, 60 * (step < 20), 0], lever) + np.cross(rates, np.cross(rates, lever))
        reckoning.on_imu(ImuSample(stamp, rates, up + swing + 1e-6 * step))
        reckoning.update(stamp, airborne=True)
        assert step == 1 or reckoning.reading[3:] == pytest.approx(up, abs=1e-3)
