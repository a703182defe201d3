"""Many races at once, flown on the simulator's dynamics from a state that errs as the estimator's does."""

import math
from typing import Any, NamedTuple

import numpy as np

from dronenav.control.observation import IDLE_ACTION, PERIOD, command_scale, observation_size, observe
from dronenav.core.course import Course, crossing_offset
from dronenav.core.rig import Rig, Side
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.rotations import rotation_from_vector
from dronenav.sim import dynamics
from dronenav.sim.hall import Hall, distance_to_gates, distance_to_walls, hall_around, sinks_into_pad

CRASH_PENALTY = 15.0  # Rewards are in metres of progress.
VIEW_REWARD = 0.04
JERK_PENALTY = 0.004
SPIN_PENALTY = 0.01
SAFETY_MARGIN = 0.08
"""Metres added to the vehicle's radius."""

# The estimator's errors wander, with this deviation on each axis of position, velocity and attitude.
ERROR_SIZE = np.repeat([0.06, 0.1, 0.01], 3)
ERROR_MEMORY = 0.5
GYRO_NOISE = 0.03

_SUBSTEPS = 8
_HOST_DELAY = 0.012  # A command may wait this long for the supervisor's next tick.
_PAD_SHARE = 0.15
_RESTART_CHANCE = 1 / 500
_PRIVILEGED_INPUTS = 11

_RACER = np.dtype(
    [
        ("next_gate", "i8"),
        ("actions", "f8", (8, 4)),  # The newest comes first.
        ("delay", "i8"),  # In substeps.
        ("error", "f8", 9),
        ("pad", "f8", 3),
    ]
)


class _Task(NamedTuple):
    hall: Hall
    radius: float
    command_scale: Array
    camera_axis: Array


class RaceEnvironment:
    """Episodes start on the pad, or where another racer has just passed a gate."""

    def __init__(self, course: Course, vehicle: Vehicle, rig: Rig, count: int, rng: np.random.Generator) -> None:
        self._course, self._vehicle, self._rng = course, vehicle, rng
        camera_axis = rig.base_from_camera(Side.LEFT).rotation[:, 2].copy()
        self._task = _Task(hall_around(course), vehicle.radius, command_scale(vehicle), camera_axis)
        self._on_pads = self._draw(4 * count)
        self._at_gates = self._through_gates(*self._draw(len(course.gates) * 256))
        self._quadrotors, self._racers = self._draw(count)
        self._restart(np.arange(count))
        self.actor_inputs = observation_size(len(course.gates))
        self.critic_inputs = self.actor_inputs + _PRIVILEGED_INPUTS
        self.steps = self.passages = self.crashes = 0

    def observe(self) -> tuple[Array, Array]:
        """What the actor sees of each race, and the truth that the critic sees."""
        count = len(self._racers)
        seen = np.empty((count, self.actor_inputs), np.float32)
        truth = np.empty((count, self.critic_inputs), np.float32)
        noise = self._rng.standard_normal((count, 12), np.float32)
        _observe_all(self._quadrotors, self._racers, self._task.hall.gates, noise, seen, truth)
        return seen, truth

    def step(self, actions: Array) -> tuple[Array, Array, Array]:
        """Gives the rewards, who crashed, and who was restarted without fault."""
        rewards, passed, crashed = _step_all(self._quadrotors, self._racers, self._task, actions)
        self._remember(np.flatnonzero(passed & ~crashed))
        stopped = ~crashed & (self._rng.random(len(rewards)) < _RESTART_CHANCE)
        self._restart(np.flatnonzero(crashed | stopped))
        self.steps += len(rewards)
        self.passages += int(passed.sum())
        self.crashes += int(crashed.sum())
        return rewards, crashed, stopped

    def _draw(self, count: int) -> tuple[Array, Array]:
        quadrotors = dynamics.draw_quadrotors(self._vehicle, self._course.start, count, self._rng)
        racers = np.zeros(count, _RACER)
        racers["actions"], racers["pad"] = IDLE_ACTION, quadrotors["position"]
        delay = self._vehicle.command_delay + self._rng.uniform(0, _HOST_DELAY, count)
        racers["delay"] = delay / PERIOD * _SUBSTEPS
        racers["error"] = ERROR_SIZE * self._rng.standard_normal((count, 9))
        return quadrotors, racers

    def _through_gates(self, quadrotors: Array, racers: Array) -> tuple[Array, Array]:
        """Slow passages, to start from until there are real ones. Row i is bound for gate i mod n."""
        for index, quadrotor in enumerate(quadrotors):
            gate = self._course.gates[(index - 1) % len(self._course.gates)].pose
            quadrotor["position"] = gate.apply(self._rng.uniform([0.1, -0.3, -0.3], 0.3))
            quadrotor["rotation"], quadrotor["velocity"] = gate.rotation, 3 * gate.rotation[:, 0]
        quadrotors["resting"], quadrotors["rotor_speeds"] = False, 0.5
        racers["next_gate"] = np.arange(len(racers)) % len(self._course.gates)
        return quadrotors, racers

    def _remember(self, indices: Array) -> None:
        gate_count = len(self._course.gates)
        quadrotors, racers = self._at_gates
        slots = self._rng.integers(len(racers) // gate_count, size=len(indices)) * gate_count
        slots += self._racers["next_gate"][indices]
        for key in ("position", "velocity", "rotation", "rates", "rotor_speeds", "acceleration"):
            quadrotors[key][slots] = self._quadrotors[key][indices]
        racers["actions"][slots] = self._racers["actions"][indices]

    def _restart(self, indices: Array) -> None:
        from_pad = self._rng.random(len(indices)) < _PAD_SHARE
        for chosen, (quadrotors, racers) in ((from_pad, self._on_pads), (~from_pad, self._at_gates)):
            picks = self._rng.integers(len(racers), size=chosen.sum())
            self._quadrotors[indices[chosen]], self._racers[indices[chosen]] = quadrotors[picks], racers[picks]


@compiled
def _observe_all(quadrotors: Any, racers: Any, gates: Array, noise: Array, seen: Array, truth: Array) -> None:
    keep = math.exp(-PERIOD / ERROR_MEMORY)
    estimate = np.empty((3, 3))
    for i in range(len(racers)):
        q, racer = quadrotors[i], racers[i]
        for k in range(9):
            racer.error[k] = keep * racer.error[k] + math.sqrt(1 - keep**2) * ERROR_SIZE[k] * noise[i, k]
        for axis in range(3):
            estimate[0, axis] = q.position[axis] + racer.error[axis]
            estimate[1, axis] = q.velocity[axis] + racer.error[3 + axis]
            estimate[2, axis] = q.rates[axis] + GYRO_NOISE * noise[i, 9 + axis]
        rotation = rotation_from_vector(racer.error[6:]) @ q.rotation
        observe(estimate[0], estimate[1], rotation, estimate[2], racer.actions, gates, racer.next_gate, seen[i])
        observe(q.position, q.velocity, q.rotation, q.rates, racer.actions, gates, racer.next_gate, truth[i])
        privileged = truth[i, -_PRIVILEGED_INPUTS:]
        for k in range(6):
            privileged[k] = racer.error[k] / ERROR_SIZE[k]
        for axis in range(3):
            privileged[6 + axis] = q.angular_acceleration[axis] / 50
        privileged[9] = q.rotor_speeds.sum() - 3
        privileged[10] = (q.wrench_from_throttles[0, 0] * q.throttles_from_wrench[:, 0].sum() - 1) * 20


@compiled
def _step_all(quadrotors: Any, racers: Any, task: _Task, actions: Array) -> tuple[Array, Array, Array]:
    count, hall = len(racers), task.hall
    rewards = np.zeros(count, np.float32)
    passed, crashed = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    before, command = np.empty(3), np.empty(4)
    for i in range(count):
        q, racer = quadrotors[i], racers[i]
        gate = hall.gates[racer.next_gate]
        for k in range(4):
            for age in range(len(racer.actions) - 1, 0, -1):
                racer.actions[age, k] = racer.actions[age - 1, k]
            racer.actions[0, k] = min(max(actions[i, k], -1.0), 1.0)
        for axis in range(3):
            before[axis] = q.position[axis]

        for substep in range(_SUBSTEPS):
            age = (racer.delay - substep + _SUBSTEPS - 1) // _SUBSTEPS
            for k in range(4):
                command[k] = (racer.actions[age, k] - IDLE_ACTION[k]) * task.command_scale[k]
            dynamics.step(q, command[0], command[1:], PERIOD / _SUBSTEPS)
            if substep % 4 == 3:
                crashed[i] |= distance_to_gates(hall, q.position) < task.radius + SAFETY_MARGIN
        crashed[i] |= sinks_into_pad(racer.pad, q.position)
        # A low pad leaves less room than the margin asks for.
        crashed[i] |= min(distance_to_walls(hall, q.position), q.position[2]) < min(
            task.radius + 2 * SAFETY_MARGIN, racer.pad[2]
        )

        offset = crossing_offset(gate, before, q.position)
        passed[i] = offset < hall.half_opening
        crashed[i] |= hall.half_opening <= offset < math.inf
        rewards[i] = _reward(q, racer, task, gate, before) - CRASH_PENALTY * crashed[i]
        racer.next_gate = (racer.next_gate + passed[i]) % len(hall.gates)
    return rewards, passed, crashed


@compiled
def _reward(q: Any, racer: Any, task: _Task, gate: Array, before: Array) -> float:
    was, now, alignment, jerk, spin = 0.0, 0.0, 0.0, 0.0, 0.0
    for axis in range(3):
        towards = gate[axis] - q.position[axis]
        was += (gate[axis] - before[axis]) ** 2
        now += towards**2
        spin += racer.actions[0, 1 + axis] ** 2
        for k in range(3):
            alignment += towards * q.rotation[axis, k] * task.camera_axis[k]
    for k in range(4):
        jerk += (racer.actions[0, k] - racer.actions[1, k]) ** 2
    off_axis = math.acos(min(max(alignment / math.sqrt(now), -1.0), 1.0))
    view = 0.0 if q.resting else (math.exp(-2 * off_axis**4) + 1 - off_axis / math.pi) / 2
    return math.sqrt(was) - math.sqrt(now) + VIEW_REWARD * view - JERK_PENALTY * jerk - SPIN_PENALTY * spin
