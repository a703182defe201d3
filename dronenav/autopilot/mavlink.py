"""PX4 and ArduPilot Copter, over MAVLink 2. Their body axes are forward, right, down."""

import struct
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common as mav

from dronenav.autopilot.clock import ClockAlignment
from dronenav.autopilot.mavlink_settings import CHECKS
from dronenav.autopilot.protocol import Protocol, Questionnaire
from dronenav.core.messages import SECOND, ImuSample, nanoseconds
from dronenav.core.problem import Problem
from dronenav.geometry.arrays import Array

_FLU_FROM_FRD = np.array([1.0, -1.0, -1.0])
_NAMES = {mav.MAV_AUTOPILOT_PX4: "px4", mav.MAV_AUTOPILOT_ARDUPILOTMEGA: "ardupilot"}
_PX4_ACRO, _PX4_OFFBOARD, _GUIDED_NOGPS = 5, 6, 20
_FAILSAFES = (mav.MAV_STATE_CRITICAL, mav.MAV_STATE_EMERGENCY, mav.MAV_STATE_FLIGHT_TERMINATION)
_OUR_SYSTEM = 197
_MILLI_G = 9.80665e-3
# RAW_IMU is the one that every ArduPilot build has.
_IMU_MESSAGES = {"px4": mav.MAVLINK_MSG_ID_HIGHRES_IMU, "ardupilot": mav.MAVLINK_MSG_ID_RAW_IMU}
_IMU_HZ = 200
_STREAM_HZ = {mav.MAVLINK_MSG_ID_ATTITUDE_TARGET: 50, mav.MAVLINK_MSG_ID_SYS_STATUS: 20}
_MODE_PERIOD, _STREAM_REMINDER = nanoseconds(0.05), 2 * SECOND


class Mavlink(Protocol):
    reports_hand_back = True

    def __init__(self) -> None:
        super().__init__()
        self._codec = mav.MAVLink(None, _OUR_SYSTEM, mav.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._codec.robust_parsing = True
        self._target: tuple[int, int] | None = None
        self._questions: Questionnaire | None = None
        self._clock = ClockAlignment()
        self._next_heartbeat = self._next_stream_request = self._next_mode_request = 0

    def receive(self, data: bytes, now: int) -> list[ImuSample]:
        samples = []
        for message in self._codec.parse_buffer(data) or ():
            kind, sender = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
            if kind == "HEARTBEAT" and self._target is None and message.autopilot != mav.MAV_AUTOPILOT_INVALID:
                self._target, self.name = sender, _NAMES.get(message.autopilot, "unknown")
                self.read_settings_again()
            if sender != self._target or kind == "BAD_DATA":
                continue
            self.heard_at = now
            if message.get_msgId() == _IMU_MESSAGES.get(self.name):
                samples.append(self._sample(message, now))
            else:
                self._note(kind, message)
        return samples

    def _note(self, kind: str, message: Any) -> None:
        telemetry = self.telemetry
        if kind == "HEARTBEAT":
            mode = (message.custom_mode >> 16) & 0xFF if self.name == "px4" else message.custom_mode
            ours = mode == (_PX4_OFFBOARD if self.name == "px4" else _GUIDED_NOGPS)
            # In Acro PX4 reports no throttle, so we cannot tell that it is in the air.
            telemetry.wants_silence = self.name == "px4" and mode == _PX4_ACRO
            telemetry.armed = bool(message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
            telemetry.computer_mode = ours and message.system_status not in _FAILSAFES
        elif kind == "SYS_STATUS":
            telemetry.voltage = message.voltage_battery / 1000 if 0 < message.voltage_battery < 0xFFFF else np.nan
            telemetry.remaining = message.battery_remaining / 100 if message.battery_remaining >= 0 else np.nan
        elif kind == "ATTITUDE_TARGET" and 0 <= message.thrust <= 1:
            telemetry.throttle = message.thrust
        elif kind == "PARAM_VALUE" and self._questions:
            value = message.param_value
            if self.name == "px4" and message.param_type == mav.MAV_PARAM_TYPE_INT32:
                (value,) = struct.unpack("<i", struct.pack("<f", value))  # PX4 sends an integer's own bytes.
            self._questions.answer(message.param_id, value if np.isfinite(value) else None)

    def _sample(self, message: Any, now: int) -> ImuSample:
        rates = np.array([message.xgyro, message.ygyro, message.zgyro]) * _FLU_FROM_FRD
        force = np.array([message.xacc, message.yacc, message.zacc]) * _FLU_FROM_FRD
        if self.name == "ardupilot":
            rates, force = rates / 1000, force * _MILLI_G
        return ImuSample(self._clock.ours(message.time_usec * 1000, now), rates, force)

    def read_settings_again(self) -> None:
        if self.name in CHECKS:
            self._questions = Questionnaire(CHECKS[self.name].names)
        elif self.name:
            self.problems = [Problem("autopilot", "it is neither PX4 nor ArduPilot", "use one of those")]

    def ask_settings(self, now: int) -> bytes:
        data = b""
        if now >= self._next_heartbeat:  # Over UDP this is how the autopilot learns where we are.
            self._next_heartbeat = now + SECOND
            kind, state = mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_STATE_ACTIVE
            data += self._pack(self._codec.heartbeat_encode(kind, mav.MAV_AUTOPILOT_INVALID, 0, 0, state))
        if self._questions and self._target:
            for name in self._questions.due(now):
                data += self._pack(self._codec.param_request_read_encode(*self._target, name.encode(), -1))
            if self._questions.complete:
                self.problems, self._questions = list(CHECKS[self.name].problems(self._questions.answers)), None
        return data

    def ask_telemetry(self, now: int) -> bytes:
        if self._target is None or self.name not in CHECKS:
            return b""
        requests: list[tuple[int, int, float]] = []
        if now >= self._next_mode_request:  # PX4's heartbeat stays at 1 Hz, and a take-over could hide between two.
            self._next_mode_request = now + _MODE_PERIOD
            requests.append((mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_HEARTBEAT, 0))
        if now >= self._next_stream_request:  # Again and again, since a reboot forgets it.
            self._next_stream_request = now + _STREAM_REMINDER
            rates = _STREAM_HZ | {_IMU_MESSAGES[self.name]: _IMU_HZ}
            requests += [(mav.MAV_CMD_SET_MESSAGE_INTERVAL, stream, 1e6 / rate) for stream, rate in rates.items()]
        return b"".join(
            self._pack(self._codec.command_long_encode(*self._target, command, 0, stream, interval, 0, 0, 0, 0, 0))
            for command, stream, interval in requests
        )

    def command(self, throttle: float, body_rates: Array, now: int) -> bytes:
        if self._target is None:
            return b""
        header = now // 1_000_000 % 2**32, *self._target, mav.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE
        roll, pitch, yaw = (body_rates * _FLU_FROM_FRD).tolist()
        return self._pack(self._codec.set_attitude_target_encode(*header, [1, 0, 0, 0], roll, pitch, yaw, throttle))

    def _pack(self, message: Any) -> bytes:
        self._codec.seq = (self._codec.seq + 1) % 256
        return bytes(message.pack(self._codec))
