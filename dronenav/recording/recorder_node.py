"""The `recorder` node. On a drone nothing waits for it, and its failure ends no flight."""

import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dronenav.core.errors import InputError
from dronenav.core.schema import Schema, setting
from dronenav.graph import TOPICS, VIEWS
from dronenav.recording.flight_log import FlightLog
from dronenav.ros.exchange import Exchange
from dronenav.ros.node import Node, Values

# A drone does without these, which are large or many, and which a replay makes again.
_DISPENSABLE = ("stereo/depth", "stereo/stddev", "mono/depth", "mono/stddev", "vio/landmarks")
_NICENESS = 10


class RecorderNode(Node):
    """The bag's topics have their plain names, whatever the namespace and the remappings."""

    @dataclass(frozen=True)
    class Parameters(Schema):
        bag: str = setting("", "The new bag.")
        facts: str = setting("{}", "What it is flown with, as JSON.")
        limit: float = setting(0.0, "Gigabytes, beyond which the oldest part makes way. 0 is all the disk.", ge=0)

    def __init__(self, name: str, values: Values, exchange: Exchange) -> None:
        super().__init__(name, values, exchange, observer=True)
        parameters = self.declare(self.Parameters)
        self._early: list[tuple[str, bytes]] = []
        self._log: FlightLog | None = None
        try:
            limit = 1e9 * parameters.limit or float("inf")
            self._log = FlightLog(Path(parameters.bag), json.loads(parameters.facts), limit, compressed=not self.live)
        except (OSError, InputError) as error:
            self._give_up(error)
        for topic in TOPICS.keys() - VIEWS.keys() - set(_DISPENSABLE if self.live else ()):
            self.subscribe_to_bytes(topic, partial(self._record, topic))
        if self.live:
            os.nice(_NICENESS)

    def end(self) -> None:
        if self._log:
            self._log.close()

    def _record(self, topic: str, data: bytes) -> None:
        self._early.append((topic, data))
        if not (now := self.now):  # A simulated clock is zero until it is first heard.
            return
        due, self._early = self._early, []
        try:
            for topic, data in due if self._log else ():
                self._log.write(topic, now, data)  # type: ignore[union-attr]
        except (OSError, InputError) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._log = None
        self.warn(f"nothing more is recorded: {error}")
