"""The `player` node."""

import json
from dataclasses import dataclass
from pathlib import Path

from dronenav.core.calibration import load_rig
from dronenav.core.schema import Schema, setting
from dronenav.recording.failures import Failures
from dronenav.recording.replay import check_image_sizes, open_recording
from dronenav.ros.exchange import Exchange
from dronenav.ros.node import Values
from dronenav.ros.source_node import SourceNode


class PlayerNode(SourceNode):
    @dataclass(frozen=True)
    class Parameters(Schema):
        input: str = setting("", "A bag or a EuRoC folder.")
        topics: str = setting("{}", "For each of our inputs, the bag's topic, as JSON.")
        calibration: str = setting("", "The Kalibr file that the images must fit.")
        fail: str = setting("", "SENSOR@SECONDS; several are separated by commas.")

    def __init__(self, name: str, values: Values, exchange: Exchange) -> None:
        super().__init__(name, values, exchange)
        parameters = self.declare(self.Parameters)
        self._recording = open_recording(Path(parameters.input), json.loads(parameters.topics))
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
