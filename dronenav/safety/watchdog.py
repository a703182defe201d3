"""A time-out on each stage that reports to the supervisor."""

from typing import TypeVar, cast

import numpy as np

from dronenav.core.messages import (
    AutopilotStatus,
    BodyRateCommand,
    DepthSource,
    DepthStatus,
    GateDetections,
    Message,
    nanoseconds,
)

_Report = TypeVar("_Report", bound=Message)


class Watchdog:
    def __init__(self, command_timeout: int, image_timeout: int) -> None:
        self._timeouts: dict[type[Message], int] = {
            BodyRateCommand: command_timeout,
            AutopilotStatus: nanoseconds(0.2),
            DepthStatus: image_timeout,
            GateDetections: image_timeout,
        }
        self._latest: dict[type[Message], Message] = {}

    def add(self, report: Message) -> None:
        """An invalid report withdraws the one before it."""
        self._latest[type(report)] = report
        if isinstance(report, BodyRateCommand) and not np.isfinite([report.thrust, *report.body_rates]).all():
            del self._latest[BodyRateCommand]
        if isinstance(report, DepthStatus) and report.source is DepthSource.NONE:
            del self._latest[DepthStatus]

    def fresh(self, kind: type[_Report], now: int) -> _Report | None:
        """A stamp from the future is as wrong as an old one."""
        report = self._latest.get(kind)
        return cast(_Report, report) if report and abs(now - report.stamp) <= self._timeouts[kind] else None
