import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from blind_flight import BlindFlight
from dronenav.control.avoider import safe_speed
from dronenav.control.fan import SIGHT, Fan, Glimpse, directions, paths
from dronenav.core.course import Course, Forest, Place
from dronenav.core.messages import DepthSource, DepthStatus, FlightState, Waypoints
from dronenav.depth.rectification import depth_camera
from dronenav.geometry.pose import Pose
from dronenav.sim.obstacles import bodies_of, clearance, obstacles_of
from helpers import vectors

START = Place((0.0, 0.0, 0.2), 0.0)


@given(vectors)
def test_a_point_on_a_manoeuvres_curve_blocks_it_there(setup, sideways):
    velocity, ways, way = np.array([8.0, 0, 0]) + sideways, directions(0.2), 70
    glimpse = Glimpse(Pose(), paths(ways, velocity, np.array([5.0]))[way], np.ones((120, 160), np.float32))
    features, _ = Fan(depth_camera(setup.rig), 0.2).features(glimpse, np.zeros(3), velocity, ways)
    first, second = SIGHT * features.reshape(len(features), -1)[:2]
    assert (first[way], second[way], first[54]) == pytest.approx((5, SIGHT, SIGHT), abs=0.01)


def test_the_safe_speed_is_zero_with_no_room_and_grows_with_it():
    speeds = [safe_speed(free, 40.0) for free in (0, 0.5, 2, 8, SIGHT)]
    assert speeds[:2] == [0, 0]
    assert 0 < speeds[2] < speeds[3] < 10 < 15 < speeds[4]
    assert safe_speed(8, 12.0) < 0.75 * speeds[3]


def test_the_forest_has_its_stated_density_and_its_trunks_their_girth():
    course = Course(START, goal=(55.0, 0.0, 2.0), forest=Forest((10.0, 50.0), (-20.0, 20.0)))
    bodies = bodies_of(obstacles_of(course, np.random.default_rng(0)))
    assert len(bodies) == 64
    assert ((bodies["position"][:, :2] >= [10, -20]) & (bodies["position"][:, :2] <= [50, 20])).all()
    assert clearance(bodies[:1], bodies["position"][0] + [0.6, 0.8, 2], 0.0) == pytest.approx(0.7)


@pytest.mark.parametrize("kind", ["branches", "doorways", "poles", "moving"])
def test_every_kind_of_world_is_in_the_way_and_only_one_moves(kind):
    course = Course(START, goal=(55.0, 0.0, 2.0), forest=Forest((10.0, 50.0), (-20.0, 20.0), kind))
    bodies, points = (
        bodies_of(obstacles_of(course, np.random.default_rng(0))),
        np.linspace([10, -15, 2], [50, 15, 2], 400),
    )
    now, later = (np.array([clearance(bodies, point, time) for point in points]) for time in (0.0, 3.0))
    assert now.min() < 0.6
    assert (now != later).any() == (kind == "moving")


def test_it_turns_to_look_visits_each_waypoint_and_stops_at_the_last():
    flight, waypoints = BlindFlight(controller={"speed": 3.0}).hovering(), np.array([[-3.0, 1, 1.5], [-3, 4, 2]])
    began = flight.position
    flight.runner.deliver("waypoints", Waypoints(0, "map", waypoints))
    assert flight.fly_until(lambda: np.linalg.norm(flight.position - began) > 0.4, 6)
    assert flight.simulator.truth.pose.rotation[0, 0] < -0.7
    assert flight.fly_until(lambda: np.linalg.norm(flight.position - waypoints[0]) < 0.3, 6)
    assert flight.reaches("holding")
    flight.fly_for(1)
    assert_allclose(flight.position, waypoints[1], atol=0.35)
    flight.close()


def test_unknown_depth_is_not_free_and_poor_mono_makes_it_hold():
    flight = BlindFlight(controller={"speed": 3.0}).hovering()
    began, flight.depth = flight.position, np.nan
    flight.send_goal(4, 0, 1.5)
    flight.fly_for(2)
    assert flight.status.state is FlightState.TASK
    assert np.linalg.norm(flight.position - began) < 0.2
    flight.depth = None
    flight.runner.deliver("depth/status", DepthStatus(flight.simulator.now, DepthSource.MONO, "too poor", usable=False))
    assert flight.reaches("holding", 0.3)
    assert flight.status.reason == "too poor"
    flight.close()


def test_it_goes_round_a_trunk_that_only_one_camera_has_seen_near(dronenav, tmp_path):
    course = "start: {position: [0, 0, 0.3], yaw_deg: 0}\ngoal: [24, 0, 1.5]\n"
    course += "trees: [[18, 0, 0.6], [13, 3, 0.3], [12, -4, 0.3]]"
    (tmp_path / "wood.yaml").write_text(course)
    (run,) = dronenav(
        "sim", tmp_path / "wood.yaml", "--speed", 7, "--fail", "left-camera@4.3", "--seed", 1000, "--json"
    ).json["runs"]
    assert (run["finished"], run["failure"]) == (True, "")
    assert run["race_s"] < 5.5
