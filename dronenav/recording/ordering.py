"""Puts a stream of stored messages in stamp order."""

import heapq
from collections.abc import Iterable, Iterator

from dronenav.core.messages import SECOND, Message
from dronenav.core.timeline import LOOP
from dronenav.graph import INPUT_TOPICS, LEFT_IMAGE

MAX_LATENESS = 3 * SECOND
_IMAGES_TO_CONFIRM = 3

Entry = tuple[str, Message]


class _Sorter:
    def __init__(self) -> None:
        self._waiting: list[tuple[int, int, int, Entry]] = []
        self._count = self.released = 0

    def add(self, topic: str, message: Message) -> None:
        self._count += 1
        heapq.heappush(self._waiting, (message.stamp, -INPUT_TOPICS.index(topic), self._count, (topic, message)))

    def release(self, before: float) -> Iterator[Entry]:
        """What came too late to take its place is left out."""
        while self._waiting and self._waiting[0][0] < before:
            stamp, _, _, entry = heapq.heappop(self._waiting)
            if stamp >= self.released:
                self.released = stamp
                yield entry


def in_stamp_order(stored: Iterable[Entry]) -> Iterator[Entry]:
    """Time runs back in the result only where the recording loops. One late image is not a loop."""
    sorter, newest, since_the_jump = _Sorter(), 0, list[Entry]()
    for topic, message in stored:
        if message.stamp < newest - LOOP:
            since_the_jump.append((topic, message))
        else:
            sorter.add(topic, message)
        looped = sum(one[0] == LEFT_IMAGE for one in since_the_jump) >= _IMAGES_TO_CONFIRM
        if looped:
            yield from sorter.release(float("inf"))
            sorter, newest = _Sorter(), message.stamp
        if topic == LEFT_IMAGE and message.stamp >= newest:
            while since_the_jump:
                sorter.add(*since_the_jump.pop(0))
            newest = message.stamp
        yield from sorter.release(message.stamp - MAX_LATENESS)
    for entry in since_the_jump:
        sorter.add(*entry)
    yield from sorter.release(float("inf"))
