"""One simulated flight: commands in, sensor messages out. Both hosts drive it the same way."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dronenav.assembly import Setup
from dronenav.core.course import Course, Task
from dronenav.core.messages import SECOND, BodyRateCommand, CameraInfo, Message, Odometry, nanoseconds
from dronenav.graph import GROUND_TRUTH, IMAGE_TOPICS, IMU, INFO_TOPICS
from dronenav.sim import dynamics
from dronenav.sim.autopilot import simulated_autopilot
from dronenav.sim.obstacles import obstacles_of
from dronenav.sim.referee import Referee
from dronenav.sim.sensors import CAMERA_HZ, IMU_HZ, Cameras, Imu
from dronenav.sim.world import Shape, course_world

PHYSICS_HZ = 1000
START_TIME = SECOND
"""Not zero, which ROS takes for a clock that is not running."""
_AFTERMATH = SECOND


def _random_streams(seed: int) -> list[np.random.Generator]:
    return [np.random.default_rng(child) for child in np.random.SeedSequence(seed).spawn(6)]


def with_trees_drawn(course: Course, seed: int) -> Course:
    """The course with the forest that a seed gives it, as the places of its trunks, for a report to draw."""
    solids = obstacles_of(course, _random_streams(seed)[-1])
    trunks = (one for one in solids if one.shape is Shape.CYLINDER and one.pose.position[2] == 0)
    return replace(course, trees=tuple((*one.pose.position[:2].round(2), one.half_size[0]) for one in trunks))


class Simulator:
    """It stands behind a simulated `autopilot` on loopback, or takes `command` as a topic if none is named."""

    def __init__(self, setup: Setup, seed: int, autopilot: str = "", address: str = "") -> None:
        course, vehicle, rig = setup.actual_course or setup.course, setup.actual or setup.vehicle, setup.rig
        vehicle_rng, world_rng, imu_rng, camera_rng, autopilot_rng, forest_rng = _random_streams(seed)
        self.now = START_TIME
        self._quadrotor = dynamics.draw_quadrotors(vehicle, course.start, 1, vehicle_rng)[0]
        if course.task is Task.GOAL:  # With no gate to show the start's heading, that heading is what defines the map.
            self._quadrotor["rotation"] = course.start.pose.rotation
        start = dynamics.pose_of(self._quadrotor)
        obstacles, speed = obstacles_of(course, forest_rng), setup.parameters.get("controller", {}).get("speed", 0.0)
        self.referee = Referee(course, vehicle.radius, start.position, obstacles, speed)
        self.autopilot = simulated_autopilot(autopilot, address, vehicle, autopilot_rng)
        self._rig, self._imu = rig, Imu(rig.base_from_imu, rig.imu_noise, imu_rng, rig.accelerometer_range)
        flex = math.radians(vehicle.quirks.mount_flex_deg if vehicle.quirks else 0.0)
        self._cameras = Cameras(
            rig, course_world(course, start, vehicle.radius, obstacles, world_rng), flex, camera_rng
        )
        self._command_delay = nanoseconds(vehicle.command_delay)
        self._commands = deque([BodyRateCommand(0, 0.0, np.zeros(3))])
        self._steps = 0
        self._decided_at: int | None = None

    @property
    def done(self) -> bool:
        return self._decided_at is not None and self.now >= self._decided_at + _AFTERMATH

    @property
    def truth(self) -> Odometry:
        pose, quadrotor = dynamics.pose_of(self._quadrotor), self._quadrotor
        return Odometry(self.now, pose, quadrotor["velocity"] @ pose.rotation, quadrotor["rates"].copy())

    @property
    def resting(self) -> bool:
        return bool(self._quadrotor["resting"])

    def step(self) -> Iterator[tuple[str, Message]]:
        """Advance by one period of the IMU, and give what is published at its end."""
        self._commands.append(self.autopilot.steer(self.truth, self.resting))
        self._fly(PHYSICS_HZ // IMU_HZ)
        if self._decided_at is None and self.referee.decided:
            self._decided_at = self.now
        yield GROUND_TRUTH, self.truth
        for side, image in self._cameras.deliver(self.now):
            yield INFO_TOPICS[side], CameraInfo(image.stamp, self._rig.cameras[side].camera)
            yield IMAGE_TOPICS[side], image
        yield IMU, self._imu.sample(self.now, self._quadrotor)
        yield from self.autopilot.report(self.now, self._quadrotor)

    def _fly(self, steps: int) -> None:
        quadrotor, referee = self._quadrotor, self.referee
        times, path = self.now / SECOND + np.arange(steps + 1) / PHYSICS_HZ, np.empty((steps + 1, 3))
        path[0] = quadrotor["position"]
        for index in range(steps):
            while len(self._commands) > 1 and self._commands[1].stamp + self._command_delay <= self.now:
                self._commands.popleft()
            if not referee.crash:
                dynamics.step(quadrotor, self._commands[0].thrust, self._commands[0].body_rates, 1 / PHYSICS_HZ)
            path[index + 1] = quadrotor["position"]
            self._steps += 1
            self.now += SECOND // PHYSICS_HZ
            if self._steps * CAMERA_HZ % PHYSICS_HZ < CAMERA_HZ:
                self._cameras.expose(self.now, quadrotor)
        if not (self.resting or referee.crash):
            quadrotor["resting"] = referee.watch(times, path, quadrotor["rotation"][2, 2])
        referee.wait(times[-1])
        if referee.crash:
            for motion in ("velocity", "rates", "acceleration", "angular_acceleration", "rotor_speeds"):
                quadrotor[motion] = 0
