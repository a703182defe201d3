"""Many races at once, flown on the simulator's dynamics from a state that errs as the estimator's does."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dronenav.control.observation import IDLE_ACTION, INPUTS, PERIOD, RACE, observe, race_of
from dronenav.control.position import stopping_point
from dronenav.core.course import Course, crossing_offset, offset_from_gate
from dronenav.core.geofence import room_within_fence
from dronenav.core.hall import length, to_nearest_gate
from dronenav.core.residual import EstimatorError
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array, compiled
from dronenav.sim import dynamics
from dronenav.sim.pad import sinks_into_pad
from dronenav.training.race.reward import progress, reward

_GYRO_NOISE = 0.03
_SUBSTEPS = 4
_HOST_DELAY = 0.01  # A command may wait this long for the supervisor's next tick.
_FLOOR_MARGIN, _FENCE_MARGIN = 0.1, 0.1
_NEAR_MISS = 0.6  # Crossing the gate's plane this far outside its frame still counts as a miss.
_BERTH, _CLEAR_OF_THE_LAST = 0.5, 10  # Nearing another gate's frame costs something before touching it does.
_LINED_UP = 0.15
_PAD_SHARE, _RETRY_SHARE = 0.15, 0.6
_RESTART_CHANCE = 1 / 500
_PATIENCE = round(9 / PERIOD)
_STARTS = 4096
_PRIVILEGED_INPUTS = 16
_DRAWS = 12

_RACER = np.dtype(
    [
        ("quadrotor", dynamics.QUADROTOR),
        ("race", "i8"),
        ("passages", "i8"),
        ("waited", "i8"),  # Steps since the last gate.
        ("actions", "f8", (8, 4)),  # The newest comes first.
        ("delay", "f8"),  # In steps.
        ("error", "f8", 9),  # Of position, velocity and attitude.
        ("error_size", "f8", 9),
        ("error_memory", "f8"),
        ("pad", "f8", 3),
    ]
)


class Entry(NamedTuple):
    course: Course
    vehicle: Vehicle
    speed_limit: float


class RaceEnvironment:
    """Episodes start on a pad, or where an earlier racer passed a gate. `margin` is added to the vehicle's radius."""

    inputs, privileged_inputs = INPUTS, _PRIVILEGED_INPUTS

    def __init__(
        self, entries: Sequence[Entry], camera_axis: Array, margin: float, count: int, rng: np.random.Generator
    ) -> None:
        self._camera_axis, self._margin, self._rng = camera_axis, margin, rng
        self._races = np.array([race_of(*entry) for entry in entries], RACE)
        each = max(_STARTS // len(entries), 2)
        self._on_pads = np.concatenate([_on_pad(index, entry, each, rng) for index, entry in enumerate(entries)])
        self._at_gates = self._through_gates(self._on_pads.copy())
        self._each = each
        self.racers = self._on_pads[rng.integers(len(self._on_pads), size=count)]
        self._trail = np.column_stack([self.racers, self.racers])
        """Each racer at its last gate, and at the one before."""
        self._tally, self._lately = np.zeros(3, int), np.ones(2)

    def take_tally(self) -> Array:
        """The steps, passages and crashes since the last call."""
        tally, self._tally = self._tally, np.zeros(3, int)
        return tally

    def observe(self) -> Array:
        """What the actor sees of each race, and after that what only the critic may."""
        seen = np.empty((len(self.racers), INPUTS + _PRIVILEGED_INPUTS), np.float32)
        _observe_all(self._races, self.racers, self._rng.standard_normal((len(seen), _DRAWS), np.float32), seen)
        return seen

    def fly(self, actions: Array) -> tuple[Array, Array, Array]:
        """Gives the rewards, who passed a gate, and who crashed."""
        return _step_all(self._races, self.racers, actions, self._camera_axis, self._margin, self._wariness)

    @property
    def _wariness(self) -> float:
        """A beginner who paid for nearing a frame would learn to keep away from gates."""
        passages, crashes = self._lately
        return float(passages / (passages + crashes)) ** 2

    def step(self, actions: Array) -> tuple[Array, Array, Array]:
        """Gives the rewards, who crashed, and who was restarted without fault."""
        rewards, passed, crashed = self.fly(actions)
        draws = self._rng.random((len(rewards), 3))
        stopped = ~crashed & (draws[:, 0] < _RESTART_CHANCE)
        _remember(self.racers, passed & ~crashed, self._trail, self._at_gates, self._each, draws[:, 1])
        _restart(self.racers, crashed, stopped, self._trail, self._on_pads, self._at_gates, draws)
        outcomes = np.count_nonzero(passed), np.count_nonzero(crashed)
        self._tally += len(rewards), *outcomes
        self._lately = 0.99 * self._lately + outcomes
        return rewards, crashed, stopped

    def _through_gates(self, racers: Array) -> Array:
        """Slow passages, to start from until there are real ones."""
        halls, quadrotors = self._races["hall"], racers["quadrotor"]
        racers["passages"] = 1 + self._rng.integers(halls["gate_count"][racers["race"]])
        gates = halls["gates"][racers["race"], racers["passages"] - 1]
        forward = np.column_stack([gates[:, 3:], np.zeros(len(gates))])
        quadrotors["position"], quadrotors["velocity"] = gates[:, :3] + 0.3 * forward, 2 * forward
        quadrotors["rotation"] = np.stack([forward, np.cross([0, 0, 1], forward), 0 * forward + [0, 0, 1]], axis=2)
        quadrotors["resting"], quadrotors["rotor_speeds"] = False, 0.5
        return racers


def _on_pad(index: int, entry: Entry, count: int, rng: np.random.Generator) -> Array:
    vehicle, racers = entry.vehicle, np.zeros(count, _RACER)
    racers["quadrotor"] = dynamics.draw_quadrotors(vehicle, entry.course.start, count, rng)
    racers["race"], racers["actions"], racers["pad"] = index, IDLE_ACTION, racers["quadrotor"]["position"]
    racers["delay"] = (vehicle.command_delay + rng.uniform(0, _HOST_DELAY, count)) / PERIOD
    error = vehicle.estimator_error or EstimatorError()
    sizes = np.repeat([error.position, error.velocity, error.attitude], 3)
    racers["error_size"], racers["error_memory"] = sizes * rng.uniform(0.5, 1.5, (count, 1)), error.memory
    racers["error"] = racers["error_size"] * rng.standard_normal((count, 9))
    return racers


@compiled
def _remember(racers: Any, passed: Array, trail: Any, at_gates: Any, each: int, draws: Array) -> None:
    for i in np.flatnonzero(passed):
        at_gates[racers[i].race * each + int(draws[i] * each)] = racers[i]
        trail[i, 1] = trail[i, 0]
        trail[i, 0] = racers[i]


@compiled
def _restart(
    racers: Any, crashed: Array, stopped: Array, trail: Any, on_pads: Any, at_gates: Any, draws: Array
) -> None:
    """A crash is mostly tried again from two gates back, so that the hard places get the practice."""
    for i in np.flatnonzero(crashed | stopped):
        if crashed[i] and draws[i, 0] < _RETRY_SHARE:
            racers[i] = trail[i, 1]
        else:
            racers[i] = (on_pads if draws[i, 1] < _PAD_SHARE else at_gates)[int(draws[i, 2] * len(on_pads))]
        trail[i, 0] = racers[i]
        trail[i, 1] = racers[i]


@compiled
def _observe_all(races: Any, racers: Any, draws: Array, seen: Array) -> None:
    estimate, rotation = np.empty((3, 3)), np.empty((3, 3))
    position, velocity, rates = estimate[0], estimate[1], estimate[2]
    for i in range(len(racers)):
        racer, out = racers[i], seen[i]
        q, race, error = racer.quadrotor, races[racer.race], racer.error
        keep = math.exp(-PERIOD / racer.error_memory)
        for k in range(9):
            error[k] = keep * error[k] + math.sqrt(1 - keep**2) * racer.error_size[k] * draws[i, k]
            out[INPUTS + k] = error[k] / (0.04, 0.1, 0.01)[k // 3]
        for axis in range(3):
            position[axis], velocity[axis] = q.position[axis] + error[axis], q.velocity[axis] + error[3 + axis]
            rates[axis] = q.rates[axis] + _GYRO_NOISE * draws[i, 9 + axis]
            j, k = (axis + 1) % 3, (axis + 2) % 3
            for column in range(3):
                turn = error[6 + j] * q.rotation[k, column] - error[6 + k] * q.rotation[j, column]
                rotation[axis, column] = q.rotation[axis, column] + turn
            out[INPUTS + 9 + axis] = q.angular_acceleration[axis] / 50
        observe(race, racer.passages % race.hall.gate_count, position, velocity, rotation, rates, racer.actions, out)
        out[INPUTS + 12] = q.rotor_speeds[0] + q.rotor_speeds[1] + q.rotor_speeds[2] + q.rotor_speeds[3] - 3
        out[INPUTS + 13] = (2 * q.wrench_from_throttles[0, 0] / q.mass / race.command_scale[0] - 1) * 20
        out[INPUTS + 14], out[INPUTS + 15] = racer.delay - 1.2, racer.waited / _PATIENCE


@compiled
def _step_all(
    races: Any, racers: Any, actions: Array, camera_axis: Array, margin: float, wariness: float
) -> tuple[Array, Array, Array]:
    rewards = np.zeros(len(racers), np.float32)
    passed, crashed = np.zeros(len(racers), np.bool_), np.zeros(len(racers), np.bool_)
    body_rates = np.empty(3)
    for i in range(len(racers)):
        racer = racers[i]
        q, race = racer.quadrotor, races[racer.race]
        gate = race.hall.gates[racer.passages % race.hall.gate_count]
        for k in range(4):
            for age in range(len(racer.actions) - 1, 0, -1):
                racer.actions[age, k] = racer.actions[age - 1, k]
            racer.actions[0, k] = min(max(actions[i, k], -1.0), 1.0)

        before, nearest = (q.position[0], q.position[1], q.position[2]), 0.0
        for substep in range(_SUBSTEPS):
            for axis in range(3):
                body_rates[axis] = _command(racer, race, substep, 1 + axis)
            dynamics.step(q, _command(racer, race, substep, 0), body_rates, PERIOD / _SUBSTEPS)
            if nearest < 0.7:
                nearest = length(to_nearest_gate(race.hall, q.position))
                crashed[i] |= nearest < race.radius + margin
        offset = crossing_offset(gate, before, q.position)
        passed[i] = offset < race.hall.half_opening
        racer.passages, racer.waited = racer.passages + passed[i], 0 if passed[i] else racer.waited + 1
        crashed[i] |= race.hall.half_opening <= offset < race.hall.half_outer + _NEAR_MISS
        room = _room_to_stop(q, race)
        bound_for = racer.passages % race.hall.gate_count
        berth = length(to_nearest_gate(race.hall, q.position, bound_for)) - race.radius
        squeeze = max(1 - berth / _BERTH, 0.0) ** 2 if racer.waited > _CLEAR_OF_THE_LAST else 0.0
        crashed[i] |= (
            racer.waited > _PATIENCE or room < (margin > 0) * _FENCE_MARGIN or _is_down(racer, race, margin > 0)
        )
        next_gate = race.hall.gates[bound_for]
        squeeze += _beside_the_opening(q, race, next_gate)
        metres = progress(gate, next_gate, before, q.position, passed[i])
        rewards[i] = reward(q, racer.actions, race, next_gate, metres, room, camera_axis, crashed[i])
        rewards[i] -= wariness * squeeze
    return rewards, passed, crashed


@compiled
def _beside_the_opening(q: Any, race: Any, gate: Array) -> float:
    """From 0 to 1: how near it is to the frame of the gate that it is bound for, without being lined up."""
    through, left, up = offset_from_gate(gate, q.position)
    aside = max(abs(left), abs(up))
    astray = min(max((aside - race.hall.half_opening + race.radius) / _LINED_UP + 1, 0.0), 1.0)
    berth = math.hypot(through, max(aside - race.hall.half_outer, 0.0)) - race.radius
    return astray * max(1 - berth / _BERTH, 0.0) ** 2


@compiled
def _command(racer: Any, race: Any, substep: int, k: int) -> float:
    """The mean of what arrives during a substep."""
    lateness = racer.delay - substep / _SUBSTEPS
    age = max(math.ceil(lateness), 0)
    newer = min(max(1 - (lateness - age + 1) * _SUBSTEPS, 0.0), 1.0)
    action = racer.actions[age, k] + newer * (racer.actions[max(age - 1, 0), k] - racer.actions[age, k])
    return (action - IDLE_ACTION[k]) * race.command_scale[k]


@compiled
def _room_to_stop(q: Any, race: Any) -> float:
    """With none, the supervisor would end the race."""
    stop = stopping_point(q.position, q.velocity, q.acceleration, 2 * race.command_scale[0], race.drag)
    return min(room_within_fence(race.hall, stop), room_within_fence(race.hall, q.position))


@compiled
def _is_down(racer: Any, race: Any, with_margin: bool) -> bool:
    # A low pad leaves less room than the margin asks for.
    lowest = min(race.radius + with_margin * _FLOOR_MARGIN, racer.pad[2])
    return racer.quadrotor.position[2] < lowest or sinks_into_pad(racer.pad, racer.quadrotor.position)
