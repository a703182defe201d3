"""Simulated flights by hand, recorded as the drone launch would record them."""

from contextlib import closing
from dataclasses import replace

from dronenav.assembly import build_stage
from dronenav.cli.common import recorder
from dronenav.core.course import Task
from dronenav.core.messages import SECOND, FlightState, SupervisorStatus
from dronenav.recording.failures import Failures
from dronenav.runner import Runner
from dronenav.sim.autopilot.pilot import Plan
from dronenav.sim.flight import Flight

LAP_SPEED = 2.5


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


def lap(bag, setup, seed):
    """A race policy that sees the truth stands in for the pilot. Gives the true start, and the referee's result."""
    pilot = build_stage("controller", setup.preferring("controller", speed=LAP_SPEED))
    pilot.on_status(SupervisorStatus(0, FlightState.TASK, "", Task.RACE))
    sticks = []

    def steer(truth, _):
        pilot.on_odometry(truth)
        sticks[:] = pilot.tick(truth.stamp) if truth.stamp % (SECOND // 50) == 0 or not sticks else sticks
        return sticks[0].thrust, sticks[0].body_rates

    unknown = replace(setup, course=type(setup.course)())
    with recorder(bag, unknown) as listener, closing(ByHand(setup, seed, listener, "")) as flight:
        start = flight.simulator.truth.pose
        flight.fly_for(2.5)
        flight.board.pilot.fly = steer
        while not flight.simulator.referee.decided:
            flight.step()
        return start, flight.simulator.referee.result
