"""Whole flights, through the link and a simulated autopilot that speaks its protocol on loopback."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from blind_flight import OPEN_FLOOR, BlindFlight
from dronenav.assembly import build_stage
from dronenav.core.course import Box
from dronenav.core.errors import InputError
from dronenav.core.messages import BodyRateCommand
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import yaw_of
from dronenav.sim.autopilot import AUTOPILOTS
from dronenav.sim.autopilot.pilot import Plan

each_autopilot = pytest.mark.parametrize("autopilot", AUTOPILOTS)
CORRIDOR = replace(OPEN_FLOOR, goal=(20.0, 0.0, 1.4))


@pytest.fixture
def fly():
    flights = []

    def begin(*arguments, **options):
        flights.append(BlindFlight(*arguments, **options))
        return flights[-1]

    yield begin
    for flight in flights:
        flight.close()


def assert_landed(flight):
    assert flight.reaches("waiting")
    flight.fly_for(0.5)
    assert flight.simulator.resting
    assert flight.simulator.referee.touchdown_speed < 1.5
    assert flight.autopilot.commands[-1][1] == 0


@each_autopilot
def test_a_whole_flight(fly, autopilot):
    flight = fly(autopilot).hovering()
    assert flight.position[2] == pytest.approx(1.4, abs=0.1)
    flight.send_goal(-2, 2, 0)  # On the ground, as rviz sends it.
    assert flight.reaches("task") and flight.reaches("holding")
    assert yaw_of(flight.simulator.truth.pose.rotation) == pytest.approx(2.36, abs=0.3)
    assert_allclose(flight.position, [-2, 2, 1.4], atol=0.3)
    assert flight.ask("land").accepted
    assert_landed(flight)
    assert_allclose(flight.position[:2], [-2, 2], atol=0.3)
    assert flight.started().reaches("holding")


@each_autopilot
def test_engaging_on_the_ground_launches_nothing(fly, autopilot):
    flight = fly(autopilot)
    flight.fly_for(4)
    assert flight.autopilot.following
    assert {throttle for _, throttle, _ in flight.autopilot.commands} == {0}
    assert not flight.ask("hold").accepted
    flight.send_goal(1, 0, 1)
    flight.fly_for(1)
    assert flight.simulator.resting


@each_autopilot
def test_engaging_in_the_air_neither_drops_nor_starts(fly, autopilot):
    flight = fly(autopilot, CORRIDOR)
    flight.autopilot.take_over(Plan.HOVER)
    flight.fly_for(1)
    flight.autopilot.armed = True
    flight.fly_for(4)
    assert not flight.ask("start").accepted
    flight.autopilot.switched, before = True, flight.position
    assert not flight.fly_until(lambda: np.linalg.norm(flight.position - before) > 0.25, 4)
    assert flight.autopilot.following and flight.status.state.value == "holding"
    assert flight.ask("start").accepted and flight.reaches("task")


@each_autopilot
def test_no_task_resumes_after_the_pilot_takes_over(fly, autopilot):
    flight = fly(autopilot, CORRIDOR).started()
    flight.fly_until(lambda: flight.speed > 0.9 and flight.position[0] > 1)
    flight.autopilot.take_over(Plan.HOVER)
    flight.fly_for(0.15)
    flight.autopilot.switched = True
    assert flight.reaches("holding", 0.15)
    flight.send_goal(3, 3, 1)
    assert not flight.reaches("task", 3)
    assert flight.speed < 0.2


@each_autopilot
def test_it_never_arms_or_changes_a_mode(fly, autopilot):
    flight = fly(autopilot).hovering()
    if autopilot == "betaflight":
        assert {code for code in flight.autopilot.heard if 200 <= code < 256} == {200}  # MSP's writing codes.
    else:
        requests = {"PARAM_REQUEST_READ", "MAV_CMD_SET_MESSAGE_INTERVAL", "MAV_CMD_REQUEST_MESSAGE"}
        allowed = {"HEARTBEAT", "SET_ATTITUDE_TARGET", *requests}
        assert flight.autopilot.heard == allowed


def test_betaflight_is_not_taken_back_from_a_pilot_who_has_the_sticks(fly):
    flight = fly("betaflight").hovering()
    flight.autopilot.reaction_time = np.inf  # The switch stays on.
    flight.cut_wire(restore=False)
    flight.fly_for(0.4)
    flight.autopilot.wire_cut, sent = False, len(flight.autopilot.commands)
    flight.fly_for(0.4)
    assert len(flight.autopilot.commands) == sent
    flight.autopilot.take_over(Plan.HOVER)
    flight.fly_for(0.5)
    flight.autopilot.switched = True
    assert flight.reaches("holding", 1)


def test_betaflight_gets_no_rates_in_a_mode_that_reads_them_as_angles(fly):
    flight = fly("betaflight").hovering()
    flight.autopilot.angle_mode = True
    flight.fly_for(0.05)
    sent = len(flight.autopilot.commands)
    flight.fly_for(0.5)
    assert len(flight.autopilot.commands) == sent


@pytest.mark.parametrize(
    ("stage", "reason"), [("controller", "the controller is silent"), ("link", "the autopilot is not heard")]
)
def test_start_waits_for_every_stage(fly, stage, reason):
    flight = fly()
    assert not flight.ask("start").accepted
    flight.fly_for(3)
    flight.kill(stage)
    flight.fly_for(0.3)
    assert flight.ask("start").reason == reason


@pytest.mark.parametrize(
    ("course", "goal"), [(OPEN_FLOOR, (9, 0, 1)), (OPEN_FLOOR, (1, 0, 9)), (OPEN_FLOOR, (np.nan, 0, 1))]
)
def test_goals_outside_the_fence_are_refused(fly, course, goal):
    flight = fly("px4", course).hovering()
    flight.send_goal(*goal)
    flight.send_goal(1, 0, 1, frame="base_link")
    assert not flight.reaches("task", 0.5)
    assert "goal refused" in flight.status.reason


def cruising(fly, autopilot="px4", **parameters):
    flight = fly(autopilot, CORRIDOR, controller={"speed": 3.0}, **parameters).started()
    assert flight.fly_until(lambda: flight.speed > 2.9)
    return flight


def proposing(flight, thrust, rates, age=0):
    """Puts another controller in place of ours."""
    flight.runner.stages["controller"].tick = lambda now: [BodyRateCommand(now - age, thrust, np.array(rates, float))]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda flight: flight.kill("controller"), "controller"),
        (lambda flight: proposing(flight, np.nan, [0, 0, 0]), "controller"),
        (lambda flight: proposing(flight, 9.81, [0, np.inf, 0]), "controller"),
        (lambda flight: proposing(flight, 40, [5, 0, 0], age=200_000_000), "controller"),
        (lambda flight: setattr(flight, "depth", None), "no depth"),
    ],
)
def test_a_task_that_loses_what_it_needs_stops_and_holds(fly, fault, reason):
    flight = cruising(fly)
    height = flight.position[2]
    fault(flight)
    assert flight.reaches("holding", 0.45 if "depth" in reason else 0.05)
    assert reason in flight.status.reason
    flight.fly_for(3)
    assert flight.speed < 0.2
    assert flight.position[2] == pytest.approx(height, abs=0.15)


@pytest.mark.parametrize("depth", [0.9, np.nan])
def test_the_way_to_a_goal_stops_at_what_is_near_or_unknown(fly, depth):
    flight = cruising(fly)
    flight.depth = depth
    flight.fly_for(2.5)
    assert flight.speed < 0.2


@each_autopilot
@pytest.mark.parametrize("position", [None, np.nan, 1e27])
def test_without_a_valid_pose_it_comes_down_on_the_imu(fly, autopilot, position):
    flight = cruising(fly, autopilot)
    flight.spoil_pose = lambda odometry: position and replace(odometry, pose=Pose(position=np.full(3, position)))
    assert flight.reaches("descending", 0.35)
    assert not flight.ask("hold").accepted
    assert_landed(flight)


@pytest.mark.parametrize("fault", ["drop", "stick", "delay", "corrupt"])
def test_without_its_own_imu_it_comes_down_on_the_autopilots(fly, fault):
    flight = cruising(fly)
    getattr(flight, fault)("imu")
    flight.spoil_pose = flight.spoil_pose if fault == "corrupt" else lambda _: None
    assert flight.reaches("descending", 0.35)
    assert_landed(flight)


def test_with_no_imu_left_it_hands_back(fly):
    flight = fly().hovering()
    flight.drop("imu")
    flight.spoil_pose = lambda _: None
    flight.link._scaled = lambda sample: replace(sample, acceleration=np.full(3, np.nan))
    assert flight.reaches("released", 0.1)
    assert flight.fly_until(lambda: not flight.autopilot.following, 0.45)


@each_autopilot
def test_a_low_battery_lands_it(fly, autopilot):
    flight = cruising(fly, autopilot)
    flight.autopilot.charge = 0.15
    assert flight.reaches("landing", 4)
    assert_landed(flight)
    assert flight.ask("start").reason == "the battery is low"


def test_a_take_off_that_is_called_off_on_the_ground_can_be_started_again(fly):
    flight = fly().started()
    assert flight.ask("land").accepted
    flight.fly_for(0.5)
    assert flight.simulator.resting
    assert flight.hovering().position[2] > 1


def test_it_does_not_take_a_drone_whose_pose_was_lost_under_the_pilot(fly):
    flight = fly("ardupilot").hovering()
    flight.autopilot.take_over(Plan.HOVER)
    flight.spoil_pose = lambda _: None
    flight.fly_for(1)
    flight.autopilot.switched, sent = True, len(flight.autopilot.commands)
    flight.fly_for(0.5)
    assert len(flight.autopilot.commands) == sent


@pytest.mark.parametrize("error", [0.85, 1.25])
def test_a_wrong_thrust_map_is_not_taken_for_the_ground(fly, error):
    flight = fly(supervisor={"take_off_height": 2.5}).hovering()
    flight.simulator._quadrotor["wrench_from_throttles"] *= error
    assert flight.ask("land").accepted
    assert_landed(flight)


def test_a_supervisor_or_link_that_starts_in_mid_air_does_not_drop_the_drone(fly):
    for stage in ("supervisor", "link"):
        flight = fly("ardupilot").hovering()
        flight.autopilot.reaction_time = np.inf
        flight.kill(stage)
        flight.fly_for(1.5)
        if stage == "link":
            flight.link.port.close()
        flight.runner.stages[stage] = build_stage(stage, flight.setup)
        del flight.runner.stopped[stage]
        assert not flight.fly_until(lambda flight=flight: flight.position[2] < 1.1, 2)
        assert flight.autopilot.following == (stage == "supervisor")


def test_abort_cannot_be_called_off_and_land_can(fly):
    flight = fly().hovering()
    assert flight.ask("land").accepted and flight.ask("hold").accepted and flight.ask("abort").accepted
    assert not any(flight.ask(service).accepted for service in ("hold", "start", "land"))
    assert_landed(flight)


@pytest.mark.parametrize("push", [(40.0, [0, 0, 0]), (14.0, [0, 0.8, 0])])
def test_the_geofence_stops_a_runaway_controller_inside_the_bounds(fly, push):
    flight = fly("px4", replace(OPEN_FLOOR, bounds=Box((-4, -4, 0), (6, 4, 4)), explore_s=60)).started()
    assert flight.reaches("task")
    proposing(flight, *push)
    assert flight.reaches("holding", 3)
    flight.fly_for(3)
    assert "geofence" in flight.status.reason
    assert (flight.simulator.referee.crash, flight.speed < 0.3) == ("", True)


def test_thrust_and_rates_are_limited(fly):
    flight = cruising(fly, supervisor={"thrust_limit": 0.4, "rate_limit": 0.2})
    proposing(flight, 1e6, [1e6, -1e6, 1e6])
    flight.fly_for(0.05)
    _, throttle, rates = flight.autopilot.commands[-1]
    assert flight.autopilot.thrust_for(throttle, flight.autopilot.voltage) == pytest.approx(16.1, rel=0.05)
    assert_allclose(rates, [2, -2, 0.8], rtol=1e-5)
    with pytest.raises(InputError, match="too little"):
        fly(supervisor={"thrust_limit": 0.2})


@each_autopilot
def test_it_recovers_from_the_fastest_part_of_a_race(fly, autopilot):
    flight = fly(autopilot, course=None).started()
    assert flight.fly_until(lambda: flight.simulator.referee.result.gates_passed == 3 and flight.speed > 17.5)
    assert flight.ask("hold").accepted
    assert flight.fly_until(lambda: flight.speed < 0.3, 3)
    assert flight.ask("start").reason == "a race starts from the course's pad"


@each_autopilot
@pytest.mark.parametrize(
    "fault", ["kill supervisor", "freeze link", "cut and restore that wire", "jump the clock backwards"]
)
def test_no_fault_leaves_the_motors_at_their_last_command(fly, autopilot, fault):
    outcome = cruising(fly, autopilot).suffer(fault)
    assert outcome.survived
    assert outcome.bad_commands == 0


def test_the_supervisors_process_loads_no_network_or_vision_code():
    program = "import sys, dronenav.cli.node, dronenav.ros.codecs, dronenav.safety.supervisor; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "dronenav.safety.supervisor" in modules
    assert not {"cv2", "onnxruntime", "torch", "dronenav.depth", "dronenav.gates"} & set(modules)
