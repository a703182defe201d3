"""Real rclpy processes, on loopback."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
import pytest

from dronenav.core.messages import SECOND, FlightState, Odometry
from dronenav.geometry.pose import Pose
from dronenav.graph import GROUND_TRUTH, LEFT_IMAGE, SENSOR_TOPICS, runnable_stages
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import codecs, wire
from helpers import position_errors, read_bag, rms
from ros_helpers import GROUPS, PATIENCE, call, collect, launched, probe_node, process_of, spin_until

pytestmark = [pytest.mark.usefixtures("ros"), pytest.mark.alone]


def test_a_lap_on_the_graph_with_a_process_for_each_stage(one_lap, tmp_path):
    from diagnostic_msgs.msg import DiagnosticArray
    from rcl_interfaces.msg import ParameterType
    from rcl_interfaces.srv import DescribeParameters
    from tf2_msgs.msg import TFMessage

    arguments = f"course:={one_lap}", "seed:=1005", f"record:={tmp_path / 'bag'}", "namespace:=red", "imu:=/bmi088/data"
    with launched("sim", *arguments) as launch, probe_node("red") as probe:
        diagnostics, tf = collect(probe, DiagnosticArray, "/diagnostics"), collect(probe, TFMessage, "/tf")
        stages = runnable_stages(SENSOR_TOPICS)
        nodes = {f"/red/{name}" for name in stages}
        spin_until(probe, lambda: tf and {array.status[0].name for array in diagnostics} >= nodes)
        assert len({process_of(launch, name).pid for name in stages}) == len(stages)
        assert [(one.header.frame_id, one.child_frame_id) for one in tf[0].transforms] == [
            ("map", "odom"),
            ("odom", "base_link"),
        ]
        assert [one.node_name for one in probe.get_publishers_info_by_topic("/red/command")] == ["supervisor"]
        listeners = probe.get_subscriptions_info_by_topic("/bmi088/data")
        assert {one.qos_profile.reliability.name for one in listeners} == {"BEST_EFFORT"}
        described = call(probe, DescribeParameters, "vio/describe_parameters", names=["landmarks", "pixel_noise"])
        assert [one.type for one in described.descriptors] == [
            ParameterType.PARAMETER_INTEGER,
            ParameterType.PARAMETER_DOUBLE,
        ]
        sockets = [socket for child in launch.children() for socket in child.net_connections("inet")]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        output = launch.communicate(timeout=PATIENCE)[0]
    assert launch.returncode == 0, output
    assert "seed 1005: finished" in output
    bag, counts = read_bag(tmp_path / "bag", "odometry", GROUND_TRUTH), BagReader(tmp_path / "bag").counts
    assert rms(position_errors(bag["odometry"], bag[GROUND_TRUTH])) < 0.15
    assert counts["/depth/image"] == counts["/gates/detections"] == counts["/" + LEFT_IMAGE] > 200


def test_the_clock_waits_for_a_slow_stage_and_ctrl_c_ends_it_all(tmp_path):
    from dronenav.msg import SupervisorStatus
    from rclpy.qos import qos_profile_sensor_data
    from rosgraph_msgs.msg import Clock

    groups = "groups:=stereo_depth+mono_depth+depth_switch,vio+state_fusion"
    with launched("sim", f"record:={tmp_path / 'bag'}", groups) as launch, probe_node("sim") as probe:
        statuses = collect(probe, SupervisorStatus, "supervisor/status")
        spin_until(probe, lambda: statuses and statuses[-1].state == "task")
        assert process_of(launch, "vio") == process_of(launch, "state_fusion")
        process_of(launch, "gate_detector").suspend()
        clocks = collect(probe, Clock, "/clock", qos_profile_sensor_data)
        spin_until(probe, lambda: len(clocks) > 10)
        assert len({(one.clock.sec, one.clock.nanosec) for one in clocks[4:]}) == 1
        process_of(launch, "gate_detector").resume()
        spin_until(probe, lambda: clocks[-1].clock.sec > clocks[4].clock.sec)

        children = launch.children()
        os.killpg(launch.pid, signal.SIGINT)
        output = launch.communicate(timeout=PATIENCE)[0]
    assert (launch.returncode, output) == (0, "")
    assert not any(map(psutil.Process.is_running, children))
    assert read_bag(tmp_path / "bag", "supervisor/status")["supervisor/status"][-1].state is FlightState.TASK


def test_the_replay_launch_plays_a_bag_through_the_nodes(lap_bag, tmp_path):
    arguments = f"input:={lap_bag}", "calibration:=racer", "fail:=right-camera@5", f"record:={tmp_path / 'bag'}"
    arguments += f"learned:={tmp_path / 'lessons'}", GROUPS
    with launched("replay", *arguments) as launch:
        output = launch.communicate(timeout=PATIENCE)[0]
    assert launch.returncode == 0, output
    bag = read_bag(tmp_path / "bag", "depth/status", "vio/odometry", "supervisor/status")
    assert len(bag["depth/status"]) == BagReader(lap_bag).counts["/" + LEFT_IMAGE]
    assert "right camera" in bag["depth/status"][-1].reason
    assert len(bag["vio/odometry"]) > 200
    assert [np.load(file)["record"][2] > 40 for file in (tmp_path / "lessons").iterdir()] == [True]
    # The clock runs on a little after the recording, and the supervisor then rightly misses its IMU.
    while_playing = [status for status in bag["supervisor/status"] if status.stamp <= bag["vio/odometry"][-1].stamp]
    assert while_playing[-1].state is FlightState.HOLDING


@pytest.mark.parametrize(
    ("parameter", "cause"), [("landmark:=50", "unknown key 'landmark'"), ("landmarks:=5", "landmarks")]
)
def test_a_bad_ros_parameter_is_named(parameter, cause):
    command = [sys.executable, "-m", "dronenav", "node", "vio", "--ros-args", "-p", parameter]
    node = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert node.returncode == 2
    assert cause in node.stderr
    assert len(node.stderr.splitlines()) == 1


def test_a_controller_of_ones_own_flies_under_the_supervisor(tmp_path):
    room = "start: {position: [0, 0, 0.2], yaw_deg: 0}\nbounds: {min: [-5, -5, 0], max: [5, 5, 3]}\nexplore_s: 4\n"
    (tmp_path / "room.yaml").write_text(room)
    example = Path(__file__).parents[1] / "examples" / "own_controller.py"
    assert len(example.read_text().splitlines()) < 60
    command = [sys.executable, example, "--ros-args", "-r", "__ns:=/sim", "-p", "use_sim_time:=true"]
    arguments = f"course:={tmp_path / 'room.yaml'}", "external:=controller", f"record:={tmp_path / 'bag'}"
    groups = GROUPS.replace("+controller", "")
    with subprocess.Popen(command) as controller, launched("sim", *arguments, groups) as launch:
        try:
            output = launch.communicate(timeout=PATIENCE)[0]
        finally:
            controller.kill()
    assert launch.returncode == 0, output
    assert read_bag(tmp_path / "bag", GROUND_TRUTH)[GROUND_TRUTH][-1].pose.position[1] > 2


def test_a_stage_starts_over_when_a_player_loops_but_not_for_one_late_message():
    from nav_msgs.msg import Odometry as RosOdometry
    from rosgraph_msgs.msg import Clock

    command = [sys.executable, "-m", "dronenav", "node", "odometry_input", "--ros-args", "-p", "use_sim_time:=true"]
    with subprocess.Popen(command) as node, probe_node() as probe:
        heard = collect(probe, RosOdometry, "vio/odometry")
        clock, poses = (
            probe.create_publisher(Clock, "/clock", 1),
            probe.create_publisher(RosOdometry, "external_odometry", 9),
        )

        def play(now, *stamps):
            """Until the last stamp comes back."""
            for stamp in stamps:
                clock.publish(wire.serialise(wire.make("rosgraph_msgs/Clock", wire.time(now * SECOND))))
                poses.publish(codecs.encode("odometry", Odometry(stamp * SECOND, Pose(), np.zeros(3), np.zeros(3))))
            return heard and heard[-1].header.stamp.sec == stamps[-1]

        try:
            for arguments in ((50, 50), (51, 20, 51), (10, 10), (11, 52, 11)):
                spin_until(probe, partial(play, *arguments))
        finally:
            node.kill()
    assert [one.header.stamp.sec for one in heard] == [50, 51, 10, 11]


def test_a_view_is_drawn_only_while_it_is_watched():
    from visualization_msgs.msg import MarkerArray

    with subprocess.Popen([sys.executable, "-m", "dronenav", "node", "display"]) as node, probe_node() as probe:
        try:
            spin_until(probe, lambda: probe.count_publishers("markers"))
            assert not probe.count_subscribers("odometry")
            drawn = collect(probe, MarkerArray, "markers")
            spin_until(probe, lambda: drawn and probe.count_subscribers("odometry"))
            assert "the supervisor is silent" in [marker.text for marker in drawn[0].markers]
            assert not probe.count_subscribers(LEFT_IMAGE)
            probe.destroy_subscription(next(probe.subscriptions))
            spin_until(probe, lambda: not probe.count_subscribers("odometry"))
        finally:
            node.kill()


def test_the_replay_launch_follows_a_player_that_pauses_and_loops(lap_bag):
    """As rosbag2's player does: /clock at 40 Hz, best effort, standing still in a pause and jumping back in a loop."""
    from dronenav.msg import BodyRateCommand
    from rclpy.qos import qos_profile_sensor_data
    from rosgraph_msgs.msg import Clock

    from dronenav.ros.node import rclpy_type

    bag = read_bag(lap_bag, *SENSOR_TOPICS)
    with launched("replay", "calibration:=racer", GROUPS), probe_node("replay") as probe:
        outputs = {topic: probe.create_publisher(rclpy_type(codecs.ros_type(topic)), topic, 10) for topic in bag}
        clock, commands = (
            probe.create_publisher(Clock, "/clock", qos_profile_sensor_data),
            collect(probe, BodyRateCommand, "command"),
        )
        spin_until(
            probe, lambda: outputs["imu"].get_subscription_count() == outputs[LEFT_IMAGE].get_subscription_count() == 2
        )

        def play(times):
            for before, now in pairwise(times):
                clock.publish(wire.serialise(wire.make("rosgraph_msgs/Clock", wire.time(now))))
                for topic, messages in bag.items():
                    for message in (one for one in messages if before < one.stamp <= now):
                        outputs[topic].publish(codecs.encode(topic, message))
                due = time.monotonic() + 0.04
                spin_until(probe, lambda due=due: time.monotonic() > due)

        def gives_commands_again():
            commands.clear()
            play([*range(SECOND, 2 * SECOND, step), *[2 * SECOND] * 15, *range(2 * SECOND, 3 * SECOND, step)])
            return any(2.3 * SECOND < wire.read_stamp(one.header) < 2.9 * SECOND for one in commands)

        step = SECOND // 40
        for _ in range(2):  # On a busy computer, the nodes may need a round to get ready.
            assert any(gives_commands_again() for _ in range(10))
