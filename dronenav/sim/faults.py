"""Breaks a simulated flight in one way, and judges how it ends."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dronenav.assembly import Setup
from dronenav.core.messages import SECOND, BodyRateCommand, FlightState, Image, Message, SupervisorStatus, nanoseconds
from dronenav.core.timeline import ForeignMessageError, Timeline
from dronenav.graph import IMU, LEFT_IMAGE, RIGHT_IMAGE, SENSOR_TOPICS, STAGES, runnable_stages
from dronenav.recording.failures import Failures
from dronenav.runner import Listener, Runner
from dronenav.sim.autopilot.flight_controller import WiredAutopilot
from dronenav.sim.flight import Flight

FREEZE, DELAY, CLOCK_JUMP = 2.0, 0.2, 3600.0
"""Seconds. A cut wire that is restored is out for as long as a freeze."""
_WATCHED_FOR, _GIVE_UP_AFTER = 4.0, 20.0
_HOLDING_SPEED = 0.3
_SENSORS = {"left-camera": LEFT_IMAGE, "right-camera": RIGHT_IMAGE, "imu": IMU}
_Spoiler = Callable[[Any], Iterable[Message]]


class _BreakableRunner(Runner):
    """A stopped stage's inputs queue up as they do under ROS."""

    def __init__(self, setup: Setup, names: Iterable[str], listener: Listener) -> None:
        super().__init__(setup, names, listener)
        self.stopped: dict[str, dict[str, deque[Message]]] = {}

    def stop(self, name: str) -> None:
        self.stopped[name] = {topic: deque(maxlen=1 if "camera" in topic else 100) for topic in STAGES[name].inputs}

    def resume(self, name: str, timeline: Timeline) -> None:
        backlog = [(topic, message) for topic, queue in self.stopped.pop(name).items() for message in queue]
        for topic, message in sorted(backlog, key=lambda entry: entry[1].stamp):
            if timeline.now - message.stamp < SECOND:
                self._receive(name, topic, message)
        self._drain()

    def _tick(self, name: str, now: int) -> None:
        if name not in self.stopped:
            super()._tick(name, now)

    def _receive(self, name: str, topic: str, message: Message) -> None:
        if name in self.stopped:
            self.stopped[name][topic].append(message)
        else:
            super()._receive(name, topic, message)


@dataclass(frozen=True)
class Outcome:
    ending: str
    """hold, touchdown, or what went wrong."""
    survived: bool
    needed_pilot: bool
    reaction_s: float | None
    """Until the supervisor changed its state or the link its command. None if neither did within a second."""
    bad_commands: int
    """Sent to the autopilot though not finite, out of range, or made from one over 100 ms old."""


class BreakableFlight(Flight):
    """The sensors are stamped by a wall clock, and reach the stages through a timeline as on a drone."""

    runner_class = _BreakableRunner
    runner: _BreakableRunner

    def __init__(self, setup: Setup, seed: int, autopilot: str) -> None:
        super().__init__(setup, seed, Failures(), self._note, autopilot)
        assert isinstance(self.simulator.autopilot, WiredAutopilot)
        self.autopilot, self._vehicle = self.simulator.autopilot, setup.vehicle
        self.status = SupervisorStatus(0, FlightState.WAITING, "")
        self._rng, self._timeline, self._clock_error = np.random.default_rng(seed), Timeline(), 0
        self._clock_jumped_at = 0
        self._spoilers: dict[str, _Spoiler] = {}
        self._repairs: dict[int, list[Callable[[], None]]] = defaultdict(list)
        self._command_stamps: list[int] = []
        self._state_changes: list[int] = []

    def fly_until(self, condition: Callable[[], Any], seconds: float = 30.0) -> bool:
        end = self.simulator.now + nanoseconds(seconds)
        while not condition() and self.simulator.now < end and not self.simulator.referee.crash:
            self.step()
        return bool(condition())

    def fly_for(self, seconds: float) -> None:
        self.fly_until(lambda: False, seconds)

    @property
    def speed(self) -> float:
        return math.hypot(*self.simulator.truth.velocity)

    def suffer(self, fault: str) -> Outcome:
        """Break it now, and fly on until it holds, is down, or has crashed."""
        began = self.simulator.now
        FAULTS[fault](self)
        self.fly_for(_WATCHED_FOR)

        def holding() -> bool:
            return self.autopilot.following and self.status.state is FlightState.HOLDING and self.speed < _HOLDING_SPEED

        self.fly_until(lambda: self.simulator.resting or holding(), _GIVE_UP_AFTER)
        crash = self.simulator.referee.crash
        ending = crash or ("touchdown" if self.simulator.resting else "hold" if holding() else "adrift")
        reactions = [stamp - began for stamp in self._state_changes if stamp > began]
        reactions += [at - began for at, _, rates in self.autopilot.commands if at > began and not rates.any()][:1]
        reaction = min((delay / SECOND for delay in reactions if delay < SECOND), default=None)
        return Outcome(
            ending, ending in ("hold", "touchdown"), not self.autopilot.switched, reaction, self._bad_commands()
        )

    def _bad_commands(self) -> int:
        limits, bad = np.array(self._vehicle.max_body_rates) * 1.01, 0
        for arrival, throttle, rates in self.autopilot.commands:
            newest = self._command_stamps[np.searchsorted(self._command_stamps, arrival, "right") - 1]
            bad += not (0 <= throttle <= 1 and (np.abs(rates) <= limits).all() and arrival - newest <= SECOND // 10)
        return bad

    def _note(self, topic: str, message: Message) -> None:
        if isinstance(message, SupervisorStatus):
            self._state_changes += [message.stamp] * (message.state is not self.status.state)
            self.status = message
        elif topic == "command" and isinstance(message, BodyRateCommand):
            self._command_stamps.append(message.stamp)

    def _sensed(self) -> Iterator[tuple[str, Message]]:
        sensed, now = list(super()._sensed()), self.simulator.now
        self._timeline.read_clocks(now + self._clock_error, now)
        for repair in self._repairs.pop(now, ()):
            repair()
        for topic, message in sensed:
            # An image that was exposed before the clock jumped has a stamp of the old time.
            error = self._clock_error if message.stamp > self._clock_jumped_at else 0
            for spoilt in self._spoilers.get(topic, lambda message: [message])(message):
                try:
                    yield topic, self._timeline.incoming(replace(spoilt, stamp=spoilt.stamp + error))
                except ForeignMessageError:
                    continue

    def _repair_later(self, repair: Callable[[], None]) -> None:
        self._repairs[self.simulator.now + nanoseconds(FREEZE)].append(repair)

    def kill(self, stage: str) -> None:
        self.runner.stop(stage)

    def freeze(self, stage: str) -> None:
        self.runner.stop(stage)
        self._repair_later(partial(self.runner.resume, stage, self._timeline))

    def drop(self, *topics: str) -> None:
        self._spoilers |= dict.fromkeys(topics, lambda _: ())

    def stick(self, topic: str) -> None:
        """The sensor repeats one reading under fresh stamps."""
        first: dict[str, Any] = {}
        self._spoilers[topic] = lambda message: [replace(first.setdefault(topic, message), stamp=message.stamp)]

    def delay(self, topic: str) -> None:
        underway: deque[Message] = deque()

        def late(message: Message) -> Iterator[Message]:
            underway.append(message)
            while underway[0].stamp <= message.stamp - nanoseconds(DELAY):
                yield underway.popleft()

        self._spoilers[topic] = late

    def corrupt(self, topic: str) -> None:
        """Images turn to noise. The IMU gains a false turn and force that could be real, and now and then is NaN."""
        turn, force = self._rng.normal(0, [[1.5], [6.0]], (2, 3))

        def garbled(message: Any) -> list[Message]:
            if isinstance(message, Image):
                return [Image(message.stamp, self._rng.integers(0, 256, message.pixels.shape, np.uint8))]
            rates = message.angular_velocity + (np.nan if self._rng.uniform() < 0.1 else turn)
            return [replace(message, angular_velocity=rates, acceleration=message.acceleration + force)]

        self._spoilers[topic] = garbled

    def cut_wire(self, restore: bool) -> None:
        self.autopilot.wire_cut = True
        if restore:
            self._repair_later(partial(setattr, self.autopilot, "wire_cut", False))

    def jump_clock(self, seconds: float) -> None:
        self._clock_error, self._clock_jumped_at = nanoseconds(seconds), self.simulator.now


def _faults() -> Iterator[tuple[str, Callable[[BreakableFlight], None]]]:
    flight = BreakableFlight
    for stage in runnable_stages([*SENSOR_TOPICS, "autopilot"]):
        yield f"kill {stage}", partial(flight.kill, stage=stage)
        yield f"freeze {stage}", partial(flight.freeze, stage=stage)
    for name, topic in _SENSORS.items():
        yield f"drop {name}", partial(lambda topic, broken: broken.drop(topic), topic)
        for verb, spoil in (("freeze", flight.stick), ("delay", flight.delay), ("corrupt", flight.corrupt)):
            yield f"{verb} {name}", partial(spoil, topic=topic)
    yield "pull the sensors' cable", lambda broken: broken.drop(*SENSOR_TOPICS)
    yield "cut the autopilot's wire", partial(flight.cut_wire, restore=False)
    yield "cut and restore that wire", partial(flight.cut_wire, restore=True)
    yield "jump the clock forwards", partial(flight.jump_clock, seconds=CLOCK_JUMP)
    yield "jump the clock backwards", partial(flight.jump_clock, seconds=-CLOCK_JUMP)


FAULTS = dict(_faults())
