"""The in-process host: no ROS, no dropped message, and the same result every time."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any

from dronenav.assembly import Setup, build_stage, successor_of
from dronenav.core.messages import SECOND, Message
from dronenav.graph import STAGES

Listener = Callable[[str, Message], None]


class Runner:
    """Runs the named stages, and tells `listener` of every message that they publish."""

    def __init__(self, setup: Setup, names: Iterable[str], listener: Listener) -> None:
        self.stages = {name: self._build(name, setup) for name in names}
        self.admits: Callable[[str, str, Message], bool] = lambda stage, topic, message: True
        self._setup, self._listener = setup, listener
        self._next_tick: dict[str, int] = {}
        self._queue: deque[tuple[str, Message]] = deque()
        self._subscribers = defaultdict(list)
        for name in self.stages:
            for topic in STAGES[name].inputs:
                self._subscribers[topic].append(name)

    def deliver(self, topic: str, message: Message) -> None:
        """Hand over an input, and run until everything that follows from it is done."""
        self._queue.append((topic, message))
        self._drain()

    def advance(self, now: int) -> None:
        """Run the ticks that are due. Like a ROS timer, a stage skips those that `now` has jumped over."""
        for name in self.stages:
            rate = STAGES[name].tick_hz
            if rate and now >= (due := self._next_tick.setdefault(name, now)):
                period = SECOND // rate
                self._next_tick[name] = now + period - (now - due) % period
                self._tick(name, now)
                self._drain()

    def start_over(self) -> None:
        self.stages |= {name: successor_of(stage, name, self._setup) for name, stage in self.stages.items()}
        self._next_tick.clear()

    def _build(self, name: str, setup: Setup) -> Any:
        return build_stage(name, setup)

    def _drain(self) -> None:
        while self._queue:
            topic, message = self._queue.popleft()
            for name in self._subscribers[topic]:
                if self.admits(name, topic, message):
                    self._receive(name, topic, message)

    def _tick(self, name: str, now: int) -> None:
        self._publish(name, self.stages[name].tick(now))

    def _receive(self, name: str, topic: str, message: Message) -> None:
        self._publish(name, getattr(self.stages[name], STAGES[name].inputs[topic])(message))

    def _publish(self, name: str, messages: Iterable[Message] | None) -> None:
        for message in messages or ():
            topic = STAGES[name].topic_of(message)
            self._listener(topic, message)
            self._queue.append((topic, message))
