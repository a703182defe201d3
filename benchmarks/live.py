"""The drone launch in real time, on a recorded simulated flight at 30 Hz and 640x480: CPU, memory and latency.

python benchmarks/live.py [--seconds 30] [--groups A+B,C+D] [NAME:=VALUE ...]

It needs ROS 2. This process plays the drivers and an autopilot that is engaged, and its own CPU is not counted.
The flight runs forwards and backwards in turn, so that it can go on for any time with no jump. Latency is from
publishing the right image until `command` first follows a proposal made after that image's depth.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from bisect import bisect_left
from collections import defaultdict
from dataclasses import replace
from itertools import count

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import numpy as np
import psutil
from flights import fly

from dronenav.assembly import load_setup
from dronenav.core.messages import SECOND, AutopilotStatus, Image
from dronenav.graph import IMU, LEFT_IMAGE, RIGHT_IMAGE, SENSOR_TOPICS
from dronenav.ros import codecs, wire
from dronenav.ros.process import prepare_ros

GROUPS = "vio+gate_detector+mono_depth,stereo_depth+depth_switch+state_fusion+controller"
WATCHED = ("depth/stddev", "controller/command", "command", "vio/camera_clock", "supervisor/status")
WARM_UP = 3.0


def there_and_back():
    """Messages, with their delays after a start, and the period after which they repeat."""
    setup = load_setup("racer", "racer", "room")
    setup = replace(setup, course=replace(setup.course, explore_s=6.0)).preferring("controller", speed=1.5)
    _, heard = fly(setup, 0, SENSOR_TOPICS)
    first, last = heard[IMU][0].stamp, heard[LEFT_IMAGE][-1].stamp + SECOND // 60
    events = []
    for topic in (IMU, LEFT_IMAGE, RIGHT_IMAGE):
        for message in (one for one in heard[topic] if one.stamp < last):
            backwards = message if topic != IMU else replace(message, angular_velocity=-message.angular_velocity)
            events += [(message.stamp - first, topic, message), (2 * last - message.stamp - first, topic, backwards)]
    return sorted(events, key=lambda event: event[0]), 2 * (last - first)


class Drivers:
    def __init__(self):
        import rclpy
        from rclpy.qos import qos_profile_sensor_data as best_effort

        from dronenav.ros.node import rclpy_type

        rclpy.init(args=[])
        self.node, self.sent, self.heard = rclpy.create_node("drivers"), {}, defaultdict(list)
        kinds = {topic: rclpy_type(codecs.ros_type(topic)) for topic in (*SENSOR_TOPICS, "autopilot/status", *WATCHED)}
        self.outputs = {topic: self.node.create_publisher(kinds[topic], topic, best_effort) for topic in SENSOR_TOPICS}
        self.outputs["autopilot/status"] = self.node.create_publisher(kinds["autopilot/status"], "autopilot/status", 1)
        self.inputs = {topic: self.node.create_subscription(kinds[topic], topic, print, 500) for topic in WATCHED}
        self._start = self.node.create_client(rclpy_type("std_srvs/srv/Trigger"), "start")
        self._events, self._period = there_and_back()

    def play(self):
        """Gives the seconds played, after each IMU sample."""
        began = time.time_ns()
        for start in count(began, self._period):
            for index, (offset, topic, message) in enumerate(self._events):
                stamp = start + offset
                data = codecs.encode(topic, replace(message, stamp=stamp))
                time.sleep(max(stamp + isinstance(message, Image) * SECOND // 500 - time.time_ns(), 0) / SECOND)
                if topic == RIGHT_IMAGE:
                    self.sent[stamp] = time.time_ns()
                self.outputs[topic].publish(data)
                if index % 10 == 0:
                    status = AutopilotStatus(stamp, "bench", True, True, 0.4, 9.81, 16.0)
                    self.outputs["autopilot/status"].publish(codecs.encode("autopilot/status", status))
                if index % 100 == 0:
                    self._take()
                    yield (stamp - began) / SECOND

    def _take(self):
        """DDS notes when each message came, so they can wait."""
        for topic, subscription in self.inputs.items():
            while taken := subscription.handle.take_message(subscription.msg_type, False):
                message, about = taken
                if topic == "supervisor/status" and message.state != "task":
                    self._start.call_async(self._start.srv_type.Request())
                else:
                    self.heard[topic].append((wire.read_stamp(message.header), about["source_timestamp"]))

    def latencies(self, since):
        proposals, commands = (np.array(self.heard[topic]) for topic in ("controller/command", "command"))
        for stamp, published in self.heard["depth/stddev"]:
            proposal = bisect_left(proposals[:, 0], published)
            if stamp > since and stamp in self.sent and proposal < len(proposals):
                command = bisect_left(commands[:, 0], proposals[proposal, 1])
                if command < len(commands):
                    yield (commands[command, 1] - self.sent[stamp]) / 1e6


def usage(launch):
    """Each node's CPU seconds and megabytes of PSS."""
    nodes = {"+".join(json.loads(one.cmdline()[one.cmdline().index("--values") + 1])): one for one in launch.children()}
    return {name: np.array([sum(one.cpu_times()[:2]), one.memory_full_info().pss / 1e6]) for name, one in nodes.items()}


def main(seconds, groups, options):
    prepare_ros("loopback")
    drivers = Drivers()
    command = [
        sys.executable,
        "-m",
        "dronenav",
        "launch",
        "drone",
        "calibration:=racer",
        "course:=room",
        f"groups:={groups}",
        *options,
    ]
    with (
        tempfile.TemporaryDirectory() as state,
        psutil.Popen(command, env=os.environ | {"XDG_STATE_HOME": state}, stdout=subprocess.DEVNULL) as launch,
    ):
        try:
            playing = drivers.play()
            ready = next(now for now in playing if drivers.heard["supervisor/status"] or launch.poll() is not None)
            next(now for now in playing if now > ready + WARM_UP)
            before, since = usage(launch), time.time_ns()
            next(now for now in playing if now > ready + WARM_UP + seconds)
            assert len(launch.children()) == len(before), "a node has died"
            after, elapsed = usage(launch), (time.time_ns() - since) / SECOND
        finally:
            launch.terminate()
    print(f"flying its task after {ready:.1f} s")
    after["all"], before["all"] = sum(after.values()), sum(before.values())
    for name, (cpu, memory) in after.items():
        print(f"{(cpu - before[name][0]) / elapsed:.2f} cores, {before[name][1]:4.0f} to {memory:4.0f} MB: {name}")
    frames = sum(stamp > since for stamp in drivers.sent)
    poses = sum(one[0] > since for one in drivers.heard["vio/camera_clock"])
    latencies = list(drivers.latencies(since))
    print(f"of {frames} frames, {poses} gave a pose and {len(latencies)} a command")
    print("image to command: median {:.1f} ms, 99% {:.1f} ms".format(*np.quantile(latencies, [0.5, 0.99])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--groups", default=GROUPS, help="'' is a process for each stage")
    parser.add_argument("options", nargs="*", metavar="NAME:=VALUE", help="for the launch")
    main(**vars(parser.parse_args()))
