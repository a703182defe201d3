"""Flies a simulated race in process."""

from dronenav.assembly import Setup
from dronenav.core.messages import BodyRateCommand, Message
from dronenav.graph import SENSOR_TOPICS, STAGES
from dronenav.recording.failures import Failures
from dronenav.runner import Listener, Runner
from dronenav.sim.referee import RaceResult
from dronenav.sim.simulator import Simulator


class Race:
    """`listener` hears every message, the simulator's included."""

    def __init__(self, setup: Setup, seed: int, failures: Failures, listener: Listener) -> None:
        self._failures, self._listener = failures, listener
        self.runner = Runner(setup.preferring("supervisor", when_ready="start"), STAGES, self._on_output)
        self.simulator = Simulator(setup, seed)

    def fly(self) -> RaceResult:
        while not self.simulator.done:
            self.step()
        return self.simulator.referee.result

    def step(self) -> None:
        for topic, message in self.simulator.step():
            if self._failures.allows(topic, message):
                self._listener(topic, message)
                if topic in SENSOR_TOPICS:
                    self.runner.deliver(topic, message)
        self.runner.advance(self.simulator.now)

    def _on_output(self, topic: str, message: Message) -> None:
        self._listener(topic, message)
        if topic == "command" and isinstance(message, BodyRateCommand):
            self.simulator.command(message)
