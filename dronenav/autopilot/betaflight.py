"""Betaflight, over MSP. It speaks only when asked, and takes our commands as stick positions."""

import struct
from contextlib import suppress

import numpy as np

from dronenav.autopilot import betaflight_settings as settings
from dronenav.autopilot.betaflight_settings import ARM_BOX, OVERRIDE_BOX, Sticks
from dronenav.autopilot.msp import ERROR, REPLY, REQUEST, Code, Frame, Parser
from dronenav.autopilot.protocol import Protocol, Questionnaire
from dronenav.core.messages import SECOND, ImuSample, nanoseconds
from dronenav.geometry.arrays import Array

# Angle, horizon, altitude hold, head-free, position hold, failsafe, GPS rescue and acro trainer.
_NOT_ACRO = {1, 2, 3, 6, 11, 27, 46, 47}
_GYRO_UNIT, _FORCE_UNIT = np.radians(2000 / 2**15), 9.80665 / 2048
_STATUS_PERIOD = nanoseconds(0.02)
_NAME_FIELD = 48  # The reply to a named setting is cut to the length of the request.


class Betaflight(Protocol):
    reports_hand_back = False

    def __init__(self) -> None:
        super().__init__()
        self.name = "betaflight"
        self._parser = Parser()
        self._questions: Questionnaire | None = None
        self._sticks: Sticks | None = None
        self._boxes = b""
        self._rate_profile: int | None = None
        self._next_status = self._next_greeting = self._imu_asked_at = 0

    def receive(self, data: bytes, now: int) -> list[ImuSample]:
        samples = []
        for frame in self._parser.feed(data):
            if frame.direction == REQUEST:  # An echo, on a single wire.
                continue
            if self.heard_at is None:
                self.read_settings_again()
            self.heard_at = now
            with suppress(struct.error, IndexError):  # A reply that is too short says nothing.
                if frame.code == Code.RAW_IMU and frame.direction == REPLY:
                    counts = np.array(struct.unpack_from("<6h", frame.payload))
                    # It has no stamp, and was read between our asking and now.
                    stamp = max((self._imu_asked_at + now) // 2, now - _STATUS_PERIOD)
                    samples = [ImuSample(stamp, counts[3:] * _GYRO_UNIT, counts[:3] * _FORCE_UNIT)]
                else:
                    self._note(frame)
        return samples

    def _note(self, frame: Frame) -> None:
        code, payload = frame.code, frame.payload
        if self._questions and code in settings.REPLIES:
            whole = frame.direction != ERROR and len(payload) >= settings.REPLIES[Code(code)]
            self._questions.answer(code, payload if whole else None)
        elif self._questions and code == Code.CLI_SETTING:
            name, _, value = payload.decode("latin-1").partition(" = ")
            self._questions.answer(name, value)
        elif code == Code.STATUS_EX:
            self._note_status(payload)
        elif code == Code.ANALOG:
            self.telemetry.voltage = struct.unpack_from("<H", payload, 7)[0] / 100 or np.nan
        elif code == Code.RC and self._sticks:
            self.telemetry.throttle = self._sticks.throttle(struct.unpack_from("<4H", payload)[3])

    def _note_status(self, payload: bytes) -> None:
        flags = int.from_bytes(payload[6:10] + payload[16 : 16 + payload[15]], "little")
        active = {box for bit, box in enumerate(self._boxes) if flags >> bit & 1}
        if self._rate_profile not in (None, payload[14]):
            self._sticks = None
            self.read_settings_again()
        self._rate_profile = payload[14]
        self.telemetry.armed = ARM_BOX in active
        self.telemetry.wants_silence = bool(active & _NOT_ACRO) or self._sticks is None
        self.telemetry.computer_mode = OVERRIDE_BOX in active

    def read_settings_again(self) -> None:
        self._questions = Questionnaire([*settings.REPLIES, *settings.NAMED])

    def ask_settings(self, now: int) -> bytes:
        if self.heard_at is None and now >= self._next_greeting:
            self._next_greeting = now + SECOND // 5
            return bytes(Frame(REQUEST, Code.FC_VARIANT))
        if not self._questions:
            return b""
        requests = [
            Frame(REQUEST, Code.CLI_SETTING, question.encode().ljust(_NAME_FIELD, b"\0"))
            if isinstance(question, str)
            else Frame(REQUEST, question)
            for question in self._questions.due(now)
        ]
        if self._questions.complete:
            answers, self._questions = self._questions.answers, None
            self.problems, self._boxes = list(settings.problems(answers)), answers.get(Code.BOXIDS, b"")
            self._sticks = None if self.problems else Sticks(answers)
        return b"".join(map(bytes, requests))

    def ask_telemetry(self, now: int) -> bytes:
        codes, self._imu_asked_at = [Code.RAW_IMU], now
        if now >= self._next_status:
            self._next_status = now + _STATUS_PERIOD
            codes += [Code.STATUS_EX, Code.RC, Code.ANALOG]
        return b"".join(bytes(Frame(REQUEST, code)) for code in codes)

    def command(self, throttle: float, body_rates: Array, now: int) -> bytes:
        if self._sticks is None:
            return b""
        return bytes(
            Frame(REQUEST, Code.SET_RAW_RC, struct.pack("<4H", *self._sticks.microseconds(throttle, body_rates)))
        )
