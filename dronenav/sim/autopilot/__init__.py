"""Simulated autopilots, each with a battery, a pilot, and its firmware's time-out."""

import numpy as np

from dronenav.core.vehicle import Vehicle
from dronenav.sim.autopilot.betaflight import SimulatedBetaflight
from dronenav.sim.autopilot.flight_controller import FlightController, TopicAutopilot, WiredAutopilot
from dronenav.sim.autopilot.mavlink import SimulatedArdupilot, SimulatedPx4

AUTOPILOTS: dict[str, type[WiredAutopilot]] = {
    "px4": SimulatedPx4,
    "ardupilot": SimulatedArdupilot,
    "betaflight": SimulatedBetaflight,
}


def simulated_autopilot(name: str, address: str, vehicle: Vehicle, rng: np.random.Generator) -> FlightController:
    return AUTOPILOTS[name](address, vehicle, rng) if name else TopicAutopilot(vehicle, rng)
