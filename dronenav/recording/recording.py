"""What any recording offers to a replay."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dronenav.core.messages import Message
from dronenav.core.rig import Rig
from dronenav.recording.ordering import in_stamp_order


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
        """In stamp order, but a flight of our own comes as it did then."""
        return self._as_stored() if self.is_our_flight else in_stamp_order(self._as_stored())
