"""Lets a stage say how it is without flooding /diagnostics."""

from collections.abc import Iterator

from dronenav.core.messages import SECOND, Diagnosis


class Diagnostician:
    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._last: Diagnosis | None = None

    def report(self, stamp: int, fault: str, **figures: float) -> Iterator[Diagnosis]:
        """At once when the fault changes, and otherwise once a second."""
        if not self._last or fault != self._last.fault or abs(stamp - self._last.stamp) >= SECOND:
            self._last = Diagnosis(stamp, self._subject, fault, figures)
            yield self._last
