"""What a user does with a drone, on real rclpy processes."""

import subprocess
import sys
from pathlib import Path

import pytest

from bench import on_the_bench
from dronenav.graph import GROUND_TRUTH
from helpers import read_bag
from ros_helpers import GROUPS, PATIENCE, call, collect, launched, probe_node, process_of, spin_until

pytestmark = [pytest.mark.usefixtures("ros"), pytest.mark.alone]
FILES = "calibration:=racer-px4", "vehicle:=racer"


def test_a_whole_flight_steered_with_the_services_and_a_goal_from_rviz(tmp_path):
    from dronenav.msg import SupervisorStatus
    from geometry_msgs.msg import PoseStamped
    from std_srvs.srv import Trigger

    (tmp_path / "floor.yaml").write_text("start: {position: [0, 0, 0.2], yaw_deg: 0}")
    (tmp_path / "parameters.yaml").write_text("supervisor: {when_ready: wait}")
    files = f"course:={tmp_path}/floor.yaml", f"parameters:={tmp_path}/parameters.yaml", f"record:={tmp_path}/bag"
    with (
        launched("sim", "autopilot:=ardupilot", "imu:=autopilot", GROUPS, *files) as launch,
        probe_node("sim") as probe,
    ):
        statuses, goals = (
            collect(probe, SupervisorStatus, "supervisor/status"),
            probe.create_publisher(PoseStamped, "goal_pose", 1),
        )

        def wait_for(reason):
            spin_until(probe, lambda: launch.poll() is not None or (statuses and statuses[-1].reason == reason))
            assert statuses[-1].reason == reason

        wait_for("ready to start")
        assert not call(probe, Trigger, "land").success
        assert call(probe, Trigger, "start").success
        wait_for("waiting for a goal")
        goal = PoseStamped()
        goal.header.frame_id, goal.pose.position.x = "map", 1.5
        goals.publish(goal)
        wait_for("the task is finished")
        assert call(probe, Trigger, "land").success
        output = launch.communicate(timeout=PATIENCE)[0]
    assert launch.returncode == 0, output
    truth = read_bag(tmp_path / "bag", GROUND_TRUTH)[GROUND_TRUTH]
    assert truth[-1].pose.position[0] - truth[0].pose.position[0] == pytest.approx(1.5, abs=0.25)


def test_the_drone_launch_refuses_what_doctor_refuses(setup):
    unsafe = on_the_bench("px4", setup.vehicle, lambda board: board.parameters.update(COM_OF_LOSS_T=1.0))
    with (
        unsafe as (board, url),
        launched("drone", f"autopilot:={url}", "calibration:=racer", "vehicle:=racer") as launch,
    ):
        output = launch.communicate(timeout=PATIENCE)[0]
    assert launch.returncode == 1
    for cause in ("COM_OF_LOSS_T", "thrust is not calibrated", "/camera/left/image_raw: it is silent"):
        assert cause in output
    assert not board.commands


@pytest.fixture
def drivers():
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("bench.py"), "--ros-args", "-r", "__ns:=/live"]
    ) as process:
        yield process
        process.kill()


def test_a_live_drone_is_closed_to_the_network_deaf_to_a_simulation_and_outlives_its_nodes(setup, drivers):
    from diagnostic_msgs.msg import DiagnosticArray
    from dronenav.msg import BodyRateCommand, SupervisorStatus

    with (
        on_the_bench("px4", setup.vehicle) as (board, url),
        launched("drone", f"autopilot:={url}", "namespace:=live", *FILES) as launch,
        probe_node("live") as probe,
    ):
        statuses = collect(probe, SupervisorStatus, "supervisor/status")
        spin_until(
            probe,
            lambda: launch.poll() is not None or (board.commands and statuses and statuses[-1].reason == "not armed"),
        )
        assert launch.poll() is None, launch.stdout.read()
        sockets = [socket for child in launch.children() for socket in child.net_connections("inet")]
        assert len(sockets) > 10
        assert {address.ip for socket in sockets for address in (socket.laddr, socket.raddr) if address} == {
            "127.0.0.1"
        }

        diagnostics, simulated = (
            collect(probe, DiagnosticArray, "/diagnostics"),
            probe.create_publisher(BodyRateCommand, "command", 1),
        )
        full_thrust = BodyRateCommand(thrust=40.0)
        full_thrust.header.stamp.sec = 3

        def noticed(node, topic):
            simulated.publish(full_thrust)
            messages = (array.status[0].message for array in diagnostics if array.status[0].name == f"/live/{node}")
            return any(f"{topic}: ignored" in message and "simulation" in message for message in messages)

        with launched("sim", "namespace:=live", GROUPS):
            spin_until(probe, lambda: noticed("link", "command") and noticed("vio", "imu"))
        assert {throttle for _, throttle, _ in board.commands} == {0}

        controller, vio, supervisor = (process_of(launch, name) for name in ("controller", "vio", "supervisor"))
        controller.kill()
        vio.kill()
        sent = len(board.commands)
        spin_until(probe, lambda: len(board.commands) > sent + 100)
        supervisor.kill()
        spin_until(probe, lambda: not board.streaming)
        assert launch.poll() is None
