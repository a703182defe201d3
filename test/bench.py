"""A drone on a table, in real time: a simulated autopilot, and, run as a program, its sensors' drivers."""

import os
import sys
import threading
import time
import tty
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import numpy as np

from dronenav.assembly import load_setup
from dronenav.core.messages import Odometry
from dronenav.geometry.pose import Pose
from dronenav.graph import IMU, SENSOR_TOPICS
from dronenav.ros import codecs
from dronenav.ros.rehearsal import rehearsal
from dronenav.sim import dynamics
from dronenav.sim.autopilot import AUTOPILOTS
from dronenav.sim.simulator import Simulator


@contextmanager
def on_the_bench(name, vehicle, change=lambda board: None, serial=False):
    """A simulated autopilot in real time. Gives it and its URL."""
    address, url = rehearsal(name)
    board, done = AUTOPILOTS[name](address, vehicle, np.random.default_rng(0)), threading.Event()
    board.hands_over = False
    change(board)
    if serial:
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        wire = os.fdopen(ours, "r+b", buffering=0)
        board._read, board._write = lambda: wire.read(4096) or b"", wire.write
        url = "msp:" * (name == "betaflight") + f"{os.ttyname(theirs)},115200"

    def run():
        quadrotor = dynamics.nominal_quadrotors(vehicle, 1)[0]
        while not done.wait(0.004):
            now = time.monotonic_ns()
            board.steer(Odometry(now, Pose(), np.zeros(3), np.zeros(3)), resting=True)
            board.report(now, quadrotor)

    (thread := threading.Thread(target=run)).start()
    try:
        yield board, url
    finally:
        done.set()
        thread.join()
        board.close()


def drive_sensors():
    """Best-effort, as real drivers are: the cameras at 10 Hz and the IMU at 100."""
    import rclpy
    from rclpy.qos import qos_profile_sensor_data

    from dronenav.ros.node import rclpy_type

    simulator = Simulator(load_setup("racer", "racer", "room"), seed=0)
    sensed = [message for _ in range(60) for message in simulator.step()]
    rclpy.init(args=sys.argv)
    node = rclpy.create_node("drivers")
    publishers = {
        t: node.create_publisher(rclpy_type(codecs.ros_type(t)), t, qos_profile_sensor_data) for t in SENSOR_TOPICS
    }
    messages = {topic: [message for name, message in sensed if name == topic] for topic in SENSOR_TOPICS}
    began = time.time_ns()
    for step in count():
        stamp = began + step * 10_000_000
        time.sleep(max(stamp - time.time_ns(), 0) / 1e9)
        for topic in [IMU] if step % 10 else SENSOR_TOPICS:
            message = messages[topic][
                step % len(messages[topic]) if topic == IMU else step // 10 % len(messages[topic])
            ]
            publishers[topic].publish(codecs.encode(topic, replace(message, stamp=stamp)))


if __name__ == "__main__":
    drive_sensors()
