"""A timer that keeps its beat. A busy events executor may fire one twice running, and then skips the next time."""

from collections.abc import Callable
from typing import Any

from dronenav.core.messages import nanoseconds


class Metronome:
    def __init__(self, node: Any, seconds: float, callback: Callable[[], Any], clock: Any) -> None:
        self._callback, self._clock, self._too_soon = callback, clock, nanoseconds(seconds) // 4
        self._timer = node.create_timer(seconds, self._fire, clock=clock)
        self._last = -nanoseconds(seconds)

    def beat_now(self) -> None:
        """And count the next period from here."""
        self._timer.reset()
        self._last = self._clock.now().nanoseconds
        self._callback()

    def _fire(self) -> None:
        now = self._clock.now().nanoseconds
        if 0 <= now - self._last < self._too_soon:
            self._timer.reset()
        else:
            self._last = now
            self._callback()
