"""A node that owns the clock, and moves it on only when every other node has caught up."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rclpy.qos import QoSProfile

from dronenav.core.messages import SECOND
from dronenav.core.schema import Schema, setting
from dronenav.ros import wire
from dronenav.ros.exchange import Exchange
from dronenav.ros.node import CLOCK_PERIOD, LATCHED, PROGRESS, Node, Values, rclpy_type

_REMINDER_PERIOD = 0.2
_DISCOVERY_TIME = 1.0
_CLOSING_STEPS = 10  # For the last outputs to pass down the graph and reach the recorder.


@dataclass(frozen=True)
class _Followers(Schema):
    waits_for: str = setting("", "The nodes that the clock waits for, separated by commas.")


class SourceNode(Node, ABC):
    """It never runs faster than real time."""

    def __init__(self, name: str, values: Values, exchange: Exchange) -> None:
        super().__init__(name, values, exchange, live=False)
        self._followers = dict.fromkeys(filter(None, self.declare(_Followers).waits_for.split(",")), -1)
        self._time = 0
        self._not_before: float | None = None
        self._closing_steps = _CLOSING_STEPS
        self._clock_publisher = self.create_publisher(rclpy_type("rosgraph_msgs/msg/Clock"), "/clock", 1)
        qos = QoSProfile(depth=len(self._followers) + 1, durability=LATCHED.durability)
        self.create_subscription(rclpy_type("std_msgs/msg/Header"), PROGRESS, self._on_progress, qos)
        # The clock is best-effort, so a follower may have missed it.
        self.create_timer(_REMINDER_PERIOD if self._followers else CLOCK_PERIOD / SECOND, self._remind)

    def open(self, start: int, topics: Iterable[str]) -> None:
        # On the grid of the followers' timers, so that each step fires them.
        self._time = start - start % CLOCK_PERIOD
        for topic in topics:
            self.advertise(topic)

    @abstractmethod
    def play_until(self, now: int) -> bool:
        """Publish what is due. False once there is no more."""

    @abstractmethod
    def outcome(self) -> int:
        """Say how it went, and give the exit status."""

    def _on_progress(self, progress: Any) -> None:
        if progress.frame_id in self._followers:
            self._followers[progress.frame_id] = wire.read_stamp(progress)
            self._advance()

    def _remind(self) -> None:
        self._advance()
        self._publish_clock()

    def _advance(self) -> None:
        if self.exit_status is not None or any(stamp < self._time for stamp in self._followers.values()):
            return
        # Nodes that have found each other take a moment more to match their topics.
        time.sleep(_DISCOVERY_TIME if self._not_before is None else max(self._not_before - time.monotonic(), 0))
        self._not_before = time.monotonic() + CLOCK_PERIOD / SECOND
        self._time += CLOCK_PERIOD
        if self._closing_steps < _CLOSING_STEPS or not self.play_until(self._time):
            self._closing_steps -= 1
        if self._closing_steps < 0:
            self.exit_status = self.outcome()
        self._publish_clock()

    def _publish_clock(self) -> None:
        self._clock_publisher.publish(wire.serialise(wire.make("rosgraph_msgs/Clock", wire.time(self._time))))
