"""A learned policy that races through the course's gates."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from dronenav.control.observation import IDLE_ACTION, command_scale, observation_size, observe
from dronenav.core.course import Course, crossing_offset
from dronenav.core.errors import InputError
from dronenav.core.messages import (
    SECOND,
    Odometry,
)
from dronenav.core.network import Network
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.rotations import rotation_from_vector


def trained_for(course: Course, vehicle: Vehicle) -> dict[str, Any]:
    """What a policy depends on, as its file records it. The number of laps is free."""
    track = {key: asdict(course)[key] for key in ("start", "gate_size", "gates", "bounds") if getattr(course, key)}
    physics = {key: value for key, value in asdict(vehicle).items() if key != "version"}
    return json.loads(json.dumps({"course": track, "vehicle": physics}))


class Racer:
    def __init__(self, vehicle: Vehicle, course: Course, network: Network) -> None:
        for subject, content in trained_for(course, vehicle).items():
            if network.facts[subject] != content:
                raise InputError(
                    f"{network.path.name} was trained for another {subject}; "
                    "train a policy for this one with 'dronenav train race'"
                )
        self._course, self._network, self._scale = course, network, command_scale(vehicle)
        self._observation = np.zeros((1, observation_size(len(course.gates))), np.float32)
        self.restart()
        self.command(Odometry(0, course.start.pose, np.zeros(3), np.zeros(3)), 0)  # The first call is slow.
        self.restart()

    def restart(self) -> None:
        self._last_actions = np.tile(IDLE_ACTION, (2, 1))
        self._position: Array | None = None
        self._passages = 0

    @property
    def finished(self) -> bool:
        return self._passages >= self._course.passages

    def command(self, odometry: Odometry, now: int) -> tuple[float, Array]:
        age, velocity = (now - odometry.stamp) / SECOND, odometry.pose.rotation @ odometry.velocity
        position = odometry.pose.position + age * velocity
        rotation = odometry.pose.rotation @ rotation_from_vector(age * odometry.angular_velocity)
        gates = self._course.gate_table
        if self._position is not None:
            # Wider than the opening: the estimate may be beside a gate that the drone went through.
            offset = crossing_offset(gates[self._passages % len(gates)], self._position, position)
            self._passages += offset < self._course.gate_size.opening
        self._position, next_gate = position, self._passages % len(gates)

        rates = odometry.angular_velocity
        observe(position, velocity, rotation, rates, self._last_actions, gates, next_gate, self._observation[0])
        action = np.clip(self._network(self._observation)[0][0], -1, 1)
        self._last_actions = np.array([action, self._last_actions[0]])
        command = (action - IDLE_ACTION) * self._scale
        return float(command[0]), command[1:]
