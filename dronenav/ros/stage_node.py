"""The rclpy host: any stage of the table as a node."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from std_srvs.srv import Trigger

from dronenav.assembly import build_stage, imported, load_setup, successor_of
from dronenav.core.lessons import Notebook
from dronenav.core.messages import Diagnosis, Message
from dronenav.core.schema import Schema, setting
from dronenav.core.timeline import LOOP
from dronenav.graph import CAMERA_TOPICS, FRAMES, STAGES
from dronenav.ros.exchange import Exchange
from dronenav.ros.node import Files, Node, Values

_SAVING_PERIOD, _FRAMES_PERIOD = 20.0, 0.5


@dataclass(frozen=True)
class Learning(Schema):
    learned: str = setting("", "The file, or the folder of one for each camera, that keeps what it learns.")


class StageNode(Node):
    def __init__(self, name: str, values: Values, exchange: Exchange) -> None:
        super().__init__(name, values, exchange)
        self._row = row = STAGES[name]
        setup = load_setup(**asdict(self.declare(Files)))
        parameters = self.declare(imported(row.path).Parameters)
        self._setup = replace(setup, parameters={name: asdict(parameters)})
        self._name, self._stage = name, (stage := build_stage(name, self._setup))
        self._latest, self._looped = 0, False
        for network in stage.networks if row.networks else ():
            self.facts |= {"inference provider": network.provider, network.path.name: network.digest}

        self._notebook = None
        if row.learns and (path := self.declare(Learning).learned):
            self._notebook = Notebook(Path(path), stage, self.warn)
            self.every(_SAVING_PERIOD, self._notebook.save)

        for topic in row.outputs:
            self.advertise(topic)
        for topic, method in row.inputs.items():
            self.subscribe(topic, partial(self._receive, topic, method))
        self._frames: dict[str, list[int]] = {topic: [] for topic in row.inputs if topic in CAMERA_TOPICS}
        if self._frames and self.live:
            self.advertise(FRAMES)
            self.every(_FRAMES_PERIOD, self._report_frames)
        for service in row.services:
            self.create_service(Trigger, service, partial(self._serve, service))
        if row.tick_hz:
            self._ticker = self.every(1 / row.tick_hz, lambda: self._call("tick", self.now))
        if "/tf" in row.outputs:
            from dronenav.ros.frames import static_transforms  # It needs OpenCV, which the supervisor goes without.

            self.advertise("/tf_static")
            self.publish("/tf_static", static_transforms(setup.rig, self.now))

    def end(self) -> None:
        if self._notebook:
            self._notebook.close()

    def _receive(self, topic: str, method: str, message: Message) -> None:
        # After a loop, what is still on its way from the last round would hold the stage's filters in the future.
        self._follow_clock()
        if not (self._looped and message.stamp - self._latest > LOOP):
            self._call(method, message)
        if self.live and topic in self._frames:
            self._frames[topic].append(self._timeline.outgoing(message).stamp)
        if self.live and topic == self._row.woken_by:
            self._ticker.beat_now()

    def _report_frames(self) -> None:
        stamps = {topic: " ".join(map(str, received)) for topic, received in self._frames.items()}
        self._frames = {topic: [] for topic in self._frames}
        self.publish(FRAMES, Diagnosis(self.now, self._name, "", stamps))

    def _follow_clock(self) -> None:
        """A player whose clock jumps back has begun again, so the stage does too, keeping what it has learned."""
        previous, self._latest = self._latest, self.now
        if previous - self._latest > LOOP:
            self._stage, self._looped = successor_of(self._stage, self._name, self._setup), True
            if self._notebook:
                self._notebook.stage = self._stage

    def _call(self, method: str, argument: Any) -> None:
        for message in getattr(self._stage, method)(argument) or ():
            self.publish(self._row.topic_of(message), message)

    def _serve(self, service: str, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        reply = getattr(self._stage, service)(self.now)
        response.success, response.message = reply.accepted, reply.reason
        return response
