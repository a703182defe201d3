"""What all our rclpy nodes share: typed parameters, QoS, diagnostics, and keeping pace with a source."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from importlib import import_module
from typing import Any, TypeVar

import rclpy.node
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from dronenav.core.errors import InputError
from dronenav.core.messages import SECOND, Diagnosis, Goal, Message, Waypoints
from dronenav.core.schema import Schema, parse, setting
from dronenav.core.timeline import ForeignMessageError
from dronenav.graph import CAMERA_TOPICS, DIAGNOSTICS, INPUT_TOPICS
from dronenav.ros import codecs, wire
from dronenav.ros.exchange import Exchange
from dronenav.ros.metronome import Metronome
from dronenav.ros.wire import MalformedMessageError

PROGRESS = "progress"
CLOCK_PERIOD = SECOND // 100
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_STEADY = Clock(clock_type=ClockType.STEADY_TIME)
_QUEUE = 100
_DISCOVERY_POLL = 0.25
Values = Mapping[str, Any]
_Settings = TypeVar("_Settings", bound=Schema)


@dataclass(frozen=True)
class Files(Schema):
    calibration: str = setting("racer", "A Kalibr file, or the name of a shipped rig.")
    vehicle: str = setting("racer", "A vehicle file, or the name of a shipped one.")
    course: str = setting("", "A course file, or the name of a shipped one.")


@dataclass(frozen=True)
class _Pacing(Schema):
    followers: int = setting(0, "How many nodes a simulator or player waits for, this one among them.", ge=0)


def rclpy_type(name: str) -> Any:
    module, _, attribute = name.replace("/", ".").rpartition(".")
    return getattr(import_module(module), attribute)


class Node(rclpy.node.Node):
    def __init__(
        self, name: str, values: Values, exchange: Exchange, live: bool = True, observer: bool = False
    ) -> None:
        """A live node hears only messages of the present, unless it is told to use a simulated clock.

        No publisher waits for a live `observer`, and none reports a sensor as silent.
        """
        overrides = [Parameter(key, value=value) for key, value in values.items()]
        super().__init__(name, parameter_overrides=overrides, automatically_declare_parameters_from_overrides=True)
        self.exit_status: int | None = None
        """Set to end the process."""
        given: dict[str, Any] = self.get_parameters_by_prefix("")
        self._unclaimed = {
            key: given[key].value for key in given.keys() - {"use_sim_time", "start_type_description_service"}
        }
        self.live = live and not self.get_parameter("use_sim_time").value
        self._exchange, self._timeline, self._observer = exchange, exchange.timeline, observer
        self._inputs: dict[str, Any] = {}
        self._node_count = self.declare(_Pacing).followers
        self._found_all = False
        self._outputs: dict[str, Any] = {}
        self._received: Counter[str] = Counter()
        self._sensors: list[str] = []
        self._warnings: set[str] = set()
        self._refused, self._last_fault, self._slowest = 0, "", 0.0
        self.facts: dict[str, str] = {}
        """Shown with its diagnostics."""

    def declare(self, schema: type[_Settings]) -> _Settings:
        """Make a schema's fields the node's parameters. They are fixed once the node runs."""
        given = {
            field.name: self._unclaimed.pop(field.name) for field in fields(schema) if field.name in self._unclaimed
        }
        settings = parse(schema, given, self.get_name())
        for field in fields(schema):
            if field.name in given:
                self.undeclare_parameter(field.name)
            descriptor = ParameterDescriptor(description=field.metadata["description"], read_only=True)
            self.declare_parameter(field.name, asdict(settings)[field.name], descriptor, ignore_override=True)
        return settings

    def begin(self) -> None:
        """Called once the node is built."""
        if self._unclaimed:
            raise InputError(f"{self.get_name()}: unknown key '{min(self._unclaimed)}'")
        self.advertise(DIAGNOSTICS)
        self.every(1.0, lambda: self.publish(DIAGNOSTICS, self._diagnose()), steady=True)
        if self._node_count:
            self._progress = self.create_publisher(rclpy_type("std_msgs/msg/Header"), PROGRESS, LATCHED)
            self.every(CLOCK_PERIOD / SECOND, self._report_progress)
            self.create_timer(_DISCOVERY_POLL, self._report_progress, clock=_STEADY)

    def _report_progress(self) -> None:
        """Not until it has found all the other nodes, or their first messages would be lost."""
        self._found_all = self._found_all or self.count_publishers(self._progress.topic_name) >= self._node_count
        if self._found_all:
            self._progress.publish(wire.serialise(wire.header(self.now, self.get_name())))

    def end(self) -> None:
        """Called before the process exits, for whatever reason."""

    @property
    def now(self) -> int:
        if self.live:
            return self._timeline.read_clocks(time.time_ns(), time.monotonic_ns())
        return int(self.get_clock().now().nanoseconds)

    def warn(self, text: str) -> None:
        """In the log, and on /diagnostics from now on."""
        self._warnings.add(text)
        self.get_logger().warning(text)

    def every(self, seconds: float, callback: Callable[[], Any], steady: bool = False) -> Metronome:
        """On a drone, a jump of the computer's clock does not upset it."""
        return Metronome(self, seconds, callback, _STEADY if self.live or steady else self.get_clock())

    def advertise(self, topic: str) -> None:
        qos = LATCHED if topic == "/tf_static" else _QUEUE
        if topic not in self._outputs:
            self._outputs[topic] = self.create_publisher(rclpy_type(codecs.ros_type(topic)), topic, qos)

    def is_heard(self, topic: str) -> bool:
        """Whether anybody outside this process subscribes."""
        return bool(self._outputs[topic].get_subscription_count())

    def publish(self, topic: str, message: Message) -> None:
        if topic == "/tf_static" or self.is_heard(topic):
            self._outputs[topic].publish(codecs.encode(topic, self._timeline.outgoing(message)))
        if topic in self._exchange.made_here:
            for receive in self._exchange.receivers[topic]:
                receive(message)

    def subscribe(self, topic: str, receive: Callable[[Any], None]) -> None:
        """Of a camera's images, only the newest waits while the process is busy."""
        receivers = self._exchange.receivers[topic]

        def decode_and_receive(data: bytes) -> None:
            try:
                message = self._admitted(codecs.decode(topic, data))
            except (MalformedMessageError, ForeignMessageError) as error:
                self._refused, self._last_fault = self._refused + 1, f"{topic}: {error}"
                self.get_logger().warning(self._last_fault, throttle_duration_sec=10)
            else:
                for one in receivers:
                    one(message)

        if not receivers and topic not in self._exchange.made_here:
            self.subscribe_to_bytes(topic, decode_and_receive, depth=1 if topic in CAMERA_TOPICS else _QUEUE)
        receivers.append(receive)

    def unsubscribe(self, topic: str, receive: Callable[[Any], None]) -> None:
        self._exchange.receivers[topic].remove(receive)
        if not self._exchange.receivers[topic] and topic in self._inputs:
            self.destroy_subscription(self._inputs.pop(topic))

    def subscribe_to_bytes(self, topic: str, receive: Callable[[bytes], None], depth: int = _QUEUE) -> None:
        def timed(data: bytes) -> None:
            started = time.perf_counter()
            receive(data)
            self._received[topic] += 1
            self._slowest = max(self._slowest, time.perf_counter() - started)

        qos = QoSProfile(depth=depth)
        if topic in INPUT_TOPICS or topic.endswith("camera_info") or (self._observer and self.live):
            qos.reliability = ReliabilityPolicy.BEST_EFFORT  # Which hears reliable drivers too.
        if topic in INPUT_TOPICS and not self._observer:
            self._sensors.append(topic)
        kind, qos = rclpy_type(codecs.ros_type(topic)), LATCHED if topic == "/tf_static" else qos
        self._inputs[topic] = self.create_subscription(kind, topic, timed, qos, raw=True)

    def _admitted(self, message: Message) -> Message:
        """A drone and a simulation that share a namespace must not work on each other's messages."""
        now = self.now
        if self.live:
            return self._timeline.incoming(message)
        if abs(message.stamp - time.time_ns()) < SECOND < abs(message.stamp - now) and not isinstance(
            message, Goal | Waypoints
        ):
            raise ForeignMessageError("ignored a message of the present; is a drone running in this namespace?")
        return message

    def _diagnose(self) -> Diagnosis:
        faults = [f"{self.resolve_topic_name(topic)} is silent" for topic in self._sensors if not self._received[topic]]
        faults += sorted(self._warnings)
        faults += [self._last_fault] if self._last_fault else []
        values: dict[str, float | str] = {
            **self.facts,
            "slowest input (ms)": f"{1e3 * self._slowest:.1f}",
            "refused messages": self._refused,
        }
        values |= {f"{topic} (1/s)": count for topic, count in self._received.items()}
        self._received.clear()
        self._last_fault, self._slowest = "", 0.0
        return Diagnosis(self.now, self.get_fully_qualified_name(), "; ".join(faults), values)
