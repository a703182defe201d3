"""The parameters of PX4 and ArduPilot that make flying under a computer unsafe."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from dronenav.core.problem import Problem

MAX_COMMAND_TIMEOUT = 0.5
_Values = Mapping[str, float]
_AUX_OPTIONS = tuple(f"RC{channel}_OPTION" for channel in range(5, 17))
_MOTOR_STOPS = {31, 32, 81, 153, 154, 165}  # Emergency stop, interlock, and the kinds of disarm switch.


class _Rule(NamedTuple):
    is_safe: Callable[[float], bool]
    danger: str
    fix: str
    required: bool = True


_TIMEOUT = _Rule(
    lambda seconds: 0 < seconds <= MAX_COMMAND_TIMEOUT + 1e-6,
    "the last command is held for over 0.5 s",
    "set it to 0.3",
)
_PX4 = {
    "COM_OF_LOSS_T": _TIMEOUT,
    "COM_OBL_RC_ACT": _Rule(
        lambda action: action in (1, 2), "this fallback needs GPS or stops the motors", "set it to 1 (Altitude)"
    ),
    "RC_MAP_KILL_SW": _Rule(lambda channel: channel > 0, "there is no kill switch", "set it to a switch's channel"),
    "COM_RC_IN_MODE": _Rule(lambda mode: mode != 4, "the sticks are disabled", "set it to 0", required=False),
    "MAV_FWDEXTSP": _Rule(lambda on: on == 1, "our commands are ignored", "set it to 1", required=False),
}
_PX4_OVERRIDES = {  # From v1.18, the first replaces the second.
    "MAN_OVERRIDE_SPD": _Rule(lambda speed: speed >= 0, "the sticks do not take over", "set it to 1"),
    "COM_RC_OVERRIDE": _Rule(lambda bits: bool(int(bits) & 2), "the sticks do not take over", "set it to 3"),
}
_ARDUPILOT = {
    "GUID_OPTIONS": _Rule(lambda bits: bool(int(bits) & 8), "thrust would mean climb rate", "set bit 3 (add 8)"),
    "GUID_TIMEOUT": _TIMEOUT,
    "ATC_ANGLE_BOOST": _Rule(lambda on: on == 0, "tilt would boost our thrust, and cut it near 90°", "set it to 0"),
    "FLTMODE_CH": _Rule(lambda channel: channel > 0, "no switch takes over", "set it to the mode switch's channel"),
    "FS_THR_ENABLE": _Rule(lambda action: action == 3, "radio loss is ignored or needs GPS", "set it to 3 (Land)"),
    "FS_GCS_ENABLE": _Rule(lambda action: action in (0, 5), "this fallback needs GPS", "set it to 0 or 5", False),
    "FS_OPTIONS": _Rule(lambda bits: not int(bits) & 4, "it flies on with no radio", "clear bit 2", required=False),
}


def _broken(rules: Mapping[str, _Rule], values: _Values) -> Iterator[Problem]:
    for name, rule in rules.items():
        if name in values and not rule.is_safe(values[name]):
            yield Problem(f"{name} = {values[name]:g}", rule.danger, rule.fix)
        elif name not in values and rule.required:
            yield Problem(name, "it cannot be read", "check the wire, and that the firmware is for a multicopter")


def _px4_problems(values: _Values) -> Iterator[Problem]:
    override = "MAN_OVERRIDE_SPD" if "MAN_OVERRIDE_SPD" in values else "COM_RC_OVERRIDE"
    return _broken(_PX4 | {override: _PX4_OVERRIDES[override]}, values)


def _ardupilot_problems(values: _Values) -> Iterator[Problem]:
    yield from _broken(_ARDUPILOT, values)
    if not _MOTOR_STOPS & {values.get(name) for name in _AUX_OPTIONS}:
        yield Problem("RCx_OPTION", "there is no kill switch", "set a switch's option to 31 (Motor Emergency Stop)")


class _Checks(NamedTuple):
    names: tuple[str, ...]
    problems: Callable[[_Values], Iterator[Problem]]


CHECKS = {
    "px4": _Checks((*_PX4, *_PX4_OVERRIDES), _px4_problems),
    "ardupilot": _Checks((*_ARDUPILOT, *_AUX_OPTIONS), _ardupilot_problems),
}
