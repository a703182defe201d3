"""Puts an autopilot's stamps on our clock."""

from dronenav.core.messages import nanoseconds

_MAX_DRIFT = 2e-4
_RESTARTED = nanoseconds(0.5)


class ClockAlignment:
    """A message cannot arrive before it was stamped, so the quickest one so far gives the offset."""

    def __init__(self) -> None:
        self._offset: int | None = None
        self._last = 0

    def ours(self, theirs: int, arrival: int) -> int:
        offset = arrival - theirs
        if self._offset is not None and offset - self._offset < _RESTARTED:
            offset = min(offset, self._offset + round(_MAX_DRIFT * (arrival - self._last)))
        self._offset, self._last = offset, arrival
        return theirs + offset
