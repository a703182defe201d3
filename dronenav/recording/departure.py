"""Holds a replay to the flight that it replays: the same frames for each stage, and then the same results."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from dronenav.core.messages import SECOND, Diagnosis, Message
from dronenav.graph import FRAMES
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import codecs

_TOLERANCES = {"vio/odometry": (0.02, "m"), "gates/detections": (1.0, "px"), "depth/image": (0.02, "in log depth")}
_SAME_INSTANT = SECOND // 100  # A pose's stamp holds VIO's estimate of the cameras' delay.


class FlightRecord:
    def __init__(self, bag: BagReader) -> None:
        self._frames: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._results: dict[str, dict[int, Any]] = defaultdict(dict)
        self.departure: Diagnosis | None = None
        self._compared, self._start = 0, 0
        for name, ros_message in bag.read([f"/{topic}" for topic in (FRAMES, *_TOLERANCES)]):
            message = codecs.from_wire(topic := name[1:], ros_message)
            if topic != FRAMES:
                self._results[topic][message.stamp // _SAME_INSTANT] = _essence(message)
                continue
            for camera, stamps in message.figures.items():
                self._frames[message.subject, camera].update(map(int, stamps.split()))

    @property
    def verdict(self) -> str:
        if not self.departure:
            return f"it matches the flight in all {self._compared} results that both have"
        return f"after {(self.departure.stamp - self._start) / SECOND:.2f} s it {self.departure.fault}"

    def admits(self, stage: str, topic: str, message: Message) -> bool:
        """Whether the stage got this message in flight, where a busy one skips images."""
        return (stage, topic) not in self._frames or message.stamp in self._frames[stage, topic]

    def compare(self, topic: str, message: Message) -> Diagnosis | None:
        """Gives the departure, the first time that there is one."""
        self._start = self._start or message.stamp
        if self.departure or (flown := self._results[topic].get(message.stamp // _SAME_INSTANT)) is None:
            return None
        self._compared += 1
        replayed, (tolerance, unit) = _essence(message), _TOLERANCES[topic]
        gap = np.abs(replayed - flown).max(initial=0) if replayed.shape == flown.shape else math.inf
        if gap > tolerance:
            how = f"by {gap:.3g} {unit}" if gap < math.inf else "in what it holds"
            self.departure = Diagnosis(message.stamp, "replay", f"departs from the flight: {topic} differs {how}")
        return self.departure


def _essence(message: Any) -> Any:
    if hasattr(message, "pose"):
        return message.pose.position
    if hasattr(message, "corners"):
        return np.nan_to_num(message.corners)
    return np.log(np.nan_to_num(message.metres[::4, ::4], nan=1.0)).mean(keepdims=True)
