"""The `link` stage. It sends the supervisor's commands, and never arms or changes a mode."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dronenav.autopilot.betaflight import Betaflight
from dronenav.autopilot.mavlink import Mavlink
from dronenav.autopilot.mount import calibration_problems, fit_rotation, mount_problems
from dronenav.autopilot.port import Port
from dronenav.autopilot.protocol import Protocol
from dronenav.core.errors import InputError
from dronenav.core.messages import SECOND, AutopilotStatus, BodyRateCommand, ImuSample, Message, nanoseconds
from dronenav.core.problem import Problem
from dronenav.core.rig import Rig
from dronenav.core.schema import Schema, setting
from dronenav.estimation.inertial import ImuBuffer
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY

MAX_COMMAND_AGE = nanoseconds(0.04)
_SILENCE = nanoseconds(0.2)  # Under Betaflight's 0.3 s, so that we know of a hand-back before it happens.
_STATUS_PERIOD = nanoseconds(0.02)
_PAIRS_FOR_MOUNT = 2000
_BATTERY_SMOOTHING = 1.0


def connect(url: str) -> tuple[Port, Protocol]:
    return Port(url.removeprefix("msp:")), Betaflight() if url.startswith("msp:") else Mavlink()


class Link:
    @dataclass(frozen=True)
    class Parameters(Schema):
        url: str = setting("", "The autopilot, as pymavlink spells it, or `msp:` and the same.")
        calibrate: bool = setting(False, "Only listen, for the calibration flight.")
        min_battery: float = setting(0.2, "The battery is low under this share, where that is reported.", ge=0, lt=1)
        min_voltage: float = setting(0.87, "It is also low under this share of the calibration's voltage.", ge=0, lt=1)

    def __init__(self, parameters: Parameters, rig: Rig) -> None:
        if not parameters.calibrate and (problem := next(calibration_problems(rig), None)):
            raise InputError(f"the link refuses to start: {problem}")
        self._parameters, self._rig = parameters, rig
        self._airframe = None if parameters.calibrate else rig.airframe
        self.port, self._protocol = connect(parameters.url)
        self._our_imu = ImuBuffer(200)
        self._gyro_pairs: deque[Array] = deque(maxlen=_PAIRS_FOR_MOUNT)
        self._mount_problems: list[Problem] = []
        self._command: BodyRateCommand | None = None
        self._last_sent: BodyRateCommand | None = None
        self._neutralised = self._was_armed = False
        self._handed_back = True
        self._fault = "it has not been heard"
        self._now = self._next_status = self._next_chore = 0
        self._resting_voltage = math.nan

    def on_imu(self, sample: ImuSample) -> None:
        self._our_imu.add(sample)

    def on_command(self, command: BodyRateCommand) -> None:
        if np.isfinite([command.thrust, *command.body_rates]).all():
            self._command = command

    def tick(self, now: int) -> Iterator[Message]:
        self._now, protocol = now, self._protocol
        for sample in protocol.receive(self.port.read(), now):
            yield self._scaled(sample)
        if protocol.telemetry.armed and not self._was_armed:
            protocol.read_settings_again()
        self._was_armed = protocol.telemetry.armed
        self.port.write(protocol.ask_settings(now) + protocol.ask_telemetry(now))
        self._watch_hand_back()
        self._forward()
        if now >= self._next_chore:
            self._next_chore = now + SECOND
            self._do_chores()
        if self._connected and now >= self._next_status:
            self._next_status = now + _STATUS_PERIOD
            yield self._status()

    @property
    def _connected(self) -> bool:
        return self._protocol.heard_at is not None and self._now - self._protocol.heard_at < _SILENCE

    @property
    def _streaming(self) -> bool:
        return self._last_sent is not None and self._now - self._last_sent.stamp < _SILENCE

    @property
    def _flying_it(self) -> bool:
        telemetry = self._protocol.telemetry
        return telemetry.armed and telemetry.computer_mode and self._streaming

    @property
    def _may_send(self) -> bool:
        """A fault that is found in flight does not stop the commands that keep the drone up."""
        willing = not (self._handed_back or self._protocol.telemetry.wants_silence)
        return self._connected and willing and (not self._fault or self._flying_it)

    def _send(self, thrust: float, body_rates: Array) -> None:
        if self._airframe:
            throttle = self._airframe.thrust.throttle(thrust, self._protocol.telemetry.voltage)
            self.port.write(self._protocol.command(throttle, body_rates, self._now))

    def _forward(self) -> None:
        command, last, self._command = self._command, self._last_sent, None
        if command and abs(self._now - command.stamp) <= MAX_COMMAND_AGE and self._may_send:
            self._send(command.thrust, command.body_rates)
            self._last_sent, self._neutralised = command, False
        elif last and self._streaming and not self._neutralised and self._now - last.stamp > MAX_COMMAND_AGE:
            # The autopilot holds our last command until its own time-out, so that one is made harmless.
            if not self._protocol.telemetry.wants_silence:
                self._send(GRAVITY if last.thrust > 0 else 0.0, np.zeros(3))
            self._neutralised = True

    def _watch_hand_back(self) -> None:
        """At the start, and once the pilot may be flying, nothing is sent until the mode switch has been off."""
        telemetry = self._protocol.telemetry
        if self._connected and not (telemetry.armed and telemetry.computer_mode):
            self._handed_back = self._protocol.problems is None  # Until its settings are read, its mode is not known.
        elif not (self._protocol.reports_hand_back or (self._connected and self._streaming)):
            self._handed_back = True

    def _scaled(self, sample: ImuSample) -> ImuSample:
        gyro_scale, force_scale = self._airframe.imu_scales if self._airframe else (1.0, 1.0)
        if self._our_imu.reaches(sample.stamp) and self._our_imu.remembers(sample.stamp):
            self._gyro_pairs.append(np.r_[self._our_imu.at(sample.stamp)[:3], sample.angular_velocity])
        return ImuSample(sample.stamp, gyro_scale * sample.angular_velocity, force_scale * sample.acceleration)

    def _do_chores(self) -> None:
        if not self._connected:
            self.port.reopen()
        # A camera that was knocked shows as soon as the drone is turned, by hand or in flight.
        pairs = np.reshape(self._gyro_pairs, (-1, 6))
        if (measured := fit_rotation(pairs[:, :3], pairs[:, 3:])) is not None:
            self._mount_problems = list(mount_problems(self._rig, measured))

    def _status(self) -> AutopilotStatus:
        protocol, telemetry, parameters = self._protocol, self._protocol.telemetry, self._parameters
        throttle, thrust, low = telemetry.throttle, math.nan, telemetry.remaining < parameters.min_battery
        if self._airframe is None:
            self._fault = "the link only listens during a calibration flight"
        elif protocol.problems is None:
            self._fault = "the autopilot's settings have not been read yet"
        else:
            problems = [*protocol.problems, *self._mount_problems]
            if protocol.name != self._airframe.autopilot:
                problems += calibration_problems(self._rig, protocol.name)
            self._fault = str(problems[0]) if problems else ""
        if self._airframe:
            curve = self._airframe.thrust
            if self._flying_it and self._last_sent:  # PX4 reports a stale throttle then.
                throttle = curve.throttle(self._last_sent.thrust, telemetry.voltage)
            thrust = curve.thrust(throttle, telemetry.voltage)
            low = low or self._smoothed_voltage() < parameters.min_voltage * curve.voltage
        engaged = telemetry.computer_mode and self._may_send
        return AutopilotStatus(
            self._now, protocol.name, telemetry.armed, engaged, throttle, thrust, telemetry.voltage, low, self._fault
        )

    def _smoothed_voltage(self) -> float:
        """A burst of thrust makes the battery sag for a moment."""
        voltage, share = self._protocol.telemetry.voltage, _STATUS_PERIOD / SECOND / _BATTERY_SMOOTHING
        previous = voltage if math.isnan(self._resting_voltage) else self._resting_voltage
        self._resting_voltage = previous + share * (voltage - previous)
        return self._resting_voltage
