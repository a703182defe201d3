"""The stages' time on a live drone: the computer's clock, with its jumps taken out."""

from dataclasses import replace
from typing import TypeVar

from dronenav.core.messages import SECOND, Goal, Message, Waypoints, nanoseconds

LOOP = SECOND
"""A recording's time that runs back by more than this has begun again."""
_JUMP = nanoseconds(0.02)
_MAX_OFFSET = SECOND
_Message = TypeVar("_Message", bound=Message)


class ForeignMessageError(Exception):
    """A message is not of this time."""


class Timeline:
    def __init__(self) -> None:
        self.now = self._jumped = 0
        self._offset: int | None = None

    def read_clocks(self, wall: int, monotonic: int) -> int:
        previous, self._offset = self._offset, wall - monotonic
        if previous is not None and abs(self._offset - previous) > _JUMP:
            self._jumped += self._offset - previous
        self.now = wall - self._jumped
        return self.now

    def incoming(self, message: _Message) -> _Message:
        """Refuses what a simulation or a replay publishes. A goal's stamp means nothing."""
        age = self.now - (message.stamp - self._jumped)
        if abs(age) > _MAX_OFFSET and not isinstance(message, Goal | Waypoints):
            raise ForeignMessageError(
                f"ignored a message stamped {-age / SECOND:+.1f} s from this computer's clock; "
                "it is late, or from a simulation or a replay in this namespace"
            )
        return replace(message, stamp=message.stamp - self._jumped) if self._jumped else message

    def outgoing(self, message: _Message) -> _Message:
        return replace(message, stamp=message.stamp + self._jumped) if self._jumped else message
