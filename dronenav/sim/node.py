"""The `simulator` node. It talks to the stages over topics alone, or through a simulated autopilot's port."""

from dataclasses import asdict, dataclass
from typing import Literal

from dronenav.assembly import load_setup
from dronenav.core.schema import Schema, setting
from dronenav.graph import GROUND_TRUTH, INFO_TOPICS, SENSOR_TOPICS, STAGES
from dronenav.recording.failures import Failures
from dronenav.ros.exchange import Exchange
from dronenav.ros.node import Files, Values
from dronenav.ros.source_node import SourceNode
from dronenav.sim.autopilot.flight_controller import TopicAutopilot
from dronenav.sim.simulator import Simulator


class SimulatorNode(SourceNode):
    @dataclass(frozen=True)
    class Parameters(Schema):
        seed: int = setting(0, "Draws the vehicle, the hall and the noise.", ge=0)
        fail: str = setting("", "SENSOR@SECONDS; several are separated by commas.")
        autopilot: Literal["", "px4", "ardupilot", "betaflight"] = setting("", "The autopilot to simulate.")
        speed: float = setting(0.0, "What the controller was asked for, to judge a forest by.", ge=0)
        address: str = setting("", "Where that listens.")

    def __init__(self, name: str, values: Values, exchange: Exchange) -> None:
        super().__init__(name, values, exchange)
        parameters = self.declare(self.Parameters)
        self._seed, self._failures = parameters.seed, Failures(parameters.fail.split(","))
        setup = load_setup(**asdict(self.declare(Files))).preferring("controller", speed=parameters.speed)
        self._simulator = Simulator(setup, parameters.seed, parameters.autopilot, parameters.address)
        topics = [*SENSOR_TOPICS, *INFO_TOPICS.values(), GROUND_TRUTH]
        if isinstance(autopilot := self._simulator.autopilot, TopicAutopilot):
            self.subscribe("command", autopilot.on_command)
            topics += STAGES["link"].outputs
        self.open(self._simulator.now, topics)

    def play_until(self, now: int) -> bool:
        while self._simulator.now < now:
            for topic, message in self._simulator.step():
                if self._failures.allows(topic, message):
                    self.publish(topic, message)
        return not self._simulator.done

    def outcome(self) -> int:
        result = self._simulator.referee.result
        print(f"seed {self._seed}: {result}", flush=True)
        return 0 if result.finished else 1
