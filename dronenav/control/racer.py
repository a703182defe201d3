"""The `controller` stage: a learned policy that races through the course's gates."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dronenav.control.observation import IDLE_ACTION, command_scale, observation_size, observe
from dronenav.core.course import Course, crossing_offset
from dronenav.core.errors import InputError
from dronenav.core.messages import (
    SECOND,
    BodyRateCommand,
    FlightState,
    Message,
    Odometry,
    SupervisorStatus,
    TaskFinished,
)
from dronenav.core.network import Network
from dronenav.core.schema import Schema, setting
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.rotations import rotation_from_vector


def trained_for(course: Course, vehicle: Vehicle) -> dict[str, Any]:
    """What a policy depends on, as its file records it. The number of laps is free."""
    track = {key: asdict(course)[key] for key in ("start", "gate_size", "gates")}
    physics = {key: value for key, value in asdict(vehicle).items() if key != "version"}
    return json.loads(json.dumps({"course": track, "vehicle": physics}))


class Racer:
    """Proposes a command on every tick, so that the supervisor knows it is ready before the start."""

    @dataclass(frozen=True)
    class Parameters(Schema):
        model: str = setting("", "A policy from `dronenav train race`, in place of the shipped one.")
        max_odometry_age: float = setting(0.05, "Seconds; it proposes nothing from an older state.", gt=0)

    def __init__(self, parameters: Parameters, vehicle: Vehicle, course: Course, network: Network) -> None:
        for subject, content in trained_for(course, vehicle).items():
            if network.facts[subject] != content:
                raise InputError(
                    f"{network.path.name} was trained for another {subject}; "
                    "train a policy for this one with 'dronenav train race'"
                )
        self._parameters, self._course, self.network = parameters, course, network
        self._scale = command_scale(vehicle)
        self._observation = np.zeros((1, observation_size(len(course.gates))), np.float32)
        self._last_actions = np.tile(IDLE_ACTION, (2, 1))
        self._odometry: Odometry | None = None
        self._racing = False
        self._passages = 0

    def on_status(self, status: SupervisorStatus) -> None:
        self._racing = status.state is FlightState.TASK
        if not self._racing:
            self._passages = 0
            self._last_actions[:] = IDLE_ACTION

    def on_odometry(self, odometry: Odometry) -> Iterator[Message]:
        previous, self._odometry = self._odometry, odometry
        if self._racing and previous:
            gate = self._course.gate_table[self._next_gate]
            # Wider than the opening: the estimate may be beside a gate that the drone went through.
            if crossing_offset(gate, previous.pose.position, odometry.pose.position) < self._course.gate_size.opening:
                self._passages += 1
                if self._passages == self._course.passages:
                    yield TaskFinished(odometry.stamp)

    def tick(self, now: int) -> Iterator[Message]:
        odometry = self._odometry
        if odometry is None or (age := (now - odometry.stamp) / SECOND) > self._parameters.max_odometry_age:
            return
        velocity = odometry.pose.rotation @ odometry.velocity
        observe(
            odometry.pose.position + age * velocity,
            velocity,
            odometry.pose.rotation @ rotation_from_vector(age * odometry.angular_velocity),
            odometry.angular_velocity,
            self._last_actions,
            self._course.gate_table,
            self._next_gate,
            self._observation[0],
        )
        action = np.clip(self.network(self._observation)[0][0], -1, 1)
        if self._racing:
            self._last_actions = np.array([action, self._last_actions[0]])
        command = (action - IDLE_ACTION) * self._scale
        yield BodyRateCommand(now, float(command[0]), command[1:])

    @property
    def _next_gate(self) -> int:
        return self._passages % len(self._course.gates)
