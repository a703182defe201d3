"""One process of the ROS graph: it hosts the nodes that it is told to."""

import argparse
import gc
import os
import signal
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from dronenav.assembly import imported
from dronenav.core.errors import InputError
from dronenav.core.files import CONFIG
from dronenav.graph import STAGES
from dronenav.ros.exchange import Exchange

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
OTHER_NODES = {
    "simulator": "dronenav.sim.node:SimulatorNode",
    "player": "dronenav.recording.player_node:PlayerNode",
    "recorder": "dronenav.recording.recorder_node:RecorderNode",
    "display": "dronenav.ros.display_node:DisplayNode",
}


def loopback_environment() -> dict[str, str]:
    """Keeps DDS on this computer, in what it sends and where it listens."""
    return {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(CONFIG / "dds" / "fastdds_loopback.xml"),
        # With any other values, ROS puts its own transports in place of the profile's.
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_LOCALHOST_ONLY": "",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
    }


def require_ros() -> None:
    try:
        import rclpy  # noqa: F401

        import dronenav.msg  # noqa: F401
    except ImportError as error:
        raise InputError(f"this needs ROS 2 and dronenav's colcon build to be sourced: {error}") from error


def add_network_option(parser: argparse.ArgumentParser) -> None:
    reach = "open lets anyone on the network see and command the nodes (default: loopback)"
    parser.add_argument("--network", choices=["loopback", "open"], default="loopback", help=reach)


def prepare_ros(network: str) -> None:
    """An open network leaves DDS as the user's environment sets it."""
    if network != "open":
        os.environ.update(loopback_environment())
    require_ros()


def catch_signals() -> list[int]:
    """From now on a signal only adds to this list, so that no message is left half written."""
    signals: list[int] = []
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda number, _: signals.append(number))
    return signals


def _executor() -> Any:
    """That of Jazzy's later releases takes half the CPU for a small message."""
    from rclpy.executors import SingleThreadedExecutor

    return (
        imported("rclpy.experimental:EventsExecutor")() if find_spec("rclpy.experimental") else SingleThreadedExecutor()
    )


def host(parameters: Mapping[str, Mapping[str, Any]], ros_arguments: Sequence[str]) -> int:
    """Run the nodes that `parameters` names until a signal, or until one is done. Gives the exit status."""
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    if "supervisor" in parameters and len(parameters) > 1:
        raise InputError("the supervisor always has a process of its own")
    signals = catch_signals()
    rclpy.init(args=["dronenav", *ros_arguments], signal_handler_options=SignalHandlerOptions.NO)
    executor, nodes, exchange = _executor(), [], Exchange(parameters)
    try:
        for name, values in parameters.items():
            node_class = imported("dronenav.ros.stage_node:StageNode" if name in STAGES else OTHER_NODES[name])
            nodes.append(node_class(name, values, exchange))
            nodes[-1].begin()
            executor.add_node(nodes[-1])
        gc.freeze()  # A full collection of all that was imported would stall the node for tens of milliseconds.
        while not signals and all(node.exit_status is None for node in nodes):
            executor.spin_once(timeout_sec=0.2)
    finally:
        for number in _STOP_SIGNALS:  # Ctrl-C comes twice: from the terminal, and from the launch.
            signal.signal(number, signal.SIG_IGN)
        for node in nodes:
            node.end()
            node.destroy_node()
        rclpy.shutdown()
    return max(node.exit_status or 0 for node in nodes)
