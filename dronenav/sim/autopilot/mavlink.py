"""Simulated PX4 and ArduPilot Copter: the MAVLink that they speak, and the traps that they set."""

import struct
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pymavlink.dialects.v20 import common as mav

from dronenav.core.messages import SECOND, ImuSample, Message
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.sim.autopilot.flight_controller import WiredAutopilot
from dronenav.sim.dynamics import Quadrotor

_FRD = np.array([1, -1, -1])


class _SimulatedMavlink(WiredAutopilot):
    kind: ClassVar[int]
    SAFE_PARAMETERS: ClassVar[dict[str, float]]

    def __init__(self, address: str, vehicle: Vehicle, rng: np.random.Generator) -> None:
        super().__init__(address, vehicle, rng)
        self.parameters = dict(self.SAFE_PARAMETERS)
        self.heard: set[str] = set()
        """Each kind of message and command that it was sent."""
        self._codec = mav.MAVLink(None, 1, mav.MAV_COMP_ID_AUTOPILOT1)
        self._codec.robust_parsing = True
        self.periods = {mav.MAVLINK_MSG_ID_HEARTBEAT: SECOND}
        self._due: dict[int, int] = {}

    @abstractmethod
    def _mode(self) -> int: ...

    @abstractmethod
    def _encode_parameter(self, value: float) -> tuple[float, int]: ...

    @abstractmethod
    def _imu_message(self, microseconds: int, sample: ImuSample) -> Any: ...

    def listen(self) -> None:
        for message in self._codec.parse_buffer(self._read()) or ():
            kind = message.get_type()
            self.heard.add(mav.enums["MAV_CMD"][message.command].name if kind == "COMMAND_LONG" else kind)
            if kind == "PARAM_REQUEST_READ" and message.param_id in self.parameters:
                value = self._encode_parameter(self.parameters[message.param_id])
                self._send(self._codec.param_value_encode(message.param_id.encode(), *value, len(self.parameters), 0))
            elif kind == "COMMAND_LONG" and message.command == mav.MAV_CMD_SET_MESSAGE_INTERVAL:
                self.periods[int(message.param1)] = int(message.param2) * 1000
            elif kind == "COMMAND_LONG" and message.command == mav.MAV_CMD_REQUEST_MESSAGE:
                self._due[int(message.param1)] = 0
            elif kind == "SET_ATTITUDE_TARGET" and message.type_mask == 128 and message.target_system in (0, 1):
                rates = np.array([message.body_roll_rate, message.body_pitch_rate, message.body_yaw_rate])
                self._obey(message.thrust, rates * _FRD)

    def report(self, now: int, quadrotor: Quadrotor) -> Iterator[tuple[str, Message]]:
        codec, uptime = self._codec, now - self._boot
        armed = mav.MAV_MODE_FLAG_SAFETY_ARMED * self.armed | mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
        battery = round(1000 * self.voltage), -1, round(100 * self.charge)
        messages = [
            codec.heartbeat_encode(mav.MAV_TYPE_QUADROTOR, self.kind, armed, self._mode(), mav.MAV_STATE_ACTIVE),
            codec.sys_status_encode(0, 0, 0, 0, *battery, 0, 0, 0, 0, 0, 0),
            codec.attitude_target_encode(uptime // 1_000_000, 0, [1, 0, 0, 0], 0, 0, 0, self._reported_throttle()),
            self._imu_message(uptime // 1000, self._imu.sample(now, quadrotor)),
        ]
        for message in messages:
            if (stream := message.get_msgId()) in self.periods and now >= self._due.get(stream, 0):
                self._due[stream] = now + self.periods[stream]
                self._send(message)
        return iter(())

    def _reported_throttle(self) -> float:
        return self.throttle

    def _send(self, message: Any) -> None:
        self._write(message.pack(self._codec))


class SimulatedPx4(_SimulatedMavlink):
    """When commands stop it leaves Offboard for Altitude mode, and stays there."""

    kind = mav.MAV_AUTOPILOT_PX4
    SAFE_PARAMETERS: ClassVar = {"COM_OF_LOSS_T": 0.3, "COM_OBL_RC_ACT": 1, "COM_RC_OVERRIDE": 3, "RC_MAP_KILL_SW": 7}
    _ALTITUDE, _OFFBOARD, _STABILIZED = 2, 6, 7
    _stale_throttle = 0.0

    @property
    def timeout(self) -> float:
        return self.parameters["COM_OF_LOSS_T"]

    @property
    def following(self) -> bool:
        return super().following and self.handed_back_at is None

    def _mode(self) -> int:
        return (self._OFFBOARD if self.following else self._ALTITUDE if self.switched else self._STABILIZED) << 16

    def _encode_parameter(self, value: float) -> tuple[float, int]:
        if isinstance(value, int):
            return struct.unpack("<f", struct.pack("<i", value))[0], mav.MAV_PARAM_TYPE_INT32
        return value, mav.MAV_PARAM_TYPE_REAL32

    def _imu_message(self, microseconds: int, sample: ImuSample) -> Any:
        values = *sample.acceleration * _FRD, *sample.angular_velocity * _FRD
        return self._codec.highres_imu_encode(microseconds, *values, *[0.0] * 7, 0b111111)

    def _reported_throttle(self) -> float:
        """It reports its attitude setpoint's, which rate control leaves as it was."""
        self._stale_throttle = self._stale_throttle if self.following else self.throttle
        return self._stale_throttle


class SimulatedArdupilot(_SimulatedMavlink):
    """When commands stop it levels and keeps its height, and the next command takes it on again."""

    kind = mav.MAV_AUTOPILOT_ARDUPILOTMEGA
    linearises_thrust = True
    SAFE_PARAMETERS: ClassVar = {
        "GUID_OPTIONS": 8,
        "GUID_TIMEOUT": 0.3,
        "ATC_ANGLE_BOOST": 0,
        "FLTMODE_CH": 5,
        "FS_THR_ENABLE": 3,
        "FS_GCS_ENABLE": 0,
        "FS_OPTIONS": 0,
    } | {f"RC{channel}_OPTION": 31 * (channel == 8) for channel in range(5, 17)}
    _STABILIZE, _GUIDED_NOGPS = 0, 20

    @property
    def timeout(self) -> float:
        return self.parameters["GUID_TIMEOUT"]

    def _mode(self) -> int:
        return self._GUIDED_NOGPS if self.switched else self._STABILIZE

    def _encode_parameter(self, value: float) -> tuple[float, int]:
        return float(value), mav.MAV_PARAM_TYPE_INT32 if isinstance(value, int) else mav.MAV_PARAM_TYPE_REAL32

    def _imu_message(self, microseconds: int, sample: ImuSample) -> Any:
        values: Array = np.r_[sample.acceleration * _FRD / 9.80665, sample.angular_velocity * _FRD] * 1000
        return self._codec.raw_imu_encode(microseconds, *values.clip(-32767, 32767).round().astype(int), 0, 0, 0)
