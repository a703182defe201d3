"""The protocols' bytes, `doctor` and `calibrate`."""

import struct
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pymavlink.dialects.v20 import common as mav

from bench import on_the_bench
from blind_flight import BlindFlight
from dronenav.assembly import build_stage
from dronenav.autopilot.betaflight import Betaflight
from dronenav.autopilot.betaflight_settings import Sticks
from dronenav.autopilot.clock import ClockAlignment
from dronenav.autopilot.mavlink import Mavlink
from dronenav.autopilot.mount import degrees_between
from dronenav.autopilot.msp import REPLY, REQUEST, Code, Frame, Parser
from dronenav.autopilot.port import Port
from dronenav.core.airframe import ThrustMap
from dronenav.core.calibration import load_rig
from dronenav.core.errors import InputError
from dronenav.core.messages import SECOND, Goal, ImuSample
from dronenav.core.timeline import ForeignMessageError, Timeline
from dronenav.core.vehicle import load_vehicle
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw
from dronenav.recording.bag_writer import BagWriter
from dronenav.ros.rehearsal import rehearsal
from dronenav.ros.sensor_check import Arrival, judge
from dronenav.sim.autopilot import AUTOPILOTS
from dronenav.sim.autopilot.pilot import Plan
from dronenav.sim.sensors import Imu


def test_msp_frames_are_the_protocols():
    assert bytes(Frame(REQUEST, Code.RC)) == b"$M<\x00\x69\x69"
    assert bytes(Frame(REQUEST, 200, b"\xdc\x05")) == b"$M<\x02\xc8\xdc\x05\x13"
    assert bytes(Frame(REQUEST, 0x3010))[:-1] == b"$X<\x00\x10\x30\x00\x00"


frames = st.builds(Frame, st.just(REPLY), st.sampled_from(Code), st.binary(max_size=40))


@given(st.lists(frames, max_size=5), st.binary(max_size=20).filter(lambda junk: b"$" not in junk), st.integers(1, 9))
def test_msp_frames_are_found_in_any_pieces_among_noise(sent, junk, size):
    stream, parser = b"".join(junk + bytes(frame) for frame in sent), Parser()
    assert [frame for at in range(0, len(stream), size) for frame in parser.feed(stream[at : at + size])] == sent


@given(frames, st.data())
def test_a_damaged_msp_frame_is_skipped(frame, data):
    damaged, good = bytearray(bytes(frame)), Frame(REPLY, Code.RC, b"good")
    damaged[data.draw(st.integers(3, len(damaged) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    found = list(Parser().feed(bytes(damaged) + bytes(good) * 70))
    assert frame not in found
    assert found[-1] == good


@given(st.lists(frames, max_size=8), st.binary(max_size=50))
def test_no_bytes_make_a_protocol_raise_or_fly(replies, junk):
    for protocol in (Betaflight(), Mavlink()):
        for step in range(12):
            protocol.receive(junk + b"".join(map(bytes, replies)), step * SECOND)
            protocol.ask_settings(step * SECOND)
        assert protocol.command(0.5, np.zeros(3), 0) == b""


def test_sticks_invert_betaflights_default_curve_in_aetr_order(setup):
    with closing(
        AUTOPILOTS["betaflight"](rehearsal("betaflight").address, setup.vehicle, np.random.default_rng(0))
    ) as board:
        sticks = Sticks(board.replies)
    assert sticks.microseconds(0.0, np.radians([38, 185, 670])) == [1600, 1750, 1050, 1000]
    assert sticks.microseconds(1.0, np.radians([-2000, 0, -38])) == [1000, 1500, 2000, 1600]


@pytest.mark.parametrize("kind", [mav.MAV_AUTOPILOT_PX4, mav.MAV_AUTOPILOT_ARDUPILOTMEGA])
def test_mavlink_commands_and_samples_change_from_and_to_frd(kind):
    board, protocol = mav.MAVLink(None, 7, 1), Mavlink()
    ground_station = mav.MAVLink(None, 255, 190)
    protocol.receive(ground_station.heartbeat_encode(6, mav.MAV_AUTOPILOT_INVALID, 0, 0, 0).pack(ground_station), 0)
    protocol.receive(board.heartbeat_encode(2, kind, 0, 0, 3).pack(board), 0)
    sent = board.decode(bytearray(protocol.command(0.25, np.array([1.0, 2.0, 3.0]), 0)))
    assert (sent.get_type(), sent.type_mask, sent.target_system, sent.thrust) == ("SET_ATTITUDE_TARGET", 128, 7, 0.25)
    assert (sent.body_roll_rate, sent.body_pitch_rate, sent.body_yaw_rate) == (1, -2, -3)
    both = (
        board.highres_imu_encode(5, 0, 0, -9.80665, 0.1, 0.2, 0.3, *[0] * 7, 63),
        board.raw_imu_encode(5, 0, 0, -1000, 100, 200, 300, 0, 0, 0),
    )
    (sample,) = protocol.receive(b"".join(message.pack(board) for message in both), SECOND)
    assert_allclose([*sample.angular_velocity, *sample.acceleration], [0.1, -0.2, -0.3, 0, 0, 9.80665], atol=1e-6)


def test_a_drifting_clock_is_aligned_through_jitter_and_a_reboot():
    clock, rng, errors = ClockAlignment(), np.random.default_rng(0), []
    for true_time in range(0, 60 * SECOND, SECOND // 200):
        theirs = round((true_time % (30 * SECOND)) * (1 + 1e-4))
        errors.append(clock.ours(theirs, true_time + round(rng.exponential(3e6))) - true_time)
    assert np.abs([*errors[200:6000], *errors[6200:]]).max() < 500_000


@given(st.floats(0, 30), st.floats(10.5, 40), st.floats(0.01, 1), st.floats(13, 17))
def test_the_thrust_map_inverts(linear, quadratic, throttle, volts):
    curve = ThrustMap(linear, quadratic, 15.0, 1.7)
    assert curve.throttle(curve.thrust(throttle, volts), volts) == pytest.approx(throttle)
    assert curve.throttle(9.81, np.nan) == curve.throttle(9.81, 0.3) == curve.throttle(9.81, 15.0)


def test_the_timeline_hides_a_jump_and_refuses_another_time():
    timeline, hour, zero = Timeline(), 3600 * SECOND, np.zeros(3)
    timeline.read_clocks(9 * hour, 0)
    assert timeline.read_clocks(8 * hour + 5, 5) == 9 * hour + 5
    heard = timeline.incoming(ImuSample(8 * hour, zero, zero))
    assert (heard.stamp, timeline.outgoing(heard).stamp) == (9 * hour, 8 * hour)
    assert timeline.incoming(Goal(0, "map", zero)).frame == "map"
    with pytest.raises(ForeignMessageError):
        timeline.incoming(ImuSample(SECOND, zero, zero))


@pytest.mark.parametrize("serial", [False, True])
@pytest.mark.parametrize("name", AUTOPILOTS)
def test_doctor_passes_a_safe_autopilot_and_only_reads(dronenav, setup, name, serial):
    with on_the_bench(name, setup.vehicle, serial=serial) as (board, url):
        outcome = dronenav("doctor", "--autopilot", url, "--json")
    assert (outcome.status, outcome.json["facts"]["autopilot"]) == (0, [name])
    assert "gates on CPUExecutionProvider" in outcome.json["facts"]["networks"]
    assert not board.commands
    assert not board.heard & {"PARAM_SET", "MAV_CMD_SET_MESSAGE_INTERVAL", *range(200, 256)}


def factory_px4(board):
    board.parameters.update(COM_OF_LOSS_T=1.0, COM_OBL_RC_ACT=0, COM_RC_OVERRIDE=1, RC_MAP_KILL_SW=0)


def factory_ardupilot(board):
    board.parameters.update(GUID_OPTIONS=0, GUID_TIMEOUT=3.0, ATC_ANGLE_BOOST=1, FS_THR_ENABLE=1, RC8_OPTION=0)


def factory_betaflight(board):
    board.replies[Code.MODE_RANGES] = bytes(8)
    board.replies[Code.FAILSAFE_CONFIG] = struct.pack("<BBHBHB", 15, 60, 1000, 0, 100, 2)
    board.settings.update(msp_override_channels_mask="255", serial_update_rate_hz="100")


@pytest.mark.parametrize(
    ("name", "change", "subjects"),
    [
        ("px4", factory_px4, "COM_OF_LOSS_T COM_OBL_RC_ACT RC_MAP_KILL_SW COM_RC_OVERRIDE"),
        ("px4", lambda board: board.parameters.update(MAN_OVERRIDE_SPD=-1.0), "MAN_OVERRIDE_SPD"),
        ("px4", lambda board: board.parameters.pop("RC_MAP_KILL_SW"), "RC_MAP_KILL_SW"),
        ("ardupilot", factory_ardupilot, "GUID_OPTIONS GUID_TIMEOUT ATC_ANGLE_BOOST FS_THR_ENABLE RCx_OPTION"),
        (
            "betaflight",
            factory_betaflight,
            "MSP ARM msp_override_channels_mask failsafe_procedure serial_update_rate_hz",
        ),
        ("betaflight", lambda board: board.replies.update({Code.FC_VERSION: bytes([25, 12, 1])}), "Betaflight"),
    ],
)
def test_doctor_names_each_unsafe_setting_and_the_link_refuses_it(dronenav, setup, name, change, subjects):
    with on_the_bench(name, setup.vehicle, change) as (_, url):
        outcome = dronenav("doctor", "--autopilot", url, "--json")
    assert outcome.status == 1
    assert [problem["subject"].split()[0] for problem in outcome.json["problems"]] == subjects.split()
    assert all(problem["fix"] for problem in outcome.json["problems"])
    with closing(BlindFlight(name)) as flight:
        change(flight.autopilot)
        flight.fly_for(3)
        assert not flight.autopilot.commands
        assert flight.ask("start").reason.startswith(subjects.split()[0])


def test_doctor_says_when_there_is_no_autopilot(dronenav, tmp_path):
    outcome = dronenav("doctor", "--autopilot", f"msp:{tmp_path}/ttyACM0")
    assert outcome.status == 1
    assert "could not open" in outcome.out
    dronenav("doctor", "--autopilot", "flight.tlog").assert_refused("flight.tlog")


def test_a_listening_port_hears_only_its_first_peer():
    address, url = rehearsal("px4")
    with closing(Port(address)) as listener, closing(Port(url)) as first, closing(Port(url)) as second:
        first.write(b"autopilot")
        assert listener.read() == b"autopilot"
        second.write(b"stranger")
        assert listener.read() == b""


def test_the_link_refuses_without_thrust_or_mount_or_with_a_mount_4_degrees_off(setup):
    rig, setup = load_rig("racer-px4"), setup.preferring("link", url=rehearsal("px4").url)
    turned = [Pose(rotation_from_yaw(np.radians(degrees))) for degrees in (2, 4)]
    for changes, cause in [
        ({"airframe": None}, "thrust"),
        ({"mount": None}, "mount is not known"),
        ({"mount": turned[1]}, "° off"),
    ]:
        with pytest.raises(InputError, match=cause):
            build_stage("link", replace(setup, rig=replace(rig, **changes)))
    build_stage("link", replace(setup, rig=replace(rig, mount=turned[0]))).port.close()


def by_hand(flight, plans):
    for plan, seconds in plans:
        flight.autopilot.take_over(plan)
        flight.autopilot.armed = True
        flight.fly_for(seconds)


def test_a_knocked_sensor_is_noticed_in_flight(setup):
    with closing(BlindFlight()) as flight:
        flight.simulator._imu = Imu(
            Pose(rotation_from_yaw(np.radians(5))), setup.rig.imu_noise, np.random.default_rng(0)
        )
        by_hand(flight, [(Plan.LAND, 2), (Plan.WEAVE, 6)])
        assert "off what the gyroscopes show" in flight.ask("start").reason


def recorded_by_hand(path, name, mount, plans):
    bag = BagWriter(path, {})
    with closing(BlindFlight(name, rig="racer", link={"calibrate": True})) as flight, closing(bag):
        flight.simulator._imu = Imu(mount, load_rig("racer").imu_noise, np.random.default_rng(0))
        flight._listener = lambda topic, m: (
            topic in ("imu", "odometry", "autopilot/imu", "autopilot/status") and bag.write(topic, m)
        )
        by_hand(flight, plans)
        assert not flight.autopilot.commands
    return flight


@pytest.mark.parametrize("name", AUTOPILOTS)
def test_one_flight_by_hand_gives_thrust_and_mount(dronenav, setup, tmp_path, name):
    mount = Pose(rotation_from_vector(np.array([1.2, -0.7, 2.0])))
    flight = recorded_by_hand(tmp_path / "bag", name, mount, [(Plan.LAND, 2), (Plan.WEAVE, 14), (Plan.LAND, 4)])
    calibrate = (
        "calibrate",
        tmp_path / "bag",
        "--calibration",
        "racer",
        "--out",
        tmp_path / "drone.yaml",
        "--mass",
        0.87,
    )
    dronenav(*calibrate).assert_refused("--arm")
    assert dronenav(*calibrate, "--arm", 0.127, "--vehicle-out", tmp_path / "quad.yaml").status == 0
    assert load_vehicle(tmp_path / "quad.yaml").max_thrust == pytest.approx(setup.vehicle.max_thrust, rel=0.25)
    rig = load_rig(tmp_path / "drone.yaml")
    assert degrees_between(rig.mount.rotation, mount.rotation) < 0.5
    strength = flight.simulator._quadrotor["wrench_from_throttles"][0, 0] / setup.vehicle.rotors.max_thrust
    for thrust, volts, tolerance in [(9.81, 16.4, 0.03), (6, 16.4, 0.05), (20, 16, 0.05), (9.81, 14.8, 0.1)]:
        given = strength * flight.autopilot.thrust_for(rig.airframe.thrust.throttle(thrust, volts), volts)
        assert given == pytest.approx(thrust, rel=tolerance)


def test_a_flight_that_shows_too_little_is_refused(dronenav, tmp_path):
    recorded_by_hand(tmp_path / "bag", "px4", Pose(), [(Plan.LAND, 2), (Plan.HOVER, 12)])
    outcome = dronenav("calibrate", tmp_path / "bag", "--calibration", "racer", "--out", tmp_path / "drone.yaml")
    outcome.assert_refused("too little")
    assert not (tmp_path / "drone.yaml").exists()


@pytest.mark.parametrize(
    ("period", "lag", "shape", "danger"),
    [
        (0.033, 0.03, (480, 640), ""),
        (0.2, 0.03, (480, 640), "5 Hz"),
        (0.0, 0.03, (480, 640), "repeat"),
        (0.033, 1.7e9, (480, 640), "behind"),
        (0.033, 0.03, (480, 848), "848x480"),
    ],
)
def test_doctor_judges_rates_stamps_and_sizes(period, lag, shape, danger):
    arrivals = [
        Arrival(round((frame * period + lag) * SECOND), round(frame * period * SECOND), shape) for frame in range(20)
    ]
    problems = list(judge("/left", arrivals, (480, 640)))
    assert len(problems) == bool(danger)
    assert danger in str(problems)
