"""Reads an autopilot's settings. It changes nothing and commands nothing."""

import time
from contextlib import closing

from dronenav.autopilot.link import connect
from dronenav.core.problem import Problem

_PATIENCE = 5.0


def inspect_autopilot(url: str) -> tuple[str, list[Problem]]:
    """Its name, if it answers, and what is unsafe about it."""
    port, protocol = connect(url)
    with closing(port):
        if port.problem:
            return "", [Problem(url, port.problem, "check the wire, the address and your rights to the device")]
        deadline = time.monotonic() + _PATIENCE
        while protocol.problems is None and (protocol.heard_at is not None or time.monotonic() < deadline):
            protocol.receive(port.read(), time.monotonic_ns())
            port.write(protocol.ask_settings(time.monotonic_ns()))
            time.sleep(0.005)
    if protocol.problems is None:
        return "", [Problem(url, "no autopilot answers", "check the wire, the baud rate and the port's protocol")]
    return protocol.name, protocol.problems
