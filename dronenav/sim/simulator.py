"""One simulated race: commands in, sensor messages out. Both hosts drive it the same way."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from dronenav.assembly import Setup
from dronenav.core.errors import InputError
from dronenav.core.messages import SECOND, BodyRateCommand, CameraInfo, Message, Odometry, nanoseconds
from dronenav.graph import GROUND_TRUTH, IMAGE_TOPICS, IMU, INFO_TOPICS
from dronenav.sim import dynamics
from dronenav.sim.referee import Referee
from dronenav.sim.sensors import CAMERA_HZ, IMU_HZ, Cameras, Imu
from dronenav.sim.world import race_world

PHYSICS_HZ = 1000
START_TIME = SECOND
"""Not zero, which ROS takes for a clock that is not running."""
_AFTERMATH = SECOND


class Simulator:
    def __init__(self, setup: Setup, seed: int) -> None:
        course, vehicle, rig = setup.course, setup.vehicle, setup.rig
        if course is None:
            raise InputError("the simulator needs a course")
        vehicle_rng, world_rng, imu_rng, camera_rng = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(4))
        self.now = START_TIME
        self._quadrotor = np.asarray(dynamics.draw_quadrotors(vehicle, course.start, 1, vehicle_rng))[0]
        start = dynamics.pose_of(self._quadrotor)
        self.referee = Referee(course, vehicle.radius, start.position)
        self._rig, self._imu = rig, Imu(rig, imu_rng)
        self._cameras = Cameras(rig, race_world(course, start, vehicle.radius, world_rng), camera_rng)
        self._command_delay = nanoseconds(vehicle.command_delay)
        self._commands = deque([BodyRateCommand(0, 0.0, np.zeros(3))])
        self._steps = 0
        self._decided_at: int | None = None

    @property
    def done(self) -> bool:
        return self._decided_at is not None and self.now >= self._decided_at + _AFTERMATH

    def command(self, command: BodyRateCommand) -> None:
        """It acts one command delay after its stamp."""
        self._commands.append(command)

    def step(self) -> Iterator[tuple[str, Message]]:
        """Advance by one period of the IMU, and give what is published at its end."""
        self._fly(PHYSICS_HZ // IMU_HZ)
        if self._decided_at is None and self.referee.decided:
            self._decided_at = self.now
        pose, rates = dynamics.pose_of(self._quadrotor), self._quadrotor["rates"].copy()
        yield GROUND_TRUTH, Odometry(self.now, pose, self._quadrotor["velocity"] @ pose.rotation, rates)
        for side, image in self._cameras.deliver(self.now):
            yield INFO_TOPICS[side], CameraInfo(image.stamp, self._rig.cameras[side].camera)
            yield IMAGE_TOPICS[side], image
        yield IMU, self._imu.sample(self.now, self._quadrotor)

    def _fly(self, steps: int) -> None:
        quadrotor = self._quadrotor
        times, path = (self._steps + np.arange(steps + 1)) / PHYSICS_HZ, np.empty((steps + 1, 3))
        path[0] = quadrotor["position"]
        for index in range(steps):
            while len(self._commands) > 1 and self._commands[1].stamp + self._command_delay <= self.now:
                self._commands.popleft()
            if not self.referee.crashed:
                dynamics.step(quadrotor, self._commands[0].thrust, self._commands[0].body_rates, 1 / PHYSICS_HZ)
            path[index + 1] = quadrotor["position"]
            self._steps += 1
            self.now += SECOND // PHYSICS_HZ
            if self._steps * CAMERA_HZ % PHYSICS_HZ < CAMERA_HZ:
                self._cameras.expose(self.now, quadrotor)
        self.referee.watch(times, path)
        if self.referee.crashed:
            for motion in ("velocity", "rates", "acceleration", "angular_acceleration", "rotor_speeds"):
                quadrotor[motion] = 0
