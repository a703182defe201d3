"""Betaflight's settings: those that turn rates into sticks, and those that are unsafe."""

import struct
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dronenav.autopilot.msp import Code
from dronenav.core.problem import Problem
from dronenav.geometry.arrays import Array

ARM_BOX, OVERRIDE_BOX = 0, 50
# The least length of each reply that is read here.
REPLIES = {
    Code.FC_VARIANT: 4,
    Code.FC_VERSION: 3,
    Code.BOXIDS: 1,
    Code.MODE_RANGES: 4,
    Code.FEATURE_CONFIG: 4,
    Code.FAILSAFE_CONFIG: 8,
    Code.RC_TUNING: 23,
    Code.RX_CONFIG: 7,
    Code.RX_MAP: 4,
    Code.RC_DEADBAND: 2,
}
NAMED = ("msp_override_channels_mask", "msp_override_failsafe", "serial_update_rate_hz", "yaw_control_reversed")
_FIRST_VERSION_WITH_TIMEOUT = (26, 6)
_BETAFLIGHT_RATES, _ACTUAL_RATES = 0, 3
_FEATURE_3D, _GPS_RESCUE = 1 << 12, 2
_FULL_STICK = 2000
_Answers = Mapping[Any, Any]


class Sticks:
    """The inverse of what Betaflight does to its sticks in acro mode."""

    def __init__(self, answers: _Answers) -> None:
        tuning = answers[Code.RC_TUNING]
        self._deflections = np.linspace(0, 1, 501)
        curves = zip((tuning[0], tuning[12], tuning[11]), tuning[2:5], (tuning[1], tuning[13], tuning[10]), strict=True)
        self._curves = [np.radians(_rate_curve(tuning[22], *curve, self._deflections)) for curve in curves]
        self._centre, self._throttle_start = struct.unpack_from("<HH", answers[Code.RX_CONFIG], 3)
        self._deadbands = np.array([*[answers[Code.RC_DEADBAND][0]] * 2, answers[Code.RC_DEADBAND][1]])
        self._channels = list(answers[Code.RX_MAP][:4])
        # Its body axes are ours, but the yaw stick turns right, which is negative.
        self._signs = np.array([1, 1, 1 if answers.get("yaw_control_reversed") == "ON" else -1])

    def microseconds(self, throttle: float, body_rates: Array) -> list[int]:
        """The first four channels, in the receiver's order."""
        pairs = zip(np.abs(body_rates), self._curves, strict=True)
        deflections = np.array([np.interp(rate, curve, self._deflections) for rate, curve in pairs])
        sticks = self._centre + np.sign(body_rates) * self._signs * (
            self._deadbands + deflections * (500 - self._deadbands)
        )
        values = [*sticks, self._throttle_start + throttle * (_FULL_STICK - self._throttle_start)]
        return [round(values[self._channels.index(channel)]) for channel in range(4)]

    def throttle(self, microseconds: int) -> float:
        return min(max((microseconds - self._throttle_start) / (_FULL_STICK - self._throttle_start), 0.0), 1.0)


def _rate_curve(kind: int, rc_rate: int, super_rate: int, expo: int, stick: Array) -> Array:
    """Degrees a second, for sticks from 0 to 1."""
    bend = expo / 100
    if kind == _ACTUAL_RATES:
        return 10 * (rc_rate * stick + max(super_rate - rc_rate, 0) * stick * (bend * stick**5 + (1 - bend) * stick))
    gain = rc_rate / 100 + 14.54 * max(rc_rate / 100 - 2, 0)
    return 200 * gain * (bend * stick**4 + (1 - bend) * stick) / np.clip(1 - stick * super_rate / 100, 0.01, 1)


def problems(answers: _Answers) -> Iterator[Problem]:
    if answers.get(Code.FC_VARIANT) != b"BTFL" or not answers.keys() >= REPLIES.keys():
        yield Problem("firmware", "it is not Betaflight, or its settings cannot be read", "flash Betaflight 2026.6")
        return
    major, minor, _ = answers[Code.FC_VERSION][:3]
    if (major, minor) < _FIRST_VERSION_WITH_TIMEOUT:
        version = f"Betaflight {major + 2000 * (major > 4)}.{minor}"
        yield Problem(version, "it holds the last command for ever", "flash 2026.6 or later")
        return
    ranges = answers[Code.MODE_RANGES]
    switches = {box for box, _, start, end in struct.iter_unpack("4B", ranges[: len(ranges) // 4 * 4]) if start < end}
    tuning, serial_rate = answers[Code.RC_TUNING], answers.get("serial_update_rate_hz", "")
    checks = {
        Problem("MSP OVERRIDE", "no switch hands over and takes back", "put that mode on a switch"): (
            OVERRIDE_BOX in switches
        ),
        Problem("ARM", "there is no kill switch", "put that mode on a switch"): ARM_BOX in switches,
        Problem("msp_override_channels_mask", "we must own the sticks and no switch", "set it to 15"): (
            answers.get("msp_override_channels_mask") == "15"
        ),
        Problem("msp_override_failsafe", "it would fly on with no radio", "set it to OFF"): (
            answers.get("msp_override_failsafe") != "ON"
        ),
        Problem("failsafe_procedure", "GPS-RESCUE needs GPS", "set it to DROP or AUTO-LAND"): (
            answers[Code.FAILSAFE_CONFIG][7] != _GPS_RESCUE
        ),
        Problem("serial_update_rate_hz", "commands and IMU samples would wait", "set it to 1000"): (
            serial_rate.isdecimal() and int(serial_rate) >= 500
        ),
        Problem("rates_type", "only ACTUAL and BETAFLIGHT curves are known", "set it to ACTUAL"): (
            tuning[22] in (_BETAFLIGHT_RATES, _ACTUAL_RATES)
        ),
        Problem("thr_expo", "the throttle curve is bent", "set it to 0, and thr_hover to thr_mid"): (
            tuning[7] == 0 and tuning[23:24] in (b"", tuning[6:7])
        ),
        Problem("map", "the sticks are not the first four channels", "use AETR1234"): (
            sorted(answers[Code.RX_MAP][:4]) == [0, 1, 2, 3]
        ),
        Problem("feature 3D", "a low throttle would reverse the motors", "turn it off"): (
            not int.from_bytes(answers[Code.FEATURE_CONFIG][:4], "little") & _FEATURE_3D
        ),
    }
    yield from (problem for problem, is_safe in checks.items() if not is_safe)
