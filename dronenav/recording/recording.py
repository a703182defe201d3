"""What any recording offers to a replay."""

import heapq
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dronenav.core.messages import SECOND, Message
from dronenav.core.rig import Rig
from dronenav.graph import INPUT_TOPICS

_MAX_LATENESS = SECOND


class Recording(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.sources: dict[str, str] = {}
        """For each of our input topics that it has, what the recording calls it."""
        self.length = 0
        """How many messages those have."""
        self.dropped: Counter[str] = Counter()
        """The messages that could not be read, by cause."""
        self.notes: list[str] = []
        self.is_our_flight = False

    @abstractmethod
    def rig(self) -> Rig:
        """The calibration that it carries."""

    @abstractmethod
    def _as_stored(self) -> Iterator[tuple[str, Message]]: ...

    def messages(self) -> Iterator[tuple[str, Any]]:
        """In stamp order, if none was stored over a second late. A flight of our own comes as it did then."""
        if self.is_our_flight:
            yield from self._as_stored()
            return
        waiting: list[tuple[int, int, int, str, Message]] = []
        for index, (topic, message) in enumerate(self._as_stored()):
            heapq.heappush(waiting, (message.stamp, -INPUT_TOPICS.index(topic), index, topic, message))
            while waiting[0][0] < message.stamp - _MAX_LATENESS:
                yield heapq.heappop(waiting)[3:]
        for entry in sorted(waiting):
            yield entry[3:]
