"""Flights in which the test stands in for the vision stages, so that the rest can be tried quickly."""

from dataclasses import replace

import numpy as np

from dronenav.assembly import load_setup
from dronenav.core.course import Course, Place
from dronenav.core.messages import Depth, DepthSource, DepthStatus, DepthStddev, GateDetections, Goal, ImuBias
from dronenav.core.rig import Side
from dronenav.graph import GROUND_TRUTH, IMU
from dronenav.sim.faults import BreakableFlight

OPEN_FLOOR = Course(Place((0.0, 0.0, 0.2), 0.0))
VISION = ("vio", "gate_detector", "state_fusion", "stereo_depth", "mono_depth", "depth_switch")


class BlindFlight(BreakableFlight):
    """The pose is the truth, and the way ahead is clear. Nothing starts until the test says so."""

    def __init__(self, autopilot="px4", course=OPEN_FLOOR, seed=0, rig=None, **parameters):
        setup = load_setup(rig or f"racer-{autopilot}", "racer", "split-s")
        parameters["supervisor"] = {"when_ready": "wait", **parameters.get("supervisor", {})}
        super().__init__(replace(setup, course=course or setup.course, parameters=parameters), seed, autopilot)
        self.simulator._cameras.expose = lambda *_: None
        for stage in VISION:
            self.kill(stage)
        self.supervisor, self.link = self.runner.stages["supervisor"], self.runner.stages["link"]
        self.spoil_pose, self.depth = lambda odometry: odometry, 20.0

    def _sensed(self):
        for topic, message in super()._sensed():
            yield topic, message
            if topic == IMU and (odometry := self.spoil_pose(self.simulator.truth)):
                yield "odometry", odometry
            if topic == GROUND_TRUTH and message.stamp % 40_000_000 == 0:
                yield "vio/imu_bias", ImuBias(message.stamp, *self.simulator._imu._bias.reshape(2, 3))
                yield (
                    "gates/detections",
                    GateDetections(message.stamp, Side.LEFT, np.empty((0, 4, 2)), np.empty(0), np.empty((0, 4))),
                )
                if self.depth:
                    yield "depth/image", Depth(message.stamp, np.full((120, 160), self.depth, np.float32))
                    yield "depth/stddev", DepthStddev(message.stamp, np.zeros((120, 160), np.float32))
                    yield "depth/status", DepthStatus(message.stamp, DepthSource.STEREO, "")

    @property
    def position(self):
        return self.simulator.truth.pose.position

    def ask(self, service):
        return getattr(self.supervisor, service)(self.simulator.now)

    def send_goal(self, *position, frame="map"):
        self.runner.deliver("goal_pose", Goal(0, frame, np.array(position, float)))

    def reaches(self, state, seconds=15):
        return self.fly_until(lambda: self.status.state.value == state, seconds)

    def started(self):
        assert self.fly_until(lambda: self.status.reason == "ready to start", 5), self.status.reason
        assert self.ask("start").accepted
        return self

    def hovering(self):
        assert self.started().reaches("holding")
        self.fly_for(1)
        return self
