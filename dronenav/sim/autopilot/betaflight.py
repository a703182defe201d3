"""Simulated Betaflight 2026.6, in acro mode with its default rates."""

import struct
from collections.abc import Iterator

import numpy as np

from dronenav.autopilot.msp import ERROR, REPLY, Code, Frame, Parser
from dronenav.core.messages import ImuSample, Message, Odometry
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY
from dronenav.sim.autopilot.flight_controller import WiredAutopilot
from dronenav.sim.dynamics import Quadrotor

_BOXES = bytes([0, 1, 2, 6, 27, *range(13, 25), *range(28, 45), 50])  # More than 32, as on most boards.
_CENTRE_RATE, _FULL_RATE, _MIN_CHECK = 70, 670, 1050
_PARKED_THRUST = 0.95 * GRAVITY


class SimulatedBetaflight(WiredAutopilot):
    """When commands stop it returns to the sticks, which its pilot keeps centred and near hover throttle."""

    timeout = 0.3

    def __init__(self, address: str, vehicle: Vehicle, rng: np.random.Generator) -> None:
        super().__init__(address, vehicle, rng)
        self.replies: dict[int, bytes] = {
            Code.FC_VARIANT: b"BTFL",
            Code.FC_VERSION: bytes([26, 6, 1]),
            Code.BOXIDS: _BOXES,
            Code.MODE_RANGES: bytes([0, 0, 32, 48, 50, 1, 32, 48, 0, 0, 0, 0]),
            Code.FEATURE_CONFIG: struct.pack("<I", 8),
            Code.FAILSAFE_CONFIG: struct.pack("<BBHBHB", 15, 60, 1000, 0, 100, 1),
            Code.RC_TUNING: struct.pack(
                "<8BH6B3H2B", 7, 0, 67, 67, 67, 0, 50, 0, 0, 0, 7, 7, 0, 0, 100, *[1998] * 3, 3, 50
            ),
            Code.RX_CONFIG: struct.pack("<B3H", 9, 1900, 1500, _MIN_CHECK),
            Code.RX_MAP: bytes([0, 1, 3, 2, 4, 5, 6, 7]),
            Code.RC_DEADBAND: bytes(5),
        }
        self.settings = {
            "msp_override_channels_mask": "15",
            "msp_override_failsafe": "OFF",
            "serial_update_rate_hz": "1000",
            "yaw_control_reversed": "OFF",
        }
        self.angle_mode = False
        self.heard: set[int] = set()
        self._parser = Parser()
        self._sample = ImuSample(0, np.zeros(3), np.zeros(3))

    def listen(self) -> None:
        for frame in self._parser.feed(self._read()):
            self.heard.add(frame.code)
            payload = self._answer(frame)
            self._write(bytes(Frame(ERROR, frame.code) if payload is None else Frame(REPLY, frame.code, payload)))

    def report(self, now: int, quadrotor: Quadrotor) -> Iterator[tuple[str, Message]]:
        self._sample = self._imu.sample(now, quadrotor)
        return iter(())

    def _answer(self, frame: Frame) -> bytes | None:
        if frame.code == Code.SET_RAW_RC:
            roll, pitch, throttle, yaw = struct.unpack_from("<4H", frame.payload)
            sticks = np.clip([roll - 1500, pitch - 1500, 1500 - yaw], -500, 500) / 500
            rates = _CENTRE_RATE * sticks + (_FULL_RATE - _CENTRE_RATE) * sticks * np.abs(sticks)
            self._obey(min(max((throttle - _MIN_CHECK) / (2000 - _MIN_CHECK), 0), 1), np.radians(rates))
            return b""
        if frame.code == Code.RAW_IMU:
            counts = np.r_[
                self._sample.acceleration / 9.80665 * 2048, np.degrees(self._sample.angular_velocity) * 16.384
            ]
            return struct.pack("<9h", *counts.clip(-32767, 32767).round().astype(int), 0, 0, 0)
        if frame.code == Code.STATUS_EX:
            flags = (self.armed | self.angle_mode << 1 | self.switched << _BOXES.index(50)).to_bytes(5, "little")
            return bytes(6) + flags[:4] + bytes([0, 0, 0, 4, 0, 1]) + flags[4:]
        if frame.code == Code.RC:
            return struct.pack("<4H", 1500, 1500, 1500, round(_MIN_CHECK + self.throttle * (2000 - _MIN_CHECK)))
        if frame.code == Code.ANALOG:
            return bytes(7) + struct.pack("<H", round(100 * self.voltage))
        if frame.code == Code.CLI_SETTING and (name := frame.payload.rstrip(b"\0").decode()) in self.settings:
            return f"{name} = {self.settings[name]}".encode()[: len(frame.payload)]
        return self.replies.get(frame.code)

    def _fall_back(self, truth: Odometry) -> tuple[float, Array]:
        return _PARKED_THRUST, np.zeros(3)
