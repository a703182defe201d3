"""A learned policy that races through the course's gates."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from dronenav.control.observation import IDLE_ACTION, INPUTS, MIN_SPEED_LIMIT, NO_SPEED_LIMIT, observe, race_of
from dronenav.control.traits import misfit, traits_of, view_of
from dronenav.core.course import Course, crossing_offset
from dronenav.core.errors import InputError
from dronenav.core.messages import SECOND, Odometry
from dronenav.core.network import Network
from dronenav.core.rig import Rig
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.rotations import rotation_from_vector

_USUAL_BEND = 2.5  # Metres of radius, which all the thrust could hold at the usual speed.
MIN_CLEARANCE = 0.25
"""Metres between the vehicle and each side of an opening that the policy for any course needs."""


def layout_of(course: Course) -> dict[str, Any]:
    """What a policy for one course depends on, as its file records it. The number of laps is free."""
    keys = ("start", "gate_size", "gates", "bounds", "keep_out")
    return json.loads(json.dumps({key: asdict(course)[key] for key in keys if getattr(course, key)}))


def usual_speed(vehicle: Vehicle) -> float:
    """On a course that it has not practised. Any faster gains little time, and loses more races."""
    return math.sqrt(_USUAL_BEND * vehicle.max_thrust)


def why_unfit(facts: dict[str, Any], course: Course, vehicle: Vehicle, rig: Rig, speed_limit: float) -> str:
    """Why a policy with these facts must not fly this race, if it must not."""
    if reason := misfit(traits_of(vehicle), facts["vehicles"]):
        return f"was trained for other vehicles: {reason}"
    if reason := misfit(view_of(rig), facts["rigs"]):
        return f"was trained for other cameras: {reason}"
    if facts["course"] is None:
        if course.gate_size.opening / 2 - vehicle.radius < MIN_CLEARANCE:
            return f"needs gates that leave {MIN_CLEARANCE} m on each side of the vehicle"
        return ""
    if facts["course"] != layout_of(course):
        return "was trained for another course"
    return "was trained for its own pace; the shipped policy takes a speed limit" if speed_limit else ""


def best_policy(policies: list[Network], course: Course, vehicle: Vehicle, rig: Rig, speed_limit: float) -> Network:
    """Of those that fit, the one for just this race, or else the one that practised on the likest vehicle."""

    def rank(policy: Network) -> tuple[bool, bool, float]:
        unfit, for_any = bool(why_unfit(policy.facts, course, vehicle, rig, speed_limit)), not policy.facts["course"]
        # Where none fits, one for any course gives the more useful reason.
        return unfit, unfit != for_any, abs(math.log(policy.facts["thrust"] / vehicle.max_thrust))

    return min(policies, key=rank)


class Racer:
    def __init__(self, vehicle: Vehicle, rig: Rig, course: Course, network: Network, speed_limit: float) -> None:
        if speed_limit and speed_limit < MIN_SPEED_LIMIT:
            raise InputError(f"speed: a race needs at least {MIN_SPEED_LIMIT:g} m/s")
        if reason := why_unfit(network.facts, course, vehicle, rig, speed_limit):
            raise InputError(f"{network.path.name} {reason}; 'dronenav train race' makes a policy that fits")
        self._course, self._network = course, network
        usual_limit = NO_SPEED_LIMIT if network.facts["course"] else usual_speed(vehicle)
        self._race = race_of(course, vehicle, speed_limit or usual_limit)
        self._observation = np.zeros((1, INPUTS), np.float32)
        self.restart()
        for _ in range(2):  # The first calls are slow.
            self.command(Odometry(0, course.start.pose, np.zeros(3), np.zeros(3)), 0)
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
        gates, count = self._race["hall"]["gates"], len(self._course.gates)
        if self._position is not None:
            # Out to the frame's far edge: had it been on the frame, it would not be flying.
            offset = crossing_offset(gates[self._passages % count], self._position, position)
            self._passages += offset < self._course.gate_size.outer / 2
        self._position = position

        state = position, velocity, rotation, odometry.angular_velocity
        observe(self._race, self._passages % count, *state, self._last_actions, self._observation[0])
        action = np.clip(self._network(self._observation)[0][0], -1, 1)
        self._last_actions = np.array([action, self._last_actions[0]])
        command = (action - IDLE_ACTION) * self._race["command_scale"]
        return float(command[0]), command[1:]
