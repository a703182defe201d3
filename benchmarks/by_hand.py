"""Simulated flights by hand, recorded as the drone launch would record them."""

import math
from contextlib import closing
from dataclasses import replace

import numpy as np

from dronenav.cli.common import recorder
from dronenav.control.position import VelocityControl, shortened
from dronenav.core.course import Course
from dronenav.core.messages import SECOND
from dronenav.geometry.pose import UP
from dronenav.recording.failures import Failures
from dronenav.runner import Runner
from dronenav.sim.autopilot.pilot import Plan
from dronenav.sim.flight import Flight
from dronenav.sim.sensors import IMU_HZ

LAP_SPEED, BERTH, LONGEST_LAP = 2.5, 2.0, 120 * SECOND


class ByHand(Flight):
    """Of the stack only the link runs, and it only listens."""

    def __init__(self, setup, seed, listener, autopilot):
        self.runner_class = lambda setup, names, listener: Runner(setup, {"link"} & set(names), listener)
        super().__init__(setup.preferring("link", calibrate=True), seed, Failures(), listener, autopilot)
        self.board = self.simulator.autopilot
        self.board.armed, self.board.hands_over = True, False

    def fly_for(self, seconds):
        end = self.simulator.now + seconds * SECOND
        while self.simulator.now < end:
            self.step()


def calibration_flight(bag, setup, seed, autopilot):
    with recorder(bag, setup) as listener, closing(ByHand(setup, seed, listener, autopilot)) as flight:
        for flight.board.pilot.plan, seconds in ((Plan.LAND, 2), (Plan.WEAVE, 20), (Plan.LAND, 4)):
            flight.fly_for(seconds)


class GatePilot:
    """Lines up with each gate in turn, looking at it, and goes through. On the way it gives all gates a wide berth."""

    def __init__(self, setup):
        self._control, self._course = VelocityControl(min(setup.vehicle.max_thrust, 20.0)), setup.course
        self._centres, self._passed, self._lined_up = setup.course.gate_corners.mean(axis=1), 0, False

    def fly(self, truth, _):
        gate, position = self._course.gates[self._passed % len(self._centres)].pose, truth.pose.position
        through, aside = (offset := gate.inverse().apply(position))[0], offset * [0, 1, 1]
        entry = gate.apply(np.array([-self._run_up(gate), 0, 0]))
        self._lined_up |= math.dist(position, entry) < 0.5
        if self._lined_up:
            velocity = gate.rotation @ ([LAP_SPEED / (1 + 8 * aside @ aside), 0, 0] - 2 * aside)
        else:
            velocity = shortened(2 * (entry - position), LAP_SPEED)
            for away in position - self._centres:
                outward, push = away / np.linalg.norm(away), np.clip(3 * (BERTH - np.linalg.norm(away)), 0, 1.5)
                push *= min(math.dist(position, entry) / BERTH, 1)
                velocity += push * (outward * (max(-velocity @ outward, 0) + 0.2) + 0.5 * np.cross(UP, outward))
        if self._lined_up and through > 0.9:
            self._passed, self._lined_up = self._passed + 1, False
        velocity[2] = max(velocity[2], 3 * (0.7 + 0.35 * (not self._lined_up) - position[2]))
        looking = gate.rotation[:, 0] if self._lined_up else gate.position - position
        return self._control.command(truth, velocity, math.atan2(looking[1], looking[0]), 1 / IMU_HZ)

    def _run_up(self, gate):
        """As long as the walls and the other gates allow."""
        low, high = self._course.free_space
        for length in (3.5, 3.0, 2.5, 2.0, 1.5):
            path = gate.apply(np.outer(np.linspace(0.1, 1, 8), [-length, 0, 0]))
            crowded = (
                np.count_nonzero(np.linalg.norm(path[:, None] - self._centres, axis=2).min(axis=0) < BERTH - 0.2) > 1
            )
            if not crowded and (path[-1, :2] > low[:2] + 0.6).all() and (path[-1, :2] < high[:2] - 0.6).all():
                break
        return length


def lap(bag, setup, seed):
    """Gives the true start, and the referee's result."""
    unknown = replace(setup, course=Course())
    with recorder(bag, unknown) as listener, closing(ByHand(setup, seed, listener, "")) as flight:
        start = flight.simulator.truth.pose
        flight.fly_for(2.5)
        flight.board.pilot = GatePilot(setup)
        referee = flight.simulator.referee
        referee.wait = lambda _: None  # A lap by hand is no race, and a leg may take longer than a race's may.
        while not referee.decided and flight.simulator.now < LONGEST_LAP:
            flight.step()
        return start, referee.result
