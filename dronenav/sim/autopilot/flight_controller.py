"""What every simulated autopilot is: a mode switch, a time-out, a battery and motors."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from dronenav.autopilot.port import Port
from dronenav.core.messages import SECOND, AutopilotStatus, BodyRateCommand, ImuSample, Message, Odometry, nanoseconds
from dronenav.core.rig import ImuNoise
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY, UP, Pose
from dronenav.geometry.rotations import rotation_between, vector_from_rotation
from dronenav.sim.autopilot.pilot import Pilot, Plan
from dronenav.sim.dynamics import Quadrotor
from dronenav.sim.sensors import IMU_HZ, Imu

_DT = 1 / IMU_HZ
FULL_VOLTAGE, EMPTY_VOLTAGE, _RATED_VOLTAGE = 16.8, 13.6, 14.0
_SAG_PER_G, _HOVER_SECONDS = 0.3, 400.0
_IDLE = 0.04
_FORGET_PEER_AFTER = nanoseconds(1.2)


class FlightController(ABC):
    """Its pilot has armed it and switched to the computer, and lands it `reaction_time` after a hand-back."""

    linearises_thrust: ClassVar = False

    def __init__(self, vehicle: Vehicle, rng: np.random.Generator) -> None:
        self.armed = self.switched = False
        """The pilot's two switches."""
        self.hands_over = True
        """Whether the pilot will arm and switch as soon as commands are streaming."""
        self.pilot, self.reaction_time = Pilot(vehicle, _DT), 1.0
        self.charge = 1.0
        self.handed_back_at: int | None = None
        self._max_thrust, self._imu = vehicle.max_thrust, Imu(Pose(), ImuNoise(), rng)
        self._now, self._thrust = 0, 0.0
        self._command: BodyRateCommand | None = None

    @property
    @abstractmethod
    def timeout(self) -> float:
        """Seconds for which it holds the last command."""

    @abstractmethod
    def report(self, now: int, quadrotor: Quadrotor) -> Iterator[tuple[str, Message]]:
        """Send what is due, and give whatever travels as topics."""

    def listen(self) -> None:  # noqa: B027
        """Take in what has been sent to it."""

    def close(self) -> None:  # noqa: B027
        """Give up its port."""

    def take_over(self, plan: Plan = Plan.LAND) -> None:
        self.switched, self.hands_over, self.pilot.plan = False, False, plan

    @property
    def streaming(self) -> bool:
        return self._command is not None and self._now - self._command.stamp <= nanoseconds(self.timeout)

    @property
    def following(self) -> bool:
        return self.armed and self.switched and self.streaming

    @property
    def voltage(self) -> float:
        resting = EMPTY_VOLTAGE + self.charge * (FULL_VOLTAGE - EMPTY_VOLTAGE)
        return resting - _SAG_PER_G * self._thrust / GRAVITY

    @property
    def throttle(self) -> float:
        return self.throttle_for(self._thrust, self.voltage)

    def throttle_for(self, thrust: float, voltage: float) -> float:
        share = max(thrust, 0.0) / self._max_thrust * (_RATED_VOLTAGE / voltage) ** 2
        return min(max(share if self.linearises_thrust else (math.sqrt(share) - _IDLE) / (1 - _IDLE), 0.0), 1.0)

    def thrust_for(self, throttle: float, voltage: float) -> float:
        share = throttle if self.linearises_thrust else (_IDLE + (1 - _IDLE) * throttle) ** 2
        return self._max_thrust * share * (voltage / _RATED_VOLTAGE) ** 2

    def steer(self, truth: Odometry, resting: bool) -> BodyRateCommand:
        """What its rate loop is to follow next."""
        self._now = truth.stamp
        self.listen()
        if self.hands_over and self.streaming:
            self.armed, self.switched, self.hands_over = True, True, False
        if self.following and self._command:
            command, self.handed_back_at = self._command, None
        elif not self.armed or (resting and self.switched):
            command = BodyRateCommand(self._now, 0.0, np.zeros(3))
        elif self.switched:
            self.handed_back_at = self.handed_back_at or self._now
            if self._now - self.handed_back_at >= self.reaction_time * SECOND:
                self.take_over()
            command = BodyRateCommand(self._now, *self._fall_back(truth))
        else:
            command = BodyRateCommand(self._now, *self.pilot.fly(truth, resting))
        self._thrust += (min(command.thrust, self._max_thrust) - self._thrust) / 4
        self.charge = max(self.charge - self._thrust / GRAVITY * _DT / _HOVER_SECONDS, 0.0)
        return command

    def _fall_back(self, truth: Odometry) -> tuple[float, Array]:
        """Level, and with no climb. Indoors nothing stops the drift."""
        rotation = truth.pose.rotation
        rates = 6.0 * vector_from_rotation(rotation_between(UP, rotation[2]))
        return max(GRAVITY - 4.0 * float(rotation[2] @ truth.velocity), 0.0) * (rotation[2, 2] > 0), rates


class TopicAutopilot(FlightController):
    """Stands in for the link too: it hears `command`, and publishes the link's topics."""

    timeout = 0.3

    def on_command(self, command: BodyRateCommand) -> None:
        self._command = command

    def report(self, now: int, quadrotor: Quadrotor) -> Iterator[tuple[str, Message]]:
        if now % (SECOND // 100) == 0:
            sample = self._imu.sample(now, quadrotor)
            yield "autopilot/imu", ImuSample(now, sample.angular_velocity, sample.acceleration)
        if now % (SECOND // 50) == 0:
            state = self.armed, self.following, self.throttle, self._thrust, self.voltage
            yield "autopilot/status", AutopilotStatus(now, "simulated", *state)


class WiredAutopilot(FlightController):
    def __init__(self, address: str, vehicle: Vehicle, rng: np.random.Generator) -> None:
        super().__init__(vehicle, rng)
        self.port = Port(address)
        self.wire_cut = False
        self.commands: list[tuple[int, float, Array]] = []
        """When each command came, with its throttle and its rates."""
        self._heard_at = 0
        self._boot = -int(rng.integers(100 * SECOND))

    def close(self) -> None:
        self.port.close()

    def _read(self) -> bytes:
        if data := self.port.read():
            self._heard_at = self._now
        elif self._now - self._heard_at > _FORGET_PEER_AFTER:
            self._heard_at = self._now
            self.port.reopen()
        return b"" if self.wire_cut else data

    def _write(self, data: bytes) -> None:
        if not self.wire_cut:
            self.port.write(data)

    def _obey(self, throttle: float, body_rates: Array) -> None:
        self.commands.append((self._now, throttle, body_rates))
        self._command = BodyRateCommand(self._now, self.thrust_for(throttle, self.voltage), body_rates)
