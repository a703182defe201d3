"""Swift's two residual models: of the dynamics, and of the estimator's error. Neither needs rotor speeds.

Swift looks its dynamics up among nearest neighbours. Here they are a regression, which training can
evaluate in nanoseconds.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dronenav.core.errors import InputError
from dronenav.core.messages import SECOND
from dronenav.core.pose_history import PoseHistory
from dronenav.core.residual import TERMS, EstimatorError, ResidualForce, residual_terms
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.pose import GRAVITY
from dronenav.geometry.rotations import vector_from_rotation
from dronenav.identification.logs import Log
from dronenav.identification.regression import ridge, rms
from dronenav.sim import dynamics

DELAYS = np.arange(0, 0.1001, 0.002)
CEILINGS = np.arange(1, 0.55, -0.02)
_STEP = 0.001
_RIDGE, _FEW_SAMPLES = 1e-4, 1.0
_MAX_ESTIMATOR_ERROR = 1.0


def nominal_response(vehicle: Vehicle, log: Log, delay: float) -> Array:
    """The thrust in m/s² and the body rates that the nominal vehicle would have had under the log's commands."""
    assert log.commands
    quadrotor = dynamics.nominal_quadrotors(vehicle, 1)[0]
    return _respond(quadrotor, log.commands[0] + delay, log.commands[1], log.times)


def delay_misfits(vehicle: Vehicle, logs: Sequence[Log]) -> Array:
    """For each delay and each row of the logs, how ill the gyroscope follows the commanded rates."""
    errors = (np.vstack([nominal_response(vehicle, log, delay)[:, 1:] - log.rates for log in logs]) for delay in DELAYS)
    return np.array([np.square(error).sum(axis=1) for error in errors], np.float32)


def ceiling_misfits(vehicle: Vehicle, logs: Sequence[Log]) -> Array:
    """For each share of its stated thrust at which the rotors may saturate, how ill that explains each row's force."""
    velocity = np.vstack([log.velocity for log in logs])
    force = np.concatenate([log.specific_force[:, 2] for log in logs])
    air, misfits = np.column_stack([velocity[:, 2], np.square(velocity[:, :2]).sum(axis=1)]), []
    for share in CEILINGS:
        weaker = with_thrust(vehicle, share)
        thrust = np.concatenate([nominal_response(weaker, log, vehicle.command_delay)[:, 0] for log in logs])
        terms = np.column_stack([thrust, air])
        misfits.append(np.square(force - terms @ ridge(terms, force, _RIDGE)))
    return np.array(misfits)


def with_thrust(vehicle: Vehicle, share: float) -> Vehicle:
    least = 1.01 * GRAVITY * vehicle.mass / 4
    return replace(vehicle, rotors=replace(vehicle.rotors, max_thrust=max(share * vehicle.rotors.max_thrust, least)))


def fit_force(vehicle: Vehicle, logs: Sequence[Log], thrusts: Sequence[Array]) -> ResidualForce:
    top_speed = round(max(float(np.linalg.norm(log.velocity, axis=1).max()) for log in logs), 1)
    pairs = list(zip(logs, thrusts, strict=True))
    terms = np.vstack([_terms(log.velocity, thrust, log.height, top_speed) for log, thrust in pairs])
    missed = np.vstack([log.specific_force - _nominal_force(vehicle, log, thrust) for log, thrust in pairs])
    # The added rows hold at zero whatever the flights hardly showed, such as the ground's effect.
    weights = ridge(np.vstack([terms, _FEW_SAMPLES * np.eye(TERMS)]), np.vstack([missed, np.zeros((TERMS, 3))]), _RIDGE)
    rows: Any = tuple(map(tuple, weights.T.round(4).tolist()))
    return ResidualForce(rows, top_speed)


def force_of(vehicle: Vehicle, log: Log, thrust: Array) -> Array:
    """In m/s², as the simulator would have it."""
    force, residual = _nominal_force(vehicle, log, thrust), vehicle.residual
    return (
        force + _terms(log.velocity, thrust, log.height, residual.top_speed) @ np.transpose(residual.weights)
        if residual
        else force
    )


def fit_estimator_error(logs: Sequence[Log]) -> EstimatorError | None:
    runs = [errors for log in logs if log.estimates and len(errors := _estimator_errors(log)) > 50]
    if not runs:
        return None
    position, velocity, attitude = (rms(np.vstack(runs)[:, first : first + 3]) for first in (1, 4, 7))
    if position > _MAX_ESTIMATOR_ERROR:
        raise InputError(f"the reference is {position:.1f} m from the estimate; it must be in the course's frame")
    span = 10
    seconds = np.mean([np.median(errors[span:, 0] - errors[:-span, 0]) for errors in runs])
    change = rms(np.vstack([errors[span:, 1:4] - errors[:-span, 1:4] for errors in runs]))
    memory = seconds / -np.log(np.clip(1 - change**2 / (2 * position**2 + 1e-12), 0.01, 0.95))
    return EstimatorError(*(max(round(float(value), 4), 1e-4) for value in (position, velocity, attitude, memory)))


def _estimator_errors(log: Log) -> Array:
    """Rows of seconds, and the errors of position, velocity and attitude."""
    assert log.estimates
    (estimates, references), rows = log.estimates, []
    history, stamps = PoseHistory(len(references)), [one.stamp for one in references]
    for reference in references:
        history.add(reference.stamp, reference.pose)
    for estimate in estimates[::4]:
        if pose := history.at(estimate.stamp):
            reference = references[min(bisect_left(stamps, estimate.stamp), len(stamps) - 1)]
            velocity = estimate.pose.rotation @ estimate.velocity - reference.pose.rotation @ reference.velocity
            turn = vector_from_rotation(estimate.pose.rotation @ pose.rotation.T)
            rows.append(
                [(estimate.stamp - stamps[0]) / SECOND, *estimate.pose.position - pose.position, *velocity, *turn]
            )
    return np.array(rows)


def _nominal_force(vehicle: Vehicle, log: Log, thrust: Array) -> Array:
    return np.outer(thrust, [0, 0, 1]) - log.velocity * vehicle.drag / vehicle.mass


@compiled
def _terms(velocity: Array, thrust: Array, height: Array, top_speed: float) -> Array:
    terms = np.empty((len(thrust), TERMS))
    for row in range(len(terms)):
        for column, term in enumerate(residual_terms(velocity[row], thrust[row], height[row], top_speed)):
            terms[row, column] = term
    return terms


@compiled
def _respond(q: Any, command_times: Array, commands: Array, times: Array) -> Array:
    response, now, newest = np.empty((len(times), 4)), min(times[0], command_times[0]), 0
    for row, time in enumerate(times):
        while now < time - _STEP / 2:
            while newest + 1 < len(commands) and command_times[newest + 1] <= now + _STEP / 2:
                newest += 1
            dynamics.step(q, commands[newest, 0], commands[newest, 1:], _STEP)
            now += _STEP
        response[row, 0] = (q.wrench_from_throttles[0] * q.rotor_speeds**2).sum() / q.mass
        for axis in range(3):
            response[row, 1 + axis] = q.rates[axis]
    return response
