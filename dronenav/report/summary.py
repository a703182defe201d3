"""What a report needs of a bag, gathered in one pass and in bounded memory."""

import math
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from dronenav.core.course import Course, crossing_offset
from dronenav.core.errors import InputError
from dronenav.core.hall import hall_of
from dronenav.core.join import StampJoin
from dronenav.core.messages import SECOND, Depth, DepthStddev, Image, Message
from dronenav.geometry.arrays import Array
from dronenav.graph import DIAGNOSTICS, GROUND_TRUTH, IMAGE_TOPICS, LEFT_IMAGE, STAGES, TOPICS, VIEWS
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import codecs
from dronenav.ros.wire import MalformedMessageError

_MOST_ROWS, _SNAPSHOTS = 4000, 5
DEVIATIONS = np.linspace(0, 3, 31)
_RESULTS = {row.outputs[0]: name for name, row in STAGES.items() if not name.endswith("_input")}


class Summary:
    def __init__(self, path: Path) -> None:
        bag = BagReader(path)
        self.facts = bag.facts
        self.rows: dict[str, list[list[float]]] = defaultdict(list)
        """By topic: seconds, and then position and speed, or thrust and body rates."""
        self.latencies: dict[str, list[float]] = defaultdict(list)
        """By stage: milliseconds from a result's stamp until it was logged."""
        self.events: list[tuple[float, str, str]] = []
        self.snapshots: list[tuple[float, Array | None, Array, Array]] = []
        self.within = np.zeros(len(DEVIATIONS) + 1)
        """How many of mono's pixels were within each of `DEVIATIONS` of the teacher's, and how many there were."""
        self._said: dict[str, str] = {}
        self._origin: int | None = None
        self._images: dict[int, Array] = {}
        self._teachers: dict[int, Depth] = {}
        self._depth_parts, self._mono_parts = StampJoin(Depth, DepthStddev), StampJoin(Depth, DepthStddev)
        self._depths, self._depths_each = 0, max(bag.counts.get("/depth/image", 0) // _SNAPSHOTS, 1)

        names = {
            "/" + topic.lstrip("/"): topic
            for topic in TOPICS
            if bag.types.get("/" + topic.lstrip("/")) == codecs.ros_type(topic)
        }
        if not names.keys() & {"/odometry", "/depth/image"}:
            raise InputError(
                f"{path}: it has no results of dronenav's; make some with 'dronenav replay BAG --out RESULT'"
            )
        counts: dict[str, int] = defaultdict(int)
        wanted = names.keys() - {"/imu", "/tf", *(f"/{view}" for view in VIEWS)}
        total = sum(bag.counts[name] for name in wanted)
        for name, logged, ros_message in tqdm(bag.read_logged(wanted), total=total, delay=1, leave=False, disable=None):
            try:
                message = codecs.from_wire(topic := names[name], ros_message)
            except MalformedMessageError:
                continue
            counts[name] += 1
            self._note(topic, message, logged, sampled=counts[name] % (bag.counts[name] // _MOST_ROWS + 1) == 0)

    def passages(self, course: Course) -> list[float]:
        """When each gate was passed in its turn, by the truth if there is any."""
        rows = np.array(self.rows.get(GROUND_TRUTH) or self.rows["odometry"])
        times: list[float] = []
        gates = hall_of(course)["gates"][: len(course.gates)]
        for before, after in pairwise(rows) if course.gates else ():
            if crossing_offset(gates[len(times) % len(gates)], before[1:4], after[1:4]) < course.gate_size.outer / 2:
                times.append(float(after[0]))
        return times[: course.passages]

    def _note(self, topic: str, message: Any, logged: int, sampled: bool) -> None:
        self._origin = self._origin or logged
        time = (message.stamp - self._origin) / SECOND
        if sampled and topic in _RESULTS:
            self.latencies[_RESULTS[topic]].append((logged - message.stamp) / 1e6)
        if sampled and topic in ("odometry", GROUND_TRUTH):
            self.rows[topic].append([time, *message.pose.position, math.hypot(*message.velocity)])
        elif sampled and topic == "command":
            self.rows[topic].append([time, message.thrust, *message.body_rates])
        elif topic == "supervisor/status":
            self._event(time, "supervisor", f"{message.state.value}: {message.reason}")
        elif topic == "depth/status":
            self._event(time, "depth", f"{message.source.value}: {message.reason.split(': it errs')[0]}")
        elif topic == DIAGNOSTICS and (message.fault or message.subject in self._said):
            self._event(time, message.subject, message.fault or "running")
        elif isinstance(message, Image | Depth | DepthStddev):
            self._note_picture(topic, message, time)

    def _event(self, time: float, subject: str, text: str) -> None:
        if self._said.get(subject) != text and len(self.events) < _MOST_ROWS:
            self._said[subject] = text
            self.events.append((time, subject, text))

    def _note_picture(self, topic: str, message: Message, time: float) -> None:
        if isinstance(message, Image):
            if topic in IMAGE_TOPICS.values() and (topic == LEFT_IMAGE or message.stamp not in self._images):
                self._images = dict([*self._images.items(), (message.stamp, message.pixels)][-12:])
        elif topic == "stereo/depth" and isinstance(message, Depth):
            self._teachers = dict([*self._teachers.items(), (message.stamp, message)][-12:])
        elif topic.startswith("mono") and (mono := self._mono_parts.add(message)) and message.stamp in self._teachers:
            errors = np.abs(mono[0].metres - self._teachers[message.stamp].metres)[::4, ::4] / mono[1].metres[::4, ::4]
            errors = np.sort(errors[np.isfinite(errors)])
            self.within += np.r_[np.searchsorted(errors, DEVIATIONS), len(errors)]
        elif topic.startswith("depth") and (parts := self._depth_parts.add(message)):
            if self._depths % self._depths_each == self._depths_each // 2:
                self.snapshots.append((time, self._images.get(message.stamp), parts[0].metres, parts[1].metres))
            self._depths += 1
