"""The `player` and `recorder` nodes."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dronenav.core.calibration import load_rig
from dronenav.core.schema import Schema, setting
from dronenav.graph import TOPICS
from dronenav.recording.bag_writer import BagWriter
from dronenav.recording.failures import Failures
from dronenav.recording.replay import check_image_sizes, open_recording
from dronenav.ros.node import Node, Values
from dronenav.ros.source_node import SourceNode


class PlayerNode(SourceNode):
    @dataclass(frozen=True)
    class Parameters(Schema):
        input: str = setting("", "A bag or a EuRoC folder.")
        calibration: str = setting("", "The Kalibr file that the images must fit.")
        fail: str = setting("", "SENSOR@SECONDS; several are separated by commas.")

    def __init__(self, name: str, values: Values) -> None:
        super().__init__(name, values)
        parameters = self.declare(self.Parameters)
        self._recording = open_recording(Path(parameters.input), {})
        check_image_sizes(self._recording, load_rig(parameters.calibration))
        self._failures, self._messages = Failures(parameters.fail.split(",")), self._recording.messages()
        self._next = next(self._messages)
        self.open(self._next[1].stamp, self._recording.sources)

    def play_until(self, now: int) -> bool:
        while self._next[1].stamp <= now:
            if self._failures.allows(*self._next):
                self.publish(*self._next)
            if (following := next(self._messages, None)) is None:
                return False
            self._next = following
        return True

    def outcome(self) -> int:
        print(f"played {self._recording.path}; {self._recording.dropped.total()} messages were unreadable")
        return 0


class RecorderNode(Node):
    """The bag's topics have their plain names, whatever the namespace and the remappings."""

    @dataclass(frozen=True)
    class Parameters(Schema):
        bag: str = setting("", "The new bag.")
        facts: str = setting("{}", "What it is flown with, as JSON.")

    def __init__(self, name: str, values: Values) -> None:
        super().__init__(name, values)
        parameters = self.declare(self.Parameters)
        self._bag = BagWriter(Path(parameters.bag), json.loads(parameters.facts))
        self._early: list[tuple[str, bytes]] = []
        for topic in TOPICS:
            self.subscribe_to_bytes(topic, partial(self._record, topic))

    def _record(self, topic: str, data: bytes) -> None:
        self._early.append((topic, data))
        if now := self.now:  # A simulated clock is zero until it is first heard.
            for early_topic, early_data in self._early:
                self._bag.write_bytes(early_topic, now, early_data)
            self._early.clear()

    def end(self) -> None:
        self._bag.close()
