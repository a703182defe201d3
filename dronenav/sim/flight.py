"""Flies the stack in the simulator, in process."""

from collections.abc import Iterable
from dataclasses import replace

from dronenav.assembly import Setup
from dronenav.core.messages import BodyRateCommand, Message
from dronenav.graph import GROUND_TRUTH, SENSOR_TOPICS, runnable_stages
from dronenav.recording.failures import Failures
from dronenav.ros.rehearsal import rehearsal
from dronenav.runner import Listener, Runner
from dronenav.sim.autopilot.flight_controller import TopicAutopilot
from dronenav.sim.referee import Result
from dronenav.sim.simulator import Simulator


class Flight:
    """`listener` hears every message, the simulator's included. With an `autopilot`, the link flies too."""

    runner_class = Runner

    def __init__(self, setup: Setup, seed: int, failures: Failures, listener: Listener, autopilot: str = "") -> None:
        self._failures, self._listener, address = failures, listener, ""
        failures.check(SENSOR_TOPICS)
        if autopilot:
            address, url = rehearsal(autopilot)
            setup = replace(
                setup, parameters={**setup.parameters, "link": {**setup.parameters.get("link", {}), "url": url}}
            )
        self.simulator = Simulator(setup, seed, autopilot, address)
        stages = runnable_stages([*SENSOR_TOPICS, *["autopilot"] * bool(autopilot)])
        self.setup = setup.preferring("supervisor", when_ready="start")
        self.runner = self.runner_class(self.setup, stages, self._on_output)

    def fly(self) -> Result:
        while not self.simulator.done:
            self.step()
        return self.simulator.referee.result

    def step(self) -> None:
        for topic, message in self._sensed():
            self._listener(topic, message)
            if topic != GROUND_TRUTH:
                self.runner.deliver(topic, message)
        self.runner.advance(self.simulator.now)

    def close(self) -> None:
        self.simulator.autopilot.close()
        if link := self.runner.stages.get("link"):
            link.port.close()

    def _sensed(self) -> Iterable[tuple[str, Message]]:
        return (sensed for sensed in self.simulator.step() if self._failures.allows(*sensed))

    def _on_output(self, topic: str, message: Message) -> None:
        self._listener(topic, message)
        autopilot = self.simulator.autopilot
        if topic == "command" and isinstance(message, BodyRateCommand) and isinstance(autopilot, TopicAutopilot):
            autopilot.on_command(message)
