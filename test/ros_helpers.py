import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

PATIENCE = 240
GROUPS = "groups:=stereo_depth+mono_depth+depth_switch+gate_detector+display,vio+state_fusion+controller"
"""Most of a short test's time goes into starting processes."""


@contextmanager
def launched(*arguments):
    """`dronenav launch`, in a process group of its own as a terminal would start it."""
    command = [sys.executable, "-m", "dronenav", "launch", *map(str, arguments)]
    with psutil.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as launch:
        try:
            yield launch
        finally:
            with suppress(ProcessLookupError):
                os.killpg(launch.pid, signal.SIGKILL)


def process_of(launch, node):
    (process,) = (child for child in launch.children() if node in child.cmdline())
    return process


@contextmanager
def probe_node(namespace=""):
    """A user's own node, with ROS's own message classes."""
    import rclpy

    rclpy.init()
    node = rclpy.create_node("probe", namespace=namespace)
    try:
        yield node
    finally:
        node.destroy_node()
        rclpy.shutdown()


def collect(node, kind, topic, qos=10):
    messages = []
    node.create_subscription(kind, topic, messages.append, qos)
    return messages


def spin_until(node, condition):
    import rclpy

    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        rclpy.spin_once(node, timeout_sec=0.05)


def call(node, kind, service, **request):
    client = node.create_client(kind, service)
    spin_until(node, client.service_is_ready)
    answer = client.call_async(kind.Request(**request))
    spin_until(node, answer.done)
    return answer.result()
