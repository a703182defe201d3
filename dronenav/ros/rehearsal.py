"""Joins the link to a simulated autopilot, and to nothing else."""

import socket
from typing import NamedTuple


class Rehearsal(NamedTuple):
    address: str
    """Where the simulated autopilot listens."""
    url: str
    """For the link."""


def rehearsal(autopilot: str) -> Rehearsal:
    """A loopback port that nobody has, so that no real autopilot or router can be behind it."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        place = "{}:{}".format(*probe.getsockname())
    return Rehearsal(f"udpin:{place}", "msp:" * (autopilot == "betaflight") + f"udpout:{place}")


def simulated_rig(calibration: str, autopilot: str) -> str:
    """The shipped rig has a calibration, from a simulated flight by hand, for each simulated autopilot."""
    return f"racer-{autopilot}" if calibration == "racer" and autopilot else calibration
